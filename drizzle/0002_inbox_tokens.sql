ALTER TABLE `reads` ADD `by_refill` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `events` ADD `token` text;--> statement-breakpoint
ALTER TABLE `events` ADD `refilled` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
CREATE UNIQUE INDEX `events_token` ON `events` (`token`) WHERE token IS NOT NULL;