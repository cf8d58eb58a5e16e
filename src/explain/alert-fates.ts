// What became of an alert at each destination. One that takes it has a row in `tellings`. For any other, the filter is
// tried again.

import { eq } from "drizzle-orm";
import { deliveryById } from "../db/logs.ts";
import { given, prepared } from "../db/queries.ts";
import { type AlertRow, type DestinationRow, type TellingRow, tellings } from "../db/schema.ts";
import { destinationRow } from "../delivery/destination-state.ts";
import { whereTask } from "../delivery/routing/fan-out.ts";
import { AlertFilter } from "../delivery/telling/alert-filter.ts";
import { tellingOf } from "../delivery/telling/tellings.ts";
import { moment } from "../lib/text.ts";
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
  type Verdict,
  waiting,
} from "./verdicts.ts";

function whyStillOwed(sources: Sources, { destination, state, due_ms }: TellingRow): Verdict {
  const { store } = sources;
  if (due_ms === null) return leftOut("alerts", "the alert closed before it was due");
  if (destinationRow(store, destination)?.cursor == null) return waiting(HAS_LEFT);
  if (due_ms > store.now()) {
    const reason = "its `only_after` has not passed";
    return waiting(reason, `${reason}. If the alert is still open, it is told ${fromNow(store, due_ms)}`);
  }
  if (isOutsideHours(sources, destination)) return waiting(OUTSIDE_HOURS);
  if (state === "history") return waiting("it gets one list of what was open already, when the first reads end");
  return heldBack(sources, destination) ?? waiting(null, "it is about to be queued");
}

function fateOfTelling(sources: Sources, telling: TellingRow): FateWithReason {
  const { destination, state, told_at, delivery_id } = telling;
  if (told_at) {
    const text = `told at ${moment(told_at)} UTC`;
    return { ...fateAt(destination, { outcome: "delivered", reason: null, text }), delivery_id };
  }
  if (state === "owed" || state === "history") return fateAt(destination, whyStillOwed(sources, telling));
  const delivery = deliveryById(sources.store).get({ id: delivery_id });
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
  return tellingsOf(sources.store)
    .all({ id })
    .map((telling) => fateOfTelling(sources, telling))
    .sort(toldFirst);
}

function whyNotTaken(sources: Sources, alert: AlertRow, { name, filter, alert_cursor }: DestinationRow): Verdict {
  const alertFilter = new AlertFilter(sources.store, { ...JSON.parse(filter), name });
  const { leftOutBy } = sources.pulse.during(whereTask(name), () => alertFilter.judge(alert));
  if (leftOutBy) return leftOut(leftOutBy);
  if (alert.revision > (alert_cursor ?? 0)) return notYetConsidered(sources, name);
  if (alert.history) return leftOut("backfill", "this is history, which is not sent as an alert");
  if (alert.ending === "superseded") return leftOut("repeat");
  return unknown("not sent, though its filter wants this now: its settings or the records have changed since");
}

/** For a destination that takes alerts. */
export function fateOfAlert(sources: Sources, alert: AlertRow, row: DestinationRow): FateWithReason {
  const telling = tellingOf(sources.store).get({ alert_id: alert.id, destination: row.name });
  if (telling) return fateOfTelling(sources, telling);
  const verdict = orWhereFailure(() => whyNotTaken(sources, alert, row));
  return fateAt(row.name, verdict);
}
