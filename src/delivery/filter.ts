import type { Database } from "better-sqlite3";
import { and, eq, getTableName, ne, or, type SQL, sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { LOG_TABLES } from "../store/logs.ts";
import { given } from "../store/queries.ts";
import { changes, events, type Stream } from "../store/schema.ts";
import { messageOf, OperatorError } from "../support/errors.ts";
import type { Destination, Filter } from "./destination.ts";

/** A malformed event has no type of its own. */
export function typeIn(stream: Stream): SQL<string> {
  return sql`coalesce(${LOG_TABLES[stream].type}, 'malformed')`;
}

/** Whether the row with this id is wanted. It throws if `where` fails on that row. */
export type Matcher = (id: number) => boolean;

export function matcherFor(sqlite: Database, { stream, match, where, backfill, refills }: Filter): Matcher {
  if (stream === "none") return () => false;
  // A file that awaits its upgrade has no such column, and no refilled event either.
  const hasRefills = sqlite
    .prepare("SELECT 1 FROM pragma_table_info(?) WHERE name = ?")
    .get(getTableName(events), events.refilled.name);
  const cheap = and(
    match && or(...match.map((glob) => sql`${typeIn(stream)} GLOB ${glob}`)),
    stream === "changes" && !backfill ? ne(changes.source, "backfill") : undefined,
    stream === "events" && refills === false && hasRefills ? eq(events.refilled, 0) : undefined,
  );
  // On lines of its own, so that a trailing comment ends there. As a result column, so that it cannot widen the query.
  const wanted = sql<
    1 | 0 | null
  >`CASE WHEN NOT (${cheap ?? sql`1`}) THEN 0 WHEN (\n${sql.raw(where ?? "1")}\n) THEN 1 END`;
  const table = LOG_TABLES[stream];
  const query = drizzle(sqlite)
    .select({ wanted })
    .from(table)
    .where(eq(table.id, given("id")))
    .prepare();
  const matches: Matcher = (id) => query.get({ id })?.wanted === 1;
  // A stray parameter shows only when the statement is run.
  matches(0);
  return matches;
}

/** Like `matcherFor`, with an error that names the destination. */
export function checkedMatcher(sqlite: Database, destination: Destination): Matcher {
  try {
    return matcherFor(sqlite, destination);
  } catch (error) {
    throw new OperatorError(whereFault(destination, error));
  }
}

export function whereFault({ name, stream }: Destination, error: unknown): string {
  return (
    `destination "${name}": where is not a valid condition (${messageOf(error)}): ` +
    `write SQL on the columns of the ${stream} table, with text in single quotes`
  );
}
