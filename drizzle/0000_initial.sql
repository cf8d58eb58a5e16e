CREATE TABLE `absences` (
	`resource` text NOT NULL,
	`id` text NOT NULL,
	`location_id` text NOT NULL,
	`state` text NOT NULL,
	`source` text NOT NULL,
	`since_ms` integer NOT NULL,
	PRIMARY KEY(`resource`, `id`, `location_id`)
);
--> statement-breakpoint
CREATE INDEX `absences_state` ON `absences` (`state`,`resource`,`location_id`);--> statement-breakpoint
CREATE TABLE `baselines` (
	`kind` text NOT NULL,
	`key` text NOT NULL,
	PRIMARY KEY(`kind`, `key`)
);
--> statement-breakpoint
CREATE TABLE `destinations` (
	`name` text PRIMARY KEY NOT NULL,
	`fingerprint` text NOT NULL,
	`stream` text NOT NULL,
	`filter` text NOT NULL,
	`cursor` integer,
	`disabled` integer DEFAULT 0 NOT NULL,
	`renewed_ms` integer DEFAULT 0 NOT NULL,
	`failures` integer DEFAULT 0 NOT NULL,
	`failing_since_ms` integer,
	`paused_until_ms` integer,
	`rates` text DEFAULT '[]' NOT NULL,
	`last_error` text,
	`delivered_at` text
);
--> statement-breakpoint
CREATE TABLE `reads` (
	`id` integer PRIMARY KEY NOT NULL,
	`kind` text NOT NULL,
	`key` text NOT NULL,
	`priority` integer NOT NULL,
	`asked_ms` integer NOT NULL,
	`due_ms` integer,
	`again_ms` integer,
	`asked_since_start` integer DEFAULT 0 NOT NULL,
	`by_event` integer DEFAULT 0 NOT NULL,
	`named` text DEFAULT '' NOT NULL,
	`location_id` text,
	`url` text,
	`backfill` integer DEFAULT 0 NOT NULL,
	`swept` integer DEFAULT 0 NOT NULL,
	`repair_of` text,
	`started_ms` integer,
	`position` text,
	`batch_limit` integer,
	`misses` integer DEFAULT 0 NOT NULL,
	`failures` integer DEFAULT 0 NOT NULL,
	`attempts` integer DEFAULT 0 NOT NULL,
	`failed_ms` integer,
	`error` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `reads_resource` ON `reads` (`kind`,`key`);--> statement-breakpoint
CREATE INDEX `reads_due` ON `reads` (`kind`,`priority`,`due_ms`);--> statement-breakpoint
CREATE INDEX `reads_swept` ON `reads` (`kind`,`failures`) WHERE swept = 1;--> statement-breakpoint
CREATE INDEX `reads_repair` ON `reads` (`repair_of`) WHERE repair_of IS NOT NULL;--> statement-breakpoint
CREATE INDEX `reads_failing` ON `reads` (`attempts`) WHERE error IS NOT NULL;--> statement-breakpoint
CREATE TABLE `requests` (
	`id` integer PRIMARY KEY NOT NULL,
	`lane` text NOT NULL,
	`number` integer NOT NULL,
	`at_ms` integer NOT NULL
);
--> statement-breakpoint
CREATE UNIQUE INDEX `requests_lane` ON `requests` (`lane`,`number`);--> statement-breakpoint
CREATE TABLE `state` (
	`key` text PRIMARY KEY NOT NULL,
	`value` text NOT NULL
);
--> statement-breakpoint
CREATE TABLE `sweeps` (
	`name` text PRIMARY KEY NOT NULL,
	`phase` text DEFAULT 'idle' NOT NULL,
	`position` text,
	`flawed` integer DEFAULT 0 NOT NULL,
	`pages` integer DEFAULT 0 NOT NULL,
	`expected_pages` integer,
	`started_ms` integer,
	`due_ms` integer,
	`wanted_ms` integer,
	`forwarded_ms` integer,
	`backfilled` integer DEFAULT 0 NOT NULL,
	`covered_ms` integer,
	`succeeded_at` text,
	`failures` integer DEFAULT 0 NOT NULL,
	`attempts` integer DEFAULT 0 NOT NULL,
	`failed_ms` integer,
	`error` text
);
--> statement-breakpoint
CREATE TABLE `tallies` (
	`hour` text NOT NULL,
	`name` text NOT NULL,
	`count` integer NOT NULL,
	PRIMARY KEY(`hour`, `name`)
);
--> statement-breakpoint
CREATE TABLE `changes` (
	`id` integer PRIMARY KEY AUTOINCREMENT NOT NULL,
	`changed_at` text NOT NULL,
	`type` text NOT NULL,
	`resource_id` text NOT NULL,
	`location_id` text,
	`source` text NOT NULL,
	`record` text NOT NULL,
	`previous` text
);
--> statement-breakpoint
CREATE INDEX `changes_resource` ON `changes` (`resource_id`);--> statement-breakpoint
CREATE TABLE `deliveries` (
	`id` integer PRIMARY KEY AUTOINCREMENT NOT NULL,
	`created_at` text NOT NULL,
	`destination` text NOT NULL,
	`webhook_id` text NOT NULL,
	`stream` text NOT NULL,
	`row_id` integer NOT NULL,
	`type` text NOT NULL,
	`location_id` text,
	`subject` text NOT NULL,
	`status` text NOT NULL,
	`attempts` integer DEFAULT 0 NOT NULL,
	`last_error` text,
	`finished_at` text,
	`queued_ms` integer NOT NULL,
	`due_ms` integer
);
--> statement-breakpoint
CREATE INDEX `deliveries_due` ON `deliveries` (`destination`,`due_ms`) WHERE due_ms IS NOT NULL;--> statement-breakpoint
CREATE INDEX `deliveries_subject` ON `deliveries` (`destination`,`subject`) WHERE status = 'pending';--> statement-breakpoint
CREATE INDEX `deliveries_age` ON `deliveries` (`destination`,`queued_ms`) WHERE status = 'pending';--> statement-breakpoint
CREATE INDEX `deliveries_dead` ON `deliveries` (`destination`,`finished_at`) WHERE status = 'dead';--> statement-breakpoint
CREATE INDEX `deliveries_unsent` ON `deliveries` (`stream`,`row_id`) WHERE status <> 'delivered';--> statement-breakpoint
CREATE TABLE `events` (
	`id` integer PRIMARY KEY AUTOINCREMENT NOT NULL,
	`received_at` text NOT NULL,
	`type` text,
	`location_id` text,
	`status` text NOT NULL,
	`duplicates` integer DEFAULT 0 NOT NULL,
	`digest` text,
	`body` text,
	`raw` blob
);
--> statement-breakpoint
CREATE INDEX `events_pending` ON `events` (`id`) WHERE status = 'pending';--> statement-breakpoint
CREATE TABLE `connected_accounts` (
	`id` text PRIMARY KEY NOT NULL,
	`type` text,
	`email` text,
	`status` text,
	`issue` text,
	`synced_at` text NOT NULL,
	`deleted_at` text,
	`seen_ms` integer NOT NULL,
	`record` text NOT NULL
);
--> statement-breakpoint
CREATE TABLE `listings` (
	`id` text PRIMARY KEY NOT NULL,
	`location_id` text NOT NULL,
	`site_id` text NOT NULL,
	`site_name` text,
	`sync_status` text,
	`action_required` integer NOT NULL,
	`issue` text,
	`url` text,
	`synced_at` text NOT NULL,
	`deleted_at` text,
	`seen_ms` integer NOT NULL,
	`record` text NOT NULL
);
--> statement-breakpoint
CREATE INDEX `listings_location` ON `listings` (`location_id`,`deleted_at`);--> statement-breakpoint
CREATE TABLE `locations` (
	`id` text PRIMARY KEY NOT NULL,
	`name` text,
	`store_id` text,
	`city` text,
	`state` text,
	`phone` text,
	`archived` integer NOT NULL,
	`synced_at` text NOT NULL,
	`deleted_at` text,
	`seen_ms` integer NOT NULL,
	`record` text NOT NULL
);
--> statement-breakpoint
CREATE TABLE `post_locations` (
	`post_id` text NOT NULL,
	`location_id` text NOT NULL,
	`synced_at` text NOT NULL,
	`deleted_at` text,
	`seen_ms` integer NOT NULL,
	PRIMARY KEY(`post_id`, `location_id`)
);
--> statement-breakpoint
CREATE INDEX `post_locations_location` ON `post_locations` (`location_id`,`deleted_at`);--> statement-breakpoint
CREATE TABLE `posts` (
	`id` text PRIMARY KEY NOT NULL,
	`location_id` text,
	`name` text,
	`type` text,
	`status` text,
	`synced_at` text NOT NULL,
	`deleted_at` text,
	`seen_ms` integer NOT NULL,
	`record` text NOT NULL
);
--> statement-breakpoint
CREATE TABLE `review_responses` (
	`id` text PRIMARY KEY NOT NULL,
	`review_id` text NOT NULL,
	`location_id` text,
	`author_name` text,
	`content` text,
	`posted_at` text,
	`status` text,
	`synced_at` text NOT NULL,
	`deleted_at` text,
	`seen_ms` integer NOT NULL,
	`record` text NOT NULL
);
--> statement-breakpoint
CREATE INDEX `review_responses_review` ON `review_responses` (`review_id`,`deleted_at`);--> statement-breakpoint
CREATE INDEX `review_responses_location` ON `review_responses` (`location_id`,`deleted_at`);--> statement-breakpoint
CREATE TABLE `review_stats` (
	`location_id` text PRIMARY KEY NOT NULL,
	`total_reviews` integer,
	`overall_rating` real,
	`synced_at` text NOT NULL,
	`deleted_at` text,
	`seen_ms` integer NOT NULL,
	`record` text NOT NULL
);
--> statement-breakpoint
CREATE TABLE `reviews` (
	`id` text PRIMARY KEY NOT NULL,
	`location_id` text,
	`site` text,
	`author_name` text,
	`rating` integer,
	`content` text,
	`posted_at` text,
	`responded` integer NOT NULL,
	`url` text,
	`synced_at` text NOT NULL,
	`deleted_at` text,
	`seen_ms` integer NOT NULL,
	`record` text NOT NULL
);
--> statement-breakpoint
CREATE INDEX `reviews_location` ON `reviews` (`location_id`,`deleted_at`);--> statement-breakpoint
CREATE VIEW `connection_problems` AS 
  SELECT id, type, email, status, issue
  FROM connected_accounts
  WHERE deleted_at IS NULL
    AND (issue IS NOT NULL OR upper(status) IN ('DISCONNECTED', 'NOTCONNECTED', 'CONNECTIVITY_ISSUE', 'CONNECTIONISSUE'));--> statement-breakpoint
CREATE VIEW `listing_problems` AS 
  SELECT s.location_id, l.name AS location_name, s.site_id, s.site_name, s.sync_status, s.issue, s.url
  FROM listings s LEFT JOIN locations l ON l.id = s.location_id
  WHERE s.deleted_at IS NULL AND l.deleted_at IS NULL AND l.archived IS NOT 1
    AND (s.action_required OR upper(s.sync_status) IN ('REQUIRING_ACTION', 'FAILED', 'CANNOT_SUBMIT'));--> statement-breakpoint
CREATE VIEW `unanswered_reviews` AS 
  SELECT r.id, r.location_id, l.name AS location_name, r.site, r.author_name, r.rating, r.content, r.posted_at, r.url
  FROM reviews r LEFT JOIN locations l ON l.id = r.location_id
  WHERE r.deleted_at IS NULL AND NOT r.responded AND l.deleted_at IS NULL AND l.archived IS NOT 1;