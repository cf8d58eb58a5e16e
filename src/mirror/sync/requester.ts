import { and, eq, gt, isNotNull, lte } from "drizzle-orm";
import { atMost, given, prepared } from "../../db/queries.ts";
import { type ReadRow, reads } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { codeOf, isDamage, messageOf } from "../../lib/errors.ts";
import type { World } from "../../lib/http-client.ts";
import { IDLE } from "../../lib/worker.ts";
import { type Allowance, type ClientOptions, ProviderClient } from "../../provider/client.ts";
import { ProviderError } from "../../provider/failures.ts";
import { laneOf, PRIORITIES } from "./budget.ts";
import type { KeyGuard } from "./key-guard.ts";
import type { ProviderHealth } from "./provider-health.ts";
import { GATHER_MS } from "./read-queue.ts";
import type { Batch, ReadContext, ReadKind } from "./resource.ts";

/** A read that has been passed over this many times ranks with those of the next higher priority. */
const PATIENCE = 8;

interface RequesterOptions {
  world: World;
  provider: Pick<ClientOptions, "url" | "key">;
  guard: KeyGuard;
  health: ProviderHealth;
}

/**
 * Makes the most urgent request that the budget allows. Only one is in flight at a time, so an older answer can never
 * overwrite a newer one.
 */
export class Requester {
  private client: ProviderClient | undefined;
  private allowances: Allowance[] = [];
  /**
   * How often each kind and priority was ready but not chosen. It makes equals take turns, so nothing waits for ever.
   */
  private passedOver = new Map<string, number>();

  constructor(
    private readonly context: ReadContext,
    private readonly options: RequesterOptions,
  ) {}

  /** Makes one request of one of these kinds and returns 0, or returns how long until one can be made. */
  async serve(kinds: ReadKind[], stopping: AbortSignal): Promise<number> {
    const { store, queue, budget } = this.context;
    const { health } = this.options;
    const heads = earliestReads(store, kinds);
    if (heads.length === 0) return IDLE;
    const now = store.now();
    const laneReady = { webhook: budget.readyAt("webhook"), sweep: budget.readyAt("sweep") };
    const readyAt = ({ due_ms, priority }: ReadRow): number =>
      Math.max(due_ms ?? 0, laneReady[laneOf(priority)], health.readyAt);
    const lineOf = ({ kind, priority }: ReadRow): string => `${kind} ${priority}`;
    const waited = (read: ReadRow): number => this.passedOver.get(lineOf(read)) ?? 0;
    const rank = (read: ReadRow): number => read.priority * PATIENCE - waited(read);

    const [next, ...others] = heads
      .filter(({ read }) => readyAt(read) <= now)
      .sort((a, b) => rank(a.read) - rank(b.read));
    if (!next) return Math.min(...heads.map(({ read }) => readyAt(read))) - now;

    const { kind, read } = next;
    this.passedOver = new Map(others.map((other) => [lineOf(other.read), waited(other.read) + 1]));
    if (kind.standing?.(store, read.key) === "inactive") store.write(() => queue.drop(read));
    else await this.perform(kind, batchWith(store, read, kind.batchSize), stopping);
    return 0;
  }

  private async perform(kind: ReadKind, batch: Batch, stopping: AbortSignal): Promise<void> {
    const { context } = this;
    const { store, queue, budget, log } = context;
    const { world, provider, health } = this.options;
    this.client ??= new ProviderClient(world, {
      ...provider,
      signal: stopping,
      onAllowances: (allowances) => {
        this.allowances = allowances;
      },
    });
    this.allowances = [];
    store.write(() => {
      budget.spend(laneOf(batch[0].priority));
      for (const read of batch) queue.start(read);
    });

    const commit = (apply: () => void): Promise<void> =>
      store.writeWhenFree(() => {
        budget.settle(this.allowances);
        apply();
      }, stopping);

    try {
      const page = await kind.request(this.client, batch);
      health.succeeded();
      await commit(() => kind.apply(context, batch, page));
    } catch (error) {
      if (stopping.aborted) return;
      if (error instanceof ProviderError) return commit(this.afterFailure(kind, batch, error));
      // The read is not to blame, and parking it would point to the wrong remedy.
      if (isDamage(error)) throw error;
      // This counts as the read's own failure. Otherwise a record that can never be written would be read for ever.
      log.error({ err: error }, "an answer could not be written to the mirror");
      const reason = `could not be stored: ${codeOf(error) || messageOf(error)}`;
      await commit(() => kind.fail(context, batch, new ProviderError("unusable", reason), true));
    }
  }

  private afterFailure(kind: ReadKind, batch: Batch, error: ProviderError): () => void {
    const { context } = this;
    const { guard, health } = this.options;
    if (error.kind === "reworded") return () => {};
    if (error.kind === "rate_limited") {
      context.log.warn("the provider says the account is over its rate limit: waiting as told");
      return () => context.budget.pause(error.waitMs);
    }
    if (error.kind === "unauthorized" || (error.kind === "refused" && kind === guard.probe)) {
      health.refusedKey();
      return () => {};
    }
    const isOwnFault = health.failed(error, batch[0].failed_ms);
    return () => {
      // The key is to blame only if the read that any good key may make is refused too.
      if (error.kind === "refused" && !isOwnFault) guard.tryKey();
      kind.fail(context, batch, error, isOwnFault);
    };
  }
}

// The rest of this file finds which queued reads could go next, and which can share a request. It writes nothing.

const ofKind = eq(reads.kind, given("kind"));
const headOfNextKind = prepared((db) =>
  db
    .select()
    .from(reads)
    .where(and(gt(reads.kind, given("kind")), isNotNull(reads.due_ms)))
    .orderBy(reads.kind, reads.priority, reads.due_ms),
);
const headOfNextPriority = prepared((db) =>
  db
    .select()
    .from(reads)
    .where(and(ofKind, gt(reads.priority, given("priority")), isNotNull(reads.due_ms)))
    .orderBy(reads.priority, reads.due_ms),
);
const dueBy = prepared((db) =>
  db
    .select()
    .from(reads)
    .where(and(ofKind, eq(reads.priority, given("priority")), lte(reads.due_ms, given("dueMs"))))
    .orderBy(reads.due_ms)
    .limit(atMost(given("limit"))),
);

/** The earliest read at each priority of each of these kinds, in the order of the kinds. */
export function earliestReads(store: Store, kinds: ReadKind[]): { kind: ReadKind; read: ReadRow }[] {
  // Each step is one seek in the index, however long the queue is, and a kind with nothing queued costs none.
  const heads: ReadRow[] = [];
  for (let head = headOfNextKind(store).get({ kind: "" }); head; ) {
    heads.push(head);
    head = headOfNextPriority(store).get(head) ?? headOfNextKind(store).get(head);
  }
  return kinds.flatMap((kind) => heads.filter((read) => read.kind === kind.name).map((read) => ({ kind, read })));
}

/** The read, filled up with others of its kind that are due or still gathering. */
function batchWith(store: Store, head: ReadRow, batchSize: number): Batch {
  const now = store.now();
  const size = head.batch_limit ?? batchSize;
  const others: ReadRow[] = [];
  // A second look that goes early does not count, and would have to be paid for again.
  const isEarlySecondLook = (read: ReadRow): boolean => read.due_ms === read.again_ms && (read.due_ms ?? 0) > now;
  const fits = (read: ReadRow): boolean => read.id !== head.id && read.batch_limit === head.batch_limit;
  for (const priority of PRIORITIES) {
    if (others.length + 1 >= size) break;
    const nearest = dueBy(store).all({ ...head, priority, dueMs: now + GATHER_MS, limit: 2 * batchSize });
    others.push(...nearest.filter((read) => fits(read) && !isEarlySecondLook(read)));
  }
  return [head, ...others.slice(0, size - 1)];
}
