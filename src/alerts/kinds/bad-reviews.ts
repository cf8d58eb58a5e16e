// A review with few stars that is new or has become worse. It stays open until it is answered.

import { and, isNull, or, sql } from "drizzle-orm";
import { eventById } from "../../db/logs.ts";
import { lookupBy } from "../../db/queries.ts";
import { type AlertRow, events, type ReviewRow, recommendations, reviews } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { objectOf, parseJson } from "../../lib/json.ts";
import { repliesTo, reviewById, wordsOf } from "../../mirror/resources/reviews/records.ts";
import { siteOf } from "../../provider/connections.ts";
import { subjectOf } from "../../provider/events.ts";
import { alertsAbout, closeAlert } from "../alert-log.ts";
import { type AlertKind, isRecent, recordIn, type Seen, withoutChange } from "../kind.ts";
import { hasBadStars, rulesOf } from "../review-rules.ts";
import { endingOf, raiseAbout, recentReviews, reviewBefore, type Watched, watchingReviews } from "./reviews.ts";

const kind = "bad_reviews";

export type BadReviewFacts = {
  /** What began the alert's present round. */
  how: "new" | "lowered" | "text_added" | "added_after_answer";
  /** Null for a review that does not recommend the shop, and has no stars. */
  rating: number | null;
  ratingBefore: number | null;
  /** These two are the worst that it has been. */
  fewestStars: number;
  hadText: boolean;
};

/** What makes one version of a review worse than another. */
type Version = { rating: number | null; hadText: boolean };

const recommendationOf = lookupBy(recommendations, "review_id");

/** A review that does not recommend the shop counts as one star. */
function starsOf(store: Store, { id, rating }: ReviewRow): number {
  return rating ?? (recommendationOf(store).get({ review_id: id })?.recommends === 0 ? 1 : Infinity);
}

/** Whether its author has written more since an answer of the last 30 days. */
function hasNewWordsAfterAnswer(store: Store, { previous }: Seen, review: ReviewRow): boolean {
  if (!("content" in previous || "title" in previous) || endingOf(store, review) !== "answered") return false;
  const record = recordIn(review);
  const split = (words: string): string[] => words.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  const known = new Set(split(wordsOf({ ...record, ...previous })));
  const replies = repliesTo(store, review.id);
  const isAnswerRecent = replies.length === 0 || replies.some(({ posted_at }) => isRecent(store, posted_at));
  return isAnswerRecent && split(wordsOf(record)).some((word) => !known.has(word));
}

/** Of a review that has come back, only the alert about its removal knows what it was. Undefined if it is new. */
function versionBefore(store: Store, seen: Seen, review: ReviewRow): Version | undefined {
  const before = reviewBefore(store, seen, review);
  if (!before) return alertsAbout(store, "removed_reviews", review.id)[0]?.facts as Version | undefined;
  return { rating: before.rating, hadText: wordsOf(before.record) !== "" };
}

/** Why the review is news. With a `current` alert, it is held against the worst that the alert has been. */
function newsIn(store: Store, seen: Seen, review: ReviewRow, current?: AlertRow): BadReviewFacts["how"] | null {
  const worst = current?.facts as BadReviewFacts | undefined;
  const before = worst ? { ...worst, rating: worst.fewestStars } : versionBefore(store, seen, review);
  if (!current && seen.isFirstLook && isRecent(store, review.posted_at)) return "new";
  if (!before) return null;
  if (review.rating !== null && review.rating < (before.rating ?? Infinity)) return "lowered";
  if (!before.hadText && wordsOf(recordIn(review))) return "text_added";
  return hasNewWordsAfterAnswer(store, seen, review) ? "added_after_answer" : null;
}

function followBad(store: Store, seen: Seen, watched: Watched): void {
  const { review, last, current } = watched;
  const how = !current && last?.ending === "raised" ? "lowered" : newsIn(store, seen, review, current);
  const known = current?.facts as BadReviewFacts | undefined;
  if (!how && !known) return;
  const { rating, site } = review;
  const facts = {
    ...known,
    ...(how && { how, ratingBefore: (known ?? versionBefore(store, seen, review))?.rating ?? null }),
    rating,
    fewestStars: Math.min(starsOf(store, review), known?.fewestStars ?? Infinity),
    hadText: known?.hadText || wordsOf(recordIn(review)) !== "",
  };
  const what = `${rating ? `${rating}-star review` : "Not recommended"}${site ? ` on ${siteOf(site)}` : ""}`;
  raiseAbout(store, seen, watched, { kind, what, facts, isWorse: how !== null });
}

const sees = watchingReviews(kind, (store, seen, watched) => {
  const { review, last } = watched;
  if (starsOf(store, review) <= rulesOf(store).stars) followBad(store, seen, watched);
  // It is the settings that have changed, and not the review.
  else if (review.rating !== null && review.rating === last?.facts.rating) closeAlert(store, last, "expired");
  // Even an alert that an answer has closed ends as raised, so that a later fall is news.
  else if (last && last.ending !== "raised") closeAlert(store, { ...last, closed_at: null }, "raised");
});

function event(store: Store, seen: Seen): void {
  const { reviewId, recommends } = subjectOf(
    objectOf(parseJson(eventById(store).get({ id: seen.row_id })?.body ?? "")),
  );
  if (reviewId === null || recommends === null) return;
  const said = { review_id: reviewId, recommends: Number(recommends) };
  store.db
    .insert(recommendations)
    .values(said)
    .onConflictDoUpdate({ target: recommendations.review_id, set: said })
    .run();
  // Usually the read comes later. If it has been, it may have found nothing changed.
  if (reviewById(store).get({ id: reviewId })?.rating === null)
    sees.review(store, { ...withoutChange(seen.cause, "review", reviewId), isFirstLook: true });
}

// A webhook rates from 1 to 10.
const starsInEvent = sql`(CAST(${events.body} ->> '$.data.interaction.rating' AS INTEGER) + 1) / 2`;

export const badReviews: AlertKind = {
  sees: { ...sees, event },
  suspects: (store) => ({
    review: and(or(hasBadStars(sql`${reviews.rating}`), isNull(reviews.rating)), recentReviews(store)),
  }),
  inEvents: sql`(${events.type} = 'interaction.review' AND ${hasBadStars(starsInEvent)})`,
};
