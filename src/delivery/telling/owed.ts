// What a reader is owed of an alert, and when.

import { isOpen } from "../../alerts/alert-log.ts";
import { ALERT_LIFETIME_MS } from "../../alerts/kind.ts";
import type { AlertRow, DeliveryRow, TellingRow } from "../../db/schema.ts";
import type { Terms } from "../destination.ts";

/** What a delivery of an alert is for. It is the first part of the delivery's type, and the kind is the second. */
export type Purpose = "alert" | "history" | "reminder";

export function purposeOf({ type }: Pick<DeliveryRow, "type">): Purpose {
  return type.split(".")[0] as Purpose;
}

/** Null once the reader has been told of the alert's present round, and reminded of it. */
export function nextPurpose(alert: AlertRow, telling: TellingRow): Purpose | null {
  if (telling.told_round < alert.round) return telling.is_history ? "history" : "alert";
  return telling.told_ms !== null && telling.reminded_at === null ? "reminder" : null;
}

/** Whether the message would say that the alert is still open, which only an up-to-date mirror can know. */
export function saysStillOpen(terms: Terms, purpose: Purpose): boolean {
  return purpose !== "alert" || terms.only_after !== undefined;
}

/** News is told even if its alert has closed meanwhile. All else needs the alert to be open. */
export function isStillWanted(terms: Terms | undefined, alert: AlertRow, purpose: Purpose | null): terms is Terms {
  if (!terms || !purpose || (purpose === "reminder" && terms.remind_after === undefined)) return false;
  return isOpen(alert) || (!saysStillOpen(terms, purpose) && alert.ending !== "moved");
}

/** Null if nothing is owed as things stand. */
export function dueMsOf(terms: Terms | undefined, alert: AlertRow, telling: TellingRow, now: number): number | null {
  const purpose = nextPurpose(alert, telling);
  if (!isStillWanted(terms, alert, purpose)) return null;
  if (!isOpen(alert) && now - alert.round_ms > ALERT_LIFETIME_MS) return null;
  const fromMs =
    purpose === "reminder"
      ? (telling.told_ms ?? 0) + (terms.remind_after ?? 0)
      : alert.opened_ms + (terms.only_after ?? 0);
  return Math.max(fromMs, now);
}
