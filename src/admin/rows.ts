import { z } from "@hono/zod-openapi";
import { changeById, deliveryById, eventById } from "../store/logs.ts";
import {
  DELIVERY_STATUSES,
  type DeliveryRow,
  EVENT_STATUSES,
  type EventRow,
  type Log,
  SENDABLE,
  VERBS,
} from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import { iso } from "../support/clock.ts";
import { stringifyWith } from "../support/json.ts";
import { changeFields, RECORDS } from "./records.ts";

const text = z.string().nullable();

export const eventSchema = z
  .object({
    id: z.int(),
    received_at: z.string(),
    type: text,
    location_id: text,
    status: z.enum(EVENT_STATUSES),
    duplicates: z.int(),
    body: z.unknown().describe("The JSON as sent, or null if it was not JSON"),
    raw: text.describe("Base64 of a body that was not JSON"),
  })
  .openapi("Event");

const changeTypes = RECORDS.flatMap(({ shape, record }) =>
  VERBS.map((verb) =>
    z.object({ type: z.literal(`${shape.name}.${verb}`), changed_at: z.string(), ...changeFields(record, verb) }),
  ),
);
export const changeSchema = z.union(changeTypes).openapi("Change");

export const deliverySchema = z
  .object({
    id: z.int(),
    created_at: z.string(),
    destination: z.string(),
    webhook_id: z.string(),
    stream: z.enum(SENDABLE),
    row_id: z.int().describe("The id of what is sent, in the table that `stream` names"),
    type: z.string(),
    location_id: text,
    status: z.enum(DELIVERY_STATUSES),
    attempts: z.int(),
    last_error: text,
    next_attempt_at: text,
    finished_at: text,
  })
  .openapi("Delivery");

/** One row of a log as JSON text, or null if it has been pruned. Stored JSON goes out exactly as it is. */
export function rowAsJson(store: Store, log: Log, id: number): string | null {
  if (log === "changes") {
    const change = changeById(store).get({ id });
    return change ? stringifyWith(change, ["record", "previous"]) : null;
  }
  if (log === "events") {
    const event = eventById(store).get({ id });
    return event ? eventAsJson(event) : null;
  }
  const delivery = deliveryById(store).get({ id });
  return delivery ? deliveryAsJson(store, delivery) : null;
}

function eventAsJson({ digest, token, refilled, raw, ...event }: EventRow): string {
  return stringifyWith({ ...event, raw: raw?.toString("base64") ?? null }, ["body"]);
}

function deliveryAsJson(store: Store, { subject, queued_ms, due_ms, ...delivery }: DeliveryRow): string {
  const next_attempt_at = due_ms === null ? null : iso(store.timeline.toWall(Math.max(due_ms, queued_ms)));
  return JSON.stringify({ ...delivery, next_attempt_at });
}
