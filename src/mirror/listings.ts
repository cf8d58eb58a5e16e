import { listingId } from "../provider/ids.ts";
import type { Listing, Parsed } from "../provider/records.ts";
import type { Mirror, Origin, Shape } from "./mirror.ts";

const LISTING: Shape<Listing> = {
  resource: "listing",
  quiet: new Set(["lastUpdate", "syScore"]),
  columns: (record) => ({
    site_name: record.site.name ?? null,
    sync_status: record.syncStatus ?? null,
    action_required: Number(record.actionRequired === true),
    issue: record.syncIssue ?? (record.actionRequired ? record.displayStatus : null) ?? null,
    url: record.listingUrl ?? null,
  }),
};

export function saveListings(mirror: Mirror, locationId: string, answer: Parsed<Listing>, origin: Origin): void {
  const unreadable = answer.unreadable.map(({ id, reason }) => ({ id: id && listingId(locationId, id), reason }));
  mirror.noteUnreadable("listing", { unreadable });
  for (const { id: siteId, record } of answer.records) {
    mirror.save(LISTING, listingId(locationId, siteId), record, origin, { location_id: locationId, site_id: siteId });
  }
}
