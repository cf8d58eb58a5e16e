CREATE TABLE `forgotten_reviews` (
	`id` text PRIMARY KEY NOT NULL,
	`forgotten_at` text NOT NULL,
	`stage` text NOT NULL,
	`author_hint` text
);
