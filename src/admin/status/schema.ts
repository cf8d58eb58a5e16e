import { z } from "@hono/zod-openapi";
import { destinationSchema, queueSchema } from "../../delivery/status.ts";
import type { Stall } from "../../lib/worker.ts";
import { backupSchema } from "../../maintenance/backups.ts";
import { mirrorSchema } from "../../mirror/status.ts";
import type { Problem } from "../../problems/problems.ts";
import { reportStatusSchema } from "../../reports/scheduled-report.ts";

const notice = z.object({ code: z.string(), problem: z.string(), remedy: z.string() });

export const statusSchema = z
  .object({
    name: z.string(),
    version: z.string(),
    now: z.string(),
    timezone: z.string().describe("The zone that people see. Every time here is in UTC"),
    uptime_seconds: z.int(),
    ok: z.boolean(),
    problems: z.array(notice).describe("Each needs a person now, and makes ok false"),
    warnings: z.array(notice).describe("Each is worth a look"),
    behind_since: z
      .string()
      .nullable()
      .describe("The time of the mirror's data, or of its first read, if it is behind. Otherwise null"),
    behind_because: z.string().nullable(),
    alerts: z.record(z.string(), z.int()).describe("How many are open, by kind. They do not make ok false"),
    receiver: z.object({
      last_event_at: z.string().nullable(),
      last_handshake_at: z.string().nullable(),
      acknowledged: z.int().describe("Since the start, as are lost and rejections"),
      lost: z.int(),
      rejections: z.record(z.string(), z.int()),
      events_by_hour: z.array(z.object({ hour: z.string(), count: z.int() })),
      certificate_expires_at: z.string().nullable(),
    }),
    queues: z.object({
      spill: queueSchema.describe("Events in the inbox file that have yet to reach the database"),
      events: queueSchema,
      reads: queueSchema,
      deliveries: queueSchema,
    }),
    mirror: mirrorSchema.nullable().describe("Null when there is no API key, and so the mirror is off"),
    destinations: z.array(
      destinationSchema.extend({
        alerts_awaiting_hours: z.int().nullable().describe("Not yet queued. Null unless it is outside its hours"),
      }),
    ),
    reports: z.array(
      reportStatusSchema.extend({
        waiting_for: z.array(z.string()).describe("The destinations that it is queued for, and has yet to reach"),
        failed_for: z.array(z.string()).describe("Those for which it was given up since its last run"),
      }),
    ),
    heartbeat: z
      .object({ accepted_at: z.string().nullable(), error: z.string().nullable() })
      .nullable()
      .describe("Since the start. Null with no URL"),
    backup: backupSchema
      .extend({ is_missing: z.boolean().describe("The last good copy is no longer there") })
      .nullable()
      .describe("Null without backup.folder"),
    storage: z.object({
      database_bytes: z.int(),
      wal_bytes: z.int(),
      free_bytes: z.int(),
      sqlite_version: z.string(),
      checked_at: z.string().nullable().describe("When the service last looked for damage"),
    }),
  })
  .openapi("Status");

export type Status = z.infer<typeof statusSchema>;
/** What is measured, before it is judged. */
export type Facts = Omit<Status, "ok" | "problems" | "warnings">;

/** The main thread's part of the status. */
export interface ReceiverReport {
  uptime_seconds: number;
  receiver: Omit<Status["receiver"], "last_event_at" | "events_by_hour">;
  backlog: Status["queues"]["spill"];
  /** Since when signatures have not matched, or null if they do. */
  secretDoubtedAt: string | null;
  stalls: Stall[];
  problems: Problem[];
}
