import { eq, sql } from "drizzle-orm";
import { changeById, eventById } from "../../store/logs.ts";
import { given, prepared } from "../../store/queries.ts";
import {
  type ChangeRow,
  type DeliveryRow,
  type EventRow,
  locations,
  reviewResponses,
  reviews,
} from "../../store/schema.ts";
import type { Store } from "../../store/store.ts";
import { objectOf, parseJson, stringifyWith } from "../../support/json.ts";
import { numeral, shorten } from "../../support/text.ts";
import { describeChange } from "./changes.ts";
import { describeEvent } from "./events.ts";
import { type Message, message, words } from "./message.ts";

const SUMMARY_LINES = 10;

export type Described = Pick<DeliveryRow, "stream" | "row_id" | "type">;

const ROW_OF_STREAM = { events: eventById, changes: changeById };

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

function required<Row>(row: Row | undefined, { stream, row_id }: Described): Row {
  // Retention spares what is waiting, so only a person can have removed it.
  if (!row) throw new Error(`row ${row_id} of ${stream} has been deleted`);
  return row;
}

function eventOf(store: Store, delivery: Described): EventRow {
  return required(eventById(store).get({ id: delivery.row_id }), delivery);
}

function changeOf(store: Store, delivery: Described): ChangeRow {
  return required(changeById(store).get({ id: delivery.row_id }), delivery);
}

/** Whether the event or change that a delivery sends is still stored. */
export function isStillStored(store: Store, { stream, row_id }: Described): boolean {
  return ROW_OF_STREAM[stream](store).get({ id: row_id }) !== undefined;
}

function placeOf(store: Store, locationId: string | null): string {
  if (locationId === null) return "";
  return locationName(store).get({ id: locationId })?.name ?? `location ${locationId}`;
}

/** The delivery in words, for chat. */
export function describe(store: Store, delivery: Described): Message {
  if (delivery.stream === "events") {
    const event = eventOf(store, delivery);
    return describeEvent(event, placeOf(store, event.location_id));
  }
  const change = changeOf(store, delivery);
  const review = reviewAbout(store).get({ id: change.resource_id })?.json;
  const place = placeOf(store, change.location_id) || (change.type.startsWith("post.") ? "several locations" : "");
  return describeChange(change, place, objectOf(parseJson(review ?? "")));
}

/** Counts by type, then a line for each of the most pressing. */
export function summarise(store: Store, deliveries: Described[]): Message {
  const counts = new Map<string, number>();
  const gists: Record<"urgent" | "other", string[]> = { urgent: [], other: [] };
  for (const delivery of deliveries) {
    counts.set(delivery.type, (counts.get(delivery.type) ?? 0) + 1);
    if (!isStillStored(store, delivery)) continue;
    const { title, lines, urgent } = describe(store, delivery);
    gists[urgent ? "urgent" : "other"].push(shorten([title, ...lines].join(" · "), 200));
  }
  const { urgent, other } = gists;
  const chosen = [...urgent, ...other].slice(0, SUMMARY_LINES);
  const lines = [
    ...[...counts].map(([type, count]) => `${numeral(count)} × ${shorten(words(type), 60)}`),
    `Here are ${chosen.length}. The command "listingsd ${deliveries[0]?.stream}" lists the rest.`,
    ...chosen,
  ];
  const attention = urgent.length > 0 ? `, ${numeral(urgent.length)} needing attention` : "";
  return message(`${numeral(deliveries.length)} updates at once${attention}`, lines, null, urgent.length > 0);
}

/** The delivery as JSON, for programs. Stored JSON goes out exactly as it is. */
export function payloadOf(store: Store, delivery: Described, instance: string): string {
  const envelope = (timestamp: string, data: string): string =>
    stringifyWith({ type: delivery.type, timestamp, instance, data }, ["data"]);
  if (delivery.stream === "events") {
    const { received_at, id, location_id, body } = eventOf(store, delivery);
    return envelope(received_at, stringifyWith({ id, location_id, body }, ["body"]));
  }
  const { changed_at, id, resource_id, location_id, source, record, previous } = changeOf(store, delivery);
  return envelope(
    changed_at,
    stringifyWith({ id, resource_id, location_id, source, record, previous }, ["record", "previous"]),
  );
}
