// The one module that writes `reads`. Each method is a step in the life of a read, and needs a transaction.

import { and, eq, gt, inArray, isNotNull, isNull, lt, type SQL, sql } from "drizzle-orm";
import type { SQLiteColumn } from "drizzle-orm/sqlite-core";
import { given, lookupBy, placeholders, prepared, preparedWrite } from "../../db/queries.ts";
import { type ReadRow, reads, type Source } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { DAY, MINUTE, SECOND } from "../../lib/clock.ts";
import { PRIORITY, type Priority } from "./budget.ts";

/** How long a read that an event asked for waits for others to join it. */
export const GATHER_MS = SECOND;
export const MAX_ATTEMPTS = 5;
const LONGEST_RETRY_MS = 5 * MINUTE;
/** The waits before looking again for a record that an event named but REST does not show. */
const MISS_WAITS_MS = [5, 20, 60, 300].map((seconds) => seconds * SECOND);
const MAX_NAMED_LENGTH = 4000;
/** A sweep asks again for every record that exists, so a read left parked this long is for one that does not. */
const KEEP_PARKED_MS = 7 * DAY;
const NO_FAILURES = { failures: 0, attempts: 0, failed_ms: null, error: null };

export interface Ask {
  kind: { name: string };
  /** An id, or "" for a read of the whole account. */
  key: string;
  priority: Priority;
  /** How long it may wait for others to join it. */
  gatherMs?: number;
  /** Also read it again this long from now. */
  againInMs?: number;
  /** The record that an event named, which the answer should show. */
  named?: string | null;
  locationId?: string | null;
  url?: string | null;
  /** The event was refilled from the inbox file, so what it named is not news. */
  byRefill?: boolean;
  /** A first walk asked for it, so what it finds is history. */
  backfill?: boolean;
  /** The sweep that waits for it. */
  sweep?: string | null;
  /** The location whose `reconcile` waits for it. */
  repairOf?: string | null;
}

/** The source of what a read finds about the records that it was made for. */
export function sourceOf({ by_event, by_refill }: ReadRow): Source {
  if (by_refill) return "backfill";
  return by_event ? "webhook" : "sweep";
}

export function namedIn(read: ReadRow): string[] {
  return read.named.split(" ").filter(Boolean);
}

const asked = (column: SQLiteColumn): SQL => sql`excluded.${sql.identifier(column.name)}`;
const newest = (column: SQLiteColumn): SQL => sql`coalesce(${asked(column)}, ${column})`;
const either = (column: SQLiteColumn): SQL => sql`max(${asked(column)}, ${column})`;
const isFreshStart = sql`(${asked(reads.by_event)} OR ${asked(reads.repair_of)} IS NOT NULL)`;
const upsert = prepared((db) =>
  db
    .insert(reads)
    .values({
      ...placeholders(reads, "kind", "key", "priority", "asked_ms", "due_ms", "again_ms", "by_event", "by_refill"),
      ...placeholders(reads, "named", "location_id", "url", "backfill", "sweep", "repair_of"),
    })
    .onConflictDoUpdate({
      target: [reads.kind, reads.key],
      set: {
        state: sql`iif(${reads.state} IN ('reading', 'outdated'), 'outdated', 'waiting')`,
        priority: sql`min(${reads.priority}, ${asked(reads.priority)})`,
        due_ms: sql`min(coalesce(${reads.due_ms}, ${asked(reads.due_ms)}), ${asked(reads.due_ms)})`,
        again_ms: newest(reads.again_ms),
        by_refill: sql`iif(${asked(reads.by_event)},
          ${asked(reads.by_refill)} AND (${reads.by_refill} OR NOT ${reads.by_event}), ${reads.by_refill})`,
        by_event: either(reads.by_event),
        named: sql`iif(instr(${reads.named} || ' ', ${asked(reads.named)} || ' ')
          OR length(${reads.named}) > ${MAX_NAMED_LENGTH}, ${reads.named}, ${reads.named} || ${asked(reads.named)})`,
        location_id: newest(reads.location_id),
        url: newest(reads.url),
        backfill: either(reads.backfill),
        sweep: newest(reads.sweep),
        repair_of: newest(reads.repair_of),
        misses: sql`iif(${asked(reads.by_event)}, 0, ${reads.misses})`,
        failures: sql`iif(${isFreshStart}, 0, ${reads.failures})`,
        attempts: sql`iif(${isFreshStart}, 0, ${reads.attempts})`,
      },
    }),
);
const isThis = eq(reads.id, given("id"));
const byKey = lookupBy(reads, "kind", "key");
const remove = prepared((db) => db.delete(reads).where(isThis));
const update = preparedWrite(reads, (db, assigned) => db.update(reads).set(assigned).where(isThis));
const endGathering = prepared((db) =>
  db
    .update(reads)
    .set({ due_ms: given("now") })
    .where(and(eq(reads.kind, given("kind")), isNull(reads.started_ms), gt(reads.due_ms, given("afterMs")))),
);
const parked = and(isNotNull(reads.error), eq(reads.state, "parked"));
const allParked = prepared((db) => db.select().from(reads).where(parked));
const removeParkedBefore = prepared((db) =>
  db.delete(reads).where(and(parked, lt(reads.failed_ms, given("beforeMs")))),
);

/** The wanted requests: one row for each kind and key, so that a burst collapses. */
export class ReadQueue {
  constructor(private readonly store: Store) {}

  /**
   * Queues a read, or merges with the one that is queued. If that one is failing, an event or the operator resets its
   * attempts, while a sweep gives it only one more.
   */
  ask(ask: Ask): void {
    const now = this.store.now();
    const byEvent = ask.priority === PRIORITY.webhook;
    upsert(this.store).run({
      kind: ask.kind.name,
      key: ask.key,
      priority: ask.priority,
      asked_ms: now,
      due_ms: now + (ask.gatherMs ?? (byEvent ? GATHER_MS : 0)),
      again_ms: ask.againInMs ? now + ask.againInMs : null,
      by_event: Number(byEvent),
      by_refill: Number(ask.byRefill === true),
      named: ask.named ? ` ${ask.named}` : "",
      location_id: ask.locationId ?? null,
      url: ask.url ?? null,
      backfill: Number(ask.backfill === true),
      sweep: ask.sweep ?? null,
      repair_of: ask.repairOf ?? null,
    });
    this.store.announce("reads");
  }

  find(kind: string, key: string): ReadRow | undefined {
    return byKey(this.store).get({ kind, key });
  }

  /** The row as it is now, since an event may have arrived while the request was out. */
  refreshed(read: ReadRow): ReadRow {
    return this.find(read.kind, read.key) ?? read;
  }

  /** Call when a walk ends. The reads of this kind that were waiting for it to fill their batches become due. */
  stopGathering(kind: string): void {
    const now = this.store.now();
    endGathering(this.store).run({ kind, now, afterMs: now + GATHER_MS });
  }

  /** Marks the read as begun. If it is asked for again after this moment, it will be made again. */
  start(read: ReadRow): void {
    if (read.position === null) this.set(read, { state: "reading", started_ms: this.store.now() });
  }

  /** One page is done and more follow. A long list gets its attempts for each page. */
  advance(read: ReadRow, position: object, isSameList: boolean, waitMs = 0): void {
    this.set(read, {
      position: JSON.stringify(position),
      due_ms: this.store.now() + waitMs,
      ...(isSameList && NO_FAILURES),
    });
  }

  /** The read is complete. Its row stays if it is outdated, or is owed a second look. */
  finish(given: ReadRow, lookAgainMs: number | null = null): void {
    const read = this.refreshed(given);
    const isOutdated = read.state === "outdated";
    const startedMs = read.started_ms ?? 0;
    const owedMs = Math.max(read.again_ms ?? 0, lookAgainMs ?? 0);
    if (!isOutdated && owedMs <= startedMs) {
      this.drop(read);
      return;
    }
    this.set(read, {
      state: "waiting",
      again_ms: owedMs > startedMs ? owedMs : null,
      asked_ms: isOutdated ? startedMs : owedMs,
      due_ms: isOutdated ? this.store.now() + (read.by_event ? GATHER_MS : 0) : owedMs,
      // A sweep or the operator waits for a second look only if a deletion depends on it.
      ...(!isOutdated && lookAgainMs === null && { sweep: null, repair_of: null }),
      position: null,
      batch_limit: null,
      ...NO_FAILURES,
    });
  }

  /** The read is complete, but lacks what an event named. Returns false once it has looked often enough. */
  miss(read: ReadRow, lookAgainMs: number | null = null): boolean {
    const { misses } = this.refreshed(read);
    const waitMs = MISS_WAITS_MS[misses];
    const retryMs = waitMs === undefined ? null : this.store.now() + waitMs;
    this.finish(read, retryMs === null ? lookAgainMs : Math.max(lookAgainMs ?? 0, retryMs));
    if (retryMs === null) return false;
    this.set(read, { misses: misses + 1, due_ms: Math.min(this.refreshed(read).due_ms ?? retryMs, retryMs) });
    return true;
  }

  /** The same page is tried again after 5 s, then three times as long each time. Returns whether it is now parked. */
  fail(given: ReadRow, error: string, usesAttempt: boolean): boolean {
    const read = this.refreshed(given);
    const now = this.store.now();
    const attempts = read.attempts + Number(usesAttempt);
    const isParked = usesAttempt && attempts >= MAX_ATTEMPTS;
    if (isParked) this.park(read, error);
    else {
      const due_ms = now + Math.min(5 * SECOND * 3 ** read.failures, LONGEST_RETRY_MS);
      const state = read.position === null ? "waiting" : read.state;
      this.set(read, { state, due_ms, failures: read.failures + 1, attempts, failed_ms: now, error });
    }
    return isParked;
  }

  /** Nothing more is tried until it is asked for again, and then it starts over. */
  park(read: ReadRow, error: string): void {
    const failure = { failures: read.failures + 1, attempts: MAX_ATTEMPTS, failed_ms: this.store.now(), error };
    this.set(read, { state: "parked", due_ms: null, started_ms: null, position: null, ...failure });
  }

  /** Queues the reads again in batches of this size, or of the full size if it is null. */
  regroup(batch: ReadRow[], size: number | null): void {
    const [{ priority, due_ms }] = batch as [ReadRow];
    for (const read of batch) {
      this.set(read, { state: "waiting", batch_limit: size, priority: Math.min(read.priority, priority), due_ms });
    }
  }

  drop({ id }: ReadRow): void {
    remove(this.store).run({ id });
  }

  dropAll(): void {
    this.store.db.delete(reads).run();
  }

  /** Drops the parked reads that nothing will ever ask for again. */
  dropAbandoned(kinds: string[], isAbandoned: (read: ReadRow) => boolean): void {
    removeParkedBefore(this.store).run({ beforeMs: this.store.now() - KEEP_PARKED_MS });
    for (const read of allParked(this.store).all()) if (kinds.includes(read.kind) && isAbandoned(read)) this.drop(read);
  }

  /** Gives the parked and failing reads a fresh start, and returns how many. */
  retryFailed(): number {
    this.store.announce("reads");
    const state = sql`iif(${reads.state} = 'parked', 'waiting', ${reads.state})`;
    const retry = this.store.db.update(reads).set({ state, due_ms: this.store.now(), ...NO_FAILURES });
    return retry.where(isNotNull(reads.error)).run().changes;
  }

  private set({ id }: ReadRow, fields: Partial<ReadRow>): void {
    update(this.store, fields, { id });
  }
}

/** A read carries the link that its event gave, which must go when the record is erased. */
export function scrubLinks({ db }: Store, keys: string[]): void {
  db.update(reads).set({ url: null }).where(inArray(reads.key, keys)).run();
}

/** For a salvaged database. A walk that went on from its middle would count as complete, though records are missing. */
export function restartWalks({ db }: Store): void {
  db.delete(reads).where(eq(reads.by_event, 0)).run();
  db.update(reads).set({ position: null }).run();
}
