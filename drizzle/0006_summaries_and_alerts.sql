ALTER TABLE `destinations` ADD `event_cursor` integer;--> statement-breakpoint
CREATE INDEX `changes_accounts` ON `changes` (`resource_id`) WHERE type GLOB 'connected_account.*';--> statement-breakpoint
CREATE INDEX `deliveries_connections` ON `deliveries` (`destination`,`created_at`) WHERE type GLOB 'connect*';--> statement-breakpoint
CREATE VIEW `monthly_ratings` AS 
  SELECT l.id AS location_id, l.name AS location_name, l.store_id, l.city, substr(r.posted_at, 1, 7) AS month,
    count(*) AS reviews, round(avg(r.rating), 2) AS rating, count(*) FILTER (WHERE r.rating BETWEEN 1 AND 2) AS bad_reviews,
    round(100 * avg(r.responded)) AS percent_answered
  FROM locations l JOIN reviews r ON r.location_id = l.id
  WHERE r.deleted_at IS NULL AND r.posted_at IS NOT NULL AND l.deleted_at IS NULL AND NOT l.archived
  GROUP BY l.id, month;--> statement-breakpoint
CREATE VIEW `review_response_times` AS 
  SELECT r.id, r.location_id, l.name AS location_name, l.store_id, r.site, r.rating, r.posted_at, a.replied_at,
    round(24 * (julianday(a.replied_at) - julianday(r.posted_at)), 2) AS hours
  FROM (
    SELECT review_id, min(posted_at) AS replied_at FROM review_responses
    WHERE deleted_at IS NULL AND status IS NOT 'FAILED' GROUP BY review_id
  ) a JOIN reviews r ON r.id = a.review_id LEFT JOIN locations l ON l.id = r.location_id
  WHERE r.deleted_at IS NULL AND l.deleted_at IS NULL AND l.archived IS NOT 1;--> statement-breakpoint
CREATE VIEW `weekly_summary` AS 
  SELECT l.id AS location_id, l.name AS location_name, l.store_id, l.city,
    count(r.id) FILTER (WHERE r.posted_at > t.week_ago) AS reviews,
    count(r.id) FILTER (WHERE r.posted_at > t.fortnight_ago AND r.posted_at <= t.week_ago) AS reviews_before,
    round(avg(r.rating) FILTER (WHERE r.posted_at > t.week_ago), 2) AS rating,
    round(avg(r.rating) FILTER (WHERE r.posted_at > t.fortnight_ago AND r.posted_at <= t.week_ago), 2) AS rating_before,
    count(nullif(r.rating BETWEEN 1 AND 2, 0)) FILTER (WHERE r.posted_at > t.week_ago) AS bad_reviews,
    count(nullif(r.rating BETWEEN 1 AND 2, 0)) FILTER (WHERE r.posted_at > t.fortnight_ago AND r.posted_at <= t.week_ago) AS bad_reviews_before,
    round(100 * avg(r.responded) FILTER (WHERE r.posted_at > t.week_ago)) AS percent_answered,
    round(100 * avg(r.responded) FILTER (WHERE r.posted_at > t.fortnight_ago AND r.posted_at <= t.week_ago)) AS percent_answered_before,
    count(r.id) FILTER (WHERE NOT r.responded) AS unanswered
  FROM (
    SELECT strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '-7 days') AS week_ago,
      strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '-14 days') AS fortnight_ago
  ) t, locations l LEFT JOIN reviews r ON r.location_id = l.id AND r.deleted_at IS NULL
  WHERE l.deleted_at IS NULL AND NOT l.archived
  GROUP BY l.id;