import { heldDeletions } from "../../mirror/deletions.ts";
import { WINDOWS } from "../../provider/plans.ts";
import { RESOURCES, SWEEP_NAMES, type SweepRow } from "../../store/schema.ts";
import type { Store } from "../../store/store.ts";
import { talliedSince } from "../../store/tallies.ts";
import { DAY, HOUR, iso, seconds } from "../../support/clock.ts";
import { MAX_ATTEMPTS } from "../../sync/read-queue.ts";
import { progressOf } from "../../sync/sweeps/progress.ts";
import { loadSweeps } from "../../sync/sweeps/state.ts";
import type { Sync } from "../../sync/sync.ts";
import type { MirrorStatus, SweepStatus } from "./schema.ts";

/** Long enough for a daily sweep to report the record again if it is still unreadable. */
const UNREADABLE_FOR_MS = DAY + HOUR;
const PARKED = `reads WHERE error IS NOT NULL AND attempts >= ${MAX_ATTEMPTS}`;

function sweepStatus(store: Store, { schedule, budget }: Sync, sweep: SweepRow): SweepStatus {
  const now = store.now();
  const { requestsLeft, ...progress } = progressOf(store, sweep);
  const dueAt = schedule.dueAt(sweep);
  const isStuck = sweep.phase === "reading" && progress.reads_waiting === 0 && progress.reads_failing > 0;
  const isRunning = sweep.phase !== "idle" && !isStuck;
  const resting = isStuck || sweep.error !== null ? "failed" : "idle";
  return {
    name: sweep.name,
    schedule: schedule.patterns[sweep.name],
    state: isRunning ? "running" : dueAt <= now ? "due" : resting,
    succeeded_at: sweep.succeeded_at,
    next_at: Number.isFinite(dueAt) ? iso(store.timeline.toWall(Math.max(dueAt, now))) : null,
    overdue_seconds: isRunning ? seconds(now - Math.max(dueAt, sweep.started_ms ?? now)) : 0,
    backfilled: sweep.backfilled === 1,
    ...progress,
    seconds_left: isRunning && requestsLeft !== null ? seconds(budget.timeFor(requestsLeft)) : null,
    error: sweep.error,
  };
}

function stateOf(store: Store, { health, budget }: Sync): MirrorStatus["state"] {
  if (health.isKeyRefused) return "key_refused";
  if (health.outage) return "outage";
  return budget.pausedUntil > store.now() ? "rate_limited" : "reading";
}

export function mirrorStatus(store: Store, sync: Sync): MirrorStatus {
  const { budget, health, mirror } = sync;
  const now = store.now();
  const sweeps = loadSweeps(store);
  return {
    state: stateOf(store, sync),
    outage: health.outage && { seconds: seconds(now - health.outage.sinceMs), reason: health.outage.reason },
    budget: WINDOWS.map((window) => ({ window, used: budget.used(window), limit: budget.limit(window) })),
    fit: sync.fit(),
    // The rows are missing until the first write, which may be waiting for a lock.
    sweeps: SWEEP_NAMES.filter((name) => name in sweeps).map((name) => sweepStatus(store, sync, sweeps[name])),
    caught_by_sweeps: RESOURCES.map((resource) => ({
      resource,
      last_day: talliedSince(store, resource, DAY),
      last_week: talliedSince(store, resource, 7 * DAY),
    })),
    parked: { count: store.count(PARKED), examples: store.all(`SELECT kind, key, error FROM ${PARKED} LIMIT 5`) },
    held_deletions: RESOURCES.map((resource) => ({ resource, count: heldDeletions(store, resource) })).filter(
      ({ count }) => count > 0,
    ),
    unreadable: [...mirror.unreadable.values()]
      .filter(({ seenMs }) => now - seenMs < UNREADABLE_FOR_MS)
      .map(({ resource, id, reason }) => ({ resource, id, reason })),
    repairs: store.all(
      `SELECT repair_of AS location, sum(error IS NULL OR failures = 0) AS reads_waiting, max(error) AS error
       FROM reads WHERE repair_of IS NOT NULL GROUP BY repair_of`,
    ),
  };
}
