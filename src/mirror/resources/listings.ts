// Listings: the state of each location on each site.

import { and, eq, isNull } from "drizzle-orm";
import * as z from "zod";
import { type Db, given, prepared } from "../../db/queries.ts";
import { fieldOf, listings } from "../../db/schema.ts";
import { objectOf } from "../../lib/json.ts";
import type { Endpoint } from "../../provider/client.ts";
import { code, fieldsOf, flag, list, number, object, text, textSuchAs } from "../../provider/fields.ts";
import { listingId, siteIdOf } from "../../provider/ids.ts";
import { unpaged } from "../../provider/paging.ts";
import type { Columns, Shape } from "../records/shape.ts";
import { pagedRead } from "../sync/paged-read.ts";
import type { Resource } from "../sync/resource.ts";
import { standingOf, sweepOfEachLocation } from "./locations.ts";

const schema = z.looseObject({
  site: z.looseObject({ name: text }),
  syncStatus: text,
  syncIssue: text,
  displayStatus: text,
  listingUrl: text,
  actionRequired: flag,
});

const knownFields = {
  ...fieldsOf(text, "id databaseId displayStatus syncIssue issueType listingUrl connectedAccountId lastUpdate"),
  ...fieldsOf(flag, "actionRequired verified indexStatus"),
  site: object({ ...fieldsOf(code, "id databaseId"), ...fieldsOf(text, "name url syScore addOn") }),
  syncStatus: textSuchAs(
    "SYNCED COMPLETED AVAILABLE IN_PROGRESS PENDING_APPROVAL REQUIRING_ACTION FAILED CANNOT_SUBMIT",
  ),
  errors: list(z.looseObject({ message: text, code })),
  httpStatus: number,
};

const LISTING: Shape<z.infer<typeof schema>> = {
  name: "listing",
  table: listings,
  id: listings.id,
  location: listings.location_id,
  // A small account has too few locations for their deletion to be held, so the listings that would go with them count.
  parent: { name: "location", column: listings.location_id, canHold: true },
  schema,
  knownFields,
  idOf({ site }, locationId) {
    const siteId = siteIdOf(objectOf(site).databaseId ?? objectOf(site).id);
    return siteId && listingId(locationId, siteId);
  },
  quiet: new Set(["lastUpdate", "syScore"]),
  columns: (record, id): Columns<typeof listings> => ({
    location_id: id.split(":")[0],
    site_id: id.split(":")[1],
    site_name: record.site.name ?? null,
    sync_status: record.syncStatus ?? null,
    action_required: Number(record.actionRequired === true),
    issue: record.syncIssue ?? (record.actionRequired ? record.displayStatus : null) ?? null,
    url: record.listingUrl ?? null,
  }),
};

export const LIST: Endpoint<string> = {
  dataKey: "listingsForLocation",
  paging: unpaged(),
  spellings: [(locationId) => [`/locations/${locationId}/listings/premium`]],
};

const kind = pagedRead({
  name: "listings",
  shape: LISTING,
  standing: standingOf,
  lists: [(client, locationId) => client.page(LIST, locationId)],
  showsAll: { among: eq(listings.location_id, given("key")) },
});

export const LISTINGS: Resource = {
  shapes: [LISTING],
  reads: [kind],
  sweeps: [sweepOfEachLocation(kind, "5 * * * *", true)],
  events: {
    connection: ({ locationId }) => [{ kind, key: locationId }],
    listing: ({ locationId, listingId: named }) => [{ kind, key: locationId, named }],
  },
};

export const accountOfListing = fieldOf(listings.record, "connectedAccountId");

const linkedTo = prepared((db) =>
  db
    .selectDistinct({ id: listings.location_id })
    .from(listings)
    .where(and(isNull(listings.deleted_at), eq(accountOfListing, given("id")))),
);

/** The locations that have a listing which uses this connected account. */
export function shopsLinkedTo(store: { db: Db }, id: string): string[] {
  return linkedTo(store)
    .all({ id })
    .map((row) => row.id)
    .sort();
}
