import type { ChangeRow, DeliveryRow, EventRow } from "../../store/schema.ts";
import type { Store } from "../../store/store.ts";
import { objectOf, parseJson, stringifyWith } from "../../support/json.ts";
import { numeral, shorten } from "../../support/text.ts";
import { describeChange } from "./changes.ts";
import { describeEvent } from "./events.ts";
import { type Message, message, words } from "./message.ts";

const SUMMARY_LINES = 10;

export type Described = Pick<DeliveryRow, "stream" | "row_id" | "type">;

function rowOf<Row>(store: Store, { stream, row_id }: Described): Row {
  const row = store.get<Row>(`SELECT * FROM ${stream} WHERE id = ?`, row_id);
  // Retention spares what is waiting, so only a person can have removed it.
  if (!row) throw new Error(`row ${row_id} of ${stream} has been deleted`);
  return row;
}

function placeOf(store: Store, locationId: string | null): string {
  if (locationId === null) return "";
  return store.value("SELECT name FROM locations WHERE id = ?", locationId) ?? `location ${locationId}`;
}

/** The delivery in words, for chat. */
export function describe(store: Store, delivery: Described): Message {
  if (delivery.stream === "events") {
    const event = rowOf<EventRow>(store, delivery);
    return describeEvent(event, placeOf(store, event.location_id));
  }
  const change = rowOf<ChangeRow>(store, delivery);
  const review = store.value<string>(
    `SELECT json_set(record, '$.permalink', url) FROM reviews
     WHERE id = coalesce((SELECT review_id FROM review_responses WHERE id = @id), @id)`,
    { id: change.resource_id },
  );
  const place = placeOf(store, change.location_id) || (change.type.startsWith("post.") ? "several locations" : "");
  return describeChange(change, place, objectOf(parseJson(review ?? "")));
}

/** Counts by type, then a line for each of the most pressing. */
export function summarise(store: Store, deliveries: Described[]): Message {
  const counts = new Map<string, number>();
  const gists: Record<"urgent" | "other", string[]> = { urgent: [], other: [] };
  for (const delivery of deliveries) {
    counts.set(delivery.type, (counts.get(delivery.type) ?? 0) + 1);
    if (!store.get(`SELECT 1 FROM ${delivery.stream} WHERE id = ?`, delivery.row_id)) continue;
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
    const { received_at, id, location_id, body } = rowOf<EventRow>(store, delivery);
    return envelope(received_at, stringifyWith({ id, location_id, body }, ["body"]));
  }
  const { changed_at, id, resource_id, location_id, source, record, previous } = rowOf<ChangeRow>(store, delivery);
  return envelope(
    changed_at,
    stringifyWith({ id, resource_id, location_id, source, record, previous }, ["record", "previous"]),
  );
}
