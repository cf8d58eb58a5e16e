// Which changes and events are alerts. An alert marks the moment that something goes wrong, not each later edit to it.
import { and, eq, gte, or, type SQL, type SQLWrapper, sql } from "drizzle-orm";
import { alias } from "drizzle-orm/sqlite-core";
import { changes, deliveries, events } from "../db/schema.ts";
import { isBadReview, isBrokenConnection, isFailingListing } from "../db/tables/views.ts";

export const ALERTS = ["bad_reviews", "failing_listings", "broken_connections"] as const;
export type Alert = (typeof ALERTS)[number];

type Conditions = Record<Alert, SQL>;
/** The columns of a row, or values that stand in for them. */
type Change = Record<"type" | "record" | "previous", SQLWrapper>;
type Event = Record<"type" | "body", SQLWrapper>;
/** Reads a field of a record, as it was either before or after a change. */
type Fields = (name: string) => SQL;

/** A dropped webhook is made up for by a sweep, and the slowest that can find a broken connection is hourly. */
const SAME_BREAK_HOURS = 2;

function after({ record }: Change): Fields {
  return (name) => sql`(${record} ->> ${name})`;
}

/** Every field is null for a record that is new. */
function before({ record, previous }: Change): Fields {
  return (name) =>
    sql`(iif(${previous} IS NULL OR ${previous} -> ${name} IS NOT NULL, ${previous}, ${record}) ->> ${name})`;
}

const isBad = (field: Fields): SQL => isBadReview(field("rating"));
const isFailing = (field: Fields): SQL => isFailingListing(field("syncStatus"), field("actionRequired"));

function isBroken(field: Fields): SQL {
  // The issue is text, or an object that holds it.
  const given = field("connectivityIssue");
  return isBrokenConnection(
    field("status"),
    sql`nullif(iif(json_valid(${given}), ${given} ->> 'issue', ${given}), '')`,
  );
}

export function alertsOfChange(change: Change): Conditions {
  const [was, now] = [before(change), after(change)];
  const isSaved = (resource: string): SQL =>
    sql`${change.type} IN (${`${resource}.created`}, ${`${resource}.updated`})`;
  const became = (holds: (field: Fields) => SQL): SQL => sql`(${holds(now)} AND (${holds(was)}) IS NOT TRUE)`;
  return {
    bad_reviews: sql`(${isSaved("review")} AND (${became(isBad)} OR ${isBad(now)} AND ${now("rating")} < ${was("rating")}))`,
    failing_listings: sql`(${isSaved("listing")} AND ${became(isFailing)})`,
    broken_connections: sql`(${isSaved("connected_account")} AND ${became(isBroken)}
      OR ${change.type} = 'connected_account.deleted'
      OR ${change.type} = 'listing.updated' AND ${was("connectedAccountId")} <> '' 
        AND json_type(${change.record}, '$.connectedAccountId') = 'null')`,
  };
}

export function alertsOfEvent({ type, body }: Event): Conditions {
  // A webhook rates from 1 to 10.
  const stars = sql`(CAST(${body} ->> '$.data.interaction.rating' AS INTEGER) + 1) / 2`;
  return {
    bad_reviews: sql`(${type} = 'interaction.review' AND ${isBadReview(stars)})`,
    failing_listings: sql`(${type} = 'listing.submission' AND ${body} ->> 'status' = 'incomplete')`,
    // A transient failure means only that the provider could not fetch the status.
    broken_connections: sql`(
      ${type} IN ('connection.reauth_required', 'connection.listing_inaccessible', 'connection.location_disconnected')
      OR ${type} = 'connection.google_verification_failed' AND ${body} ->> '$.data.failure_type' IS NOT 'transient')`,
  };
}

export function anyOf(conditions: Conditions, alerts: readonly Alert[]): SQL {
  return or(...alerts.map((alert) => conditions[alert])) ?? sql`0`;
}

const accountInEvent = ({ body }: Event): SQL => sql`(${body} ->> '$.data.connected_account_id')`;

/** The connected account that a row is about, or has just left. Null for any other row. */
export const ACCOUNT_IN = {
  events: accountInEvent(events),
  changes: sql`iif(${changes.type} GLOB 'connected_account.*', ${changes.resource_id}, ${changes.previous} ->> 'connectedAccountId')`,
};

/**
 * One break can show as an event, as a change to the account, and as a change to a listing. This holds for a row if
 * the destination has been sent another of those forms, and the account was not mended between the two.
 */
export function isBreakAlreadyTold(destination: string, stream: "events" | "changes"): SQL {
  const [row, at] = stream === "events" ? [events, events.received_at] : [changes, changes.changed_at];
  const [event, change, mend] = [alias(events, "event"), alias(changes, "change"), alias(changes, "mend")];
  const toldAt = sql`coalesce(${event.received_at}, ${change.changed_at})`;
  const wasMended = sql`EXISTS (
    SELECT 1 FROM ${changes} AS mend
    WHERE ${mend.type} GLOB 'connected_account.*' AND ${mend.resource_id} = ${ACCOUNT_IN[stream]}
      AND ${mend.changed_at} BETWEEN min(${at}, ${toldAt}) AND max(${at}, ${toldAt})
      AND ${isBroken(before(mend))} AND ${isBroken(after(mend))} IS NOT TRUE)`;
  const isSameBreak = and(
    eq(deliveries.destination, destination),
    // These two let SQLite use the index `deliveries_connections`.
    sql`${deliveries.type} GLOB 'connect*'`,
    gte(deliveries.created_at, sql`strftime('%Y-%m-%dT%H:%M', ${at}, ${`-${SAME_BREAK_HOURS} hours`})`),
    sql`${deliveries.type} NOT GLOB substr(${row.type}, 1, instr(${row.type}, '.')) || '*'`,
    sql`coalesce(${accountInEvent(event)}, ${change.resource_id}) = ${ACCOUNT_IN[stream]}`,
    sql`(${deliveries.location_id} = ${row.location_id}) IS NOT FALSE`,
    sql`24 * abs(julianday(${at}) - julianday(${toldAt})) <= ${SAME_BREAK_HOURS}`,
    sql`NOT ${wasMended}`,
  );
  return sql`EXISTS (
    SELECT 1 FROM ${deliveries}
    LEFT JOIN ${events} AS event ON ${deliveries.stream} = 'events' AND ${event.id} = ${deliveries.row_id}
    LEFT JOIN ${changes} AS change ON ${deliveries.stream} = 'changes' AND ${change.id} = ${deliveries.row_id}
    WHERE ${isSameBreak})`;
}
