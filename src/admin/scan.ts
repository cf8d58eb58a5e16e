import { setImmediate as giveWay } from "node:timers/promises";
import { and, asc, desc, gt, lte, type SQL } from "drizzle-orm";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { changes, deliveries, events, type Log } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import type { Parts } from "./parts.ts";

const TABLES = { events, changes, deliveries };
/** The logs have no index for their filters, which would slow every webhook. They are scanned this many rows at a time. */
const WINDOW = 500;

interface Search {
  log: Log;
  where: SQL | undefined;
  /** The ids to look between: after the first, up to and including the second. */
  range: [number, number];
  limit: number;
  newestFirst?: boolean;
}

/** The ids of the matching rows, found without holding the thread. */
export async function scan({ store, pacer, stopping }: Parts, search: Search): Promise<number[]> {
  const found: number[] = [];
  let { range } = search;
  while (range[0] < range[1] && found.length < search.limit) {
    const { ids, rest } = await pacer.run(() => {
      stopping.throwIfAborted();
      return scanWindow(store, { ...search, range, limit: search.limit - found.length });
    });
    found.push(...ids);
    range = rest;
    await giveWay();
  }
  return found;
}

function scanWindow(store: Store, search: Search): { ids: number[]; rest: Search["range"] } {
  const { log, where, limit, newestFirst } = search;
  const [after, through] = search.range;
  const table = TABLES[log];
  // Counted in rows and not in ids, which leap after a restore.
  const order = newestFirst ? "DESC" : "ASC";
  const edgeSql = `SELECT id FROM ${log} WHERE id > ? AND id <= ? ORDER BY id ${order} LIMIT 1 OFFSET ${WINDOW}`;
  const edge = store.value<number>(edgeSql, after, through);
  const [low, high] = newestFirst ? [edge ?? after, through] : [after, edge ?? through];
  const rows = drizzle(store.sqlite)
    .select({ id: table.id })
    .from(table)
    .where(and(gt(table.id, low), lte(table.id, high), where))
    .orderBy(newestFirst ? desc(table.id) : asc(table.id))
    .limit(limit)
    .all();
  return { ids: rows.map(({ id }) => id), rest: newestFirst ? [after, low] : [high, through] };
}
