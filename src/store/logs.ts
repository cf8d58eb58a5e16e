// What the logs have in common.
import { eq } from "drizzle-orm";
import { integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { given, prepared } from "./queries.ts";
import { changes, deliveries, events, problems, reports, snapshots } from "./schema.ts";

export const LOG_TABLES = { events, changes, problems, reports, snapshots, deliveries };

/** SQLite's own record of the highest id in each log. It is kept out of the schema, as no migration may create it. */
export const sequences = sqliteTable("sqlite_sequence", { name: text().notNull(), seq: integer().notNull() });

export const eventById = prepared((db) =>
  db
    .select()
    .from(events)
    .where(eq(events.id, given("id")))
    .prepare(),
);

export const changeById = prepared((db) =>
  db
    .select()
    .from(changes)
    .where(eq(changes.id, given("id")))
    .prepare(),
);

export const deliveryById = prepared((db) =>
  db
    .select()
    .from(deliveries)
    .where(eq(deliveries.id, given("id")))
    .prepare(),
);
