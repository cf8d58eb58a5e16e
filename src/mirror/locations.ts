import type { Location, Parsed } from "../provider/records.ts";
import type { Store } from "../store/store.ts";
import type { Mirror, Origin, Shape } from "./mirror.ts";

const coordinate = (value: unknown): unknown => (typeof value === "string" ? Number(value) : value);

const LOCATION: Shape<Location> = {
  resource: "location",
  quiet: new Set(["updatedAt", "lastUpdatedDate", "lastSubmittedAt"]),
  // The fields in the provider's examples of both the list and the read by id.
  shared: new Set(
    `id databaseId accountId storeId name archived archivedAt street city stateIso postalCode countryIso countryCode
     latitude longitude phone additionalPhones bizUrl hideAddress categoryId subCategoryId subCategoryName
     additionalCategoryIds description businessHours package planId planName temporarilyClosed ownerName ownerEmail
     voiceStatus placeActionLinks discoveredPlaceActionLinks`.split(/\s+/),
  ),
  meaning: new Map([
    ["latitude", coordinate],
    ["longitude", coordinate],
  ]),
  columns: (record) => ({
    name: record.name ?? null,
    store_id: record.storeId?.toString() ?? null,
    city: record.city ?? null,
    state: record.stateIso ?? null,
    phone: record.phone?.toString() ?? null,
    archived: Number(record.archived === true),
  }),
};

export type Standing = "active" | "inactive" | "unknown";

/** A location that is archived or deleted is inactive, and gets no reads of its own. */
export function standingOf(store: Store, locationId: string): Standing {
  const sql = "SELECT iif(archived OR deleted_at IS NOT NULL, 'inactive', 'active') FROM locations WHERE id = ?";
  return store.value<Standing>(sql, locationId) ?? "unknown";
}

/** Returns the locations that have just become active, with what they were before. */
export function saveLocations(
  mirror: Mirror,
  answer: Parsed<Location>,
  origin: Origin,
): { id: string; was: Standing }[] {
  mirror.noteUnreadable("location", answer);
  return answer.records.flatMap(({ id, record }) => {
    const was = standingOf(mirror.store, id);
    mirror.save(LOCATION, id, record, origin);
    return was !== "active" && !record.archived ? [{ id, was }] : [];
  });
}
