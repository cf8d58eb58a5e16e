import { setImmediate as giveWay } from "node:timers/promises";
import { and, asc, desc, gt, lte, type SQL } from "drizzle-orm";
import { LOG_TABLES } from "../store/logs.ts";
import type { Log } from "../store/schema.ts";
import type { Parts } from "./parts.ts";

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
export async function scan({ store: { db }, stopping }: Parts, search: Search): Promise<number[]> {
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
    // Counted in rows and not in ids, which leap after a restore.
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
