// Someone says that an alert needs nobody, or takes that back. Each needs a transaction.

import { alertById } from "../db/logs.ts";
import type { AlertRow } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { Refusal } from "../lib/errors.ts";
import { alertsAbout, isDismissed, isOpen, isStanding, openAgain, updateAlert } from "./alert-log.ts";

/** A review that is both bad and flagged has two alerts, which are dismissed and open again together. */
export function alertsOfReview(store: Store, id: string): AlertRow[] {
  return ["bad_reviews", "flagged_reviews"].flatMap((kind) => alertsAbout(store, kind, id));
}

function withItsTwin(store: Store, id: number): AlertRow[] {
  const alert = alertById(store).get({ id });
  if (!alert)
    throw new Refusal(
      404,
      `no alert has the id ${id}: \`listingsd alerts\` lists those that are open, and the page those that were dismissed`,
    );
  if (!isStanding(alert))
    throw new Refusal(409, `alert ${id} has closed by itself, so there is nothing to dismiss or reopen`);
  if (alert.resource !== "review") return [alert];
  return alertsOfReview(store, alert.resource_id).filter(({ location_id }) => location_id === alert.location_id);
}

/** `by` is an address, or "admin". Returns how many alerts it closed, which is 0 if they were dismissed already. */
export function dismissAlert(store: Store, id: number, by: string): number {
  const open = withItsTwin(store, id).filter(isOpen);
  for (const alert of open)
    updateAlert(store, alert, { closed_at: store.stamp(), ending: "dismissed", dismissed_by: by });
  store.announce("alerts");
  return open.length;
}

/** Those who were told of it are not told again, but its reminders go on. Returns how many alerts it opened. */
export function reopenAlert(store: Store, id: number): number {
  const dismissed = withItsTwin(store, id).filter(isDismissed);
  for (const alert of dismissed) openAgain(store, alert);
  store.announce("alerts");
  return dismissed.length;
}

/** A link can be passed on, so it does not prove who used it. */
export function byWhom(dismissedBy: string): string {
  return dismissedBy === "admin" ? "by the operator" : `with the link of ${dismissedBy}`;
}
