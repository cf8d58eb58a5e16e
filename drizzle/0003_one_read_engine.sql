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
CREATE INDEX `reads_sweep` ON `reads` (`sweep`,`failures`) WHERE sweep IS NOT NULL;--> statement-breakpoint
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
CREATE INDEX `reviews_posted` ON `reviews` (`posted_at`,`rating`) WHERE deleted_at IS NULL;
