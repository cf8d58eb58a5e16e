-- A view or index of the owner's that already has one of these names is left as it is.
ALTER TABLE `reads` ADD `by_refill` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `events` ADD `token` text;--> statement-breakpoint
ALTER TABLE `events` ADD `refilled` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
CREATE UNIQUE INDEX `events_token` ON `events` (`token`) WHERE token IS NOT NULL;--> statement-breakpoint
ALTER TABLE `reads` ADD `state` text DEFAULT 'waiting' NOT NULL;--> statement-breakpoint
ALTER TABLE `reads` ADD `sweep` text;--> statement-breakpoint
-- A read that was between pages starts again.
UPDATE `reads` SET
  `state` = iif(`due_ms` IS NULL, 'parked', 'waiting'),
  `position` = NULL,
  `sweep` = iif(`swept`, CASE `kind` WHEN 'location' THEN 'locations' WHEN 'review' THEN 'reviews_full' ELSE `kind` END, NULL);--> statement-breakpoint
DROP INDEX IF EXISTS `reads_swept`;--> statement-breakpoint
ALTER TABLE `reads` DROP COLUMN `swept`;--> statement-breakpoint
ALTER TABLE `reads` DROP COLUMN `asked_since_start`;--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `reads_sweep` ON `reads` (`sweep`,`failures`) WHERE sweep IS NOT NULL;--> statement-breakpoint
INSERT OR IGNORE INTO `baselines` (`kind`, `key`)
  SELECT CASE `name` WHEN 'locations' THEN 'location_list' WHEN 'reviews' THEN 'recent_reviews' ELSE 'all_reviews' END, ''
  FROM `sweeps` WHERE `name` IN ('locations', 'reviews', 'reviews_full') AND (`backfilled` OR `phase` = 'reading');--> statement-breakpoint
-- So does a sweep that had not yet asked for all its reads.
UPDATE `sweeps` SET `phase` = 'idle', `wanted_ms` = 0 WHERE `phase` IN ('walking', 'queueing');--> statement-breakpoint
ALTER TABLE `sweeps` DROP COLUMN `position`;--> statement-breakpoint
ALTER TABLE `sweeps` DROP COLUMN `due_ms`;--> statement-breakpoint
ALTER TABLE `sweeps` DROP COLUMN `failures`;--> statement-breakpoint
ALTER TABLE `sweeps` DROP COLUMN `attempts`;--> statement-breakpoint
ALTER TABLE `sweeps` DROP COLUMN `failed_ms`;--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `reviews_posted` ON `reviews` (`posted_at`,`rating`) WHERE deleted_at IS NULL;--> statement-breakpoint
CREATE TABLE `forgotten_reviews` (
	`id` text PRIMARY KEY NOT NULL,
	`forgotten_at` text NOT NULL,
	`stage` text NOT NULL,
	`author_hint` text
);--> statement-breakpoint
CREATE TABLE `problems` (
	`id` integer PRIMARY KEY AUTOINCREMENT NOT NULL,
	`noted_at` text NOT NULL,
	`type` text NOT NULL,
	`code` text NOT NULL,
	`problem` text NOT NULL,
	`remedy` text NOT NULL
);--> statement-breakpoint
ALTER TABLE `destinations` ADD `event_cursor` integer;--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `changes_accounts` ON `changes` (`resource_id`) WHERE type GLOB 'connected_account.*';--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `deliveries_connections` ON `deliveries` (`destination`,`created_at`) WHERE type GLOB 'connect*';--> statement-breakpoint
CREATE VIEW IF NOT EXISTS `monthly_ratings` AS 
  SELECT l.id AS location_id, l.name AS location_name, l.store_id, l.city, substr(r.posted_at, 1, 7) AS month,
    count(*) AS reviews, round(avg(r.rating), 2) AS rating, count(*) FILTER (WHERE r.rating BETWEEN 1 AND 2) AS bad_reviews,
    round(100 * avg(r.responded)) AS percent_answered
  FROM locations l JOIN reviews r ON r.location_id = l.id
  WHERE r.deleted_at IS NULL AND r.posted_at IS NOT NULL AND l.deleted_at IS NULL AND NOT l.archived
  GROUP BY l.id, month;--> statement-breakpoint
CREATE VIEW IF NOT EXISTS `review_response_times` AS 
  SELECT r.id, r.location_id, l.name AS location_name, l.store_id, r.site, r.rating, r.posted_at, a.replied_at,
    round(24 * (julianday(a.replied_at) - julianday(r.posted_at)), 2) AS hours
  FROM (
    SELECT review_id, min(posted_at) AS replied_at FROM review_responses
    WHERE deleted_at IS NULL AND status IS NOT 'FAILED' GROUP BY review_id
  ) a JOIN reviews r ON r.id = a.review_id LEFT JOIN locations l ON l.id = r.location_id
  WHERE r.deleted_at IS NULL AND l.deleted_at IS NULL AND l.archived IS NOT 1;--> statement-breakpoint
CREATE VIEW IF NOT EXISTS `weekly_summary` AS 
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
  GROUP BY l.id;--> statement-breakpoint
CREATE TABLE `reported_keys` (
	`report` text NOT NULL,
	`digest` text NOT NULL,
	PRIMARY KEY(`report`, `digest`)
);
--> statement-breakpoint
CREATE TABLE `reports` (
	`id` integer PRIMARY KEY AUTOINCREMENT NOT NULL,
	`ran_at` text NOT NULL,
	`name` text NOT NULL,
	`title` text NOT NULL,
	`columns` text NOT NULL,
	`rows` text NOT NULL
);--> statement-breakpoint
CREATE TABLE `snapshots` (
	`id` integer PRIMARY KEY AUTOINCREMENT NOT NULL,
	`changed_at` text NOT NULL,
	`change_id` integer NOT NULL,
	`type` text NOT NULL,
	`resource_id` text NOT NULL,
	`location_id` text,
	`record` text NOT NULL
);
--> statement-breakpoint
ALTER TABLE `destinations` ADD `resend` text;
