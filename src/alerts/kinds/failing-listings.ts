// A directory has refused a listing, or waits for someone to act. It stays open while the listing is only being tried again.

import { eq, getTableColumns, sql } from "drizzle-orm";
import { given, prepared } from "../../db/queries.ts";
import { events, isFailingListing, listings } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { alertsAbout, closeAlert, isOpen, keepAlert, openAlert } from "../alert-log.ts";
import type { AlertKind, Sighting } from "../kind.ts";

const isFailing = isFailingListing(sql`${listings.sync_status}`, sql`${listings.action_required}`);
const isLive = sql`upper(${listings.sync_status}) IN ('SYNCED', 'COMPLETED')`;

const listingById = prepared((db) =>
  db
    .select({ ...getTableColumns(listings), isFailing, isLive })
    .from(listings)
    .where(eq(listings.id, given("id"))),
);

function listing(store: Store, seen: Sighting): void {
  const row = listingById(store).get({ id: seen.resource_id });
  const open = alertsAbout(store, "failing_listings", seen.resource_id).find(isOpen);
  if (row?.deleted_at !== null) closeAlert(store, open, "removed");
  else if (row.isFailing) {
    const site = row.site_name || "Directory";
    const what = `${site} listing needs attention${row.issue ? `: ${row.issue}` : ""}`;
    const facts = { site, status: row.sync_status, issue: row.issue };
    if (open) keepAlert(store, open, seen, { what, facts });
    else openAlert(store, seen, { kind: "failing_listings", shops: [row.location_id], what, facts });
  } else if (row.isLive) closeAlert(store, open, "mended");
}

export const failingListings: AlertKind = {
  sees: { listing },
  suspects: () => ({ listing: isFailing }),
  inEvents: sql`(${events.type} = 'listing.submission' AND ${events.body} ->> 'status' = 'incomplete')`,
};
