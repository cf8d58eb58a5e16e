// What is wrong with the shops, and who has been told. No row here holds a reviewer's name or words.

import { sql } from "drizzle-orm";
import { index, integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";
import type { JsonObject } from "../../lib/json.ts";
import { VERBS } from "./logs.ts";

export const alerts = sqliteTable(
  "alerts",
  {
    id: integer().primaryKey({ autoIncrement: true }),
    kind: text().notNull(),
    resource_id: text().notNull(),
    /** Null if it touches several shops, or none that is known. */
    location_id: text(),
    opened_at: text().notNull(),
    closed_at: text(),
    history: integer().notNull(),

    /** What `resource_id` is the id of, as the first part of a change's type. */
    resource: text().notNull(),
    /** Every location that it touches. */
    shops: text({ mode: "json" }).$type<string[]>().notNull(),
    /** What is wrong, in a few words. */
    what: text().notNull(),
    /** Whatever else its kind and its message need. */
    facts: text({ mode: "json" }).$type<JsonObject>().notNull(),
    /** Why it closed. */
    ending: text(),
    opened_ms: integer().notNull(),
    /** When it closes by itself. Null once it is closed, and if it never does. */
    expires_ms: integer(),
    /** One of its shops was not yet in the mirror, so it is offered again when that shop arrives. */
    awaits_shop: integer().notNull(),
    /** Rises across the table each time that an alert could interest someone new. Destinations follow it with a cursor. */
    revision: integer().notNull(),
  },
  (table) => [
    index("alerts_record").on(table.resource_id, table.kind),
    index("alerts_open").on(table.kind).where(sql`closed_at IS NULL`),
    index("alerts_expiry").on(table.expires_ms).where(sql`expires_ms IS NOT NULL`),
    index("alerts_awaiting").on(table.id).where(sql`awaits_shop = 1`),
    index("alerts_revision").on(table.revision),
  ],
);

/** The changes and events that show each alert. */
export const alertEvidence = sqliteTable(
  "alert_evidence",
  {
    alert_id: integer().notNull(),
    stream: text({ enum: ["changes", "events"] }).notNull(),
    row_id: integer().notNull(),
    /** The row says no more than the alert does, so a reader who gets the alert does not get the row too. */
    is_news: integer().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.alert_id, table.stream, table.row_id] }),
    index("alert_evidence_row").on(table.row_id, table.stream),
  ],
);

/**
 * "history" is for what the first reads or the upgrade found, "allowed" for a deletion that was held, and "silent" for the
 * removal of another account's records.
 */
const CAUSES = ["news", "history", "allowed", "silent"] as const;

/** The records and events that the alerts have yet to take into account. */
export const alertQueue = sqliteTable("alert_queue", {
  id: integer().primaryKey(),
  /** A kind of record, or "event". */
  resource: text().notNull(),
  resource_id: text().notNull(),
  /** "recheck" is for a record that is looked at afresh, as after a restore. */
  verb: text({ enum: [...VERBS, "recheck"] }).notNull(),
  /** The change or the event, if there is one. A field's first value is no change. */
  row_id: integer(),
  cause: text({ enum: CAUSES }).notNull(),
  /** When a read last showed the record before this. */
  seen_before_ms: integer(),
});

/** One row for each destination that takes an alert: what it is owed, or has been told. */
export const tellings = sqliteTable(
  "tellings",
  {
    destination: text().notNull(),
    alert_id: integer().notNull(),
    /** "history" is owed too, in a list of what was open already. "sent_as_row" is for a program, which gets the change or event. */
    state: text({ enum: ["owed", "history", "queued", "told", "reminded", "dead", "sent_as_row"] }).notNull(),
    /** When to look at it next. Null while there is nothing to wait for. */
    due_ms: integer(),
    /** The last that was made for it. */
    delivery_id: integer(),
    told_at: text(),
    told_ms: integer(),
    /** How many of its deliveries have died. */
    deaths: integer().notNull().default(0),
  },
  (table) => [
    primaryKey({ columns: [table.alert_id, table.destination] }),
    index("tellings_due").on(table.destination, table.state, table.due_ms).where(sql`due_ms IS NOT NULL`),
  ],
);

export type AlertRow = typeof alerts.$inferSelect;
export type EvidenceRow = typeof alertEvidence.$inferSelect;
export type AlertNote = typeof alertQueue.$inferSelect;
export type TellingRow = typeof tellings.$inferSelect;
