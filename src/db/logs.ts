// What the logs have in common: finding rows by id, time or condition, and knowing which are gone.

import { setImmediate as giveWay } from "node:timers/promises";
import { and, asc, desc, eq, gt, lte, type SQL } from "drizzle-orm";
import type { ProblemText } from "../problems/problems.ts";
import { given, lookupBy, perDatabase } from "./queries.ts";
import {
  alerts,
  changes,
  deliveries,
  events,
  type Log,
  type ProblemRow,
  problems,
  reports,
  snapshots,
} from "./schema.ts";
import type { Store } from "./store.ts";

export const LOG_TABLES = { events, changes, problems, reports, snapshots, alerts, deliveries };

export const eventById = lookupBy(events, "id");

export const changeById = lookupBy(changes, "id");

export const alertById = lookupBy(alerts, "id");

export const deliveryById = lookupBy(deliveries, "id");

/** The highest id that retention has removed. Everything after it is still there. */
export function prunedThrough(store: Store, log: Log): number {
  return store.recall(`pruned_${log}`) ?? 0;
}

/** The time of the newest row that retention has removed. It is undefined if none has been, or an older version did. */
export function prunedUntil(store: Store, log: Log): string | undefined {
  return store.recall(`pruned_until_${log}`);
}

/**
 * The id from which the logs are complete again after a restore or salvage lost rows. It is 0 if none were ever lost.
 */
export function historyResumesAfter(store: Store): number {
  return store.recall("history_resumes_after") ?? 0;
}

export const STAMPS = { events: events.received_at, changes: changes.changed_at, deliveries: deliveries.created_at };

/** When the last row that retention removed was logged, or as near as is known. Undefined if it has removed none. */
export function removedUpTo(store: Store, log: keyof typeof STAMPS): string | undefined {
  const pruned = prunedThrough(store, log);
  if (pruned === 0) return undefined;
  return prunedUntil(store, log) ?? stampAfter(store, log, pruned) ?? store.stamp();
}

const firstAfter = perDatabase((db) => {
  function of(log: keyof typeof STAMPS) {
    const table = LOG_TABLES[log];
    return db
      .select({ at: STAMPS[log] })
      .from(table)
      .where(gt(table.id, given("id")))
      .orderBy(table.id)
      .prepare();
  }
  return { events: of("events"), changes: of("changes"), deliveries: of("deliveries") };
});

/** When the first row after this id was logged. Undefined if there is none. */
export function stampAfter(store: Store, log: keyof typeof STAMPS, id: number): string | undefined {
  return firstAfter(store)[log].get({ id })?.at;
}

/** The id after which rows were logged at this time or later. Time has no index but rises with ids, so this bisects. */
export function idBefore(store: Store, log: keyof typeof STAMPS, time: string): number {
  let [low, high] = [0, store.head(log)];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if ((stampAfter(store, log, middle) ?? time) >= time) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * The logs have no index for their filters, which would slow every write. A search of a large log on a slow disk could
 * pass for a stuck thread, so it reads this many rows at a time.
 */
const WINDOW = 10_000;

interface Search {
  log: Log;
  where: SQL | undefined;
  /** The ids to look between: after the first, up to and including the second. */
  range: [number, number];
  limit: number;
  newestFirst?: boolean;
}

/** The ids of the matching rows. */
export async function scan(
  { store: { db }, stopping }: { store: Store; stopping: AbortSignal },
  search: Search,
): Promise<number[]> {
  const { log, where, limit, newestFirst } = search;
  const table = LOG_TABLES[log];
  const idsBetween = (after: number, through: number, condition?: SQL) =>
    db
      .select({ id: table.id })
      .from(table)
      .where(and(gt(table.id, after), lte(table.id, through), condition))
      .orderBy(newestFirst ? desc(table.id) : asc(table.id));

  const found: number[] = [];
  let [after, through] = search.range;
  while (after < through) {
    stopping.throwIfAborted();
    // The window is counted in rows and not in ids, because ids jump far ahead after a restore.
    const edge = where && idsBetween(after, through).limit(1).offset(WINDOW).get()?.id;
    const [low, high] = newestFirst ? [edge ?? after, through] : [after, edge ?? through];
    const rows = idsBetween(low, high, where)
      .limit(limit - found.length)
      .all();
    found.push(...rows.map(({ id }) => id));
    [after, through] = newestFirst ? [after, low] : [high, through];
    if (found.length === limit) break;
    if (after < through) await giveWay();
  }
  return found;
}

/** Returns its id. */
export function appendProblem(store: Store, type: ProblemRow["type"], { code, problem, remedy }: ProblemText): number {
  const { lastInsertRowid } = store.db
    .insert(problems)
    .values({ noted_at: store.stamp(), type, code, problem, remedy })
    .run();
  store.announce("problems");
  return Number(lastInsertRowid);
}

export function problemById({ db }: Store, id: number): ProblemRow | undefined {
  return db.select().from(problems).where(eq(problems.id, id)).get();
}
