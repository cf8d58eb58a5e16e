// A destination's `locations`: which shops they name.
import { eq, isNull } from "drizzle-orm";
import { type Db, given, prepared } from "../db/queries.ts";
import { locations } from "../db/schema.ts";
import { type Destination, takesAlerts, termsOf } from "./destination.ts";

/** One that is not yet mirrored has no store id, and only its number names it. */
export interface Shop {
  id: string;
  store_id: string | null;
}

const SHOP = { id: locations.id, store_id: locations.store_id, archived: locations.archived };
const byId = prepared((db) =>
  db
    .select(SHOP)
    .from(locations)
    .where(eq(locations.id, given("id"))),
);

export function shopById(store: { db: Db }, id: string): Shop {
  return byId(store).get({ id }) ?? { id, store_id: null };
}

/** Archived ones too. */
export function allShops({ db }: { db: Db }, { withRemoved = false } = {}): (Shop & { archived: number })[] {
  return db
    .select(SHOP)
    .from(locations)
    .where(withRemoved ? undefined : isNull(locations.deleted_at))
    .all();
}

export function activeShops(store: { db: Db }): Shop[] {
  return allShops(store).filter(({ archived }) => !archived);
}

const isGlob = (value: string): boolean => /[*?]/.test(value);
const patternOf = (glob: string): string =>
  glob
    .replace(/[$()+.[\\\]^{|}]/g, "\\$&")
    .replace(/\*+/g, ".*")
    .replaceAll("?", ".");

/** Each list is parsed once for each load of the settings. */
const parsed = new WeakMap<string[], { names: Set<string>; globs: RegExp | null }>();

/** With no `values`, a destination has every shop, and also what belongs to none. */
export function isNamedIn(values: string[] | undefined, shop: Shop | null): boolean {
  if (!values || !shop) return !values;
  let list = parsed.get(values);
  if (!list) {
    const globs = values.filter(isGlob).map(patternOf).join("|");
    list = {
      names: new Set(values.map((value) => value.toLowerCase())),
      globs: globs ? new RegExp(`^(?:${globs})$`, "isu") : null,
    };
    parsed.set(values, list);
  }
  const { id, store_id } = shop;
  return (
    list.names.has(id) ||
    (store_id !== null && (list.names.has(store_id.toLowerCase()) || list.globs?.test(store_id) === true))
  );
}

/** A sentence for each value that names no location. There are none until some location has been mirrored. */
export function unknownLocations(store: { db: Db }, destinations: Destination[]): string[] {
  const shops = allShops(store);
  if (shops.length === 0) return [];
  const known = new Set(shops.flatMap((shop) => [shop.id, shop.store_id?.toLowerCase()]));
  const namesSome = (list: string[]): boolean => shops.some((shop) => isNamedIn(list, shop));
  return destinations.flatMap(({ name, locations: values = [] }) =>
    values
      .filter((value) => !known.has(value.toLowerCase()) && !(isGlob(value) && namesSome([value])))
      .map((value) => `"${value}" in the locations of destination "${name}" is no location's number or store id`),
  );
}

/** The live shops whose bad reviews no reader is sure to take, by name. */
export function uncoveredShops(store: { db: Db }, destinations: Destination[], { isAtOnce = false } = {}): string[] {
  const terms = destinations
    .filter((each) => each.role === "reader" && takesAlerts(each) && !each.match && !each.where)
    .flatMap(termsOf)
    .filter(({ alerts, only_after }) => (alerts?.includes("bad_reviews") ?? true) && !(isAtOnce && only_after));
  if (terms.some((each) => !each.locations)) return [];
  const covered = [...new Set(terms.flatMap((each) => each.locations ?? []))];
  return activeShops(store).flatMap((shop) => (isNamedIn(covered, shop) ? [] : (shop.store_id ?? shop.id)));
}

/** The readers who are told what nobody is set up to hear. */
export function withEveryShop(destinations: Destination[]): Destination[] {
  const readers = destinations.filter(
    ({ role, locations, match, where }) => role === "reader" && !locations && !match && !where,
  );
  return readers.some(({ isPerson }) => isPerson) ? readers.filter(({ isPerson }) => isPerson) : readers;
}
