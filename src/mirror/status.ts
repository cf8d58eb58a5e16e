// The mirror's part of `listingsd status`.
import { z } from "@hono/zod-openapi";
import { and, gte, isNotNull, max, sql } from "drizzle-orm";
import { atMost, counter, prepared } from "../db/queries.ts";
import { reads, type SweepRow } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { talliedSince } from "../db/tallies.ts";
import { DAY, HOUR, iso, seconds } from "../lib/clock.ts";
import type { RaisedProblems } from "../problems/problems.ts";
import { WINDOWS } from "../provider/client.ts";
import { heldDeletions } from "./records/absences.ts";
import { SHAPE_NAMES, SWEEP_NAMES, SWEEPS } from "./resources/index.ts";
import type { Fit } from "./sweep-cost.ts";
import { MAX_ATTEMPTS } from "./sync/read-queue.ts";
import type { Sweep } from "./sync/resource.ts";
import { loadSweeps } from "./sync/sweep-state.ts";
import type { Sync } from "./sync/sync.ts";

const sweepSchema = z.object({
  name: z.enum(SWEEP_NAMES),
  schedule: z.string(),
  state: z.enum(["idle", "due", "running", "failed"]),
  succeeded_at: z.string().nullable(),
  next_at: z.string().nullable(),
  overdue_seconds: z.int().describe("How long the next run has been kept waiting"),
  backfilled: z.boolean(),
  slowed: z.boolean().describe("It needs far more requests than usual, and a warning says why"),
  pages_done: z.int(),
  pages_expected: z.int().nullable(),
  reads_waiting: z.int(),
  reads_failing: z.int(),
  seconds_left: z.int().nullable(),
  error: z.string().nullable(),
});

export const mirrorSchema = z.object({
  state: z.enum(["reading", "rate_limited", "outage", "key_refused", "other_account"]),
  paused_until: z.string().nullable().describe("When the provider next lets us make a request. Null if it does now"),
  outage: z.object({ seconds: z.int(), reason: z.string() }).nullable(),
  budget: z.array(z.object({ window: z.enum(WINDOWS), used: z.int(), limit: z.int() })),
  fit: z.object({ fits: z.boolean(), summary: z.string() }),
  sweeps: z.array(sweepSchema),
  caught_by_sweeps: z
    .array(z.object({ resource: z.enum(SHAPE_NAMES), last_day: z.int(), last_week: z.int() }))
    .describe("Changes that webhooks alone would have missed"),
  parked: z.object({
    count: z.int(),
    examples: z.array(z.object({ kind: z.string(), key: z.string(), error: z.string() })),
  }),
  held_deletions: z.array(z.object({ resource: z.enum(SHAPE_NAMES), count: z.int() })),
  unreadable: z.array(z.object({ resource: z.enum(SHAPE_NAMES), id: z.string().nullable(), reason: z.string() })),
  restless_fields: z.array(z.string()).describe("Fields that have a new value on every read"),
  repairs: z
    .array(z.object({ location: z.string(), reads_waiting: z.int(), error: z.string().nullable() }))
    .describe("The locations being reconciled"),
});

export type SweepStatus = z.infer<typeof sweepSchema>;
export type MirrorStatus = z.infer<typeof mirrorSchema>;
/** The part that can show a problem, which is looked at far more often than the rest. */
export type MirrorHealth = Omit<MirrorStatus, "budget" | "caught_by_sweeps" | "repairs">;

/** Long enough for a daily sweep to report the record again if it is still unreadable. */
const UNREADABLE_FOR_MS = DAY + HOUR;
/** This includes a parked read to which a sweep is giving one more try. */
const IS_PARKED = and(isNotNull(reads.error), gte(reads.attempts, MAX_ATTEMPTS));
const countParked = counter(reads, IS_PARKED);
const someParked = prepared((db) =>
  db
    .select({ kind: reads.kind, key: reads.key, error: sql<string>`${reads.error}` })
    .from(reads)
    .where(IS_PARKED)
    .limit(atMost(5)),
);

function sweepStatus(
  store: Store,
  { planner, sweeper }: Sync,
  sweep: Sweep,
  row: SweepRow,
): Omit<SweepStatus, "slowed"> {
  const now = store.now();
  const { msLeft, isWalking, ...progress } = sweeper.progressOf(sweep, row);
  const dueAt = planner.dueAt(row);
  const isStuck = row.phase === "reading" && progress.reads_waiting === 0 && progress.reads_failing > 0;
  const isRunning = row.phase !== "idle" && !isStuck;
  const resting = isStuck || row.error !== null ? "failed" : "idle";
  return {
    name: row.name,
    schedule: planner.patterns[row.name] ?? "off",
    state: isRunning ? "running" : dueAt <= now ? "due" : resting,
    succeeded_at: row.succeeded_at,
    next_at: Number.isFinite(dueAt) ? iso(store.steadyTime.toWall(Math.max(dueAt, now))) : null,
    overdue_seconds: isRunning ? seconds(now - Math.max(dueAt, row.started_ms ?? now)) : 0,
    backfilled: row.backfilled === 1,

    ...progress,
    seconds_left: isRunning && msLeft !== null ? seconds(msLeft) : null,
    error: row.error,
  };
}

const repairs = prepared((db) => {
  const reads_waiting = sql<number>`sum(${reads.error} IS NULL OR ${reads.failures} = 0)`;
  const fields = { location: sql<string>`${reads.repair_of}`, reads_waiting, error: max(reads.error) };
  return db.select(fields).from(reads).where(isNotNull(reads.repair_of)).groupBy(reads.repair_of);
});

export function mirrorHealth(store: Store, sync: Sync, fit: Fit, problems: RaisedProblems): MirrorHealth {
  const { health, mirror } = sync;
  const now = store.now();
  const rows = loadSweeps(store);
  const pausedUntil = sync.pausedUntil();
  return {
    state: sync.state,
    paused_until: pausedUntil === null ? null : iso(store.steadyTime.toWall(pausedUntil)),
    outage: health.outage && { seconds: seconds(now - health.outage.sinceMs), reason: health.outage.reason },
    fit,
    sweeps: SWEEPS.flatMap((sweep) => {
      const row = rows[sweep.name];
      // The row is missing until the first write, which may be waiting for a lock.
      return row
        ? { ...sweepStatus(store, sync, sweep, row), slowed: problems.has("read_slowed", sweep.kind.name) }
        : [];
    }),
    parked: {
      count: countParked(store),
      examples: someParked(store).all(),
    },
    held_deletions: heldDeletions(store),
    unreadable: [...mirror.unreadable.values()]
      .filter(({ seenMs }) => now - seenMs < UNREADABLE_FOR_MS)
      .map(({ resource, id, reason }) => ({ resource, id, reason })),
    restless_fields: mirror.restless.fields(now),
  };
}

export function mirrorStatus(store: Store, { budget }: Sync, health: MirrorHealth): MirrorStatus {
  return {
    ...health,
    budget: WINDOWS.map((window) => ({ window, used: budget.used(window), limit: budget.limit(window) })),
    caught_by_sweeps: SHAPE_NAMES.map((resource) => ({
      resource,
      last_day: talliedSince(store, resource, DAY),
      last_week: talliedSince(store, resource, 7 * DAY),
    })),
    repairs: repairs(store).all(),
  };
}
