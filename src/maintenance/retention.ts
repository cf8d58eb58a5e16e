// How long each log is kept, and the worker that removes what is older.

import { gt, inArray, type SQL, sql } from "drizzle-orm";
import * as z from "zod";
import { ALERT_LIFETIME_MS } from "../alerts/kind.ts";
import { LOG_TABLES, prunedThrough } from "../db/logs.ts";
import { atMost, given, is, prepared } from "../db/queries.ts";
import {
  alertEvidence,
  alerts,
  changes,
  deliveries,
  events,
  LOGS,
  type Log,
  problems,
  reports,
  STREAMS,
  snapshots,
  tellings,
} from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { pruneTallies } from "../db/tallies.ts";
import { firstUnconsideredRow } from "../delivery/destination-state.ts";
import { unsentRows } from "../delivery/sending/waiting.ts";
import { DAY, HOUR, iso } from "../lib/clock.ts";
import { parseDuration } from "../lib/setting-values.ts";
import type { WorkerStep } from "../lib/worker.ts";

const MONTH = (365.25 * DAY) / 12;
const PERIOD = 'must be a duration in quotes, such as "90d" or "6mo", or "forever"';

interface RetentionPeriod {
  ms: number;
  /** Set for a value that people write with either of two meanings. Nothing is pruned until it is respelt. */
  doubt?: string;
}

function periodOf(value: string): RetentionPeriod | undefined {
  const [, number, unit = ""] = /^([\d.]+) *([a-z]+)$/i.exec(value) ?? [];
  const ms = /^(mo|mos|months?)$/i.test(unit) ? Number(number) * MONTH : parseDuration(value);
  const doubted = (spellings: string): RetentionPeriod => ({
    ms: Infinity,
    doubt: `"${value}" could mean two things: write ${spellings}`,
  });
  if (/^for ?ever$/i.test(value)) return { ms: Infinity };
  if (ms === undefined || Number.isNaN(ms)) return undefined;
  if (ms === 0) return doubted('"forever" to keep everything, or "1s" to keep nothing');
  if (/^m$/i.test(unit)) return doubted(`"${number}mo" for months, or "${number}min" for minutes`);
  return { ms: ms > 100 * 366 * DAY ? Infinity : ms };
}

export const retentionPeriod = z.string(PERIOD).transform((value, context): RetentionPeriod => {
  const parsed = periodOf(value.trim());
  if (!parsed) context.addIssue(PERIOD);
  return parsed ?? z.NEVER;
});

/** One sentence for each value that is in doubt. */
export function retentionDoubts(retention: Record<string, RetentionPeriod>): string[] {
  return Object.entries(retention).flatMap(([log, { doubt }]) => (doubt ? `retention.${log} = ${doubt}` : []));
}

const BATCH = 2000;
/** Free pages that are left for new rows, and the number given back in one batch. */
const SPARE_PAGES = 256;

type BatchQuery = (store: Store) => { all(values: { afterId: number }): { id: number; at: string | null }[] };

/** `settledAt` is the time from which a row's age is counted. It is null for a row that is still waiting to be handled. */
function batchQuery(table: (typeof LOG_TABLES)[Log], settledAt: SQL<string | null>): BatchQuery {
  return prepared((db) =>
    db
      .select({ id: table.id, at: settledAt })
      .from(table)
      .where(gt(table.id, given("afterId")))
      .orderBy(table.id)
      .limit(atMost(BATCH)),
  );
}

const BATCH_AFTER: Record<Log, BatchQuery> = {
  events: batchQuery(events, sql`iif(${is(events.status, "pending")}, NULL, ${events.received_at})`),
  changes: batchQuery(changes, sql`${changes.changed_at}`),
  problems: batchQuery(problems, sql`${problems.noted_at}`),
  reports: batchQuery(reports, sql`${reports.ran_at}`),
  snapshots: batchQuery(snapshots, sql`${snapshots.changed_at}`),
  // A dismissed alert is what keeps its trouble from being told again.
  alerts: batchQuery(alerts, sql`iif(${alerts.ending} = 'dismissed', NULL, ${alerts.closed_at})`),
  deliveries: batchQuery(deliveries, sql`${deliveries.finished_at}`),
};

/** The logs that have a setting. The others exist only to be sent, and are kept as long as deliveries are. */
type Retention = Record<"events" | "changes" | "deliveries", RetentionPeriod> & Partial<Record<Log, RetentionPeriod>>;

function keptFor(log: Log, retention: Retention): number {
  // A closed alert is what keeps a bad review from being told again while it is under 30 days old.
  if (log === "alerts") return Math.max(retention.changes.ms, ALERT_LIFETIME_MS);
  return (retention[log] ?? retention.deliveries).ms;
}

/** A worker's step. Once an hour it goes through each log from its oldest row, a batch at a time. */
export function pruner(store: Store, retention: Retention): WorkerStep {
  let logsLeft: Log[] = [...LOGS];
  let afterId = 0;
  return () => {
    const [log] = logsLeft;
    if (log) {
      afterId = pruneBatch(store, log, keptFor(log, retention), afterId) ?? 0;
      if (afterId === 0) logsLeft.shift();
    }
    if (log || pruneTallies(store, BATCH) || shrink(store)) return 0;
    // Commits checkpoint as they go. This is for a log that a long reader kept from being folded back in.
    store.sqlite.pragma("wal_checkpoint(PASSIVE)");
    logsLeft = [...LOGS];
    return HOUR;
  };
}

/** Of these rows, those that no destination has yet to consider, and that no delivery could still send or replay. */
function unneeded(store: Store, log: Log, ids: number[]): number[] {
  if (log === "deliveries" || ids.length === 0) return ids;
  const stream = STREAMS.find((each) => each === log);
  const firstUnconsidered = stream ? firstUnconsideredRow(store, stream) : Infinity;
  const unsent = unsentRows(store, log, ids[0] as number, ids.at(-1) as number);
  return ids.filter((id) => id < firstUnconsidered && !unsent.has(id));
}

/** Returns the id to go on after, or null once it has reached rows that are simply too young. */
function pruneBatch(store: Store, log: Log, keepMs: number, afterId: number): number | null {
  if (keepMs === Infinity) return null;
  const cutoff = iso(store.steadyTime.stampedBefore(keepMs));
  const table = LOG_TABLES[log];
  const batch = BATCH_AFTER[log](store).all({ afterId });
  const old = batch.filter(({ at }) => at !== null && at < cutoff).map(({ id }) => id);
  const expired = unneeded(store, log, old);
  if (expired.length > 0) {
    store.write(() => {
      store.db.delete(table).where(inArray(table.id, expired)).run();
      for (const dependent of log === "alerts" ? [alertEvidence, tellings] : [])
        store.db.delete(dependent).where(inArray(dependent.alert_id, expired)).run();
      store.remember(`pruned_${log}`, Math.max(prunedThrough(store, log), ...expired));
      store.remember(`pruned_until_${log}`, batch.find(({ id }) => id === expired.at(-1))?.at);
    });
  }
  // A row that is waiting, or that a wrong clock stamped, says nothing about the age of those after it.
  const isYoung = ({ at }: (typeof batch)[number]): boolean => at !== null && at >= cutoff && at <= store.stamp();
  return batch.length < BATCH || batch.every(isYoung) ? null : (batch.at(-1)?.id ?? null);
}

function shrink(store: Store): boolean {
  const freePages = (): number => Number(store.sqlite.pragma("freelist_count", { simple: true }));
  const before = freePages();
  if (before <= SPARE_PAGES) return false;
  store.write(() => store.sqlite.exec(`PRAGMA incremental_vacuum(${SPARE_PAGES})`));
  return freePages() < before;
}
