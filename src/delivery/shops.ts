// A destination's `locations`: which shops they name, and which rows concern those shops.
import { and, eq, inArray, isNull, or, type SQL, type SQLWrapper, sql } from "drizzle-orm";
import { type Db, exists, given, prepared } from "../db/queries.ts";
import { changes, events, listings, locations } from "../db/schema.ts";
import { isLinkedTo } from "../mirror/resources/listings.ts";
import { isActiveLocation } from "../mirror/resources/locations.ts";
import { type Destination, isForPeople, takesAlerts } from "./destination.ts";

const isGlob = (value: string): boolean => /[*?]/.test(value);

/** For a query on `locations`. */
export function isNamedIn(values: string[]): SQL {
  const globs = values
    .filter(isGlob)
    .map((glob) => sql`lower(${locations.store_id}) GLOB lower(${glob.replaceAll("[", "[[]")})`);
  return or(inArray(locations.id, values), inArray(sql`${locations.store_id} COLLATE NOCASE`, values), ...globs) as SQL;
}

/** Gives, of some shops, those that the values name. A number names its shop even before that is mirrored. */
export function shopPicker(store: { db: Db }, values: string[] | undefined): (shops: string[]) => string[] {
  if (!values) return (shops) => shops;
  const named = prepared((db) =>
    db
      .select({ id: locations.id })
      .from(locations)
      .where(and(eq(locations.id, given("id")), isNamedIn(values))),
  );
  return (shops) => shops.filter((id) => values.includes(id) || named(store).get({ id }));
}

/** The connected account that a row is about, or has just left. Null for any other row. */
const ACCOUNT_IN = {
  events: sql`(${events.body} ->> '$.data.connected_account_id')`,
  changes: sql`iif(${changes.type} GLOB 'connected_account.*', ${changes.resource_id}, ${changes.previous} ->> 'connectedAccountId')`,
};

/** A row with no location of its own concerns those that its account is linked to, or that its post spans. */
export function concernsAnyOf(values: string[], stream: "events" | "changes"): SQL {
  const isOne = (id: SQLWrapper): SQL =>
    sql`(${id} IN ${values} OR EXISTS (SELECT 1 FROM ${locations} WHERE ${and(eq(locations.id, id), isNamedIn(values))}))`;
  const { location_id } = stream === "events" ? events : changes;
  const named = sql`SELECT ${locations.id} FROM ${locations} WHERE ${isNamedIn(values)}`;
  const byAccount = sql`${ACCOUNT_IN[stream]} IS NOT NULL AND EXISTS (
    SELECT 1 FROM ${listings} WHERE ${listings.location_id} IN (${named}) AND ${isLinkedTo(ACCOUNT_IN[stream])})`;
  const byPost = sql`EXISTS (
    SELECT 1 FROM json_each(${changes.record}, '$.locationIds') AS spanned
    WHERE ${isOne(sql`CAST(spanned.value AS TEXT)`)})`;
  const isShared = or(byAccount, stream === "changes" ? byPost : undefined);
  return sql`iif(${location_id} IS NULL, ${isShared}, ${isOne(location_id)})`;
}

/** A sentence for each value that names no location. There are none until some location has been mirrored. */
export function unknownLocations(store: { db: Db }, destinations: Destination[]): string[] {
  const { id, store_id, deleted_at } = locations;
  const rows = store.db.select({ id, store_id }).from(locations).where(isNull(deleted_at)).all();
  if (rows.length === 0) return [];
  const known = new Set(rows.flatMap((row) => [row.id, row.store_id?.toLowerCase()]));
  const isKnown = (value: string): boolean =>
    known.has(value.toLowerCase()) ||
    (isGlob(value) && exists(store, locations, and(isNull(deleted_at), isNamedIn([value]))));
  return destinations.flatMap(({ name, locations: values = [] }) =>
    values
      .filter((value) => !isKnown(value))
      .map((value) => `"${value}" in the locations of destination "${name}" is no location's number or store id`),
  );
}

/** The live shops whose bad reviews no reader takes, by name. A `where` is taken on trust. */
export function uncoveredShops({ db }: { db: Db }, destinations: Destination[]): string[] {
  const readers = destinations.filter(
    (each) => isForPeople(each) && takesAlerts(each) && (each.alerts?.includes("bad_reviews") ?? true),
  );
  if (readers.some((each) => !each.locations)) return [];
  const isCovered = isNamedIn([...new Set(readers.flatMap((each) => each.locations ?? []))]);
  return db
    .select({ name: sql<string>`coalesce(${locations.store_id}, ${locations.id})` })
    .from(locations)
    .where(and(isActiveLocation, sql`${isCovered} IS NOT TRUE`))
    .all()
    .map(({ name }) => name);
}
