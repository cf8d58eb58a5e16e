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
);
