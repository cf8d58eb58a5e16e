// Works out when each sweep is due, starts it, and follows it to its end.

import { and, eq, gt, isNotNull } from "drizzle-orm";
import { counter, given, prepared } from "../../db/queries.ts";
import { type ReadRow, reads, type SweepRow } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { MINUTE, SECOND } from "../../lib/clock.ts";
import { NEVER, Ticks } from "../../lib/cron.ts";
import { duration } from "../../lib/text.ts";
import { IDLE } from "../../lib/worker.ts";
import type { ReadContext, ReadKind, Sweep } from "./resource.ts";
import { loadSweeps, updateSweep } from "./sweep-state.ts";

/** A cron pattern or "off" under each sweep's name. */
export type Patterns = Record<string, string> & { timezone: string };

/** Three catch-ups may come back to back, as they do while setting up. After that they are spaced out. */
const CATCH_UP_BURST = 3;
const CATCH_UP_SPACING_MS = 30 * MINUTE;
const FORWARD_SPACING_MS = 15 * MINUTE;

/**
 * When each sweep is due: by its pattern, or sooner for a reason. Unlike a report, a sweep is harmless to repeat and must
 * never fall silent, so it counts from its last start in steady time, which a step of the wall clock does not disturb.
 */
export class SweepPlanner {
  private readonly ticks: Map<string, Ticks>;

  constructor(
    private readonly store: Store,
    private readonly sweeps: readonly Sweep[],
    readonly patterns: Patterns,
  ) {
    this.ticks = new Map(sweeps.map(({ name }) => [name, new Ticks(patterns[name] ?? "off", patterns.timezone)]));
  }

  isOff(name: string): boolean {
    return this.ticks.get(name)?.isOff ?? true;
  }

  dueAt(sweep: SweepRow): number {
    if (this.isOff(sweep.name)) return sweep.wanted_ms ?? NEVER;
    return Math.min(
      sweep.wanted_ms ?? NEVER,
      sweep.started_ms === null ? 0 : this.tickAfter(sweep.name, sweep.started_ms),
    );
  }

  /** Has the sweep run at that time at the latest, even if it is off. */
  want(name: string, atMs = this.store.now()): void {
    updateSweep(this.store, name, { wanted_ms: Math.min(loadSweeps(this.store)[name]?.wanted_ms ?? atMs, atMs) });
    this.store.announce("reads");
  }

  /** Runs the sweep early, for an event that lacks the id needed to read its record directly. */
  bringForward(name: string): void {
    const now = this.store.now();
    const { forwarded_ms: lastMs = null, wanted_ms: wantedMs = null } = loadSweeps(this.store)[name] ?? {};
    const isWaiting = lastMs !== null && wantedMs !== null && wantedMs <= lastMs;
    if (this.isOff(name) || isWaiting) return;
    const atMs = lastMs === null ? now : Math.max(now, lastMs > now ? lastMs : lastMs + FORWARD_SPACING_MS);
    this.want(name, atMs);
    updateSweep(this.store, name, { forwarded_ms: atMs });
  }

  /**
   * Runs the sweeps that look for missed events, after a stop, a storage fault or a handshake. Catch-ups are spaced
   * out, so that a crash loop or a replayed handshake cannot use up the budget.
   */
  catchUp(): void {
    const now = this.store.now();
    let { atMs, refilledMs } = this.store.recall<{ atMs: number; refilledMs: number }>("catch_up") ?? {
      atMs: 0,
      refilledMs: 0,
    };
    if (atMs <= now) {
      atMs = Math.max(now, refilledMs - (CATCH_UP_BURST - 1) * CATCH_UP_SPACING_MS);
      refilledMs = Math.max(now, refilledMs) + CATCH_UP_SPACING_MS;
      this.store.remember("catch_up", { atMs, refilledMs });
    }
    for (const { name, catchesUp } of this.sweeps) if (catchesUp && !this.isOff(name)) this.want(name, atMs);
  }

  tickAfter(name: string, steadyMs: number): number {
    const afterWall = this.store.steadyTime.toWall(steadyMs);
    return steadyMs + (this.ticks.get(name)?.after(afterWall) ?? NEVER) - afterWall;
  }
}

const REPORT_EVERY_MS = 30 * SECOND;

interface SweepProgress {
  pages_done: number;
  pages_expected: number | null;
  reads_waiting: number;
  reads_failing: number;
  isWalking: boolean;
  /**
   * The time left for the walk, or once that has ended for the reads that it asked for. Null if there is no telling.
   */
  msLeft: number | null;
}

const isAwaited = and(isNotNull(reads.sweep), eq(reads.sweep, given("name")));
const countWaiting = counter(reads, and(isAwaited, eq(reads.failures, 0)));
const countFailing = counter(reads, and(isAwaited, gt(reads.failures, 0)));
/** The reads that have failed only with all the others, as in an outage. */
const countBlocked = counter(reads, and(isAwaited, eq(reads.attempts, 0)));
const healthiestRead = prepared((db) => db.select().from(reads).where(isAwaited).orderBy(reads.failures));

/** Starts each sweep when it is due, and concludes it when its reads are done. A restart interrupts neither. */
export class Sweeper {
  private readonly reportedMs = new Map<string, number>();

  constructor(
    private readonly context: ReadContext,
    private readonly kinds: ReadonlyMap<string, ReadKind>,
    private readonly planner: SweepPlanner,
  ) {}

  /** Takes one step and returns 0, or returns how long until a sweep is next due. */
  advance(): number {
    const { store, sweeps } = this.context;
    const rows = loadSweeps(store);
    const rowless = sweeps.filter(({ name }) => !rows[name]);
    if (rowless.length > 0) {
      store.write(() => rowless.map(({ name }) => updateSweep(store, name)));
      return 0;
    }
    let restMs = IDLE;
    for (const sweep of sweeps) {
      const row = rows[sweep.name] as SweepRow;
      const dueInMs = this.planner.dueAt(row) - store.now();
      const isDue = dueInMs <= 0 && !this.isOnFirstRun(rows[sweep.after ?? ""]);
      const step = this.stepFor(sweep, row, isDue);
      if (step) {
        store.write(step);
        return 0;
      }
      if (dueInMs > 0) restMs = Math.min(restMs, dueInMs);
    }
    return restMs;
  }

  progressOf(sweep: Sweep, { name, pages, expected_pages }: SweepRow): SweepProgress {
    const { store } = this.context;
    const isWalking = this.walkOf(sweep) !== undefined;
    const waiting = isWalking ? 0 : countWaiting(store, { name });
    const failing = isWalking ? 0 : countFailing(store, { name });
    const next = waiting > 0 ? healthiestRead(store).get({ name }) : undefined;
    const each = this.kinds.get(next?.kind ?? "")?.requests ?? 1;
    const requestsLeft = isWalking ? expected_pages && expected_pages - pages : Math.ceil(waiting * each);
    return {
      pages_done: pages,
      pages_expected: expected_pages,
      reads_waiting: waiting,
      reads_failing: failing,
      isWalking,
      msLeft: requestsLeft === null ? null : this.context.budget.timeFor(requestsLeft),
    };
  }

  private walkOf({ name, kind, keys }: Sweep): ReadRow | undefined {
    const read = keys ? undefined : this.context.queue.find(kind.name, "");
    return read?.sweep === name ? read : undefined;
  }

  private stepFor(sweep: Sweep, row: SweepRow, isDue: boolean): (() => void) | null {
    const { store } = this.context;
    if (row.phase === "reading") {
      const walk = this.walkOf(sweep);
      if (walk?.state === "parked") return () => this.abandon(row, walk);
      const read = healthiestRead(store).get(row);
      if (!read) return () => this.conclude(row);
      if (walk || read.failures === 0) {
        this.report(sweep, row);
        return null;
      }
      // A run with failing reads does not count as a success, but it does not delay the next run.
      const { error } = read;
      if (error !== row.error || !row.backfilled) return () => updateSweep(store, row.name, { error, backfilled: 1 });
      if (row.read_ms !== row.started_ms && !row.flawed && countBlocked(store, row) === 0)
        return () => updateSweep(store, row.name, { read_ms: row.started_ms });
    }
    return isDue ? () => this.start(sweep) : null;
  }

  private isOnFirstRun(row: SweepRow | undefined): boolean {
    if (!row || row.backfilled) return false;
    return row.phase !== "idle" || (row.started_ms === null && !this.planner.isOff(row.name));
  }

  private start({ name, kind, keys, priority }: Sweep): void {
    const { store, queue } = this.context;
    const dependent = [...this.kinds.values()].filter(({ standing }) => standing).map((each) => each.name);
    queue.dropAbandoned(dependent, (read) => this.kinds.get(read.kind)?.standing?.(store, read.key) === "inactive");
    const blank = { flawed: 0, pages: 0, expected_pages: null, wanted_ms: null };
    updateSweep(store, name, { phase: "reading", started_ms: store.now(), ...blank });
    for (const key of keys?.(store) ?? [""]) queue.ask({ kind, key, priority, sweep: name });
  }

  private abandon({ name }: SweepRow, walk: ReadRow): void {
    const { store, queue, log } = this.context;
    log.warn({ reason: walk.error }, `the ${name} sweep failed, and starts over at its next tick`);
    queue.drop(walk);
    updateSweep(store, name, { flawed: 1, error: walk.error });
  }

  private conclude({ name, flawed, backfilled, started_ms }: SweepRow): void {
    const { store, log } = this.context;
    const success = {
      succeeded_at: store.stamp(),
      covered_ms: started_ms,
      read_ms: started_ms,
      error: null,
      backfilled: 1,
    };
    updateSweep(store, name, { phase: "idle", ...(!flawed && success) });
    if (!flawed && !backfilled) log.info({ sweep: name }, `backfill of ${name} is complete`);
  }

  private report(sweep: Sweep, row: SweepRow): void {
    const { store, log } = this.context;
    const isTooSoon = store.now() - (this.reportedMs.get(row.name) ?? 0) < REPORT_EVERY_MS;
    if (row.backfilled || isTooSoon || (!sweep.keys && row.pages === 0)) return;
    this.reportedMs.set(row.name, store.now());
    const { msLeft, isWalking, ...progress } = this.progressOf(sweep, row);
    const time_left = msLeft === null ? null : duration(msLeft);
    log.info({ sweep: row.name, ...progress, time_left }, `backfilling ${row.name}`);
  }
}
