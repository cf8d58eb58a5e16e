import { MAX_IDS } from "../provider/client.ts";
import { READ_KINDS, type ReadKind, type ReadRow, type Source } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import { SECOND } from "../support/clock.ts";
import { PRIORITIES, PRIORITY, type Priority } from "./priority.ts";
import { retryWaitMs } from "./retries.ts";

/** How long a read that an event asked for waits for others to join it. */
const GATHER_MS = SECOND;
export const MAX_ATTEMPTS = 5;
/** The waits before looking again for a record that an event named but REST does not show. */
const MISS_WAITS_MS = [5, 20, 60, 300].map((seconds) => seconds * SECOND);
const MAX_NAMED_LENGTH = 4000;
/** When this many halvings have found no good half, it is the endpoint that is broken. */
const MAX_FRUITLESS_SPLITS = 12;

export interface Ask {
  kind: ReadKind;
  /** A location or review id, or "" for a read of the whole account. */
  key: string;
  priority: Priority;
  /** Also read it again this long from now. */
  againInMs?: number;
  named?: string | null;
  locationId?: string | null;
  url?: string | null;
  byRefill?: boolean;
  backfill?: boolean;
  swept?: boolean;
  repairOf?: string | null;
}

/** The earliest read of one kind and priority. */
export type Head = Pick<ReadRow, "id" | "kind" | "priority"> & { due_ms: number };

const HEADS = READ_KINDS.flatMap((kind) =>
  PRIORITIES.map(
    (priority) => `SELECT * FROM (
      SELECT id, kind, priority, due_ms FROM reads
      WHERE kind = '${kind}' AND priority = ${priority} AND due_ms IS NOT NULL ORDER BY due_ms LIMIT 1)`,
  ),
).join(" UNION ALL ");

/** The source of what a read finds about the records that it was made for. */
export function sourceOf({ by_event, by_refill }: ReadRow): Source {
  if (by_refill) return "backfill";
  return by_event ? "webhook" : "sweep";
}

export function namedIn(read: ReadRow): string[] {
  return read.named.split(" ").filter(Boolean);
}

/** The wanted requests: one row for each resource, so that a burst collapses. Every write needs a transaction. */
export class ReadQueue {
  private fruitlessSplits = 0;

  constructor(private readonly store: Store) {}

  /** An event or the operator gives a failing read a fresh start. A sweep gives it one more try. */
  ask(ask: Ask): void {
    const now = this.store.now();
    const byEvent = ask.priority === PRIORITY.webhook;
    this.store.run(
      `INSERT INTO reads (kind, key, priority, asked_ms, due_ms, again_ms, by_event, named, location_id, url,
                          backfill, swept, repair_of, by_refill)
       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
       ON CONFLICT (kind, key) DO UPDATE SET
         priority = min(priority, excluded.priority),
         due_ms = min(coalesce(due_ms, excluded.due_ms), excluded.due_ms),
         again_ms = coalesce(excluded.again_ms, again_ms),
         asked_since_start = 1,
         by_refill = iif(excluded.by_event, excluded.by_refill AND (by_refill OR NOT by_event), by_refill),
         by_event = max(by_event, excluded.by_event),
         named = iif(instr(named || ' ', excluded.named || ' ') OR length(named) > ${MAX_NAMED_LENGTH},
                     named, named || excluded.named),
         location_id = coalesce(excluded.location_id, location_id),
         url = coalesce(excluded.url, url),
         backfill = max(backfill, excluded.backfill),
         swept = max(swept, excluded.swept),
         repair_of = coalesce(excluded.repair_of, repair_of),
         misses = iif(excluded.by_event, 0, misses),
         failures = iif(excluded.by_event OR excluded.repair_of IS NOT NULL, 0, failures),
         attempts = iif(excluded.by_event OR excluded.repair_of IS NOT NULL, 0, attempts)`,
      ask.kind,
      ask.key,
      ask.priority,
      now,
      byEvent ? now + GATHER_MS : now,
      ask.againInMs ? now + ask.againInMs : null,
      Number(byEvent),
      ask.named ? ` ${ask.named}` : "",
      ask.locationId ?? null,
      ask.url ?? null,
      Number(ask.backfill === true),
      Number(ask.swept === true),
      ask.repairOf ?? null,
      Number(ask.byRefill === true),
    );
    this.store.announce("reads");
  }

  heads(): Head[] {
    return this.store.all(HEADS);
  }

  byId(id: number): ReadRow {
    return this.store.get("SELECT * FROM reads WHERE id = ?", id) as ReadRow;
  }

  /** How a change to this resource came to be known, if an event has named it and is still waiting for it. */
  announced(kind: ReadKind, key: string): Source | null {
    const read = this.store.get<ReadRow>("SELECT * FROM reads WHERE kind = ? AND key = ?", kind, key);
    return read?.by_event ? sourceOf(read) : null;
  }

  /** The read, filled up with others of its kind that are due or still gathering. */
  batchWith(head: ReadRow): ReadRow[] {
    const now = this.store.now();
    const size = head.batch_limit ?? MAX_IDS;
    const batch = [head];
    for (const priority of PRIORITIES) {
      if (batch.length >= size) break;
      const nearest = this.store.all<ReadRow>(
        `SELECT * FROM reads WHERE kind = ? AND priority = ? AND due_ms <= ? ORDER BY due_ms LIMIT ${2 * MAX_IDS}`,
        head.kind,
        priority,
        now + GATHER_MS,
      );
      // A second look that goes early does not count, and would have to be paid for again.
      const isEarlySecondLook = (read: ReadRow): boolean => read.due_ms === read.again_ms && (read.due_ms ?? 0) > now;
      const fits = (read: ReadRow): boolean => read.id !== head.id && read.batch_limit === head.batch_limit;
      batch.push(...nearest.filter((read) => fits(read) && !isEarlySecondLook(read)));
    }
    return batch.slice(0, size);
  }

  /** The read will satisfy only what was asked before this moment. */
  start(read: ReadRow): void {
    if (read.position !== null) return;
    read.started_ms = this.store.now();
    this.store.run("UPDATE reads SET started_ms = ?, asked_since_start = 0 WHERE id = ?", read.started_ms, read.id);
  }

  /** One page is done and more follow. */
  advance(read: ReadRow, position: unknown): void {
    const sql = "UPDATE reads SET position = ?, due_ms = ? WHERE id = ?";
    this.store.run(sql, JSON.stringify(position), this.store.now(), read.id);
  }

  /** The read is complete. Its row stays if it was asked for again meanwhile, or is owed a second look. */
  finish({ id }: ReadRow, lookAgainMs: number | null = null): void {
    const read = this.byId(id);
    if (read.kind === "location" || read.kind === "review") this.fruitlessSplits = 0;
    const owedMs = Math.max(read.again_ms ?? 0, lookAgainMs ?? 0);
    const againMs = owedMs > (read.started_ms ?? 0) ? owedMs : null;
    if (!read.asked_since_start && againMs === null) {
      this.drop(read);
      return;
    }
    this.store.run(
      `UPDATE reads SET
         again_ms = @againMs,
         asked_ms = iif(asked_since_start, started_ms, @againMs),
         due_ms = iif(asked_since_start, @soon, @againMs),
         swept = swept AND (asked_since_start OR @isUnsettled),
         repair_of = iif(asked_since_start OR @isUnsettled, repair_of, NULL),
         position = NULL, batch_limit = NULL, failures = 0, attempts = 0, failed_ms = NULL, error = NULL
       WHERE id = @id`,
      {
        id,
        againMs,
        isUnsettled: Number(lookAgainMs !== null),
        soon: this.store.now() + (read.by_event ? GATHER_MS : 0),
      },
    );
  }

  /** The read is complete, but lacks what an event named. Returns false once it has looked often enough. */
  miss(read: ReadRow, lookAgainMs: number | null = null): boolean {
    const waitMs = MISS_WAITS_MS[this.byId(read.id).misses];
    if (waitMs === undefined) {
      this.finish(read, lookAgainMs);
      return false;
    }
    const retryMs = this.store.now() + waitMs;
    this.finish(read, Math.max(lookAgainMs ?? 0, retryMs));
    this.store.run("UPDATE reads SET misses = misses + 1, due_ms = min(due_ms, ?) WHERE id = ?", retryMs, read.id);
    return true;
  }

  /** Returns whether the read is now parked. It keeps its page after an outage, and starts over otherwise. */
  fail({ id }: ReadRow, error: string, usesAttempt: boolean): boolean {
    const read = this.byId(id);
    const now = this.store.now();
    const attempts = read.attempts + Number(usesAttempt);
    const isParked = usesAttempt && attempts >= MAX_ATTEMPTS;
    this.store.run(
      `UPDATE reads SET failures = failures + 1, attempts = ?, failed_ms = ?, error = ?, due_ms = ?, position = ?
       WHERE id = ?`,
      attempts,
      now,
      error,
      isParked ? null : now + retryWaitMs(read.failures + 1),
      usesAttempt ? null : read.position,
      id,
    );
    return isParked;
  }

  /** Asks whether a failed batch may go again in halves, to corner a bad id. */
  maySplit(): boolean {
    return ++this.fruitlessSplits <= MAX_FRUITLESS_SPLITS;
  }

  /** The reads go again in batches of this size, or with null in whole ones. */
  regroup(batch: ReadRow[], size: number | null): void {
    const [{ priority, due_ms }] = batch as [ReadRow];
    for (const { id } of batch) {
      const sql = "UPDATE reads SET batch_limit = ?, priority = min(priority, ?), due_ms = ? WHERE id = ?";
      this.store.run(sql, size, priority, due_ms, id);
    }
  }

  drop({ id }: ReadRow): void {
    this.store.run("DELETE FROM reads WHERE id = ?", id);
  }

  /** No sweep asks again about a location that is archived or deleted, so its parked reads would stay. */
  dropParkedOfInactive(): void {
    this.store.run(
      `DELETE FROM reads WHERE error IS NOT NULL AND due_ms IS NULL AND kind NOT IN ('location', 'review')
         AND EXISTS (SELECT 1 FROM locations WHERE id = reads.key AND (archived OR deleted_at IS NOT NULL))`,
    );
  }

  /** Gives the parked and failing reads a fresh start, and returns how many. */
  retryFailed(): number {
    this.store.announce("reads");
    return this.store.run(
      `UPDATE reads SET due_ms = ?, failures = 0, attempts = 0, failed_ms = NULL, error = NULL
       WHERE error IS NOT NULL`,
      this.store.now(),
    ).changes;
  }
}
