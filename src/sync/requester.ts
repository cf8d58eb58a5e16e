import { type Allowance, type ClientOptions, ProviderClient } from "../provider/client.ts";
import { ProviderError } from "../provider/failures.ts";
import { codeOf, messageOf } from "../support/errors.ts";
import type { World } from "../support/outbound.ts";
import { IDLE } from "../support/worker.ts";
import type { Budget } from "./budget.ts";
import type { Apply, Candidate, Context, Job } from "./job.ts";
import { type Lane, laneOf } from "./priority.ts";
import type { ProviderHealth } from "./provider-health.ts";

export interface RequesterOptions {
  world: World;
  provider: Pick<ClientOptions, "url" | "key">;
  budget: Budget;
  health: ProviderHealth;
}

/** Makes the most urgent request that the budget allows. With one in flight, an older answer never lands last. */
export class Requester {
  private client: ProviderClient | undefined;
  private allowances: Allowance[] = [];
  /** Candidates of one priority take turns, so that a long walk and a long queue both move. */
  private readonly lastTurn = new Map<string, number>();
  private turn = 0;

  constructor(
    private readonly context: Context,
    private readonly options: RequesterOptions,
  ) {}

  /** Makes one request and returns 0, or returns how long until one can be made. */
  async serve(candidates: Candidate[], stopping: AbortSignal): Promise<number> {
    if (candidates.length === 0) return IDLE;
    const { budget, health } = this.options;
    const now = this.context.store.now();
    const laneReady = { webhook: budget.readyAt("webhook"), sweep: budget.readyAt("sweep") };
    const readyAt = ({ dueMs, priority }: Candidate): number =>
      Math.max(dueMs, laneReady[laneOf(priority)], health.readyAt);
    const turnOf = ({ name }: Candidate): number => this.lastTurn.get(name) ?? 0;

    const [next] = candidates
      .filter((candidate) => readyAt(candidate) <= now)
      .sort((a, b) => a.priority - b.priority || turnOf(a) - turnOf(b));
    if (!next) return Math.min(...candidates.map(readyAt)) - now;

    this.lastTurn.set(next.name, ++this.turn);
    const job = next.take();
    if (job) await this.perform(job, laneOf(next.priority), stopping);
    return 0;
  }

  private async perform(job: Job, lane: Lane, stopping: AbortSignal): Promise<void> {
    const { store, log } = this.context;
    const { world, provider, budget, health } = this.options;
    this.client ??= new ProviderClient(world, {
      ...provider,
      signal: stopping,
      onAllowances: (allowances) => {
        this.allowances = allowances;
      },
    });
    this.allowances = [];
    store.write(() => {
      budget.spend(lane);
      job.begin?.();
    });

    const commit = (apply: Apply): Promise<void> =>
      store.writeWhenFree(() => {
        budget.settle(this.allowances);
        apply();
      }, stopping);

    try {
      const apply = await job.request(this.client);
      health.succeeded();
      await commit(apply);
    } catch (error) {
      if (stopping.aborted) return;
      if (error instanceof ProviderError) return commit(this.afterFailure(job, error));
      // Charged to the job, or a record that can never be written would be read for ever.
      log.error({ err: error }, "an answer could not be written to the mirror");
      const reason = `could not be stored: ${codeOf(error) || messageOf(error)}`;
      await commit(() => job.fail(new ProviderError("unusable", reason), true));
    }
  }

  private afterFailure(job: Job, error: ProviderError): Apply {
    const { budget, health } = this.options;
    switch (error.kind) {
      case "rate_limited":
        this.context.log.warn("the provider says the account is over its rate limit: waiting as told");
        return () => budget.pause(error.waitMs);
      case "unauthorized":
        health.refusedKey();
        return () => {};
      case "reworded":
        return () => {};
      default: {
        const isOwnFault = health.failed(error, job.failedMs);
        return () => job.fail(error, isOwnFault);
      }
    }
  }
}
