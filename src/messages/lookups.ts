// Looks up in the mirror what a message needs besides the row itself.

import { and, eq, isNull, ne, sql } from "drizzle-orm";
import { ALERT_KINDS, ALERT_NAMES, eventShowsAnyOf } from "../alerts/kinds/index.ts";
import { type Db, given, prepared } from "../db/queries.ts";
import { type ChangeRow, type EventRow, events, fieldOf, locations, reviewResponses, reviews } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { type JsonObject, objectOf, parseJson } from "../lib/json.ts";
import { shopsLinkedTo } from "../mirror/resources/listings.ts";
import { subjectOf } from "../provider/events.ts";
import { locationIdOf } from "../provider/ids.ts";
import { describeChange } from "./changes.ts";
import { describeEvent } from "./events.ts";
import type { Message } from "./message.ts";

const street = fieldOf(locations.record, "street");
const shopById = prepared((db) =>
  db
    .select({ id: locations.id, name: locations.name, city: locations.city, street, storeId: locations.store_id })
    .from(locations)
    .where(eq(locations.id, given("id"))),
);
const isNamesake = and(eq(locations.name, given("name")), ne(locations.id, given("id")), isNull(locations.deleted_at));
const isAtSameAddress = sql`${locations.city} IS ${given("city")} AND ${street} IS ${given("street")}`;
const namesake = prepared((db) => db.select({ id: locations.id }).from(locations).where(isNamesake));
const namesakeAtAddress = prepared((db) =>
  db.select({ id: locations.id }).from(locations).where(and(isNamesake, isAtSameAddress)),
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

/** The shop's name, and where several share it, whatever tells this one from the others. */
export function placeOf(store: { db: Db }, id: string): string {
  const shop = shopById(store).get({ id });
  if (!shop?.name) return `location ${id}`;
  if (!namesake(store).get(shop)) return shop.name;
  const address = [shop.street, shop.city].filter(Boolean).join(", ");
  return `${shop.name} (${address && !namesakeAtAddress(store).get(shop) ? address : shop.storeId || `location ${id}`})`;
}

export function shopsOfChange(store: { db: Db }, { type, location_id, resource_id, record }: ChangeRow): string[] {
  if (location_id !== null) return [location_id];
  if (type.startsWith("connected_account.")) return shopsLinkedTo(store, resource_id);
  const { locationIds } = objectOf(parseJson(record));
  return Array.isArray(locationIds) ? locationIds.flatMap((id) => locationIdOf(id) ?? []) : [];
}

export function shopsOfEvent(store: { db: Db }, { location_id, body }: EventRow): string[] {
  if (location_id !== null) return [location_id];
  const { accountId } = subjectOf(objectOf(parseJson(body ?? "")));
  return accountId ? shopsLinkedTo(store, accountId) : [];
}

/** The mirror's copy of the review that has this id, or that the reply with this id answers. It has the review's link. */
export function reviewFor(store: { db: Db }, id: string): JsonObject {
  return objectOf(parseJson(reviewAbout(store).get({ id })?.json ?? ""));
}

/** Whether the event tells of something that someone should put right. */
export function isUrgentEvent(store: Store, id: number): boolean {
  return showsAlert(store).get({ id }) !== undefined;
}

export function eventInWords(store: Store, event: EventRow): Message {
  const place = event.location_id === null ? undefined : placeOf(store, event.location_id);
  return describeEvent(event, place, isUrgentEvent(store, event.id));
}

export function changeInWords(store: Store, change: ChangeRow, isShown = (_shop: string): boolean => true): Message {
  return describeChange(change, {
    places: shopsOfChange(store, change)
      .filter(isShown)
      .map((id) => placeOf(store, id)),
    review: reviewFor(store, change.resource_id),
  });
}
