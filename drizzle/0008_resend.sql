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