// What a kind of alert is given, and what it must provide.

import type { SQL } from "drizzle-orm";
import type { AlertNote, AlertRow } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { DAY } from "../lib/clock.ts";
import { type JsonObject, objectOf, parseJson } from "../lib/json.ts";
import { isoTimeOf } from "../provider/fields.ts";

/** How long an alert that nothing mends stays open, and how old a record may be and still open one when first seen. */
export const ALERT_LIFETIME_MS = 30 * DAY;

/** A record that has just been saved or removed, or an event that has arrived. A kind reads the mirror for the rest. */
export interface Seen extends AlertNote {
  /** The old values of the fields that changed. */
  previous: JsonObject;
  /** The mirror has just got the record, or is looking at it afresh. */
  isFirstLook: boolean;
  /** A kind sets this if the change or event tells a reader nothing that the alert does not. */
  isOnlyAboutAlert?: boolean;
}

/** For a look at a record that no change has led to. */
export function withoutChange(cause: Seen["cause"], resource: string, resource_id: string): Seen {
  return { id: 0, resource, resource_id, verb: "updated", row_id: null, cause, previous: {}, isFirstLook: false };
}

export interface AlertKind {
  /** For each kind of record that it is about, and for "event": opens, keeps or closes the alerts. */
  sees: Record<string, (store: Store, seen: Seen) => void>;
  /** Called in place of closing an alert whose time is up. */
  expire?(store: Store, alert: AlertRow): void;
  /** For each kind of record, those that may be wrong now. They are looked at when every alert is worked out again. */
  suspects?(store: Store): Record<string, SQL | undefined>;
  /** The events that a destination with `stream = "events"` gets for this kind. */
  inEvents?: SQL;
  /** It tells of something that has happened, and leaves nothing to put right. */
  closesAtOnce?: true;
}

/** A record with no date counts as recent. */
export function isRecent(store: Store, date: unknown): boolean {
  return !(Date.parse(isoTimeOf(date) ?? "") < store.clock.now() - ALERT_LIFETIME_MS);
}

/** People open the database directly, so a stored record may be anything. */
export function recordIn(row: { record: string } | undefined): JsonObject {
  return objectOf(parseJson(row?.record ?? ""));
}
