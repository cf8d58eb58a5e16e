// Looks up in the mirror what a message needs besides the row itself.

import { and, desc, eq, isNull, like, ne, sql } from "drizzle-orm";
import { ALERT_KINDS, ALERT_NAMES, eventShowsAnyOf } from "../alerts/kinds/index.ts";
import { given, prepared } from "../db/queries.ts";
import { type ChangeRow, changes, type EventRow, events, locations, reviewResponses, reviews } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { type JsonObject, objectOf, parseJson } from "../lib/json.ts";
import { shopsLinkedTo } from "../mirror/resources/listings.ts";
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
const showsAlert = prepared((db) => {
  const needingAction = ALERT_NAMES.filter((name) => !ALERT_KINDS[name].closesAtOnce);
  return db
    .select({ id: events.id })
    .from(events)
    .where(and(eq(events.id, given("id")), eventShowsAnyOf(needingAction)));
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

const lastLogged = prepared((db) =>
  db
    .select({ json: changes.record })
    .from(changes)
    .where(and(eq(changes.resource_id, given("id")), like(changes.type, "review.%")))
    .orderBy(desc(changes.id)),
);

/** The shop's name, and where several share it, whatever tells this one from the others. */
export function placeOf(store: Store, id: string): string {
  const shop = shopById(store).get({ id });
  if (!shop?.name) return `location ${id}`;
  const others = namesakes(store).all({ id, name: shop.name });
  if (others.length === 0) return shop.name;
  const isOwnAddress = shop.address && others.every(({ address }) => address !== shop.address);
  return `${shop.name} (${isOwnAddress ? shop.address : shop.storeId || `location ${id}`})`;
}

function locationsOf(store: Store, { type, location_id, resource_id, record }: ChangeRow): string[] {
  if (location_id !== null) return [location_id];
  if (type.startsWith("connected_account.")) return shopsLinkedTo(store, resource_id);
  const { locationIds } = objectOf(parseJson(record));
  return Array.isArray(locationIds) ? locationIds.map(String) : [];
}

/** The mirror's copy of the review that has this id, or that the reply with this id answers. It has the review's link. */
export function reviewFor(store: Store, id: string): JsonObject {
  // A salvage may have lost the row, and a message can be due before it is read again.
  const row = reviewAbout(store).get({ id }) ?? lastLogged(store).get({ id });
  return objectOf(parseJson(row?.json ?? ""));
}

export function eventInWords(store: Store, event: EventRow): Message {
  const place = event.location_id === null ? undefined : placeOf(store, event.location_id);
  return describeEvent(event, place, showsAlert(store).get(event) !== undefined);
}

export function changeInWords(store: Store, change: ChangeRow): Message {
  return describeChange(change, {
    places: locationsOf(store, change).map((id) => placeOf(store, id)),
    review: reviewFor(store, change.resource_id),
  });
}
