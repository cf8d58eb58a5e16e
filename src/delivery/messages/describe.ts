// Looks up in the mirror what a message needs besides the row itself.
import { eq, sql } from "drizzle-orm";
import { given, prepared } from "../../store/queries.ts";
import { type ChangeRow, type EventRow, locations, reviewResponses, reviews } from "../../store/schema.ts";
import type { Store } from "../../store/store.ts";
import { objectOf, parseJson } from "../../support/json.ts";
import { describeChange } from "./changes.ts";
import { describeEvent } from "./events.ts";
import type { Message } from "./message.ts";

const locationName = prepared((db) =>
  db
    .select({ name: locations.name })
    .from(locations)
    .where(eq(locations.id, given("id")))
    .prepare(),
);
/** The review with this id, or the one that the reply with this id answers. */
const reviewAbout = prepared((db) => {
  const answered = db
    .select({ id: reviewResponses.review_id })
    .from(reviewResponses)
    .where(eq(reviewResponses.id, given("id")));
  return db
    .select({ json: sql<string>`json_set(${reviews.record}, '$.permalink', ${reviews.url})` })
    .from(reviews)
    .where(eq(reviews.id, sql`coalesce(${answered}, ${given("id")})`))
    .prepare();
});

function placeOf(store: Store, locationId: string | null): string {
  if (locationId === null) return "";
  return locationName(store).get({ id: locationId })?.name ?? `location ${locationId}`;
}

export function eventInWords(store: Store, event: EventRow): Message {
  return describeEvent(event, placeOf(store, event.location_id));
}

export function changeInWords(store: Store, change: ChangeRow): Message {
  const review = reviewAbout(store).get({ id: change.resource_id })?.json;
  const place = placeOf(store, change.location_id) || (change.type.startsWith("post.") ? "several locations" : "");
  return describeChange(change, place, objectOf(parseJson(review ?? "")));
}
