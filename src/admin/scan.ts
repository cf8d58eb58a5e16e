import { setImmediate as giveWay } from "node:timers/promises";
import { and, asc, desc, gt, lte, type SQL } from "drizzle-orm";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { changes, deliveries, events, type Log } from "../store/schema.ts";
import type { Store } from "../store/store.ts";

const TABLES = { events, changes, deliveries };
/** The logs have no index for their filters, which would slow every webhook. They are scanned this many rows at a time. */
const WINDOW = 2000;

interface Search {
  log: Log;
  where: SQL | undefined;
  /** The ids to look between: after the first, up to and including the second. */
  range: [number, number];
  limit: number;
  newestFirst?: boolean;
  signal?: AbortSignal;
}

/** The ids of the matching rows, found without holding the thread. */
export async function scan(store: Store, { log, where, range, limit, newestFirst, signal }: Search): Promise<number[]> {
  const orm = drizzle(store.sqlite);
  const table = TABLES[log];
  const found: number[] = [];
  let [after, through] = range;
  while (after < through && found.length < limit) {
    signal?.throwIfAborted();
    // Counted in rows and not in ids, which leap after a restore.
    const order = newestFirst ? "DESC" : "ASC";
    const edgeSql = `SELECT id FROM ${log} WHERE id > ? AND id <= ? ORDER BY id ${order} LIMIT 1 OFFSET ${WINDOW}`;
    const edge = store.value<number>(edgeSql, after, through);
    const [low, high] = newestFirst ? [edge ?? after, through] : [after, edge ?? through];
    const rows = orm
      .select({ id: table.id })
      .from(table)
      .where(and(gt(table.id, low), lte(table.id, high), where))
      .orderBy(newestFirst ? desc(table.id) : asc(table.id))
      .limit(limit - found.length)
      .all();
    found.push(...rows.map(({ id }) => id));
    if (newestFirst) through = low;
    else after = high;
    await giveWay();
  }
  return found;
}
