// The one module that writes `tellings`, apart from retention. Each write needs a transaction.

import { and, eq, isNotNull, isNull, lte, notInArray, sql } from "drizzle-orm";
import { given, is, lookupBy, placeholders, prepared } from "../../db/queries.ts";
import { alertEvidence, type DeliveryRow, deliveries, type TellingRow, tellings } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { HOUR } from "../../lib/clock.ts";

/** What a delivery of an alert is, as the first part of its type. The kind is the second. */
export type Occasion = "alert" | "reminder" | "history";

export function occasionOf({ type }: Pick<DeliveryRow, "type">): Occasion {
  return type.split(".")[0] as Occasion;
}

type Key = Pick<TellingRow, "destination" | "alert_id">;

const isWaiting = isNotNull(tellings.due_ms);

export const tellingOf = lookupBy(tellings, "alert_id", "destination");

const save = prepared((db) => {
  const fields = placeholders(tellings, "state", "due_ms", "delivery_id", "told_at", "told_ms", "deaths");
  return db
    .insert(tellings)
    .values({ ...placeholders(tellings, "destination", "alert_id"), ...fields })
    .onConflictDoUpdate({ target: [tellings.alert_id, tellings.destination], set: fields });
});
const earliest = prepared((db) =>
  db
    .select({ destination: tellings.destination, state: tellings.state, due_ms: sql<number>`min(${tellings.due_ms})` })
    .from(tellings)
    .where(isWaiting)
    .groupBy(tellings.destination, tellings.state),
);
const isInState = and(isWaiting, eq(tellings.destination, given("destination")), eq(tellings.state, given("state")));
const due = prepared((db) =>
  db
    .select()
    .from(tellings)
    .where(and(isInState, lte(tellings.due_ms, given("now")))),
);
const hurryFirstDeaths = prepared((db) =>
  db
    .update(tellings)
    .set({ due_ms: given("now") })
    .where(and(isInState, eq(tellings.deaths, 1))),
);

const BLANK = { state: "owed", due_ms: null, delivery_id: null, told_at: null, told_ms: null, deaths: 0 };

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

/** The delivery by which a program has got this change or event for an alert, if it has. */
export function deliveryOfRow(
  store: Store,
  destination: string,
  row: { stream: string; id: number },
): number | undefined {
  return sentFor(store).get({ destination, ...row })?.id;
}

/** Creates the row if there is none. */
export function saveTelling(store: Store, telling: Key & Partial<TellingRow>): void {
  save(store).run({ ...BLANK, ...tellingOf(store).get(telling), ...telling });
}

export function dropTelling({ db }: Store, { destination, alert_id }: Key): void {
  db.delete(tellings)
    .where(and(eq(tellings.alert_id, alert_id), eq(tellings.destination, destination)))
    .run();
}

/** For each destination and state, when the first is due. */
export function earliestTellings(store: Store): (Pick<TellingRow, "destination" | "state"> & { due_ms: number })[] {
  return earliest(store).all();
}

export function dueTellings(store: Store, destination: string, state: TellingRow["state"]): TellingRow[] {
  return due(store).all({ destination, state, now: store.now() });
}

/** Who takes the alert, and how far each has been told. */
export function tellingsOf({ db }: Store, alertId: number): TellingRow[] {
  return db.select().from(tellings).where(eq(tellings.alert_id, alertId)).all();
}

/** Records how a delivery of an alert ended. One that was "withdrawn" was never sent, because it is no longer wanted. */
export function settleTelling(
  store: Store,
  delivery: Pick<DeliveryRow, "destination" | "row_id" | "type">,
  end: "delivered" | "dead" | "withdrawn",
): void {
  const telling = tellingOf(store).get({ destination: delivery.destination, alert_id: delivery.row_id });
  if (!telling) return;
  const now = store.now();
  const occasion = occasionOf(delivery);
  if (end === "delivered") {
    // The teller works out when a reminder is due.
    if (telling.told_at === null)
      saveTelling(store, { ...telling, state: "told", told_at: store.stamp(), told_ms: now, due_ms: now });
  } else if (end === "withdrawn") {
    const state = telling.told_at === null ? (occasion === "history" ? "history" : "owed") : "told";
    if (telling.state === "queued" || occasion === "reminder") saveTelling(store, { ...telling, state, due_ms: now });
  } else if (telling.state === "queued" || occasion === "reminder") {
    // It has told nobody. With nothing else to send, only trying again shows that the reader has recovered.
    saveTelling(store, {
      ...telling,
      state: "dead",
      deaths: telling.deaths + 1,
      due_ms: now + HOUR * 4 ** telling.deaths,
    });
  }
  store.announce("tellings");
}

/** For a destination that has just taken a message: what died once is owed again now. */
export function oweAgain(store: Store, destination: string): void {
  if (hurryFirstDeaths(store).run({ destination, state: "dead", now: store.now() }).changes > 0)
    store.announce("tellings");
}

/** A salvage may have lost a delivery and kept the telling that waits for it. */
export function oweLostDeliveries(store: Store): void {
  const pending = store.db.select({ id: deliveries.id }).from(deliveries).where(is(deliveries.status, "pending"));
  store.db
    .update(tellings)
    .set({ state: "owed", due_ms: store.now() })
    .where(and(eq(tellings.state, "queued"), notInArray(tellings.delivery_id, pending)))
    .run();
}

export function renameTellings({ db }: Store, from: string, to: string): void {
  db.update(tellings).set({ destination: to }).where(eq(tellings.destination, from)).run();
}

/** A dead delivery that the operator replays takes the place of the one that would have been made again. */
export function noteReplay(store: Store, delivery: Pick<DeliveryRow, "id" | "destination" | "row_id">): void {
  const telling = tellingOf(store).get({ destination: delivery.destination, alert_id: delivery.row_id });
  if (telling?.state !== "dead") return;
  saveTelling(store, {
    ...telling,
    state: telling.told_at ? "reminded" : "queued",
    due_ms: null,
    delivery_id: delivery.id,
  });
}

/** For someone who has left. What they were told is remembered, in case they come back. */
export function dropUntold({ db }: Store, destination: string): void {
  const isTheirs = and(isWaiting, eq(tellings.destination, destination));
  db.delete(tellings)
    .where(and(isTheirs, isNull(tellings.told_at)))
    .run();
  db.update(tellings).set({ due_ms: null }).where(isTheirs).run();
}
