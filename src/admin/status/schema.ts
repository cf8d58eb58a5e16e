import { z } from "@hono/zod-openapi";
import { WINDOWS } from "../../provider/plans.ts";
import { SHAPE_NAMES, SWEEP_NAMES } from "../../resources/index.ts";

const text = z.string().nullable();
const count = z.int();

const queue = z.object({
  size: count.describe("Counted up to 100,000"),
  oldest_seconds: count.nullable(),
});

const sweep = z.object({
  name: z.enum(SWEEP_NAMES),
  schedule: z.string(),
  state: z.enum(["idle", "due", "running", "failed"]),
  succeeded_at: text,
  next_at: text,
  overdue_seconds: count.describe("How long the next run has been kept waiting"),
  backfilled: z.boolean(),
  slowed: z.boolean().describe("It needs far more requests than usual, and a warning says why"),
  pages_done: count,
  pages_expected: count.nullable(),
  reads_waiting: count,
  reads_failing: count,
  seconds_left: count.nullable(),
  error: text,
});

const mirror = z.object({
  state: z.enum(["reading", "rate_limited", "outage", "key_refused", "other_account"]),
  paused_until: text.describe("When the provider next lets us make a request. Null if it does now"),
  outage: z.object({ seconds: count, reason: z.string() }).nullable(),
  budget: z.array(z.object({ window: z.enum(WINDOWS), used: count, limit: count })),
  fit: z.object({ fits: z.boolean(), summary: z.string() }),
  sweeps: z.array(sweep),
  caught_by_sweeps: z
    .array(z.object({ resource: z.enum(SHAPE_NAMES), last_day: count, last_week: count }))
    .describe("Changes that webhooks alone would have missed"),
  parked: z.object({
    count,
    examples: z.array(z.object({ kind: z.string(), key: z.string(), error: z.string() })),
  }),
  held_deletions: z.array(z.object({ resource: z.enum(SHAPE_NAMES), count })),
  unreadable: z.array(z.object({ resource: z.enum(SHAPE_NAMES), id: text, reason: z.string() })),
  restless_fields: z.array(z.string()).describe("Fields that have a new value on every read"),
  repairs: z
    .array(z.object({ location: z.string(), reads_waiting: count, error: text }))
    .describe("The locations being reconciled"),
});

const destination = z.object({
  name: z.string(),
  state: z.enum(["ok", "failing", "paused", "disabled", "removed", "held"]),
  waiting: queue,
  dead: count,
  died_last_day: count,
  failing_seconds: count.nullable(),
  delivered_at: text,
  last_error: text,
});

const backup = z.object({
  folder: z.string(),
  last: z.object({ file: z.string(), at: z.string(), bytes: count }).nullable().describe("The last good copy"),
  next_at: text,
  error: text,
});

const notice = z.object({ code: z.string(), problem: z.string(), remedy: z.string() });

export const statusSchema = z
  .object({
    name: z.string(),
    version: z.string(),
    now: z.string(),
    uptime_seconds: count,
    ok: z.boolean(),
    problems: z.array(notice).describe("Each needs a person now, and makes ok false"),
    warnings: z.array(notice).describe("Each is worth a look"),
    receiver: z.object({
      last_event_at: text,
      last_handshake_at: text,
      acknowledged: count.describe("Since the start, as are lost and rejections"),
      lost: count,
      rejections: z.record(z.string(), count),
      events_by_hour: z.array(z.object({ hour: z.string(), count })),
      certificate_expires_at: text,
    }),
    queues: z.object({
      spill: queue.describe("Events in the inbox file that have yet to reach the database"),
      events: queue,
      reads: queue,
      deliveries: queue,
    }),
    mirror: mirror.nullable().describe("Null when there is no API key, and so the mirror is off"),
    destinations: z.array(destination),
    heartbeat: z.object({ accepted_at: text, error: text }).nullable().describe("Since the start. Null with no URL"),
    backup: backup.nullable().describe("Null without backup.folder"),
    storage: z.object({
      database_bytes: count,
      wal_bytes: count,
      free_bytes: count,
      sqlite_version: z.string(),
      checked_at: text.describe("When the service last looked for damage"),
    }),
  })
  .openapi("Status");

export type Status = z.infer<typeof statusSchema>;
/** What is measured, before it is judged. */
export type Facts = Omit<Status, "ok" | "problems" | "warnings">;
export type QueueStatus = z.infer<typeof queue>;
export type SweepStatus = z.infer<typeof sweep>;
export type MirrorStatus = z.infer<typeof mirror>;
export type DestinationStatus = z.infer<typeof destination>;
