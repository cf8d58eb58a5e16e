import type { SweepRow } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { MINUTE } from "../../lib/clock.ts";
import { NEVER, Ticks } from "../../lib/cron.ts";
import type { Sweep } from "./resource.ts";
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

  private tickAfter(name: string, steadyMs: number): number {
    const afterWall = this.store.steadyTime.toWall(steadyMs);
    return steadyMs + (this.ticks.get(name)?.after(afterWall) ?? NEVER) - afterWall;
  }
}
