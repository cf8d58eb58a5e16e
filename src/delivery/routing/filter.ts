import type { Database } from "better-sqlite3";
import { and, eq, getTableColumns, ne, or, type SQL, sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { eventShowsAnyOf } from "../../alerts/kinds/index.ts";
import { changeById, eventById, LOG_TABLES } from "../../db/logs.ts";
import { type Db, given } from "../../db/queries.ts";
import {
  alertEvidence,
  alerts,
  type ChangeRow,
  changes,
  events,
  fieldOf,
  reviews,
  type Stream,
} from "../../db/schema.ts";
import { messageOf, OperatorError } from "../../lib/errors.ts";
import { REPLY_FIELDS } from "../../messages/edits.ts";
import { shopsOfChange, shopsOfEvent } from "../../messages/lookups.ts";
import type { Destination, Filter } from "../destination.ts";
import { isNamedIn, type Shop, shopById } from "../shops.ts";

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
  return globs && sql`EXISTS (SELECT 1 FROM json_each(${JSON.stringify(globs)}) globs WHERE ${type} GLOB globs.value)`;
}

/** A reply changes its review too. A reader who is sent the reply needs no second message about that. */
function isEchoOfReply({ match, where }: Filter): SQL | undefined {
  if (where !== undefined) return undefined;
  return and(
    eq(changes.type, "review.updated"),
    matching(match, sql`'review_response.created'`),
    sql`${changes.record} ->> 'responded'`,
    sql`NOT EXISTS (SELECT 1 FROM json_each(${changes.previous}) WHERE key NOT IN ${REPLY_FIELDS})`,
  );
}

/** Its fields only went from null to an empty string, or back. */
const isBlankEdit = sql`(${changes.previous} IS NOT NULL AND NOT EXISTS (
  SELECT 1 FROM json_each(${changes.previous}) WHERE coalesce(value, '') <> '' OR coalesce(${changes.record} ->> fullkey, '') <> ''))`;

const siteIdOf = (alias: string): SQL => fieldOf(sql.raw(`${alias}.record`), "interactionId");

/** The review has only come back under a new id, or left its old one. */
const isNewIdOfReview = sql`(${changes.type} IN ('review.created', 'review.deleted') AND EXISTS (
  SELECT 1 FROM ${reviews} this JOIN ${reviews} copy ON ${siteIdOf("copy")} = ${siteIdOf("this")}
  WHERE this.id = ${changes.resource_id} AND trim(${siteIdOf("this")}) <> '' AND copy.id <> this.id AND copy.site IS this.site
    AND copy.location_id IS this.location_id AND iif(${changes.type} = 'review.created', copy.rowid < this.rowid, copy.deleted_at IS NULL)))`;

/** History is the exception, for a reader that wants it as changes. */
const isToldAsAlert = sql`EXISTS (
  SELECT 1 FROM ${alertEvidence} JOIN ${alerts} ON ${alerts.id} = ${alertEvidence.alert_id}
  WHERE ${alertEvidence.row_id} = ${changes.id} AND ${alertEvidence.stream} = 'changes' AND ${alertEvidence.is_news}
    AND NOT (${alerts.history} AND ${changes.source} = 'backfill'))`;

function demandsOf(filter: NamedFilter, stream: Stream): Demands {
  const { alerts: kinds, backfill, isResent } = filter;
  // An app can tell a repeat by its webhook-id, but a reader cannot.
  const isReader = filter.role === "reader";
  const match = matching(filter.match, typeIn(stream));
  if (stream === "problems") return { match };
  if (stream === "events")
    return { match, refill: isReader ? eq(events.refilled, 0) : undefined, alerts: kinds && eventShowsAnyOf(kinds) };
  const isRepeat = or(isEchoOfReply(filter), isBlankEdit, ...(isResent ? [] : [isNewIdOfReview, isToldAsAlert]));
  return {
    match,
    backfill: backfill ? undefined : ne(changes.source, "backfill"),
    alerts: kinds && sql`0`,
    repeat: isReader ? sql`${isRepeat} IS NOT TRUE` : undefined,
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
  const db = drizzle(sqlite);
  const query = db
    .select({ part: firstRefusal(filter, "changes") })
    .from(sql`(SELECT ${sql.join(columns, sql`, `)}) AS ${changes}`)
    .prepare();
  const isAtItsShops = (change: ChangeRow): boolean =>
    hasAnyOf(
      filter,
      shopsOfChange({ db }, change).map((id) => shopById({ db }, id)),
    );
  return (change) => (!filter.locations || isAtItsShops(change)) && query.get(change)?.part === null;
}

/** A row with no location of its own concerns those that its account is linked to, or that its post spans. */
export function shopsOfRow(store: { db: Db }, stream: Stream, id: number): Shop[] | undefined {
  const [event, change] = [
    stream === "events" && eventById(store).get({ id }),
    stream === "changes" && changeById(store).get({ id }),
  ];
  const ids = (event && shopsOfEvent(store, event)) || (change && shopsOfChange(store, change));
  return ids ? ids.map((shop) => shopById(store, shop)) : undefined;
}

export function hasAnyOf({ locations }: Pick<Filter, "locations">, shops: Shop[] | undefined): boolean {
  return shops?.some((shop) => isNamedIn(locations, shop)) ?? true;
}

export function judgeFor(sqlite: Database, filter: NamedFilter, stream = filter.stream): Judge {
  if (stream === "none" || stream !== filter.stream) return () => "stream";
  const table = LOG_TABLES[stream];
  const db = drizzle(sqlite);
  const query = db
    .select({ part: firstRefusal(filter, stream) })
    .from(table)
    .where(eq(table.id, given("id")))
    .prepare();
  const judge: Judge = (id) =>
    filter.locations && !hasAnyOf(filter, shopsOfRow({ db }, stream, id)) ? "locations" : query.get({ id })?.part;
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
