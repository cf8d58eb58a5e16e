// A destination's `locations`: which rows concern them, and which of them name nothing.
import { and, eq, inArray, isNull, or, type SQL, type SQLWrapper, sql } from "drizzle-orm";
import type { Db } from "../store/queries.ts";
import { changes, events, listings, locations } from "../store/schema.ts";
import { ACCOUNT_IN } from "./alerts.ts";
import type { Destination } from "./destination.ts";

function hasStoreId(values: string[]): SQL {
  return inArray(sql`${locations.store_id} COLLATE NOCASE`, values);
}

export function isLinkedTo(account: SQLWrapper | string): SQL {
  return sql`(${listings.deleted_at} IS NULL AND ${listings.record} ->> 'connectedAccountId' = ${account})`;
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
