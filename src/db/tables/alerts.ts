// What is wrong with the shops, and who has been told. No row here holds a reviewer's name or words.

import { sql } from "drizzle-orm";
import { index, integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";
import type { JsonObject } from "../../lib/json.ts";
import { VERBS } from "./logs.ts";

/** One row is one trouble at one shop. */
export const alerts = sqliteTable(
  "alerts",
  {
    id: integer().primaryKey({ autoIncrement: true }),
    kind: text().notNull(),
    resource_id: text().notNull(),
    /** Null if it touches no known shop. */
    location_id: text(),
    opened_at: text().notNull(),
    closed_at: text(),
    history: integer().notNull(),
    /** An address, or "admin". Null again once it is mended or opens again. */
    dismissed_by: text(),

    /** What `resource_id` is the id of, as the first part of a change's type. */
    resource: text().notNull(),
    /** What is wrong, in a few words. */
    what: text().notNull(),
    /** Whatever else its kind and its message need. */
    facts: text({ mode: "json" }).$type<JsonObject>().notNull(),
    /** Why it closed. */
    ending: text(),
    opened_ms: integer().notNull(),
    /** When it closes by itself. Null if it never does, and once it is closed, unless by a dismissal. */
    expires_ms: integer(),
    /** It opens in round 1, and starts another each time it gets worse. A reader is told once in each round. */
    round: integer().notNull().default(1),
    /** When the present round began. */
    round_ms: integer().notNull().default(0),
    /** Something has happened to it since its tellings were last written. */
    needs_tellings: integer().notNull().default(0),
  },
  (table) => [
    index("alerts_record").on(table.resource_id, table.kind, table.location_id),
    index("alerts_shop").on(table.location_id, table.kind),
    index("alerts_open").on(table.kind).where(sql`closed_at IS NULL`),
    index("alerts_dismissed").on(table.closed_at).where(sql`dismissed_by IS NOT NULL`),
    index("alerts_expiry").on(table.expires_ms).where(sql`expires_ms IS NOT NULL`),
    index("alerts_needing_tellings").on(table.id).where(sql`needs_tellings = 1`),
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
    /** The round that the alert was in. */
    round: integer().notNull().default(1),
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
});

/** The breaks of a connection that the mirror's records do not show, and the last mend of each connection. */
export const connectionBreaks = sqliteTable(
  "connection_breaks",
  {
    /** Empty for what is true of a whole account. */
    location_id: text().notNull(),
    site: text().notNull(),
    /** Empty if none was named. */
    account_id: text().notNull(),
    type: text({ enum: ["unreachable", "signed_out", "disconnected", "unlinked", "refused", "mended"] }).notNull(),
    reason: text(),
    /** When it happened, in seconds of the wall clock, as the provider's timestamps are. */
    happened_s: integer().notNull(),
    /** Null for one that stands until it is mended. */
    expires_ms: integer(),
  },
  (table) => [
    primaryKey({ columns: [table.location_id, table.site, table.account_id, table.type] }),
    index("connection_breaks_account").on(table.account_id, table.location_id),
  ],
);

/** What the last webhook about each Facebook recommendation said. A read may give such a review no rating. */
export const recommendations = sqliteTable("recommendations", {
  review_id: text().primaryKey(),
  recommends: integer().notNull(),
});

/** The first mail that told a reader of an alert, which later ones follow. */
export interface Thread {
  id: string;
  /** Its subject, up to where a reviewer's name and words begin. Absent if it was a list. */
  subject?: string;
  /** The change that holds the review as it then was. */
  changeId?: number | undefined;
}

/** One row for each destination that takes an alert: what it is owed, or has been told. */
export const tellings = sqliteTable(
  "tellings",
  {
    destination: text().notNull(),
    alert_id: integer().notNull(),
    /** The last round of the alert that it was told of, or 0. */
    told_round: integer().notNull().default(0),
    /** The alert is owed in a list of what was open already, and not as news. */
    is_history: integer().notNull().default(0),
    /** The reader does not take the alert, and is told because it has every shop and nobody else takes it. */
    is_stand_in: integer().notNull().default(0),
    /** When to queue it. Null while it is queued, and when nothing is owed. */
    due_ms: integer(),
    /** The last that was made for it. */
    delivery_id: integer(),
    /** Of the last round that it was told of. An app has only its delivery. */
    told_at: text(),
    /** When the wait for a reminder began. Null if the alert had closed by the time that it was told. */
    told_ms: integer(),
    reminded_at: text(),
    thread: text({ mode: "json" }).$type<Thread>(),
  },
  (table) => [
    primaryKey({ columns: [table.alert_id, table.destination] }),
    index("tellings_due").on(table.destination, table.is_history, table.due_ms).where(sql`due_ms IS NOT NULL`),
  ],
);

export type AlertRow = typeof alerts.$inferSelect;
export type EvidenceRow = typeof alertEvidence.$inferSelect;
export type AlertNote = typeof alertQueue.$inferSelect;
export type ConnectionBreak = typeof connectionBreaks.$inferSelect;
export type TellingRow = typeof tellings.$inferSelect;
