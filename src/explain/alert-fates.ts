// What became of an alert at each destination. One that takes it has a row in `tellings`. For any other, the filter is
// tried again.

import { eq } from "drizzle-orm";
import { isOpen } from "../alerts/alert-log.ts";
import { alertById, deliveryById } from "../db/logs.ts";
import { given, prepared } from "../db/queries.ts";
import { type AlertRow, type DeliveryRow, type DestinationRow, type TellingRow, tellings } from "../db/schema.ts";
import { destinationRow } from "../delivery/destination-state.ts";
import { whereTask } from "../delivery/routing/fan-out.ts";
import { AlertFilter, termsOfTelling } from "../delivery/telling/alert-filter.ts";
import { dueMsOf, purposeOf } from "../delivery/telling/owed.ts";
import { tellingOf } from "../delivery/telling/tellings.ts";
import { moment } from "../lib/text.ts";
import { ASK_AGAIN_MS } from "../mirror/behind.ts";
import type { Sources } from "./entries.ts";
import { toldFirst } from "./schema.ts";
import {
  type FateWithReason,
  fateAt,
  fateOfDelivery,
  fromNow,
  HAS_LEFT,
  heldBack,
  isOutsideHours,
  leftOut,
  notYetConsidered,
  OUTSIDE_HOURS,
  orWhereFailure,
  unknown,
  unlessMissed,
  type Verdict,
  waiting,
} from "./verdicts.ts";

function whyStillOwed(sources: Sources, alert: AlertRow, telling: TellingRow): Verdict {
  const { store, forwarder } = sources;
  const { destination, is_history, is_stand_in, due_ms } = telling;
  // A telling keeps its time when the alert closes, and is only dropped once that time comes.
  const reader = forwarder.destinations.find(({ name }) => name === destination);
  const isDropped =
    due_ms === null ||
    (reader &&
      !isOpen(alert) &&
      dueMsOf(termsOfTelling(store, reader, alert, telling), alert, telling, store.now()) === null);
  if (isDropped)
    return leftOut("alerts", `${isOpen(alert) ? "its settings changed" : "the alert closed"} before it was due`);
  if (destinationRow(store, destination)?.cursor == null) return waiting(HAS_LEFT);
  const behind = due_ms - store.now() <= ASK_AGAIN_MS && sources.freshness.behind();
  if (behind) return waiting(`it waits for the reads, as ${behind.why}`);
  if (is_stand_in && due_ms > store.now()) return waiting("it is not yet known who has this shop");
  if (due_ms > store.now()) {
    const reason = "its `only_after` has not passed";
    return waiting(reason, `${reason}. If the alert is still open, it is told ${fromNow(store, due_ms)}`);
  }
  if (isOutsideHours(sources, destination)) return waiting(OUTSIDE_HOURS);
  if (is_history) return waiting("it gets one list of what was open already, when the first reads end");
  return heldBack(sources, destination) ?? waiting(null, "it is about to be queued");
}

/** Undefined unless a reminder has been sent, or is to come. */
function reminderInWords(
  sources: Sources,
  alert: AlertRow,
  telling: TellingRow,
  delivery: DeliveryRow | undefined,
): string | undefined {
  const { store } = sources;
  const { reminded_at, due_ms } = telling;
  if (reminded_at) return `reminded at ${moment(reminded_at)} UTC`;
  if (delivery && purposeOf(delivery) === "reminder") return `its reminder: ${fateOfDelivery(sources, delivery).text}`;
  if (due_ms === null || !isOpen(alert)) return undefined;
  return due_ms > store.now()
    ? `if the alert is still open, it is reminded ${fromNow(store, due_ms)}`
    : "its reminder is due";
}

function fateOfTelling(sources: Sources, alert: AlertRow, telling: TellingRow): FateWithReason {
  const { destination, told_round, told_at, reminded_at, due_ms, delivery_id } = telling;
  const delivery = deliveryById(sources.store).get({ id: delivery_id });
  const isOnItsWay = delivery !== undefined && delivery.status !== "delivered";
  // Someone who was told, and is not owed the later news, still counts as told.
  if (told_at && (told_round >= alert.round || (due_ms === null && !isOnItsWay))) {
    const text = [`told at ${moment(told_at)} UTC`, reminderInWords(sources, alert, telling, delivery)]
      .filter(Boolean)
      .join(", and ");
    const told = { ...fateAt(destination, { outcome: "delivered", reason: null, text }), delivery_id, reminded_at };
    return unlessMissed(sources, { stream: "alerts", row_id: alert.id }, told);
  }
  if (!isOnItsWay && told_round < alert.round) return fateAt(destination, whyStillOwed(sources, alert, telling));
  return delivery ? fateOfDelivery(sources, delivery) : fateAt(destination, unknown("its delivery is no longer kept"));
}

const tellingsOf = prepared((db) =>
  db
    .select()
    .from(tellings)
    .where(eq(tellings.alert_id, given("id")))
    .orderBy(tellings.destination),
);

/** Who has been told of the alert, and then who is still owed it. It runs no filter. */
export function fatesAtTakers(sources: Sources, id: number): FateWithReason[] {
  const alert = alertById(sources.store).get({ id });
  return alert
    ? tellingsOf(sources.store)
        .all({ id })
        .map((telling) => fateOfTelling(sources, alert, telling))
        .sort(toldFirst)
    : [];
}

function whyNotTaken(
  sources: Sources,
  alert: AlertRow,
  { name, filter, alerts_since_ms, is_catching_up }: DestinationRow,
): Verdict {
  const alertFilter = new AlertFilter(sources.store, { ...JSON.parse(filter), name });
  const { leftOutBy } = sources.pulse.during(whereTask(name), () => alertFilter.judge(alert));
  if (leftOutBy) return leftOut(leftOutBy);
  if (alert.needs_tellings || is_catching_up) return notYetConsidered(sources, name);
  if (alert.history && alert.round === 1) return leftOut("backfill", "this is history, which is not sent as an alert");
  if (alert.ending === "moved") return leftOut("repeat");
  if (alert.round_ms < (alerts_since_ms ?? 0))
    return leftOut("backfill", "this came before it had its present settings");
  return unknown("not sent, though its filter wants this now: its settings or the records have changed since");
}

/** For a destination that takes alerts. */
export function fateOfAlert(sources: Sources, alert: AlertRow, row: DestinationRow): FateWithReason {
  const telling = tellingOf(sources.store).get({ alert_id: alert.id, destination: row.name });
  if (telling) return fateOfTelling(sources, alert, telling);
  const verdict = orWhereFailure(() => whyNotTaken(sources, alert, row));
  return fateAt(row.name, verdict);
}
