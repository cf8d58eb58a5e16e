import { type SQL, sql } from "drizzle-orm";
import { firstUnconsideredRow } from "../delivery/destination-state.ts";
import { deleteDeliveriesThrough, firstUnsentRow } from "../delivery/queue.ts";
import { HOUR, iso } from "../support/clock.ts";
import { deleteChangesThrough } from "./change-log.ts";
import { deleteEventsThrough } from "./event-log.ts";
import { LOG_TABLES } from "./logs.ts";
import { is } from "./queries.ts";
import { changes, deliveries, events, LOGS, type Log } from "./schema.ts";
import type { Store } from "./store.ts";
import { pruneTallies } from "./tallies.ts";

export type Retention = Record<Log, number>;

const BATCH = 2000;
/** Free pages that are left for new rows, and the number given back in one batch. */
const SPARE_PAGES = 256;

/** When each row's clock started. Null for a row that is still waiting. */
const SETTLED_AT: Record<Log, SQL<string | null>> = {
  events: sql`iif(${is(events.status, "pending")}, NULL, ${events.received_at})`,
  changes: sql`${changes.changed_at}`,
  deliveries: sql`${deliveries.finished_at}`,
};

const DELETE_THROUGH: Record<Log, (store: Store, id: number) => void> = {
  events: deleteEventsThrough,
  changes: deleteChangesThrough,
  deliveries: deleteDeliveriesThrough,
};

/** The last id that retention has removed. A log loses only its oldest rows, so everything after is still there. */
export function prunedThrough(store: Store, log: Log): number {
  return store.recall(`pruned_${log}`) ?? 0;
}

/** A worker's step: one batch of pruning. */
export function prune(store: Store, retention: Retention): number {
  const didWork =
    LOGS.some((log) => pruneLog(store, log, retention[log])) || pruneTallies(store, BATCH) || shrink(store);
  if (didWork) return 0;
  // Commits checkpoint as they go. This is for a log that a long reader kept from being folded back in.
  store.sqlite.pragma("wal_checkpoint(PASSIVE)");
  return HOUR;
}

/** The first row that a destination has yet to consider, or that could still be sent or replayed. */
function firstNeeded(store: Store, log: Log): number {
  if (log === "deliveries") return Infinity;
  return Math.min(firstUnconsideredRow(store, log) ?? Infinity, firstUnsentRow(store, log) ?? Infinity);
}

function pruneLog(store: Store, log: Log, keepMs: number): boolean {
  const cutoff = iso(store.timeline.stampedBefore(keepMs));
  const needed = firstNeeded(store, log);
  const table = LOG_TABLES[log];
  const oldest = store.db
    .select({ id: table.id, at: SETTLED_AT[log] })
    .from(table)
    .orderBy(table.id)
    .limit(BATCH)
    .all();
  const firstKept = oldest.findIndex(({ id, at }) => at === null || at >= cutoff || id >= needed);
  const last = firstKept === -1 ? oldest.at(-1) : oldest[firstKept - 1];
  if (!last) return false;
  store.write(() => {
    DELETE_THROUGH[log](store, last.id);
    store.remember(`pruned_${log}`, last.id);
  });
  return true;
}

function shrink(store: Store): boolean {
  const freePages = (): number => Number(store.sqlite.pragma("freelist_count", { simple: true }));
  const before = freePages();
  if (before <= SPARE_PAGES) return false;
  store.write(() => store.sqlite.exec(`PRAGMA incremental_vacuum(${SPARE_PAGES})`));
  return freePages() < before;
}
