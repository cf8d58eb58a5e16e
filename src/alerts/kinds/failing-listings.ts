// A directory has refused a listing, or waits for someone to act. It stays open while the listing is only being tried again.

import { eq, getTableColumns, sql } from "drizzle-orm";
import { given, prepared } from "../../db/queries.ts";
import { events, isFailingListing, listings } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { alertsAbout, closeAlert, ifCurrent, raise } from "../alert-log.ts";
import type { AlertKind, Seen } from "../kind.ts";

const isFailing = isFailingListing(sql`${listings.sync_status}`, sql`${listings.action_required}`);
const isLive = sql`upper(${listings.sync_status}) IN ('SYNCED', 'COMPLETED')`;

const listingById = prepared((db) =>
  db
    .select({ ...getTableColumns(listings), isFailing, isLive })
    .from(listings)
    .where(eq(listings.id, given("id"))),
);

function listing(store: Store, seen: Seen): void {
  const row = listingById(store).get({ id: seen.resource_id });
  const current = ifCurrent(store, alertsAbout(store, "failing_listings", seen.resource_id)[0]);
  if (row?.deleted_at !== null) closeAlert(store, current, "removed");
  else if (row.isFailing) {
    const site = row.site_name || "Directory";
    raise(store, seen, current, {
      kind: "failing_listings",
      location_id: row.location_id,
      what: `${site} listing needs attention${row.issue ? `: ${row.issue}` : ""}`,
      facts: { site, status: row.sync_status, issue: row.issue },
    });
  } else if (row.isLive) closeAlert(store, current, "mended");
}

export const failingListings: AlertKind = {
  sees: { listing },
  suspects: () => ({ listing: isFailing }),
  inEvents: sql`(${events.type} = 'listing.submission' AND ${events.body} ->> 'status' = 'incomplete')`,
};
