// The append-only logs: what was received, what changed, and what was sent.

import { sql } from "drizzle-orm";
import { blob, index, integer, sqliteTable, text, uniqueIndex } from "drizzle-orm/sqlite-core";

export type Cell = string | number | null;

/** What a query gives. */
export interface Table {
  columns: string[];
  rows: Cell[][];
}

/** The mirror is behind. `since` is the time of its data, or when the first reads began, and `why` is a clause. */
export interface Behind {
  since: string;
  why: string;
  isFirstRead: boolean;
}

export const EVENT_STATUSES = ["pending", "dispatched", "ignored", "malformed"] as const;
export const SOURCES = ["webhook", "sweep", "backfill"] as const;
export const DELIVERY_STATUSES = ["pending", "delivered", "dead"] as const;
export const PROBLEM_TYPES = ["problem.raised", "problem.cleared"] as const;
/** The logs that a destination can follow. */
export const STREAMS = ["changes", "events", "problems"] as const;
/** The logs whose rows can be sent. */
export const SENDABLE = [...STREAMS, "reports", "snapshots", "alerts"] as const;
export const LOGS = [...SENDABLE, "deliveries"] as const;
export const VERBS = ["created", "updated", "deleted"] as const;

export type Verb = (typeof VERBS)[number];
export type Source = (typeof SOURCES)[number];
export type Stream = (typeof STREAMS)[number];
export type Sendable = (typeof SENDABLE)[number];
export type Log = (typeof LOGS)[number];

export const events = sqliteTable(
  "events",
  {
    id: integer().primaryKey({ autoIncrement: true }),
    received_at: text().notNull(),
    type: text(),
    location_id: text(),
    status: text({ enum: EVENT_STATUSES }).notNull(),
    duplicates: integer().notNull().default(0),
    /**
     * A hash of the bytes as sent. Not indexed: the duplicate window lives in memory and is only refilled from here.
     */
    digest: text(),
    body: text(),
    raw: blob({ mode: "buffer" }),
    /** Names this arrival in the inbox file. Null for an event that an earlier version stored. */
    token: text(),
    /** Put back from the inbox file into a database that had lost it, so people have been told of it before. */
    refilled: integer().notNull().default(0),
  },
  (table) => [
    index("events_pending").on(table.id).where(sql`status = 'pending'`),
    uniqueIndex("events_token").on(table.token).where(sql`token IS NOT NULL`),
  ],
);

export const changes = sqliteTable(
  "changes",
  {
    id: integer().primaryKey({ autoIncrement: true }),
    changed_at: text().notNull(),
    type: text().notNull(),
    /** Indexed only for edits, which are few: review ids are random, so each change would rewrite a page of its own. */
    resource_id: text().notNull(),
    location_id: text(),
    source: text({ enum: SOURCES }).notNull(),
    record: text().notNull(),
    previous: text(),
  },
  (table) => [index("changes_edits").on(table.resource_id).where(sql`previous IS NOT NULL`)],
);

/** Each time that a problem was raised or cleared, while some destination follows them. */
export const problems = sqliteTable("problems", {
  id: integer().primaryKey({ autoIncrement: true }),
  noted_at: text().notNull(),
  type: text({ enum: PROBLEM_TYPES }).notNull(),
  code: text().notNull(),
  problem: text().notNull(),
  remedy: text().notNull(),
});

/** What a report sent: one row for each message. */
export const reports = sqliteTable("reports", {
  id: integer().primaryKey({ autoIncrement: true }),
  ran_at: text().notNull(),
  name: text().notNull(),
  title: text().notNull(),
  columns: text({ mode: "json" }).$type<Table["columns"]>().notNull(),
  rows: text({ mode: "json" }).$type<Table["rows"]>().notNull(),
  /** The shops that its query was shown. Null for all. */
  shops: text({ mode: "json" }).$type<string[]>(),
  behind: text({ mode: "json" }).$type<Behind>(),
  /** For a built-in report: the facts from which its message is worded. */
  digest: text({ mode: "json" }),
});

/** Each record as it was when `resend --state` queued it. It is sent as a change, and so has a change's columns. */
export const snapshots = sqliteTable("snapshots", {
  id: integer().primaryKey({ autoIncrement: true }),
  changed_at: text().notNull(),
  /** The last change that came before it. */
  change_id: integer().notNull(),
  type: text().notNull(),
  resource_id: text().notNull(),
  location_id: text(),
  record: text().notNull(),
});

export const deliveries = sqliteTable(
  "deliveries",
  {
    id: integer().primaryKey({ autoIncrement: true }),
    created_at: text().notNull(),
    destination: text().notNull(),
    webhook_id: text().notNull(),
    stream: text({ enum: SENDABLE }).notNull(),
    /** The row of that log that is being sent. */
    row_id: integer().notNull(),
    type: text().notNull(),
    location_id: text(),
    /** Deliveries that share this go out in order. */
    subject: text().notNull(),
    status: text({ enum: DELIVERY_STATUSES }).notNull(),
    attempts: integer().notNull().default(0),
    last_error: text(),
    finished_at: text(),
    queued_ms: integer().notNull(),
    /** Null while an earlier delivery on the same subject is pending, and once finished. */
    due_ms: integer(),
    /** It tells of nothing that needs anyone, so a reader who has many waiting may get it in a summary. */
    is_routine: integer().notNull().default(0),
    /** Set on the copy that is kept for one address, when a mail has reached only the destination's others. */
    address: text(),
  },
  (table) => [
    index("deliveries_due").on(table.destination, table.due_ms).where(sql`due_ms IS NOT NULL`),
    index("deliveries_subject").on(table.destination, table.subject).where(sql`status = 'pending'`),
    index("deliveries_age").on(table.destination, table.queued_ms).where(sql`status = 'pending'`),
    index("deliveries_dead").on(table.destination, table.finished_at).where(sql`status = 'dead'`),

    index("deliveries_address")
      .on(table.destination, table.address)
      .where(sql`status = 'pending' AND address IS NOT NULL`),
    index("deliveries_unsent").on(table.stream, table.row_id).where(sql`status <> 'delivered'`),
  ],
);

export type EventRow = typeof events.$inferSelect;
export type ChangeRow = typeof changes.$inferSelect;
export type ProblemRow = typeof problems.$inferSelect;
export type ReportRow = typeof reports.$inferSelect;
export type SnapshotRow = typeof snapshots.$inferSelect;
export type DeliveryRow = typeof deliveries.$inferSelect;
