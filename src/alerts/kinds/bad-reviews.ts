// A review of one or two stars that is new or has become worse. It stays open until it is answered.

import { and, eq, getTableColumns, gte, sql } from "drizzle-orm";
import { valuesLeftToday } from "../../db/change-log.ts";
import { given, prepared } from "../../db/queries.ts";
import { type AlertRow, events, isBadReview, reviews } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { iso } from "../../lib/clock.ts";
import { textOf } from "../../lib/json.ts";
import { alertsAbout, closeAlert, type Ending, keepAlert, moveAlert, openAlert } from "../alert-log.ts";
import { ALERT_LIFETIME_MS, type AlertKind, isRecent, recordIn, type Sighting } from "../kind.ts";

export type BadReviewFacts = {
  how: "new" | "lowered" | "text_added";
  rating: number;
  hadText: boolean;
  ratingBefore: number | null;
};

type Version = { rating: number | null; hadText: boolean };

const isBad = isBadReview(sql`${reviews.rating}`);

const reviewById = prepared((db) =>
  db
    .select({ ...getTableColumns(reviews), isBad })
    .from(reviews)
    .where(eq(reviews.id, given("id"))),
);

type Review = NonNullable<ReturnType<ReturnType<typeof reviewById>["get"]>>;

export function hasText(content: unknown): boolean {
  return Boolean(textOf(content)?.trim());
}

/** Null while it needs an answer. */
function endingOf(review: Review): Ending | null {
  if (review.deleted_at !== null) return "removed";
  if (!review.isBad) return "raised";
  if (review.responded) return "answered";
  return recordIn(review).canRespond === false ? "unanswerable" : null;
}

/** The review as it was before this. One that comes back is known by the alerts that it had. */
function versionBefore(store: Store, seen: Sighting, now: Version): Version | undefined {
  const { previous, resource_id: id } = seen;
  if (seen.isFirstLook) {
    const earlier = [...alertsAbout(store, "removed_reviews", id), ...alertsAbout(store, "bad_reviews", id)];
    return earlier.sort((a, b) => b.id - a.id)[0]?.facts as Version | undefined;
  }
  return {
    rating: "rating" in previous ? Number(previous.rating) || null : now.rating,
    hadText: "content" in previous ? hasText(previous.content) : now.hadText,
  };
}

/** Null if there is no news in it. */
function newsIn(store: Store, seen: Sighting, review: Review, last: AlertRow | undefined): BadReviewFacts | null {
  const now = { rating: review.rating as number, hadText: hasText(review.content) };
  const before = versionBefore(store, seen, now);
  const facts = { ...now, ratingBefore: before?.rating ?? null };
  if (!last && seen.isFirstLook && isRecent(store, review.posted_at)) return { ...facts, how: "new" };
  if (!before) return null;
  const isAReturn = (): boolean =>
    valuesLeftToday(store, "review", review.id).some(({ rating }) => rating === now.rating);
  if ((before.rating ?? Infinity) > now.rating && !isAReturn()) return { ...facts, how: "lowered" };
  return now.hadText && !before.hadText ? { ...facts, how: "text_added" } : null;
}

function review(store: Store, seen: Sighting): void {
  const row = reviewById(store).get({ id: seen.resource_id });
  const [last] = alertsAbout(store, "bad_reviews", seen.resource_id);
  if (!row) {
    // A salvage has lost the row, and no read has brought it back.
    closeAlert(store, last, "removed");
    return;
  }
  const shops = row.location_id ? [row.location_id] : [];
  const facts = row.isBad && row.deleted_at === null ? newsIn(store, seen, row, last) : null;

  if (facts) {
    closeAlert(store, last, "superseded");
    const what = `${facts.rating}-star review${row.site ? ` on ${row.site}` : ""}`;
    const opened = openAlert(store, seen, { kind: "bad_reviews", shops, what, facts, lastsMs: ALERT_LIFETIME_MS });
    const ending = endingOf(row);
    if (ending) closeAlert(store, opened, ending);
  } else if (last) {
    const ending = endingOf(row);
    const expires_ms = last.opened_ms + ALERT_LIFETIME_MS;
    if (!ending && store.now() < expires_ms) {
      keepAlert(
        store,
        last,
        seen,
        { shops, expires_ms, facts: { ...last.facts, rating: row.rating } },
        seen.isFirstLook,
      );
      return;
    }
    moveAlert(store, last, shops);
    closeAlert(store, last, ending ?? "expired");
  }
}

// A webhook rates from 1 to 10.
const starsInEvent = sql`(CAST(${events.body} ->> '$.data.interaction.rating' AS INTEGER) + 1) / 2`;

export const badReviews: AlertKind = {
  sees: { review },
  suspects: ({ clock }) => ({ review: and(isBad, gte(reviews.posted_at, iso(clock.now() - ALERT_LIFETIME_MS))) }),
  inEvents: sql`(${events.type} = 'interaction.review' AND ${isBadReview(starsInEvent)})`,
};
