// The service's own working state. Columns that end in _ms are in steady time: see ../steady-time.ts.

import { sql } from "drizzle-orm";
import { index, integer, primaryKey, sqliteTable, text, uniqueIndex } from "drizzle-orm/sqlite-core";
import { SOURCES, STREAMS, type Stream } from "./logs.ts";

const zero = () => integer().notNull().default(0);

export const reads = sqliteTable(
  "reads",
  {
    id: integer().primaryKey(),
    kind: text().notNull(),
    key: text().notNull(),
    /** `outdated` is a read in progress that was asked for again, and so will have to be made again. */
    state: text({ enum: ["waiting", "reading", "outdated", "parked"] })
      .notNull()
      .default("waiting"),
    priority: integer().notNull(),
    asked_ms: integer().notNull(),
    /** Null while parked. */
    due_ms: integer(),
    /** The row stays until a read has started at this time or later. */
    again_ms: integer(),
    by_event: zero(),
    /** Every event that asked for it was a refilled one, so what they named is not news. */
    by_refill: zero(),
    /** The ids that events named, each with a space before it. */
    named: text().notNull().default(""),
    /** A review's location and link as its event gave them, since a read by id may give neither. */
    location_id: text(),
    url: text(),
    backfill: zero(),
    /** The sweep that is not complete until this is read. */
    sweep: text(),
    /** The location that the operator is reconciling. */
    repair_of: text(),
    started_ms: integer(),
    position: text(),
    /** Halved each time a batch fails, to corner a bad id. */
    batch_limit: integer(),
    /** How often REST did not yet show what an event named. */
    misses: zero(),
    /** Every failure in a row, outages too. It sets the wait. */
    failures: zero(),
    /** The failures that were this request's own fault. It sets when to give up. */
    attempts: zero(),
    failed_ms: integer(),
    error: text(),
  },
  (table) => [
    uniqueIndex("reads_resource").on(table.kind, table.key),
    index("reads_due").on(table.kind, table.priority, table.due_ms),
    index("reads_sweep").on(table.sweep, table.failures).where(sql`sweep IS NOT NULL`),
    index("reads_repair").on(table.repair_of).where(sql`repair_of IS NOT NULL`),
    index("reads_failing").on(table.attempts).where(sql`error IS NOT NULL`),
  ],
);

/** The reads that have been completed once. What the first one finds is history, not news. */
export const baselines = sqliteTable("baselines", { kind: text().notNull(), key: text().notNull() }, (table) => [
  primaryKey({ columns: [table.kind, table.key] }),
]);

/** The last day's requests, numbered overall and within their lane, so that the nth latest is one lookup. */
export const requests = sqliteTable(
  "requests",
  { id: integer().primaryKey(), lane: text().notNull(), number: integer().notNull(), at_ms: integer().notNull() },
  (table) => [uniqueIndex("requests_lane").on(table.lane, table.number)],
);

export const sweeps = sqliteTable("sweeps", {
  name: text().primaryKey(),
  phase: text({ enum: ["idle", "reading"] })
    .notNull()
    .default("idle"),
  /** This run's walk was given up on, so the run is no success. */
  flawed: zero(),
  pages: zero(),
  expected_pages: integer(),
  started_ms: integer(),
  /** A run outside the schedule. */
  wanted_ms: integer(),
  forwarded_ms: integer(),
  backfilled: zero(),
  /** When the last successful run started: everything before then has been seen. */
  covered_ms: integer(),
  /** The same, but a run counts even if a read failed by a fault of its own. */
  read_ms: integer(),
  succeeded_at: text(),
  error: text(),
});

/** Records on their way to deletion. */
export const absences = sqliteTable(
  "absences",
  {
    resource: text().notNull(),
    id: text().notNull(),
    /** Empty for a record that belongs to no location. */
    location_id: text().notNull(),
    state: text({ enum: ["suspected", "confirmed", "held", "allowed"] }).notNull(),
    source: text({ enum: SOURCES }).notNull(),
    since_ms: integer().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.resource, table.id, table.location_id] }),
    index("absences_state").on(table.state, table.resource, table.location_id),
  ],
);

/** One stretch of a resend: a stream after an id, or the live records of one kind after an id. */
export type Leg = { stream: Stream; after: number } | { resource: string; after: string };

/** A resend that is still being queued. */
export interface Resend {
  /** Where the streams stood when it was asked for. Later rows are queued after it. */
  heads: Record<Stream, number>;
  legs: Leg[];
  queued: number;
}

/** What a reader has lately been sent, which decides whether its next alerts go as a list. */
export interface RecentAlerts {
  /** When it got each of the last few. */
  toldMs: number[];
  /** When its last list went. */
  listMs: number;
  /** A list with more messages to come: how many alerts it has shown, and the newest delivery that belongs to it. */
  unfinished?: { listed: number; lastId: number } | undefined;
}

/** Where the streams stood when a destination was added, and when it got its present filter. `explain` needs both. */
export interface FilterHistory {
  /** Null if that is not known. */
  added: Record<Stream, number> | null;
  filtered: Record<Stream, number>;
}

export const destinations = sqliteTable("destinations", {
  name: text().primaryKey(),
  /** Recognises a renamed destination. Too short to give the URL away. */
  fingerprint: text().notNull(),
  stream: text({ enum: [...STREAMS, "none"] }).notNull(),
  filter: text().notNull(),
  /** The last row of the stream that was considered. Null once the destination has left the settings. */
  cursor: integer(),
  /** An alert's round is news to it if it began at this time or later. Null if it takes no alerts. */
  alerts_since_ms: integer(),
  /** It is new, has another filter or was held, so its tellings have yet to be written for the alerts that there are. */
  is_catching_up: zero(),
  filter_history: text({ mode: "json" }).$type<FilterHistory>(),
  disabled: zero(),
  /** When it was last enabled, removed or given a new URL. Its queue gets four days from then. */
  renewed_ms: zero(),
  failures: zero(),
  failing_since_ms: integer(),
  paused_until_ms: integer(),
  /** For each of the chat or mail service's rate limits, the time at which a full burst is allowed again. */
  rates: text().notNull().default("[]"),
  last_error: text(),
  delivered_at: text(),
  resend: text({ mode: "json" }).$type<Resend>(),
  recent_alerts: text({ mode: "json" }).$type<RecentAlerts>(),
});

/** Counts by the hour, so that status never scans a log. */
export const tallies = sqliteTable(
  "tallies",
  { hour: text().notNull(), name: text().notNull(), count: integer().notNull() },
  (table) => [primaryKey({ columns: [table.hour, table.name] })],
);

/**
 * An erasure's stages, in order: the id is stored, its rows are scrubbed, the file is rewritten, and the write-ahead
 * log is emptied.
 */
const ERASURE_STAGES = ["remembered", "scrubbed", "vacuumed", "erased"] as const;
export type ErasureStage = (typeof ERASURE_STAGES)[number];

export const forgottenReviews = sqliteTable("forgotten_reviews", {
  id: text().primaryKey(),
  forgotten_at: text().notNull(),
  stage: text({ enum: ERASURE_STAGES }).notNull(),
  /** Only an earlier version wrote this, and it is emptied at the start. */
  author_hint: text(),
});

/** The `once_per` values that each report has sent, kept for good. As digests, since a value may be a reviewer's name. */
export const reportedKeys = sqliteTable(
  "reported_keys",
  {
    report: text().notNull(),
    digest: text().notNull(),
    /** Empty for a value that was sent before each destination had its own. */
    destination: text().notNull().default(""),
    /** A destination that was added to the report after this counts as having had the value too. */
    sent_ms: zero(),
  },
  (table) => [primaryKey({ columns: [table.report, table.digest, table.destination] })],
);

export const state = sqliteTable("state", { key: text().primaryKey(), value: text().notNull() });

export type ReadRow = typeof reads.$inferSelect;
export type SweepRow = typeof sweeps.$inferSelect;
export type AbsenceRow = typeof absences.$inferSelect;
export type DestinationRow = typeof destinations.$inferSelect;
