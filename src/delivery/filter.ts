import type { Database } from "better-sqlite3";
import { messageOf, OperatorError } from "../support/errors.ts";
import type { Destination, Filter } from "./destination.ts";

/** A malformed event has no type of its own. */
export const TYPE_SQL = "coalesce(type, 'malformed')";

/** Whether the row with this id is wanted. It throws if `where` fails on that row. */
export type Matcher = (id: number) => boolean;

export function matcherFor(sqlite: Database, { stream, match, where, backfill, refills }: Filter): Matcher {
  // A file that awaits its upgrade has no such column, and no refilled event either.
  const hasRefills = sqlite.prepare("SELECT 1 FROM pragma_table_info('events') WHERE name = 'refilled'").get();
  const cheap = [
    match ? `(${match.map(() => `${TYPE_SQL} GLOB ?`).join(" OR ")})` : "1",
    stream === "changes" && !backfill ? "source <> 'backfill'" : "1",
    stream === "events" && refills === false && hasRefills ? "NOT refilled" : "1",
  ];
  // On lines of its own, so that a trailing comment ends there. As a result column, so that it cannot widen the query.
  const sql = `SELECT CASE WHEN NOT (${cheap.join(" AND ")}) THEN 0 WHEN (\n${where ?? "1"}\n) THEN 1 END
               FROM ${stream} WHERE id = ?`;
  const statement = sqlite.prepare(sql).pluck();
  const matches: Matcher = (id) => statement.get(...(match ?? []), id) === 1;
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
