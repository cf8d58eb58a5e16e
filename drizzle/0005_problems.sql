CREATE TABLE `problems` (
	`id` integer PRIMARY KEY AUTOINCREMENT NOT NULL,
	`noted_at` text NOT NULL,
	`type` text NOT NULL,
	`code` text NOT NULL,
	`problem` text NOT NULL,
	`remedy` text NOT NULL
);
