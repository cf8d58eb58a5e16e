// What the alerts about a bad review and a flagged one share: when they close, and which alert a review has.

import { gte, type SQL } from "drizzle-orm";
import { type AlertRow, type ReviewRow, reviews } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { DAY, iso } from "../../lib/clock.ts";
import type { JsonObject } from "../../lib/json.ts";
import { copiesOf, repliesTo, replyById, reviewById } from "../../mirror/resources/reviews/records.ts";
import {
  alertsAbout,
  closeAlert,
  type Ending,
  ifCurrent,
  isDismissed,
  openAgain,
  raise,
  type Trouble,
} from "../alert-log.ts";
import { alertsOfReview } from "../dismissal.ts";
import { ALERT_LIFETIME_MS, type AlertKind, recordIn, type Seen, withoutChange } from "../kind.ts";

/** After any other ending the review has stayed as it was, so it keeps its alert for good. */
const SAME_ALERT_WITHIN_MS: Partial<Record<Ending, number>> = {
  raised: DAY,
  reworded: DAY,
  removed: ALERT_LIFETIME_MS,
};

/** A review that is in the mirror, with the newest alert of one kind that it has had. `current` is that, if it can carry on. */
export interface Watched {
  review: ReviewRow;
  last: AlertRow | undefined;
  current: AlertRow | undefined;
}

/** Calls `follow` whenever a review or a reply to it is seen, and closes the alert of a review that has gone. */
export function watchingReviews(
  kind: string,
  follow: (store: Store, seen: Seen, watched: Watched) => void,
  isIdle?: (store: Store, seen: Seen) => boolean,
): Record<"review" | "review_response", AlertKind["sees"][string]> {
  function review(store: Store, seen: Seen): void {
    if (isIdle?.(store, seen)) return;
    const row = reviewById(store).get({ id: seen.resource_id });
    const ids = [seen.resource_id, ...(row?.deleted_at === null ? copiesOf(store, row) : []).map(({ id }) => id)];
    const [last] = ids.flatMap((id) => alertsAbout(store, kind, id));
    const current = ifCurrent(store, last, SAME_ALERT_WITHIN_MS[last?.ending as Ending] ?? Infinity);
    if (row?.deleted_at === null) follow(store, seen, { review: row, last, current });
    else closeAlert(store, last, "removed");
  }
  function review_response(store: Store, seen: Seen): void {
    const row = replyById(store).get({ id: seen.resource_id });
    if (row) review(store, withoutChange(seen.cause, "review", row.review_id));
  }
  return { review, review_response };
}

/** The reviews that are new enough to open an alert as they stand. */
export function recentReviews({ clock }: Store): SQL {
  return gte(reviews.posted_at, iso(clock.now() - ALERT_LIFETIME_MS));
}

/** The review as it was before this look, perhaps under another id. Undefined if it is new. */
export function reviewBefore(
  store: Store,
  { isFirstLook, previous }: Seen,
  review: ReviewRow,
): { record: JsonObject; rating: number | null } | undefined {
  const [earlier] = isFirstLook ? copiesOf(store, review) : [review];
  if (!earlier) return undefined;
  const rating = "rating" in previous ? Number(previous.rating) || null : earlier.rating;
  return { record: { ...recordIn(earlier), ...previous }, rating };
}

/** Null while it needs an answer. A reply that the site refused is no answer. */
export function endingOf(store: Store, review: ReviewRow): Ending | null {
  const replies = repliesTo(store, review.id);
  if (replies.length > 0 && replies.every(({ status }) => status === "FAILED")) return null;
  if (review.responded) return "answered";
  return recordIn(review).canRespond === false ? "unanswerable" : null;
}

/** Keeps the alert open until the review is answered, or for 30 days after the last news of it. */
export function raiseAbout(
  store: Store,
  seen: Seen,
  { review, current }: Watched,
  trouble: Pick<Trouble, "kind" | "what" | "facts"> & { isWorse: boolean },
): void {
  const { location_id, posted_at: beganAt } = review;
  const hasExpired = !trouble.isWorse && store.now() >= (current?.round_ms ?? 0) + ALERT_LIFETIME_MS;
  const ending = endingOf(store, review) ?? (hasExpired ? "expired" : null);
  // A change that answers the review does not show the alert, and is routine news of its own.
  const shownBy = ending && !trouble.isWorse ? { ...seen, row_id: null } : seen;
  raise(store, shownBy, current, { ...trouble, location_id, beganAt, expires: "lifetime", ending });
  if (trouble.isWorse && !ending)
    for (const twin of alertsOfReview(store, review.id).filter(isDismissed)) openAgain(store, twin);
}
