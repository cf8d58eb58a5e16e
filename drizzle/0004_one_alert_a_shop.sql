CREATE TABLE `connection_breaks` (
	`location_id` text NOT NULL,
	`site` text NOT NULL,
	`account_id` text NOT NULL,
	`type` text NOT NULL,
	`reason` text,
	`happened_s` integer NOT NULL,
	`expires_ms` integer,
	PRIMARY KEY(`location_id`, `site`, `account_id`, `type`)
);--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `connection_breaks_account` ON `connection_breaks` (`account_id`,`location_id`);--> statement-breakpoint
CREATE TABLE `recommendations` (
	`review_id` text PRIMARY KEY NOT NULL,
	`recommends` integer NOT NULL
);--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `locations_name` ON `locations` (`name`,`city`,CASE WHEN json_valid(record) THEN json_extract(record, '$.street') END);--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `listings_account` ON `listings` (CASE WHEN json_valid(record) THEN json_extract(record, '$.connectedAccountId') END) WHERE deleted_at IS NULL;--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `reviews_site_id` ON `reviews` (CASE WHEN json_valid(record) THEN json_extract(record, '$.interactionId') END);--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `review_responses_refused` ON `review_responses` (`review_id`) WHERE status = 'FAILED';--> statement-breakpoint
ALTER TABLE `reports` ADD `digest` text;--> statement-breakpoint
ALTER TABLE `alerts` ADD `round` integer DEFAULT 1 NOT NULL;--> statement-breakpoint
ALTER TABLE `alerts` ADD `round_ms` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `alerts` ADD `needs_tellings` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `alerts` ADD `dismissed_by` text;--> statement-breakpoint
CREATE INDEX `alerts_dismissed` ON `alerts` (`closed_at`) WHERE dismissed_by IS NOT NULL;--> statement-breakpoint
ALTER TABLE `alert_evidence` ADD `round` integer DEFAULT 1 NOT NULL;--> statement-breakpoint
ALTER TABLE `alert_queue` DROP COLUMN `seen_before_ms`;--> statement-breakpoint
ALTER TABLE `tellings` ADD `told_round` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `tellings` ADD `is_history` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `tellings` ADD `reminded_at` text;--> statement-breakpoint
ALTER TABLE `destinations` ADD `alerts_since_ms` integer;--> statement-breakpoint
ALTER TABLE `destinations` ADD `is_catching_up` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `destinations` ADD `filter_history` text;--> statement-breakpoint
ALTER TABLE `deliveries` ADD `is_routine` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `reports` ADD `shops` text;--> statement-breakpoint
ALTER TABLE `reports` ADD `behind` text;--> statement-breakpoint
ALTER TABLE `tellings` ADD `is_stand_in` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `tellings` ADD `thread` text;--> statement-breakpoint
ALTER TABLE `sweeps` ADD `read_ms` integer;--> statement-breakpoint
UPDATE `sweeps` SET `read_ms` = coalesce(`covered_ms`, `started_ms`) WHERE `backfilled`;--> statement-breakpoint
-- A salvage could keep an alert that can no longer be read. The check against the mirror opens it again.
DELETE FROM `alerts` WHERE NOT (json_valid(`facts`) AND json_valid(`shops`));--> statement-breakpoint
UPDATE `alerts` SET `round_ms` = `opened_ms`;--> statement-breakpoint
UPDATE `destinations` SET `filter` = json_set(json_remove(`filter`, '$.refills'), '$.role', iif(`filter` ->> 'refills' IS 0, 'reader', 'app'))
  WHERE json_valid(`filter`);--> statement-breakpoint
UPDATE `destinations` SET `filter_history` = t.value ->> 1
  FROM `state` s, json_each(s.`value`) t WHERE s.`key` = 'tenures' AND t.value ->> 0 = `destinations`.`name`;--> statement-breakpoint
-- What a destination had yet to consider is news to it. So is what waited for its shop.
UPDATE `destinations` SET `is_catching_up` = 1, `alerts_since_ms` = s.ms
  FROM (SELECT c.cursor, coalesce(
      (SELECT min(`opened_ms`) FROM `alerts` WHERE `revision` > c.cursor OR `awaits_shop`),
      (SELECT max(`opened_ms`) + 1 FROM `alerts`), 0) AS ms
    FROM (SELECT DISTINCT `alert_cursor` AS cursor FROM `destinations`) c) s
  WHERE `alert_cursor` = s.cursor;--> statement-breakpoint
UPDATE `state` SET `value` = (
    SELECT json_group_array(json_set(h.value, '$[1].alerts', coalesce(
      (SELECT min(`opened_ms`) FROM `alerts` WHERE `revision` > h.value ->> '$[1].alerts'),
      (SELECT max(`opened_ms`) + 1 FROM `alerts`), 0)))
    FROM json_each(`state`.`value`) h)
  WHERE `key` = 'first_held';--> statement-breakpoint
UPDATE `tellings` SET
  `told_round` = `told_at` IS NOT NULL OR `state` = 'sent_as_row',
  `is_history` = `told_at` IS NULL AND (`state` = 'history'
    OR EXISTS (SELECT 1 FROM `deliveries` d WHERE d.`id` = `delivery_id` AND d.`type` GLOB 'history.*')),
  `reminded_at` = iif(`state` = 'reminded',
    (SELECT iif(count(*), max(d.`finished_at`), `told_at`) FROM `deliveries` d WHERE d.`id` = `delivery_id`), NULL);--> statement-breakpoint
-- Nothing was owed of an alert that a newer one had replaced.
DELETE FROM `tellings` WHERE NOT `told_round` AND `alert_id` IN (SELECT `id` FROM `alerts` WHERE `ending` = 'superseded');--> statement-breakpoint
UPDATE `alerts` SET `ending` = 'moved' WHERE `ending` = 'superseded';--> statement-breakpoint
UPDATE `alerts` SET `facts` = json_set(`facts`, '$.fewestStars', `facts` ->> 'rating') WHERE `kind` = 'bad_reviews';--> statement-breakpoint
UPDATE `alerts` SET `facts` = json_set(`facts`, '$.isOfShopItself', json('true'))
  WHERE `kind` = 'profile_changes' AND (`what` GLOB 'Archived*' OR `what` GLOB 'Reactivated*' OR `what` GLOB 'Marked*' OR `what` GLOB 'Removed*');--> statement-breakpoint
UPDATE `alerts` SET `facts` = json_set(`facts`,
    '$.site', CASE
      WHEN `resource` = 'location' THEN 'Google verification'
      WHEN `facts` ->> 'platform' LIKE '%google%' THEN 'Google'
      WHEN `facts` ->> 'platform' LIKE '%facebook%' THEN 'Facebook'
      WHEN `facts` ->> 'platform' LIKE '%linkedin%' THEN 'LinkedIn'
      ELSE `facts` ->> 'platform' END,
    '$.severity', CASE
      WHEN `facts` ->> 'headline' GLOB '* disconnected' OR `facts` ->> 'detail' GLOB 'The account* is disconnected.' THEN 3
      WHEN `facts` ->> 'headline' GLOB '* signing in again' OR `facts` ->> 'detail' GLOB 'The account* must sign in again*' THEN 2
      ELSE 1 END)
  WHERE `kind` = 'broken_connections';--> statement-breakpoint
-- The reason that an event gave was one shop's, and it is not known whose.
UPDATE `alerts` SET `what` = `facts` ->> 'headline', `facts` = json_set(`facts`, '$.detail', NULL)
  WHERE `kind` = 'broken_connections' AND json_array_length(`shops`) > 1 AND `facts` ->> 'shownBy' IS NULL AND `facts` ->> 'isRemoved' IS NOT 1;--> statement-breakpoint
-- An alert of several shops stays with the first, and each of the others gets a copy.
CREATE TEMP TABLE split AS
  SELECT a.`id` AS old_id, s.value AS shop,
    iif(s.key = 0, a.`id`, (SELECT `seq` FROM `sqlite_sequence` WHERE `name` = 'alerts') + row_number() OVER (ORDER BY a.`id`, s.key)) AS new_id
  FROM `alerts` a, json_each(a.`shops`) s WHERE json_array_length(a.`shops`) > 1;--> statement-breakpoint
INSERT INTO `alerts` (`id`, `kind`, `resource_id`, `location_id`, `opened_at`, `closed_at`, `history`, `resource`, `shops`, `what`,
    `facts`, `ending`, `opened_ms`, `expires_ms`, `awaits_shop`, `revision`, `round_ms`)
  SELECT new_id, `kind`, `resource_id`, shop, `opened_at`, `closed_at`, `history`, `resource`, '[]', `what`,
    `facts`, `ending`, `opened_ms`, `expires_ms`, 0, 0, `round_ms`
  FROM split JOIN `alerts` ON `id` = old_id WHERE new_id <> old_id;--> statement-breakpoint
UPDATE `alerts` SET `location_id` = shop FROM split WHERE `id` = new_id;--> statement-breakpoint
INSERT INTO `alert_evidence` (`alert_id`, `stream`, `row_id`, `is_news`)
  SELECT new_id, `stream`, `row_id`, `is_news` FROM split JOIN `alert_evidence` ON `alert_id` = old_id WHERE new_id <> old_id;--> statement-breakpoint
-- What waited in the queue is queued again, so that the shops of one cause still make one message.
UPDATE `tellings` SET `due_ms` = 0, `delivery_id` = NULL
  WHERE `alert_id` IN (SELECT old_id FROM split)
    AND EXISTS (SELECT 1 FROM `deliveries` d WHERE d.`id` = `delivery_id` AND d.`stream` = 'alerts' AND d.`status` = 'pending');--> statement-breakpoint
DELETE FROM `deliveries` WHERE `stream` = 'alerts' AND `status` = 'pending' AND `row_id` IN (SELECT old_id FROM split);--> statement-breakpoint
INSERT INTO `tellings` (`destination`, `alert_id`, `state`, `due_ms`, `delivery_id`, `told_at`, `told_ms`, `told_round`, `is_history`, `reminded_at`)
  SELECT `destination`, new_id, '', `due_ms`, `delivery_id`, `told_at`, `told_ms`, `told_round`, `is_history`, `reminded_at`
  FROM split JOIN `tellings` ON `alert_id` = old_id WHERE new_id <> old_id;--> statement-breakpoint
DELETE FROM `tellings` WHERE rowid IN (
  SELECT t.rowid FROM split JOIN `tellings` t ON t.`alert_id` = new_id JOIN `destinations` d ON d.`name` = t.`destination`
    LEFT JOIN `locations` l ON l.`id` = shop
  WHERE d.`filter` ->> 'locations' IS NOT NULL AND NOT EXISTS (
    SELECT 1 FROM json_each(d.`filter`, '$.locations') n
    WHERE n.value = shop OR lower(l.`store_id`) GLOB lower(replace(n.value, '[', '[[]'))));--> statement-breakpoint
DROP TABLE split;--> statement-breakpoint
-- The mirror does not show these breaks, so their alerts were all that was known of them.
INSERT OR IGNORE INTO `connection_breaks` (`location_id`, `site`, `account_id`, `type`, `reason`, `happened_s`, `expires_ms`)
  SELECT coalesce(`location_id`, ''), `facts` ->> 'site', iif(`resource` = 'connected_account', `resource_id`, ''),
    CASE
      WHEN `facts` ->> 'shownBy' = 'listing' THEN 'unlinked'
      WHEN `resource` = 'location' THEN 'refused'
      WHEN `facts` ->> 'severity' = 3 THEN 'disconnected'
      WHEN `facts` ->> 'severity' = 2 THEN 'signed_out'
      ELSE 'unreachable' END,
    `facts` ->> 'detail', coalesce(unixepoch(`opened_at`), 0), `expires_ms`
  FROM `alerts` WHERE `kind` = 'broken_connections' AND `closed_at` IS NULL AND coalesce(`facts` ->> 'shownBy', 'listing') = 'listing';--> statement-breakpoint
-- Of a shop's open alerts about one site, the newest stays, and counts as having been the worst of them.
UPDATE `alerts` SET `facts` = json_set(`facts`, '$.severity', s.worst),
    `closed_at` = iif(`id` = s.last, NULL, strftime('%Y-%m-%dT%H:%M:%fZ')), `ending` = iif(`id` = s.last, NULL, 'moved'),
    `expires_ms` = iif(`id` = s.last, `expires_ms`, NULL)
  FROM (SELECT `id` AS alert, max(`id`) OVER same AS last, max(`facts` ->> 'severity') OVER same AS worst FROM `alerts`
    WHERE `kind` = 'broken_connections' AND `closed_at` IS NULL AND `location_id` IS NOT NULL
    WINDOW same AS (PARTITION BY `location_id`, `facts` ->> 'site')) s
  WHERE `id` = s.alert;--> statement-breakpoint
UPDATE `deliveries` SET `is_routine` = 1
  WHERE `status` <> 'delivered' AND (`stream` IN ('changes', 'snapshots') OR `stream` = 'events' AND `type` NOT GLOB 'connection.*'
    AND `type` NOT IN ('interaction.review', 'listing.submission', 'local_post.rejected'));--> statement-breakpoint
-- A report that waits for a destination with `locations` was run for those.
UPDATE `reports` SET `shops` = '[]' WHERE `id` IN (
  SELECT `row_id` FROM `deliveries` JOIN `destinations` ON `name` = `destination`
  WHERE `deliveries`.`stream` = 'reports' AND `status` = 'pending' AND `filter` ->> 'locations' IS NOT NULL);--> statement-breakpoint
INSERT OR REPLACE INTO `state` (`key`, `value`) SELECT 'alerts_stale', '"recovered"' FROM `state` WHERE `key` = 'rereading' AND `value` = 'true';--> statement-breakpoint
INSERT OR REPLACE INTO `state` (`key`, `value`) SELECT 'alerts_stale', '"history"'
  WHERE EXISTS (SELECT 1 FROM `locations`) AND NOT EXISTS (SELECT 1 FROM `state` WHERE `key` = 'alerts_stale' AND `value` <> 'null');--> statement-breakpoint
DELETE FROM `state` WHERE `key` IN ('tenures', 'rereading');--> statement-breakpoint
DROP INDEX IF EXISTS `alerts_awaiting`;--> statement-breakpoint
DROP INDEX IF EXISTS `alerts_revision`;--> statement-breakpoint
DROP INDEX IF EXISTS `alerts_record`;--> statement-breakpoint
DROP INDEX IF EXISTS `tellings_due`;--> statement-breakpoint
ALTER TABLE `alerts` DROP COLUMN `shops`;--> statement-breakpoint
ALTER TABLE `alerts` DROP COLUMN `awaits_shop`;--> statement-breakpoint
ALTER TABLE `alerts` DROP COLUMN `revision`;--> statement-breakpoint
ALTER TABLE `tellings` DROP COLUMN `state`;--> statement-breakpoint
ALTER TABLE `tellings` DROP COLUMN `deaths`;--> statement-breakpoint
ALTER TABLE `destinations` DROP COLUMN `alert_cursor`;--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `alerts_record` ON `alerts` (`resource_id`,`kind`,`location_id`);--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `alerts_shop` ON `alerts` (`location_id`,`kind`);--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `alerts_needing_tellings` ON `alerts` (`id`) WHERE needs_tellings = 1;--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `tellings_due` ON `tellings` (`destination`,`is_history`,`due_ms`) WHERE due_ms IS NOT NULL;--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `locations_store_id` ON `locations` (store_id COLLATE NOCASE);--> statement-breakpoint
ALTER TABLE `deliveries` ADD `address` text;--> statement-breakpoint
CREATE INDEX IF NOT EXISTS `deliveries_address` ON `deliveries` (`destination`,`address`) WHERE status = 'pending' AND address IS NOT NULL;
