// Locations. Most other resources are read once for each active location.

import { and, eq, isNull } from "drizzle-orm";
import * as z from "zod";
import { type Db, exists, given, lookupBy, prepared } from "../../db/queries.ts";
import { locations } from "../../db/schema.ts";
import { objectOf, parseJson } from "../../lib/json.ts";
import { type Endpoint, MAX_IDS, PAGE_SIZE } from "../../provider/client.ts";
import { code, fieldsOf, flag, list as listOf, number, object, text, textSuchAs } from "../../provider/fields.ts";
import { encodeId, locationIdOf } from "../../provider/ids.ts";
import { BY_CURSOR, pagesFor, unpaged } from "../../provider/paging.ts";
import type { Origin } from "../records/mirror.ts";
import { type Columns, parse, type Shape } from "../records/shape.ts";
import { PRIORITY } from "../sync/budget.ts";
import { pagedRead } from "../sync/paged-read.ts";
import { readById } from "../sync/read-by-id.ts";
import type { Identity, ReadContext, ReadKind, Resource, Standing, Sweep } from "../sync/resource.ts";
import { hasBaseline } from "../sync/sweep-state.ts";
import type { Sync } from "../sync/sync.ts";

const schema = z.looseObject({ name: text, storeId: code, city: text, stateIso: text, phone: code, archived: flag });
type Location = z.infer<typeof schema>;

const knownFields = {
  ...fieldsOf(
    text,
    `id uid name description tagline street street1 city stateIso stateName postalCode countryIso countryCode
     googleAdsPhone ownerName ownerEmail accountName clientName defaultAgencyTag subCategoryName planName package
     primaryGbpSiteCategoryId primaryGbpSiteCategoryName approved contentPreferredLanguage status website bizUrl
     bookingUrl offeringsUrl reservationUrl facebookUrl googleplusUrl instagramUrl linkedinUrl pinterestUrl tiktokUrl
     twitterUrl youtubeUrl updatedAt createdDate lastUpdatedDate`,
  ),
  ...fieldsOf(code, "storeId phone latitude longitude"),
  ...fieldsOf(number, "databaseId accountId categoryId subCategoryId planId voiceStatus yearOfIncorporation"),
  ...fieldsOf(flag, "archived hideAddress temporarilyClosed isRestaurant franchise bizUrlUtm aiAnalyticsEnabled"),
  ...fieldsOf(
    listOf(z.unknown()),
    `additionalPhones additionalCategoryIds additionalCategoryNames additionalGbpSiteCategoryIds addOns createErrors
     additionalGbpSiteCategoryNames customAttributes enabledSiteIds locationPhotos managedServiceSites moreHours videos
     managedServiceSiteBuckets paymentMethods publisherAttributes serviceItems`,
  ),
  // The provider's examples show these only as null.
  ...fieldsOf(
    z.unknown(),
    "archivedAt archivalScheduledAt cancellationScheduledAt additionalInfo toplineMessage serviceArea",
  ),
  ...fieldsOf(
    listOf(z.looseObject({ placeActionType: text, uri: text })),
    "placeActionLinks discoveredPlaceActionLinks",
  ),
  googleVerificationStatus: object({ status: text, message: text }),
  businessHours: listOf(
    z.looseObject({
      day: textSuchAs("MONDAY SUNDAY SPECIAL"),
      type: textSuchAs("OPEN CLOSED"),
      slots: listOf(z.looseObject({ start: textSuchAs("09:00am"), end: text })),
      specialDate: text,
    }),
  ),
};

const coordinate = (value: unknown): unknown => (typeof value === "string" ? Number(value) : value);

const LOCATION: Shape<Location> = {
  name: "location",
  table: locations,
  id: locations.id,
  location: locations.id,
  schema,
  knownFields,
  idOf: (item) => locationIdOf(item.databaseId) ?? locationIdOf(item.id),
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
    // A link to a picture may be signed anew on every read.
    ["locationPhotos", (photos) => (Array.isArray(photos) ? photos.length : 0)],
  ]),
  columns: (record): Columns<typeof locations> => ({
    name: record.name ?? null,
    store_id: record.storeId?.toString() ?? null,
    city: record.city ?? null,
    state: record.stateIso ?? null,
    phone: record.phone?.toString() ?? null,
    archived: Number(record.archived === true),
  }),
};

export const LIST: Endpoint<null> = {
  dataKey: "allLocations",
  paging: BY_CURSOR,
  pageSize: PAGE_SIZE,
  spellings: [() => ["/locations"]],
};

export const BY_IDS: Endpoint<string[]> = {
  dataKey: "getLocationsByIds",
  paging: unpaged(),
  spellings: ["ids", "locationIds"].map((parameter) => (ids) => [
    "/locations-by-ids",
    { [parameter]: JSON.stringify(ids.map((id) => encodeId("Location", id))) },
  ]),
};

const stateOf = prepared((db) =>
  db
    .select({ archived: locations.archived, deleted_at: locations.deleted_at })
    .from(locations)
    .where(eq(locations.id, given("id"))),
);

/** A location that is archived or deleted is inactive, and gets no reads of its own. */
export function standingOf(store: { db: Db }, id: string): Standing {
  const row = stateOf(store).get({ id });
  if (!row) return "unknown";
  return row.archived || row.deleted_at ? "inactive" : "active";
}

export const locationById = lookupBy(locations, "id");

export const isActiveLocation = and(isNull(locations.deleted_at), eq(locations.archived, 0));

function activeLocations({ db }: { db: Db }): string[] {
  const rows = db.select({ id: locations.id }).from(locations).where(isActiveLocation).orderBy(locations.id).all();
  return rows.map(({ id }) => id);
}

/** A sweep that makes one read of this kind for each location. */
export function sweepOfEachLocation(kind: ReadKind, pattern: string, catchesUp: boolean): Sweep {
  const { name, requests = 1 } = kind;
  const cost: Sweep["cost"] = (sizeOf) => requests * sizeOf("location");
  const common = { priority: PRIORITY.routine, keys: activeLocations, after: "locations" };
  return { name, family: name, kind, pattern, catchesUp, cost, ...common };
}

/** Saves the location, and asks for everything about it if it is new or has come back. */
function admit({ store, mirror, queue, sweeps }: ReadContext, id: string, record: Location, origin: Origin): void {
  const was = standingOf(store, id);
  mirror.save(LOCATION, id, record, origin);
  if (was === "active" || record.archived) return;
  for (const { kind, priority } of sweeps.filter(({ keys }) => keys === activeLocations)) {
    // An event about a new location can bring one of these reads in ahead of the location itself.
    if (was === "inactive" || !hasBaseline(store, kind.name, id)) queue.ask({ kind, key: id, priority });
  }
}

const byId = readById({
  name: "location",
  shape: LOCATION,
  endpoint: BY_IDS,
  save(context, read, record, origin) {
    admit(context, read.key, record, origin);
    context.queue.finish(read);
  },
});

const list = pagedRead({
  name: "location_list",
  shape: LOCATION,
  lists: [(client, _, from) => client.page(LIST, null, from)],
  showsAll: {},
  byId,
  namedBy: [byId.name],
  save(reading): undefined {
    for (const { id, record } of reading.records) {
      const kept = reading.mirror.withoutLag(LOCATION, id, record);
      admit(reading, id, kept ?? record, reading.origin);
      // Only a read by id returns some of the fields.
      if (kept || reading.read.sweep) reading.follow(id);
    }
  },
});

/** For the operator: reads everything about one location. Needs a transaction. */
export function reconcileLocation({ queue, kinds }: Sync, id: string): void {
  for (const kind of [byId, ...kinds.filter(({ standing }) => standing === standingOf)]) {
    queue.ask({ kind, key: id, priority: PRIORITY.frequent, repairOf: id });
  }
}

/** An account is known by its locations: the same ones, or others with the same `accountId`. */
export const IDENTITY: Identity = {
  request: (client) => client.page(LIST, null),
  isBlank: (store) => !exists(store, locations, isNull(locations.deleted_at)),
  recognises(store, { items }) {
    if (items.length === 0) return !exists(store, locations, isActiveLocation);
    const { id, record } = locations;
    const rows = store.db.select({ id, record }).from(locations).where(isNull(locations.deleted_at)).all();
    const ids = new Set(rows.map((row) => row.id));
    const accounts = new Set(rows.flatMap((row) => objectOf(parseJson(row.record)).accountId ?? []));
    return parse(LOCATION, items).records.some((each) => ids.has(each.id) || accounts.has(each.record.accountId ?? ""));
  },
};

export const LOCATIONS: Resource = {
  shapes: [LOCATION],
  reads: [byId, list],
  sweeps: [
    {
      name: "locations",
      family: "locations",
      kind: list,
      pattern: "*/15 * * * *",
      priority: PRIORITY.frequent,
      catchesUp: true,
      cost: (sizeOf) => pagesFor(sizeOf("location"), PAGE_SIZE) + pagesFor(sizeOf("location"), MAX_IDS),
    },
  ],
  events: {
    any: ({ locationId: key }, _, store) => (key && standingOf(store, key) === "unknown" ? [{ kind: byId, key }] : []),
    // The provider drops further edits for 60 s, so look again once that has passed.
    profile: ({ locationId: key }, type) => [{ kind: byId, key, needsSecondLook: type === "profile.updated" }],
    // Only the list is known to carry the verification status.
    connection: ({ locationId }, type) =>
      type.includes("verification") ? [{ kind: list, key: "", named: locationId }] : [],
  },
};
