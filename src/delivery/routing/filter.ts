import type { Database } from "better-sqlite3";
import { and, eq, getTableColumns, ne, or, type SQL, sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { eventShowsAnyOf } from "../../alerts/kinds/index.ts";
import { LOG_TABLES } from "../../db/logs.ts";
import { given } from "../../db/queries.ts";
import { alertEvidence, alerts, type ChangeRow, changes, events, type Stream } from "../../db/schema.ts";
import { messageOf, OperatorError } from "../../lib/errors.ts";
import { REPLY_FIELDS } from "../../messages/edits.ts";
import { type Destination, type Filter, takesAlerts } from "../destination.ts";
import { concernsAnyOf } from "../shops.ts";

/**
 * What left a row out. "stream" is for a log that the destination does not follow, "refill" for an event that people
 * were told of before the database lost it, and "repeat" for news that the destination gets from another row.
 */
export type FilterPart = "stream" | "match" | "backfill" | "refill" | "alerts" | "locations" | "repeat" | "where";

/** Worded to follow the destination's name. */
export const WHY_LEFT_OUT: Record<FilterPart, string> = {
  stream: "it follows another `stream`",
  match: "its `match` does not list this type",
  backfill: "this is history, and its `backfill` is false",
  refill: "it was told before the database was restored",
  alerts: "this is none of its `alerts`",
  locations: "this is at none of its `locations`",
  repeat: "another message tells it the same news",
  where: "its `where` does not hold",
};

/** The first part that leaves out the row with this id, null if it is wanted, or undefined if there is no such row. */
export type Judge = (id: number) => FilterPart | null | undefined;

/** Whether the row with this id is wanted. Like a `Judge`, it throws if `where` fails on that row. */
export type Matcher = (id: number) => boolean;

export type NamedFilter = Filter & {
  name: string;
  /** The operator has asked for the stream again, so even the changes that were told as alerts are wanted. */
  isResent?: boolean;
};
/** What a row must meet, part by part. */
type Demands = Partial<Record<FilterPart, SQL | undefined>>;

/** A malformed event has no type of its own. */
export function typeIn(stream: Stream): SQL<string> {
  return sql`coalesce(${LOG_TABLES[stream].type}, 'malformed')`;
}

function matching(globs: string[] | undefined, type: SQL): SQL | undefined {
  return globs && or(...globs.map((glob) => sql`${type} GLOB ${glob}`));
}

/** A reply changes its review too. People who are sent the reply need no second message about that. */
function isNotEchoOfReply({ match, where, refills }: Filter): SQL | undefined {
  const isReadByPeople = refills === false;
  if (!isReadByPeople || where !== undefined) return undefined;
  const isEcho = and(
    eq(changes.type, "review.updated"),
    matching(match, sql`'review_response.created'`),
    sql`${changes.record} ->> 'responded'`,
    sql`NOT EXISTS (SELECT 1 FROM json_each(${changes.previous}) WHERE key NOT IN ${REPLY_FIELDS})`,
  );
  return sql`${isEcho} IS NOT TRUE`;
}

/** A change that opened an alert is told as that alert. History is the exception, for a reader that wants it as changes. */
const opensNoAlert = sql`NOT EXISTS (
  SELECT 1 FROM ${alertEvidence} JOIN ${alerts} ON ${alerts.id} = ${alertEvidence.alert_id}
  WHERE ${alertEvidence.row_id} = ${changes.id} AND ${alertEvidence.stream} = 'changes' AND ${alertEvidence.is_news} AND NOT ${alerts.history})`;

function demandsOf(filter: NamedFilter, stream: Stream): Demands {
  const { alerts: kinds, locations, backfill, refills } = filter;
  const match = matching(filter.match, typeIn(stream));
  if (stream === "problems") return { match };
  const atShops = locations && concernsAnyOf(locations, stream);
  if (stream === "events")
    return {
      match,
      refill: refills === false ? eq(events.refilled, 0) : undefined,
      alerts: kinds && eventShowsAnyOf(kinds),
      locations: atShops,
    };
  return {
    match,
    backfill: backfill ? undefined : ne(changes.source, "backfill"),
    alerts: kinds && sql`0`,
    locations: atShops,
    repeat: and(isNotEchoOfReply(filter), takesAlerts(filter) && !filter.isResent ? opensNoAlert : undefined),
  };
}

/** The SQL for the first part that leaves a row out, which is null for a row that is wanted. */
function firstRefusal(filter: NamedFilter, stream: Stream): SQL<FilterPart | null> {
  const refusals = Object.entries(demandsOf(filter, stream)).flatMap(([part, demand]) =>
    demand ? sql`WHEN (${demand}) IS NOT TRUE THEN ${part}` : [],
  );
  // On lines of its own, so that a trailing comment ends there. As a result column, so that it cannot widen the query.
  const where = sql.raw(`(\n${filter.where ?? "1"}\n)`);
  return sql`CASE ${sql.join(refusals, sql` `)} WHEN ${where} THEN NULL ELSE 'where' END`;
}

/** Tries the filter on a change that is not in the log, as if it were. It throws if `where` fails on that change. */
export function unloggedMatcher(sqlite: Database, filter: NamedFilter): (change: ChangeRow) => boolean {
  const columns = Object.keys(getTableColumns(changes)).map((name) => sql`${given(name)} AS ${sql.identifier(name)}`);
  const query = drizzle(sqlite)
    .select({ part: firstRefusal(filter, "changes") })
    .from(sql`(SELECT ${sql.join(columns, sql`, `)}) AS ${changes}`)
    .prepare();
  return (change) => query.get(change)?.part === null;
}

export function judgeFor(sqlite: Database, filter: NamedFilter, stream = filter.stream): Judge {
  if (stream === "none" || stream !== filter.stream) return () => "stream";
  const table = LOG_TABLES[stream];
  const query = drizzle(sqlite)
    .select({ part: firstRefusal(filter, stream) })
    .from(table)
    .where(eq(table.id, given("id")))
    .prepare();
  const judge: Judge = (id) => query.get({ id })?.part;
  // A stray parameter shows only when the statement is run.
  judge(0);
  return judge;
}

export function matcherFor(sqlite: Database, filter: NamedFilter, stream = filter.stream): Matcher {
  const judge = judgeFor(sqlite, filter, stream);
  return (id) => judge(id) === null;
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
