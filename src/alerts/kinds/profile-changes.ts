// Something that customers see of a shop has changed, or the shop has been archived or removed.

import { sql } from "drizzle-orm";
import { changeById } from "../../db/logs.ts";
import { events } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import type { JsonObject } from "../../lib/json.ts";
import { closeAlert, openAlert } from "../alert-log.ts";
import { type AlertKind, recordIn, type Sighting } from "../kind.ts";
import { isRefusedByGoogle } from "./broken-connections.ts";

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
  "Google status": ["googleVerificationStatus"],
};

/** What is said when each of these becomes true, and false. */
const CLOSURES: Record<string, [string, string]> = {
  archived: ["Archived", "Reactivated"],
  temporarilyClosed: ["Marked as temporarily closed", "Marked as open again"],
};

export type ProfileFacts = { was: JsonObject; now: JsonObject };

function whatChanged(previous: JsonObject, record: JsonObject): { what: string; facts: ProfileFacts } | null {
  // A suspension is a broken connection, and has an alert of its own.
  const hasChanged = (field: string): boolean =>
    field in previous && !(field === "googleVerificationStatus" && isRefusedByGoogle(record));
  const parts = Object.keys(PARTS).filter((part) => PARTS[part]?.some(hasChanged));
  const closures = Object.entries(CLOSURES).filter(
    ([field]) => field in previous && Boolean(previous[field]) !== Boolean(record[field]),
  );
  const sentences = [
    ...closures.map(([field, [closed, opened]]) => (record[field] ? closed : opened)),
    ...(parts.length > 0 ? [`The ${new Intl.ListFormat("en-GB").format(parts)} changed`] : []),
  ];
  if (sentences.length === 0) return null;
  const fields = Object.values(PARTS).flat().filter(hasChanged);
  const valuesIn = (source: JsonObject): JsonObject =>
    Object.fromEntries(fields.map((field) => [field, source[field] ?? null]));
  return { what: sentences.join(". "), facts: { was: valuesIn(previous), now: valuesIn(record) } };
}

function location(store: Store, seen: Sighting): void {
  const change = seen.verb === "created" ? undefined : changeById(store).get({ id: seen.row_id });
  if (!change) return;
  const record = recordIn(change);
  if (record.archived && !("archived" in seen.previous)) return;
  const news =
    seen.verb === "deleted"
      ? { what: "Removed from the account", facts: { was: {}, now: {} } }
      : whatChanged(seen.previous, record);
  if (!news) return;
  const opened = openAlert(store, seen, {
    kind: "profile_changes",
    shops: [seen.resource_id],
    isAboutClosing: true,
    ...news,
  });
  closeAlert(store, opened, "at_once");
}

export const profileChanges: AlertKind = {
  sees: { location },
  inEvents: sql`${events.type} GLOB 'profile.*'`,
  closesAtOnce: true,
};
