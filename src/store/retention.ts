import { DAY, HOUR, iso } from "../support/clock.ts";
import { LOGS, type Log } from "./schema.ts";
import type { Store } from "./store.ts";

export type Retention = Record<Log, number>;

const BATCH = 2000;
/** Free pages that are left for new rows, and the number given back in one batch. */
const SPARE_PAGES = 256;
const KEEP_TALLIES_MS = 31 * DAY;
const KEEP_PARKED_MS = 7 * DAY;

/** When each row's clock started. Null for a row that is still waiting. */
const SETTLED_AT: Record<Log, string> = {
  events: "iif(status = 'pending', NULL, received_at)",
  changes: "changed_at",
  deliveries: "finished_at",
};

/** The last id that retention has removed. A log loses only its oldest rows, so everything after is still there. */
export function prunedThrough(store: Store, log: Log): number {
  return store.recall(`pruned_${log}`) ?? 0;
}

/** A worker's step: one batch of pruning. */
export function prune(store: Store, retention: Retention): number {
  const didWork = LOGS.some((log) => pruneLog(store, log, retention[log])) || pruneBookkeeping(store) || shrink(store);
  if (didWork) return 0;
  // Commits checkpoint as they go. This is for a log that a long reader kept from being folded back in.
  store.sqlite.pragma("wal_checkpoint(PASSIVE)");
  return HOUR;
}

/** The first row that a destination has yet to consider, or that could still be sent or replayed. */
function firstNeeded(store: Store, log: Log): number {
  const sql = `SELECT min(id) FROM (
    SELECT min(cursor) + 1 AS id FROM destinations WHERE stream = @log
    UNION ALL SELECT min(row_id) FROM deliveries WHERE status <> 'delivered' AND stream = @log)`;
  return store.value(sql, { log }) ?? Number.POSITIVE_INFINITY;
}

function pruneLog(store: Store, log: Log, keepMs: number): boolean {
  const cutoff = iso(store.timeline.stampedBefore(keepMs));
  const needed = firstNeeded(store, log);
  const oldest = store.all<{ id: number; at: string | null }>(
    `SELECT id, ${SETTLED_AT[log]} AS at FROM ${log} ORDER BY id LIMIT ${BATCH}`,
  );
  const firstKept = oldest.findIndex(({ id, at }) => at === null || at >= cutoff || id >= needed);
  const last = firstKept === -1 ? oldest.at(-1) : oldest[firstKept - 1];
  if (!last) return false;
  store.write(() => {
    store.run(`DELETE FROM ${log} WHERE id <= ?`, last.id);
    store.remember(`pruned_${log}`, last.id);
  });
  return true;
}

function pruneBookkeeping(store: Store): boolean {
  const expired = [
    ["tallies", "hour < ?", iso(store.timeline.stampedBefore(KEEP_TALLIES_MS))],
    // A sweep asks again for every record that exists, so a read left parked this long is for one that does not.
    ["reads", "error IS NOT NULL AND due_ms IS NULL AND failed_ms < ?", store.now() - KEEP_PARKED_MS],
  ] as const;
  return expired.some(([table, condition, cutoff]) => {
    const slice = `SELECT rowid FROM ${table} WHERE ${condition} LIMIT ${BATCH}`;
    if (!store.get(slice, cutoff)) return false;
    store.write(() => store.run(`DELETE FROM ${table} WHERE rowid IN (${slice})`, cutoff));
    return true;
  });
}

function shrink(store: Store): boolean {
  const freePages = (): number => store.value<number>("PRAGMA freelist_count") ?? 0;
  const before = freePages();
  if (before <= SPARE_PAGES) return false;
  store.write(() => store.sqlite.exec(`PRAGMA incremental_vacuum(${SPARE_PAGES})`));
  return freePages() < before;
}
