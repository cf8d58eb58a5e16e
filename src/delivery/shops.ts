// A destination's `locations`: which shops they name.
import { eq, isNull, sql } from "drizzle-orm";
import { type Db, given, prepared } from "../db/queries.ts";
import { locations } from "../db/schema.ts";
import { cleaned, lowerAscii } from "../lib/text.ts";
import { type Destination, takesAlerts, takesKind, termsOf } from "./destination.ts";

/** One that is not yet mirrored has no store id, and only its number names it. */
export interface Shop {
  id: string;
  store_id: string | null;
  /** 1 if another shop's store id differs only in case, so that this one must be spelt exactly. */
  has_twin?: number;
}

const SHOP = {
  id: locations.id,
  store_id: locations.store_id,
  archived: locations.archived,
  has_twin: sql<number>`EXISTS (SELECT 1 FROM locations AS other
    WHERE other.store_id = locations.store_id COLLATE NOCASE AND other.store_id <> locations.store_id)`,
};
const byId = prepared((db) =>
  db
    .select(SHOP)
    .from(locations)
    .where(eq(locations.id, given("id"))),
);

export function shopById(store: { db: Db }, id: string): Shop {
  return byId(store).get({ id }) ?? { id, store_id: null };
}

const everyShop = prepared((db) => db.select(SHOP).from(locations));
const liveShops = prepared((db) => db.select(SHOP).from(locations).where(isNull(locations.deleted_at)));

/** Archived ones too. */
export function allShops(store: { db: Db }, { withRemoved = false } = {}): (Shop & { archived: number })[] {
  return (withRemoved ? everyShop : liveShops)(store).all();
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

function matcherOf(values: string[], { ignoresCase }: { ignoresCase: boolean }): (storeId: string) => boolean {
  // This must fold no more than `has_twin` does, or "ö-1" would name the shop "Ö-1" too.
  const fold = (text: string): string => (ignoresCase ? lowerAscii(text) : text);
  const spellings = values.flatMap((value) => [value, cleaned(value)]).map(fold);
  const names = new Set(spellings);
  const globs = spellings.filter(isGlob).map(patternOf).join("|");
  const pattern = globs ? new RegExp(`^(?:${globs})$`, "su") : null;
  return (storeId) => names.has(fold(storeId)) || pattern?.test(fold(storeId)) === true;
}

/** Each list is parsed once for each load of the settings. */
const parsed = new WeakMap<
  string[],
  Record<"exactly" | "inAnyCase", (name: string) => boolean> & { ids: Set<string> }
>();

/** With no `values`, a destination has every shop, and also what belongs to none. */
export function isNamedIn(values: string[] | undefined, shop: Shop | null): boolean {
  if (!values || !shop) return !values;
  let list = parsed.get(values);
  if (!list) {
    list = {
      ids: new Set(values),
      exactly: matcherOf(values, { ignoresCase: false }),
      inAnyCase: matcherOf(values, { ignoresCase: true }),
    };
    parsed.set(values, list);
  }
  const { id, store_id, has_twin } = shop;
  return list.ids.has(id) || (store_id !== null && (has_twin ? list.exactly : list.inAnyCase)(store_id));
}

/** What is left of a store id after a spreadsheet or a typist has had it: no case, punctuation or leading zeros. */
const outlineOf = (storeId: string): string =>
  storeId
    .toLowerCase()
    .replace(/(?<!\d)0+(?=\d)/g, "")
    .replace(/[^\p{L}\p{N}]/gu, "");

/**
 * Each value that names no location. There are none until some location has been mirrored. A store id that is nearly
 * right is offered and never assumed, as the value may be that of a shop which has yet to arrive.
 */
export function unknownLocations(
  store: { db: Db },
  destinations: Destination[],
): { sentence: string; isMisspelt: boolean }[] {
  const shops = allShops(store);
  if (shops.length === 0) return [];
  const ids = new Set(shops.map(({ id }) => id));
  const byOutline = new Map<string, Shop[]>();
  for (const shop of shops) {
    const outline = outlineOf(shop.store_id ?? "");
    byOutline.set(outline, [...(byOutline.get(outline) ?? []), shop]);
  }
  return destinations.flatMap(({ name, locations: values = [] }) =>
    values.flatMap((value) => {
      const list = [value];
      const alike = byOutline.get(outlineOf(value)) ?? [];
      if (ids.has(value) || (isGlob(value) ? shops : alike).some((shop) => isNamedIn(list, shop))) return [];
      const offers = isGlob(value) ? [] : alike.flatMap(({ store_id }) => (store_id ? `"${store_id}"` : []));
      const fault = `"${value}" in the locations of destination "${name}" is no location's number or store id`;
      const asText = /^\d+$/.test(value) ? ", and in a spreadsheet format that column as text" : "";
      const isMisspelt = offers.length > 0;
      return { sentence: isMisspelt ? `${fault}: write ${offers.sort().join(" or ")}${asText}` : fault, isMisspelt };
    }),
  );
}

/** The live shops whose bad reviews no reader is sure to take, by name. */
export function uncoveredShops(store: { db: Db }, destinations: Destination[], { isAtOnce = false } = {}): string[] {
  const terms = destinations
    .filter((each) => each.role === "reader" && takesAlerts(each) && !each.match && !each.where)
    .flatMap(termsOf)
    .filter((each) => takesKind(each, "bad_reviews") && !(isAtOnce && each.only_after));
  if (terms.some((each) => !each.locations)) return [];
  const covered = [...new Set(terms.flatMap((each) => each.locations ?? []))];
  return activeShops(store)
    .flatMap((shop) => (isNamedIn(covered, shop) ? [] : (shop.store_id ?? shop.id)))
    .sort(new Intl.Collator("en", { numeric: true }).compare);
}

/** The readers who are told what nobody is set up to hear. */
export function withEveryShop(destinations: Destination[]): Destination[] {
  const readers = destinations.filter(
    ({ role, locations, match, where }) => role === "reader" && !locations && !match && !where,
  );
  return readers.some(({ isPerson }) => isPerson) ? readers.filter(({ isPerson }) => isPerson) : readers;
}
