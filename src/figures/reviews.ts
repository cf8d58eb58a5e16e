// Every figure that the page and the built-in reports give of reviews. A review counts in the period in which it was written,
// with the rating and answer that it has now. One that was removed does not count, but an archived shop's do.

import { and, count, eq, gte, isNull, lt, min, type SQL, sql } from "drizzle-orm";
import { hasBadStars } from "../alerts/review-rules.ts";
import { type Db, given, prepared } from "../db/queries.ts";
import { recommendations, reviewResponses as replies, reviews } from "../db/schema.ts";
import { HOUR } from "../lib/clock.ts";
import { daysUpTo, type Period } from "./periods.ts";

/** For a query on `reviews`. A reply that the site refused is no answer. */
export const isAnswered: SQL = sql`(${reviews.responded} AND ${reviews}.id NOT IN (
  SELECT refused.review_id FROM ${replies} refused WHERE refused.status = 'FAILED' AND refused.deleted_at IS NULL AND NOT EXISTS (
    SELECT 1 FROM ${replies} other WHERE other.review_id = refused.review_id AND other.deleted_at IS NULL AND other.status IS NOT 'FAILED')))`;

/** For a query on `reviews`. One with no stars is bad if it does not recommend the shop. */
export const isBad: SQL = sql`coalesce(${hasBadStars(sql`${reviews.rating}`)}, EXISTS (
  SELECT 1 FROM ${recommendations} WHERE review_id = ${reviews}.id AND NOT recommends))`;

export interface Figures {
  reviews: number;
  /** How many of them have stars, and how many stars in all. */
  rated: number;
  stars: number;
  bad: number;
  answered: number;
}

const isInPeriod = and(
  sql`${reviews.location_id} IS ${given("shop")}`,
  isNull(reviews.deleted_at),
  gte(reviews.posted_at, given("from")),
  lt(reviews.posted_at, given("to")),
);

const counts = prepared((db) =>
  db
    .select({
      reviews: count(),
      rated: count(reviews.rating),
      stars: sql<number>`total(${reviews.rating})`,
      bad: sql<number>`total(${isBad})`,
      answered: sql<number>`total(${isAnswered})`,
    })
    .from(reviews)
    .where(isInPeriod),
);

export function figuresOf(store: { db: Db }, shop: string, { from, to }: Pick<Period, "from" | "to">): Figures {
  return counts(store).get({ shop, from, to }) as Figures;
}

const unanswered = prepared((db) =>
  db
    .select({ count: count() })
    .from(reviews)
    .where(and(eq(reviews.location_id, given("shop")), isNull(reviews.deleted_at), sql`NOT ${isAnswered}`)),
);

/** However old they are. */
export function unansweredAt(store: { db: Db }, shop: string): number {
  return unanswered(store).get({ shop })?.count ?? 0;
}

export function totalOf(all: Figures[]): Figures {
  const sum = (key: keyof Figures): number => all.reduce((total, each) => total + each[key], 0);
  return {
    reviews: sum("reviews"),
    rated: sum("rated"),
    stars: sum("stars"),
    bad: sum("bad"),
    answered: sum("answered"),
  };
}

/** Null if no review has stars. Show it with `rated`, as it means little without. */
export function ratingOf({ rated, stars }: Figures): number | null {
  return rated > 0 ? stars / rated : null;
}

/** It is 100 only if all are answered, and 0 only if none is. */
export function percentAnswered({ reviews, answered }: Figures): number | null {
  if (reviews === 0) return null;
  const percent = Math.round((100 * answered) / reviews);
  return answered > 0 && answered < reviews ? Math.min(99, Math.max(1, percent)) : percent;
}

const unansweredBad = prepared((db) =>
  db
    .select({ count: count() })
    .from(reviews)
    .where(and(eq(reviews.location_id, given("shop")), isNull(reviews.deleted_at), isBad, sql`NOT ${isAnswered}`)),
);

/** Of any age. An alert watches a bad review for only 30 days, so "nothing is open" does not mean that all are answered. */
export function unansweredBadAt(store: { db: Db }, shops: string[]): number {
  return shops.reduce((sum, shop) => sum + (unansweredBad(store).get({ shop })?.count ?? 0), 0);
}

const firstAnswers = prepared((db) =>
  db
    .select({ writtenAt: reviews.posted_at, answeredAt: min(replies.posted_at) })
    .from(reviews)
    .innerJoin(replies, eq(replies.review_id, reviews.id))
    .where(and(isInPeriod, isNull(replies.deleted_at), sql`${replies.status} IS NOT 'FAILED'`))
    .groupBy(reviews.id),
);

/** For each answered review of the period, the hours until its first answer. */
export function hoursToAnswer(store: { db: Db }, shop: string, { from, to }: Period): number[] {
  return firstAnswers(store)
    .all({ shop, from, to })
    .flatMap(({ writtenAt, answeredAt }) =>
      answeredAt ? Math.max(0, Date.parse(answeredAt) - Date.parse(writtenAt ?? "")) / HOUR : [],
    );
}

export function median(values: number[]): number | null {
  const sorted = values.toSorted((a, b) => a - b);
  const [low, high] = [sorted[Math.floor((sorted.length - 1) / 2)], sorted[Math.floor(sorted.length / 2)]];
  return low === undefined || high === undefined ? null : (low + high) / 2;
}

const TREND_DAYS = 90;

/** A rating that rests on fewer reviews than this is too uncertain to compare. */
export const ENOUGH_REVIEWS = 5;

/** The last 90 days, and the 90 before. */
export function trendPeriods(unixMs: number, timezone: string): [now: Period, before: Period] {
  return [daysUpTo(unixMs, timezone, TREND_DAYS), daysUpTo(unixMs, timezone, TREND_DAYS, TREND_DAYS)];
}

/** The two ratings, or null unless each period has enough reviews. */
export function trendOf(now: Figures, before: Figures): { now: number; before: number } | null {
  const isSure = now.rated >= ENOUGH_REVIEWS && before.rated >= ENOUGH_REVIEWS;
  return isSure ? { now: now.stars / now.rated, before: before.stars / before.rated } : null;
}
