// Looks up in the mirror what a message needs besides the row itself.

import { and, eq, isNull, ne, sql } from "drizzle-orm";
import { ALERTS, alertsOfChange, alertsOfEvent, anyOf } from "../alerts/filters.ts";
import { given, perDatabase, placeholders, prepared } from "../db/queries.ts";
import {
  type ChangeRow,
  changes,
  type EventRow,
  events,
  listings,
  locations,
  reviewResponses,
  reviews,
} from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { objectOf, parseJson } from "../lib/json.ts";
import { isLinkedTo } from "../mirror/resources/listings.ts";
import { describeChange } from "./changes.ts";
import { describeEvent } from "./events.ts";
import type { Message } from "./message.ts";

const SHOP = {
  name: locations.name,
  storeId: locations.store_id,
  address: sql<string>`concat_ws(', ', nullif(${locations.record} ->> 'street', ''), nullif(${locations.city}, ''))`,
};

const shopById = prepared((db) =>
  db
    .select(SHOP)
    .from(locations)
    .where(eq(locations.id, given("id"))),
);
const namesakes = prepared((db) =>
  db
    .select(SHOP)
    .from(locations)
    .where(and(eq(locations.name, given("name")), ne(locations.id, given("id")), isNull(locations.deleted_at))),
);
const linkedTo = prepared((db) =>
  db
    .selectDistinct({ id: listings.location_id })
    .from(listings)
    .where(isLinkedTo(given("id")))
    .orderBy(listings.location_id),
);
const alertTests = perDatabase((db) => {
  const test = (conditions: Parameters<typeof anyOf>[0]) =>
    db.select({ one: sql`1` }).from(sql`(SELECT 1)`).where(anyOf(conditions, ALERTS)).prepare();
  return {
    change: test(alertsOfChange(placeholders(changes, "type", "record", "previous"))),
    event: test(alertsOfEvent(placeholders(events, "type", "body"))),
  };
});
/** The review with this id, or the one that the reply with this id answers. */
const reviewAbout = prepared((db) => {
  const answered = db
    .select({ id: reviewResponses.review_id })
    .from(reviewResponses)
    .where(eq(reviewResponses.id, given("id")));
  return db
    .select({ json: sql<string>`json_set(${reviews.record}, '$.permalink', ${reviews.url})` })
    .from(reviews)
    .where(eq(reviews.id, sql`coalesce(${answered}, ${given("id")})`));
});

/** The shop's name, and where several share it, whatever tells this one from the others. */
function placeOf(store: Store, id: string): string {
  const shop = shopById(store).get({ id });
  if (!shop?.name) return `location ${id}`;
  const others = namesakes(store).all({ id, name: shop.name });
  if (others.length === 0) return shop.name;
  const isOwnAddress = shop.address && others.every(({ address }) => address !== shop.address);
  return `${shop.name} (${isOwnAddress ? shop.address : shop.storeId || `location ${id}`})`;
}

function locationsOf(store: Store, { type, location_id, resource_id, record }: ChangeRow): string[] {
  if (location_id !== null) return [location_id];
  if (type.startsWith("connected_account."))
    return linkedTo(store)
      .all({ id: resource_id })
      .map(({ id }) => id);
  const { locationIds } = objectOf(parseJson(record));
  return Array.isArray(locationIds) ? locationIds.map(String) : [];
}

export function eventInWords(store: Store, event: EventRow): Message {
  const place = event.location_id === null ? undefined : placeOf(store, event.location_id);
  return describeEvent(event, place, alertTests(store).event.get(event) !== undefined);
}

export function changeInWords(store: Store, change: ChangeRow): Message {
  return describeChange(change, {
    places: locationsOf(store, change).map((id) => placeOf(store, id)),
    review: objectOf(parseJson(reviewAbout(store).get({ id: change.resource_id })?.json ?? "")),
    isAlert: alertTests(store).change.get(change) !== undefined,
  });
}
