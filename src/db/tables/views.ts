// The documented views, and the conditions that say what needs a person's attention. The views apply a condition to the
// mirror's columns. Alerts and messages apply the same one to a change or an event.
import { type SQL, sql } from "drizzle-orm";
import { integer, real, sqliteView, text } from "drizzle-orm/sqlite-core";
import { DASHBOARD } from "../../provider/ids.ts";

export function isFailingListing(status: SQL, actionRequired: SQL): SQL {
  return sql`(${actionRequired} OR upper(${status}) IN ('REQUIRING_ACTION', 'FAILED', 'CANNOT_SUBMIT'))`;
}

export function isBrokenConnection(status: SQL, issue: SQL): SQL {
  return sql`(${issue} IS NOT NULL OR upper(${status}) IN ('DISCONNECTED', 'NOTCONNECTED', 'CONNECTIVITY_ISSUE', 'CONNECTIONISSUE'))`;
}

export const unansweredReviews = sqliteView("unanswered_reviews", {}).as(sql`
  SELECT r.id, r.location_id, l.name AS location_name, r.site, r.author_name, r.rating, r.content, r.posted_at, r.url
  FROM reviews r LEFT JOIN locations l ON l.id = r.location_id
  WHERE r.deleted_at IS NULL AND NOT r.responded AND l.deleted_at IS NULL AND l.archived IS NOT 1`);

export const listingProblems = sqliteView("listing_problems", {}).as(sql`
  SELECT s.location_id, l.name AS location_name, s.site_id, s.site_name, s.sync_status, s.issue, s.url
  FROM listings s LEFT JOIN locations l ON l.id = s.location_id
  WHERE s.deleted_at IS NULL AND l.deleted_at IS NULL AND l.archived IS NOT 1
    AND ${isFailingListing(sql`s.sync_status`, sql`s.action_required`)}`);

export const connectionProblems = sqliteView("connection_problems", {}).as(sql`
  SELECT id, type, email, status, issue
  FROM connected_accounts
  WHERE deleted_at IS NULL
    AND ${isBrokenConnection(sql`status`, sql`issue`)}`);

export const reviewResponseTimes = sqliteView("review_response_times", {}).as(sql`
  SELECT r.id, r.location_id, l.name AS location_name, l.store_id, r.site, r.rating, r.posted_at, a.replied_at,
    round(24 * (julianday(a.replied_at) - julianday(r.posted_at)), 2) AS hours
  FROM (
    SELECT review_id, min(posted_at) AS replied_at FROM review_responses
    WHERE deleted_at IS NULL AND status IS NOT 'FAILED' GROUP BY review_id
  ) a JOIN reviews r ON r.id = a.review_id LEFT JOIN locations l ON l.id = r.location_id
  WHERE r.deleted_at IS NULL AND l.deleted_at IS NULL AND l.archived IS NOT 1`);

/** The views mean the same in every database, so they do not follow `alerts.stars`. */
const isBad = sql`r.rating BETWEEN 1 AND 2`;
const thisWeek = sql`FILTER (WHERE r.posted_at > t.week_ago)`;
const weekBefore = sql`FILTER (WHERE r.posted_at > t.fortnight_ago AND r.posted_at <= t.week_ago)`;

export const weeklySummary = sqliteView("weekly_summary", {}).as(sql`
  SELECT l.id AS location_id, l.name AS location_name, l.store_id, l.city,
    count(r.id) ${thisWeek} AS reviews,
    count(r.id) ${weekBefore} AS reviews_before,
    round(avg(r.rating) ${thisWeek}, 2) AS rating,
    round(avg(r.rating) ${weekBefore}, 2) AS rating_before,
    count(nullif(${isBad}, 0)) ${thisWeek} AS bad_reviews,
    count(nullif(${isBad}, 0)) ${weekBefore} AS bad_reviews_before,
    round(100 * avg(r.responded) ${thisWeek}) AS percent_answered,
    round(100 * avg(r.responded) ${weekBefore}) AS percent_answered_before,
    count(r.id) FILTER (WHERE NOT r.responded) AS unanswered
  FROM (
    SELECT strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '-7 days') AS week_ago,
      strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '-14 days') AS fortnight_ago
  ) t, locations l LEFT JOIN reviews r ON r.location_id = l.id AND r.deleted_at IS NULL
  WHERE l.deleted_at IS NULL AND NOT l.archived
  GROUP BY l.id`);

export const monthlyRatings = sqliteView("monthly_ratings", {
  location_id: text().notNull(),
  location_name: text(),
  store_id: text(),
  city: text(),
  month: text().notNull(),
  reviews: integer().notNull(),
  rating: real(),
  bad_reviews: integer().notNull(),
  percent_answered: integer().notNull(),
}).as(sql`
  SELECT l.id AS location_id, l.name AS location_name, l.store_id, l.city, substr(r.posted_at, 1, 7) AS month,
    count(*) AS reviews, round(avg(r.rating), 2) AS rating, count(*) FILTER (WHERE ${isBad}) AS bad_reviews,
    round(100 * avg(r.responded)) AS percent_answered
  FROM locations l JOIN reviews r ON r.location_id = l.id
  WHERE r.deleted_at IS NULL AND r.posted_at IS NOT NULL AND l.deleted_at IS NULL AND NOT l.archived
  GROUP BY l.id, month`);

export const openAlerts = sqliteView("open_alerts", {
  id: integer().notNull(),
  kind: text().notNull(),
  resource_id: text().notNull(),
  location_id: text(),
  location_name: text(),
  store_id: text(),
  city: text(),
  what: text().notNull(),
  url: text().notNull(),
  opened_at: text().notNull(),
  days: integer().notNull(),
}).as(sql`
  SELECT a.id, a.kind, a.resource_id, a.location_id, l.name AS location_name, l.store_id, l.city, a.what,
    coalesce(r.url, ${sql.raw(`'${DASHBOARD}'`)}) AS url, a.opened_at,
    max(0, CAST(julianday('now') - julianday(a.opened_at) AS INTEGER)) AS days
  FROM alerts a
  LEFT JOIN locations l ON l.id = a.location_id
  LEFT JOIN review_responses p ON a.resource = 'review_response' AND p.id = a.resource_id
  LEFT JOIN reviews r ON a.resource IN ('review', 'review_response') AND r.id = coalesce(p.review_id, a.resource_id)
  WHERE a.closed_at IS NULL`);
