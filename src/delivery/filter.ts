import type { Database } from "better-sqlite3";
import { and, eq, getTableColumns, inArray, isNull, ne, or, type SQL, type SQLWrapper, sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { ACCOUNT_IN, alertsOfChange, alertsOfEvent, anyOf, isBreakAlreadyTold } from "../alerts/filters.ts";
import { LOG_TABLES } from "../db/logs.ts";
import { type Db, given } from "../db/queries.ts";
import { type ChangeRow, changes, events, listings, locations, type Stream } from "../db/schema.ts";
import { messageOf, OperatorError } from "../lib/errors.ts";
import { REPLY_FIELDS } from "../messages/edits.ts";
import { isLinkedTo } from "../mirror/resources/listings.ts";
import type { Destination, Filter } from "./destination.ts";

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

type NamedFilter = Filter & { name: string };
/** What a row must meet, part by part. */
type Demands = Partial<Record<FilterPart, SQL | undefined>>;

/** A malformed event has no type of its own. */
export function typeIn(stream: Stream): SQL<string> {
  return sql`coalesce(${LOG_TABLES[stream].type}, 'malformed')`;
}

/**
 * Some broken connections change nothing in the mirror, so a destination that wants them hears events too. A `where`
 * rules that out, as it is written for the columns of `changes`.
 */
export function alsoHearsEvents({ stream, alerts, where }: Filter): boolean {
  return stream === "changes" && where === undefined && Boolean(alerts?.includes("broken_connections"));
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

function demandsOf(filter: NamedFilter, stream: Stream): Demands {
  const { name, alerts, locations, backfill, refills } = filter;
  const match = matching(filter.match, typeIn(stream));
  if (stream === "problems") return { match };

  const conditions = stream === "events" ? alertsOfEvent(events) : alertsOfChange(changes);
  const wanted = stream === filter.stream ? alerts : (["broken_connections"] as const);
  const others = wanted?.filter((alert) => alert !== "broken_connections") ?? [];
  return {
    match,
    backfill: stream === "changes" && !backfill ? ne(changes.source, "backfill") : undefined,
    refill: stream === "events" && refills === false ? eq(events.refilled, 0) : undefined,
    alerts: wanted && anyOf(conditions, wanted),
    locations: locations && concernsAnyOf(locations, stream),
    repeat: wanted?.includes("broken_connections")
      ? or(anyOf(conditions, others), sql`NOT ${isBreakAlreadyTold(name, stream)}`)
      : stream === "changes"
        ? isNotEchoOfReply(filter)
        : undefined,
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
  const isFollowed = stream === filter.stream || (stream === "events" && alsoHearsEvents(filter));
  if (stream === "none" || !isFollowed) return () => "stream";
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

// A destination's `locations`: which rows concern them, and which of them name nothing.

function hasStoreId(values: string[]): SQL {
  return inArray(sql`${locations.store_id} COLLATE NOCASE`, values);
}

/** A row with no location of its own concerns those that its account is linked to, or that its post spans. */
export function concernsAnyOf(values: string[], stream: "events" | "changes"): SQL {
  // A number is matched directly, so that it works before the location is mirrored, and with no mirror.
  const isOne = (id: SQLWrapper): SQL =>
    sql`(${id} IN ${values} OR EXISTS (SELECT 1 FROM ${locations} WHERE ${and(eq(locations.id, id), hasStoreId(values))}))`;
  const { location_id } = stream === "events" ? events : changes;
  const named = sql`SELECT ${locations.id} FROM ${locations} WHERE ${or(inArray(locations.id, values), hasStoreId(values))}`;
  const byAccount = sql`${ACCOUNT_IN[stream]} IS NOT NULL AND EXISTS (
    SELECT 1 FROM ${listings} WHERE ${listings.location_id} IN (${named}) AND ${isLinkedTo(ACCOUNT_IN[stream])})`;
  const byPost = sql`EXISTS (
    SELECT 1 FROM json_each(${changes.record}, '$.locationIds') AS spanned WHERE ${isOne(sql`CAST(spanned.value AS TEXT)`)})`;
  const isShared = or(byAccount, stream === "changes" ? byPost : undefined);
  return sql`iif(${location_id} IS NULL, ${isShared}, ${isOne(location_id)})`;
}

/** A sentence for each value that names no location. There are none until some location has been mirrored. */
export function unknownLocations(store: { db: Db }, destinations: Destination[]): string[] {
  const { id, store_id, deleted_at } = locations;
  const rows = store.db.select({ id, store_id }).from(locations).where(isNull(deleted_at)).all();
  if (rows.length === 0) return [];
  const known = new Set(rows.flatMap((row) => [row.id, row.store_id?.toLowerCase()]));
  return destinations.flatMap(({ name, locations: values = [] }) =>
    values
      .filter((value) => !known.has(value.toLowerCase()))
      .map((value) => `"${value}" in the locations of destination "${name}" is no location's number or store id`),
  );
}
