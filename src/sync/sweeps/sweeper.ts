import type { ProviderError } from "../../provider/failures.ts";
import { SWEEP_NAMES, type SweepName, type SweepRow } from "../../store/schema.ts";
import { SECOND } from "../../support/clock.ts";
import { duration } from "../../support/text.ts";
import { IDLE } from "../../support/worker.ts";
import type { Budget } from "../budget.ts";
import type { Candidate, Context, Job } from "../job.ts";
import { retryWaitMs } from "../retries.ts";
import type { Schedule } from "../schedule.ts";
import { PLANS, queueSlice } from "./plans.ts";
import { progressOf } from "./progress.ts";
import { loadSweeps, type Sweeps, updateSweep } from "./state.ts";
import type { Walk, Walked } from "./walks.ts";

const ATTEMPTS_PER_PAGE = 3;
const REPORT_EVERY_MS = 30 * SECOND;
const NO_FAILURES = { failures: 0, attempts: 0, failed_ms: null } as const;

/** Moves each sweep through its run. Every step is stored, so a run resumes wherever a restart finds it. */
export class Sweeper {
  private readonly reportedMs = new Map<SweepName, number>();

  constructor(
    private readonly context: Context,
    private readonly schedule: Schedule,
    private readonly budget: Budget,
  ) {}

  /** Takes one step that needs no request and returns 0, or returns how long until a sweep is next due. */
  advance(): number {
    const { store } = this.context;
    const sweeps = loadSweeps(store);
    let restMs = IDLE;
    for (const name of SWEEP_NAMES) {
      const sweep = sweeps[name];
      const dueInMs = this.schedule.dueAt(sweep) - store.now();
      const step = this.stepFor(sweep, dueInMs <= 0 && !this.mustWait(name, sweeps));
      if (step) {
        store.write(step);
        return 0;
      }
      if (dueInMs > 0) restMs = Math.min(restMs, dueInMs);
    }
    return restMs;
  }

  /** The next page of each walk. */
  candidates(): Candidate[] {
    return this.context.store.all<SweepRow>("SELECT * FROM sweeps WHERE phase = 'walking'").map((sweep) => ({
      name: `sweep ${sweep.name}`,
      priority: PLANS[sweep.name].priority,
      dueMs: sweep.due_ms ?? 0,
      take: () => this.pageJob(sweep, PLANS[sweep.name].walk as Walk),
    }));
  }

  private stepFor(sweep: SweepRow, isDue: boolean): (() => void) | null {
    const { store } = this.context;
    if (sweep.phase === "walking") return null;
    if (sweep.phase === "queueing") return () => this.queue(sweep);
    if (sweep.phase === "reading") {
      const waiting = "FROM reads WHERE swept = 1 AND kind = ?";
      const kind = PLANS[sweep.name].reads?.kind ?? "";
      if (store.get(`SELECT 1 ${waiting} AND failures = 0`, kind)) {
        this.report(sweep);
        return null;
      }
      // Reads that are failing deny the run its success, but do not hold up the next one.
      const error = store.value<string>(`SELECT error ${waiting} LIMIT 1`, kind);
      if (error === null) return () => this.conclude(sweep);
      if (error !== sweep.error || !sweep.backfilled)
        return () => updateSweep(store, sweep.name, { error, backfilled: 1 });
    }
    return isDue ? () => this.start(sweep) : null;
  }

  private mustWait(name: SweepName, { locations, reviews_full: full }: Sweeps): boolean {
    // Beside the backfill, every page would look new and be read twice.
    if (name === "reviews") {
      return (
        !full.backfilled && (full.phase !== "idle" || (full.started_ms === null && !this.schedule.isOff(full.name)))
      );
    }
    const needsLocations = name === "listings" || name === "posts" || name === "stats";
    return needsLocations && !locations.backfilled && locations.phase === "walking";
  }

  private start({ name }: SweepRow): void {
    const now = this.context.store.now();
    this.context.queue.dropParkedOfInactive();
    const phase = PLANS[name].walk ? "walking" : "queueing";
    const blank = { position: null, flawed: 0, pages: 0, expected_pages: null, wanted_ms: null, ...NO_FAILURES };
    updateSweep(this.context.store, name, { phase, started_ms: now, due_ms: now, ...blank });
  }

  private queue(sweep: SweepRow): void {
    const position = queueSlice(this.context, sweep);
    updateSweep(this.context.store, sweep.name, { position, phase: position === null ? "reading" : "queueing" });
  }

  private conclude({ name, flawed, backfilled, started_ms }: SweepRow): void {
    const { store, log } = this.context;
    const success = flawed ? {} : { succeeded_at: store.stamp(), covered_ms: started_ms, error: null };
    updateSweep(store, name, { phase: "idle", backfilled: 1, ...success });
    if (!backfilled) log.info({ sweep: name }, `backfill of ${name} is complete`);
  }

  private pageJob(sweep: SweepRow, walk: Walk): Job {
    return {
      failedMs: sweep.failed_ms,
      request: async (client) => {
        const save = await walk(this.context, client, sweep);
        return () => this.turnPage(sweep, save());
      },
      fail: (error, isOwnFault) => this.failPage(sweep, error, isOwnFault),
    };
  }

  private turnPage(sweep: SweepRow, { next, expectedPages, error }: Walked): void {
    const { store } = this.context;
    // Errors beside the data are retried like any other. If they persist, the pages beyond are still worth having.
    if (error && sweep.attempts + 1 < ATTEMPTS_PER_PAGE) {
      this.failPage(sweep, error, true);
      return;
    }
    const fields: Partial<SweepRow> = {
      phase: next ? "walking" : "queueing",
      position: next && JSON.stringify(next),
      pages: sweep.pages + 1,
      expected_pages: expectedPages,
      due_ms: store.now(),
      ...NO_FAILURES,
      ...(error && { flawed: 1, error: error.message }),
    };
    updateSweep(store, sweep.name, fields);
    if (next) this.report({ ...sweep, ...fields });
  }

  private failPage({ name, failures, attempts }: SweepRow, error: ProviderError, isOwnFault: boolean): void {
    const { store, log } = this.context;
    const givesUp = attempts + Number(isOwnFault) >= ATTEMPTS_PER_PAGE;
    if (givesUp) log.warn({ reason: error.message }, `the ${name} sweep failed, and starts over at its next tick`);
    updateSweep(store, name, {
      phase: givesUp ? "idle" : "walking",
      failures: failures + 1,
      attempts: attempts + Number(isOwnFault),
      failed_ms: store.now(),
      due_ms: store.now() + retryWaitMs(failures + 1),
      ...(givesUp && { error: error.message }),
    });
  }

  private report(sweep: SweepRow): void {
    const { store, log } = this.context;
    if (sweep.backfilled || store.now() - (this.reportedMs.get(sweep.name) ?? 0) < REPORT_EVERY_MS) return;
    this.reportedMs.set(sweep.name, store.now());
    const { requestsLeft, ...progress } = progressOf(store, sweep);
    const time_left = requestsLeft === null ? null : duration(this.budget.timeFor(requestsLeft));
    log.info({ sweep: sweep.name, ...progress, time_left }, `backfilling ${sweep.name}`);
  }
}
