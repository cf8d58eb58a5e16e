CREATE TABLE `alert_evidence` (
	`alert_id` integer NOT NULL,
	`stream` text NOT NULL,
	`row_id` integer NOT NULL,
	`is_news` integer NOT NULL,
	PRIMARY KEY(`alert_id`, `stream`, `row_id`)
);
--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `alert_evidence_row` ON `alert_evidence` (`row_id`,`stream`);--> statement-breakpoint
CREATE TABLE `alert_queue` (
	`id` integer PRIMARY KEY NOT NULL,
	`resource` text NOT NULL,
	`resource_id` text NOT NULL,
	`verb` text NOT NULL,
	`row_id` integer,
	`cause` text NOT NULL,
	`seen_before_ms` integer
);
--> statement-breakpoint
CREATE TABLE `alerts` (
	`id` integer PRIMARY KEY AUTOINCREMENT NOT NULL,
	`kind` text NOT NULL,
	`resource_id` text NOT NULL,
	`location_id` text,
	`opened_at` text NOT NULL,
	`closed_at` text,
	`history` integer NOT NULL,
	`resource` text NOT NULL,
	`shops` text NOT NULL,
	`what` text NOT NULL,
	`facts` text NOT NULL,
	`ending` text,
	`opened_ms` integer NOT NULL,
	`expires_ms` integer,
	`awaits_shop` integer NOT NULL,
	`revision` integer NOT NULL
);
--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `alerts_record` ON `alerts` (`resource_id`,`kind`);--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `alerts_open` ON `alerts` (`kind`) WHERE closed_at IS NULL;--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `alerts_expiry` ON `alerts` (`expires_ms`) WHERE expires_ms IS NOT NULL;--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `alerts_awaiting` ON `alerts` (`id`) WHERE awaits_shop = 1;--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `alerts_revision` ON `alerts` (`revision`);--> statement-breakpoint
CREATE TABLE `tellings` (
	`destination` text NOT NULL,
	`alert_id` integer NOT NULL,
	`state` text NOT NULL,
	`due_ms` integer,
	`delivery_id` integer,
	`told_at` text,
	`told_ms` integer,
	`deaths` integer DEFAULT 0 NOT NULL,
	PRIMARY KEY(`alert_id`, `destination`)
);
--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `tellings_due` ON `tellings` (`destination`,`state`,`due_ms`) WHERE due_ms IS NOT NULL;--> statement-breakpoint
DROP INDEX IF EXISTS `changes_accounts`;--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `changes_edits` ON `changes` (`resource_id`) WHERE previous IS NOT NULL;--> statement-breakpoint
DROP INDEX IF EXISTS `deliveries_connections`;--> statement-breakpoint
ALTER TABLE `destinations` ADD `alert_cursor` integer;--> statement-breakpoint
ALTER TABLE `destinations` ADD `recent_alerts` text;--> statement-breakpoint
CREATE VIEW `open_alerts` AS 
  SELECT a.id, a.kind, a.resource_id, a.location_id, l.name AS location_name, l.store_id, l.city, a.what,
    coalesce(r.url, 'https://listingsapi.com/dashboard') AS url, a.opened_at,
    max(0, CAST(julianday('now') - julianday(a.opened_at) AS INTEGER)) AS days
  FROM alerts a
  LEFT JOIN locations l ON l.id = a.location_id
  LEFT JOIN review_responses p ON a.resource = 'review_response' AND p.id = a.resource_id
  LEFT JOIN reviews r ON a.resource IN ('review', 'review_response') AND r.id = coalesce(p.review_id, a.resource_id)
  WHERE a.closed_at IS NULL;--> statement-breakpoint
-- What some destination has yet to consider is news. The rest is worked out from the mirror, as history.
INSERT INTO `alert_queue` (`resource`, `resource_id`, `verb`, `row_id`, `cause`)
  SELECT 'event', '', 'created', `id`, 'news' FROM `events`
  WHERE `id` > (SELECT min(`event_cursor`) FROM `destinations`) AND `type` GLOB 'connection.*' AND NOT `refilled`;--> statement-breakpoint
INSERT INTO `alert_queue` (`resource`, `resource_id`, `verb`, `row_id`, `cause`)
  SELECT substr(`type`, 1, instr(`type`, '.') - 1), `resource_id`, substr(`type`, instr(`type`, '.') + 1), `id`, 'news'
  FROM `changes`
  WHERE `id` > (SELECT min(`cursor`) FROM `destinations` WHERE `stream` = 'changes') AND `source` <> 'backfill'
    AND `record` NOT LIKE '%"forgotten":true%';--> statement-breakpoint
INSERT OR REPLACE INTO `state` (`key`, `value`)
  SELECT 'cursors_at_upgrade', json_group_object(`name`, json_object('changes', `cursor`, 'events', `event_cursor`))
  FROM `destinations` WHERE `stream` = 'changes' HAVING count(*) > 0;--> statement-breakpoint
INSERT OR REPLACE INTO `state` (`key`, `value`) SELECT 'alerts_stale', '"history"' WHERE EXISTS (SELECT 1 FROM `locations`);--> statement-breakpoint
UPDATE `destinations` SET `alert_cursor` = 0 WHERE `stream` = 'changes' AND `cursor` IS NOT NULL;--> statement-breakpoint
ALTER TABLE `destinations` DROP COLUMN `event_cursor`;--> statement-breakpoint
INSERT OR IGNORE INTO `state` (`key`, `value`)
  SELECT 'damage_checked_at', json_quote(strftime('%Y-%m-%dT%H:%M:%fZ', `value` / 1000.0, 'unixepoch'))
  FROM `state` WHERE `key` = 'ran:inspection' AND `value` GLOB '[0-9]*';--> statement-breakpoint
CREATE TABLE `__new_reported_keys` (
	`report` text NOT NULL,
	`digest` text NOT NULL,
	`destination` text DEFAULT '' NOT NULL,
	`sent_ms` integer DEFAULT 0 NOT NULL,
	PRIMARY KEY(`report`, `digest`, `destination`)
);
--> statement-breakpoint
INSERT INTO `__new_reported_keys` (`report`, `digest`) SELECT `report`, `digest` FROM `reported_keys`;--> statement-breakpoint
DROP TABLE `reported_keys`;--> statement-breakpoint
ALTER TABLE `__new_reported_keys` RENAME TO `reported_keys`;--> statement-breakpoint
CREATE INDEX `reviews_figures` ON `reviews` (`location_id`,`deleted_at`,`posted_at`,`rating`,`responded`,`id`);
