// Something that customers see of a shop has changed, or the shop has been archived or removed.

import { sql } from "drizzle-orm";
import { changeById } from "../../db/logs.ts";
import { events } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { type JsonObject, meansTheSame } from "../../lib/json.ts";
import { isRefusedByGoogle } from "../../provider/connections.ts";
import { raise } from "../alert-log.ts";
import { type AlertKind, recordIn, type Seen } from "../kind.ts";

/** The fields that are watched, under what a person calls them. The most important come first. */
const PARTS: Record<string, string[]> = {
  name: ["name"],
  address: ["street", "street1", "city", "stateIso", "postalCode", "countryIso"],
  "phone number": ["phone"],
  website: ["bizUrl", "website"],
  "opening hours": ["businessHours"],
  category: [
    "categoryId",
    "subCategoryId",
    "subCategoryName",
    "primaryGbpSiteCategoryId",
    "primaryGbpSiteCategoryName",
  ],
  "store id": ["storeId"],
  "Google status": ["googleVerificationStatus"],
};

/** What is said when each of these becomes true, and false. */
const CLOSURES: Record<string, [string, string]> = {
  archived: ["Archived", "Reactivated"],
  temporarilyClosed: ["Marked as temporarily closed", "Marked as open again"],
};

/** `isOfShopItself` is for the closing or reopening of the shop, as against an edit at it. */
export type ProfileFacts = { was: JsonObject; now: JsonObject; isOfShopItself: boolean };

function whatChanged(previous: JsonObject, record: JsonObject): { what: string; facts: ProfileFacts } | null {
  // A suspension is a broken connection, and has an alert of its own.
  const fields = Object.keys(previous).filter(
    (field) =>
      !meansTheSame(previous[field], record[field]) &&
      !(field === "googleVerificationStatus" && isRefusedByGoogle(record)),
  );
  const hasChanged = (field: string): boolean => fields.includes(field);
  const parts = Object.keys(PARTS).filter((part) => PARTS[part]?.some(hasChanged));
  const closures = Object.entries(CLOSURES).filter(
    ([field]) => field in previous && Boolean(previous[field]) !== Boolean(record[field]),
  );
  const sentences = [
    ...closures.map(([field, [closed, opened]]) => (record[field] ? closed : opened)),
    ...(parts.length > 0 ? [`The ${new Intl.ListFormat("en-GB").format(parts)} changed`] : []),
  ];
  if (sentences.length === 0) return null;
  // The alert stands in for the whole change, so it also gives the fields that are not watched.
  const edited = new Set([...Object.values(PARTS).flat().filter(hasChanged), ...fields]);
  for (const said of [...Object.keys(CLOSURES), "archivedAt"]) edited.delete(said);
  const valuesIn = (source: JsonObject): JsonObject =>
    Object.fromEntries([...edited].map((field) => [field, source[field] ?? null]));
  return {
    what: sentences.join(". "),
    facts: { was: valuesIn(previous), now: valuesIn(record), isOfShopItself: closures.length > 0 },
  };
}

function location(store: Store, seen: Seen): void {
  const change = seen.verb === "created" ? undefined : changeById(store).get({ id: seen.row_id });
  if (!change) return;
  const record = recordIn(change);
  if (record.archived && !("archived" in seen.previous)) return;
  const news =
    seen.verb === "deleted"
      ? { what: "Removed from the account", facts: { was: {}, now: {}, isOfShopItself: true } }
      : whatChanged(seen.previous, record);
  if (!news) return;
  raise(store, seen, undefined, {
    kind: "profile_changes",
    location_id: seen.resource_id,
    isAboutClosing: true,
    ending: "at_once",
    ...news,
  });
}

export const profileChanges: AlertKind = {
  sees: { location },
  inEvents: sql`${events.type} GLOB 'profile.*'`,
  closesAtOnce: true,
};
