// The mirrored records. There are no foreign keys: events come in any order, so a review can precede its location.

import { type SQL, type SQLWrapper, sql } from "drizzle-orm";
import { index, integer, primaryKey, real, sqliteTable, text } from "drizzle-orm/sqlite-core";

const sighting = {
  synced_at: text().notNull(),
  deleted_at: text(),
  /** When a read last showed the row, in steady time. A row not seen since a walk began is missing from that walk. */
  seen_ms: integer().notNull(),
};

const mirrored = { ...sighting, record: text().notNull() };

/**
 * A field of a row's `record`. A query must use this same expression for SQLite to use an index on it. People open the
 * database directly, so a stored record may be anything, and their sqlite3 may be too old for the `->>` operator.
 */
export function fieldOf(record: SQLWrapper, name: string): SQL<string | null> {
  return sql`CASE WHEN json_valid(${record}) THEN json_extract(${record}, ${sql.raw(`'$.${name}'`)}) END`;
}

const field = (name: string): SQL => fieldOf(sql`record`, name);

export const locations = sqliteTable(
  "locations",
  {
    id: text().primaryKey(),
    name: text(),
    store_id: text(),
    city: text(),
    state: text(),
    phone: text(),
    archived: integer().notNull(),
    ...mirrored,
  },
  (table) => [
    index("locations_name").on(table.name, table.city, field("street")),
    index("locations_store_id").on(sql`store_id COLLATE NOCASE`),
  ],
);

export const listings = sqliteTable(
  "listings",
  {
    id: text().primaryKey(),
    location_id: text().notNull(),
    site_id: text().notNull(),
    site_name: text(),
    sync_status: text(),
    action_required: integer().notNull(),
    issue: text(),
    url: text(),
    ...mirrored,
  },
  (table) => [
    index("listings_location").on(table.location_id, table.deleted_at),
    index("listings_account").on(field("connectedAccountId")).where(sql`deleted_at IS NULL`),
  ],
);

export const reviews = sqliteTable(
  "reviews",
  {
    id: text().primaryKey(),
    location_id: text(),
    site: text(),
    author_name: text(),
    rating: integer(),
    content: text(),
    posted_at: text(),
    responded: integer().notNull(),
    url: text(),
    ...mirrored,
  },
  (table) => [
    index("reviews_location").on(table.location_id, table.deleted_at),
    // The summary views need only these columns, and so never read a review's text.
    index("reviews_figures").on(
      table.location_id,
      table.deleted_at,
      table.posted_at,
      table.rating,
      table.responded,
      table.id,
    ),
    index("reviews_site_id").on(field("interactionId")),
    index("reviews_posted").on(table.posted_at, table.rating).where(sql`deleted_at IS NULL`),
  ],
);

export const reviewResponses = sqliteTable(
  "review_responses",
  {
    id: text().primaryKey(),
    review_id: text().notNull(),
    location_id: text(),
    author_name: text(),
    content: text(),
    posted_at: text(),
    status: text(),
    ...mirrored,
  },
  (table) => [
    index("review_responses_review").on(table.review_id, table.deleted_at),
    index("review_responses_refused").on(table.review_id).where(sql`status = 'FAILED'`),
    index("review_responses_location").on(table.location_id, table.deleted_at),
  ],
);

export const posts = sqliteTable("posts", {
  id: text().primaryKey(),
  /** Null for a post that spans locations. */
  location_id: text(),
  name: text(),
  type: text(),
  status: text(),
  ...mirrored,
});

export const postLocations = sqliteTable(
  "post_locations",
  { post_id: text().notNull(), location_id: text().notNull(), ...sighting },
  (table) => [
    primaryKey({ columns: [table.post_id, table.location_id] }),
    index("post_locations_location").on(table.location_id, table.deleted_at),
  ],
);

export const connectedAccounts = sqliteTable("connected_accounts", {
  id: text().primaryKey(),
  type: text(),
  email: text(),
  status: text(),
  issue: text(),
  ...mirrored,
});

export const reviewStats = sqliteTable("review_stats", {
  location_id: text().primaryKey(),
  total_reviews: integer(),
  overall_rating: real(),
  ...mirrored,
});

export type ReviewRow = typeof reviews.$inferSelect;
