// The one module that writes `tellings`, apart from retention and two cases in alert-log.ts. Each write needs
// a transaction.

import { and, eq, exists, gt, inArray, isNotNull, isNull, lte, sql } from "drizzle-orm";
import { alertById } from "../../db/logs.ts";
import { atMost, given, is, lookupBy, placeholders, prepared } from "../../db/queries.ts";
import {
  alertEvidence,
  alerts,
  type DeliveryRow,
  deliveries,
  destinations,
  type TellingRow,
  type Thread,
  tellings,
} from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { purposeOf } from "./owed.ts";

export const NEVER_TOLD = {
  told_round: 0,
  is_history: 0,
  is_stand_in: 0,
  due_ms: null,
  delivery_id: null,
  told_at: null,
  told_ms: null,
  reminded_at: null,
  thread: null,
};

export const tellingOf = lookupBy(tellings, "alert_id", "destination");

const toldTellings = prepared((db) =>
  db
    .select()
    .from(tellings)
    .where(and(eq(tellings.alert_id, given("id")), isNotNull(tellings.told_at)))
    .orderBy(tellings.told_at),
);

/** The tellings of the readers who have been told of the alert, earliest first. */
export function toldOf(store: Store, id: number): TellingRow[] {
  return toldTellings(store).all({ id });
}

const save = prepared((db) => {
  const fields = placeholders(tellings, ...(Object.keys(NEVER_TOLD) as (keyof typeof NEVER_TOLD)[]));
  return db
    .insert(tellings)
    .values({ ...placeholders(tellings, "destination", "alert_id"), ...fields })
    .onConflictDoUpdate({ target: [tellings.alert_id, tellings.destination], set: fields });
});

export function saveTelling(store: Store, telling: TellingRow): void {
  save(store).run({ ...telling, thread: telling.thread && JSON.stringify(telling.thread) });
}

/** For a reader that no longer takes the alert. What it has been told is remembered. */
export function withdrawTelling(store: Store, telling: TellingRow): void {
  const isThis = and(eq(tellings.alert_id, telling.alert_id), eq(tellings.destination, telling.destination));
  if (telling.told_round === 0) store.db.delete(tellings).where(isThis).run();
  else saveTelling(store, { ...telling, is_stand_in: 0, due_ms: null });
}

export function subjectOfAlert(id: number): string {
  return `alert ${id}`;
}

const pendingAbout = prepared((db) => {
  const isAbout = and(eq(deliveries.destination, given("destination")), eq(deliveries.subject, given("subject")));
  return db
    .select({ id: deliveries.id })
    .from(deliveries)
    .where(and(is(deliveries.status, "pending"), isAbout));
});

/** It asks the queue, because a delivery can outlive a telling that a salvage has lost. */
export function isWaitingInQueue(store: Store, { destination, alert_id }: TellingRow): boolean {
  return pendingAbout(store).get({ destination, subject: subjectOfAlert(alert_id) }) !== undefined;
}

const isTheirs = and(eq(tellings.destination, given("destination")), isNotNull(tellings.due_ms));

const firstDue = prepared((db) => {
  const earliest = (isHistory: number) => sql<number | null>`(SELECT min(due_ms) FROM ${tellings}
    WHERE destination = ${destinations}.name AND is_history = ${isHistory} AND due_ms IS NOT NULL)`;
  return db.select({ name: destinations.name, newsMs: earliest(0), historyMs: earliest(1) }).from(destinations);
});
const due = prepared((db) =>
  db
    .select()
    .from(tellings)
    .where(and(isTheirs, eq(tellings.is_history, given("is_history")), lte(tellings.due_ms, given("now"))))
    .limit(atMost(given("limit"))),
);

/** For each destination, when its first telling of history is due, and its first of anything else. */
export function firstDueTimes(store: Store): { name: string; newsMs: number | null; historyMs: number | null }[] {
  return firstDue(store).all();
}

export function dueTellings(store: Store, destination: string, isHistory: boolean, limit: number): TellingRow[] {
  return due(store).all({ destination, is_history: Number(isHistory), now: store.now(), limit });
}

const sentFor = prepared((db) =>
  db
    .select({ id: deliveries.id })
    .from(alertEvidence)
    .innerJoin(
      tellings,
      and(eq(tellings.alert_id, alertEvidence.alert_id), eq(tellings.destination, given("destination"))),
    )
    .innerJoin(deliveries, and(eq(deliveries.id, tellings.delivery_id), eq(deliveries.row_id, alertEvidence.row_id)))
    .where(
      and(
        eq(alertEvidence.row_id, given("id")),
        eq(alertEvidence.stream, given("stream")),
        eq(deliveries.stream, given("stream")),
      ),
    ),
);

/** The delivery by which an app has got this change or event for an alert, if it has. */
export function deliveryOfRow(
  store: Store,
  destination: string,
  { stream, id }: { stream: string; id: number },
): number | undefined {
  return sentFor(store).get({ destination, stream, id })?.id;
}

/** `round` is the one that the alert was in when the message was built. */
export type AlertDelivery = Pick<DeliveryRow, "destination" | "row_id" | "type"> & { round?: number; thread?: Thread };

export function markTold(store: Store, delivery: AlertDelivery): void {
  const telling = tellingOf(store).get({ destination: delivery.destination, alert_id: delivery.row_id });
  if (!telling) return;
  const alert = alertById(store).get({ id: delivery.row_id });
  const round = delivery.round ?? alert?.round ?? 0;
  const told_ms = alert?.closed_at ? null : store.now();
  const told = { told_round: round, is_history: 0, told_at: store.stamp(), told_ms, reminded_at: null };
  if (purposeOf(delivery) === "reminder") telling.reminded_at = store.stamp();
  // A resend leaves the record of an earlier telling as it is.
  else if (round > telling.told_round) Object.assign(telling, told);
  telling.thread ??= delivery.thread ?? null;
  // Making it due has the teller work out whether anything more is owed, and when.
  saveTelling(store, { ...telling, due_ms: store.now() });
  store.announce("tellings");
}

/** For a delivery that has told nobody. With null, it is being sent again as it is. */
export function oweAgain(store: Store, delivery: AlertDelivery, inMs: number | null): void {
  const telling = tellingOf(store).get({ destination: delivery.destination, alert_id: delivery.row_id });
  if (telling) saveTelling(store, { ...telling, due_ms: inMs === null ? null : store.now() + inMs });
  store.announce("tellings");
}

const hurry = prepared((db) => {
  const hasDied = and(eq(deliveries.id, tellings.delivery_id), is(deliveries.status, "dead"));
  return db
    .update(tellings)
    .set({ due_ms: given("now") })
    .where(and(isTheirs, gt(tellings.due_ms, given("now")), exists(db.select().from(deliveries).where(hasDied))));
});

/** For a reader who has recovered. */
export function oweDeadNow(store: Store, destination: string): void {
  if (hurry(store).run({ destination, now: store.now() }).changes > 0) store.announce("tellings");
}

/** After a restore or a salvage, every reader is told of all that is open, in one list. */
export function oweListsOfOpen({ db }: Store): void {
  const open = db.select({ id: alerts.id }).from(alerts).where(isNull(alerts.closed_at));
  const hasHeardAll = sql`${tellings.told_round} = (SELECT round FROM ${alerts} WHERE id = ${tellings.alert_id})`;
  db.update(tellings)
    .set({ told_round: 0, is_history: 1, due_ms: null })
    .where(and(inArray(tellings.alert_id, open), isNotNull(tellings.told_at), hasHeardAll))
    .run();
}

export function renameTellings({ db }: Store, from: string, to: string): void {
  db.update(tellings).set({ destination: to }).where(eq(tellings.destination, from)).run();
}

/** For someone who has left. What they were told is remembered, in case they come back. */
export function dropUntold({ db }: Store, destination: string): void {
  const isWaiting = and(isNotNull(tellings.due_ms), eq(tellings.destination, destination));
  db.delete(tellings)
    .where(and(isWaiting, isNull(tellings.told_at)))
    .run();
  db.update(tellings).set({ due_ms: null }).where(isWaiting).run();
}
