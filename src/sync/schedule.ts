import { Cron } from "croner";
import { SWEEP_NAMES, type SweepName, type SweepRow } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import { MINUTE } from "../support/clock.ts";

export const DEFAULT_PATTERNS: Record<SweepName, string> = {
  locations: "*/15 * * * *",
  connections: "*/15 * * * *",
  reviews: "*/15 * * * *",
  reviews_full: "20 3 * * *",
  listings: "5 * * * *",
  posts: "35 * * * *",
  stats: "50 4 * * *",
};

export type Patterns = Record<SweepName, string> & { timezone: string };

/** The sweeps that run whenever events could have been missed. */
const CATCH_UP: SweepName[] = ["locations", "connections", "reviews", "listings", "posts"];
/** Three catch-ups may come back to back, as they do while setting up. After that they are spaced out. */
const CATCH_UP_BURST = 3;
const CATCH_UP_SPACING_MS = 30 * MINUTE;
const FORWARD_SPACING_MS = 15 * MINUTE;
const NEVER = Number.POSITIVE_INFINITY;

/**
 * When each sweep is due: by its pattern, or sooner for a reason. croner only works out the ticks. The waiting is done
 * in steady time, which a step of the wall clock does not disturb.
 */
export class Schedule {
  private readonly crons: Map<SweepName, Cron>;
  /** Working out a tick in a time zone is slow, and it is asked for before every request. */
  private readonly ticks = new Map<SweepName, { afterWall: number; inMs: number }>();

  constructor(
    private readonly store: Store,
    readonly patterns: Patterns,
  ) {
    const { timezone } = patterns;
    this.crons = new Map(
      SWEEP_NAMES.filter((name) => patterns[name] !== "off").map((name) => [
        name,
        new Cron(patterns[name], { timezone }),
      ]),
    );
  }

  isOff(name: SweepName): boolean {
    return !this.crons.has(name);
  }

  dueAt(sweep: SweepRow): number {
    if (this.isOff(sweep.name)) return sweep.wanted_ms ?? NEVER;
    return Math.min(
      sweep.wanted_ms ?? NEVER,
      sweep.started_ms === null ? 0 : this.tickAfter(sweep.name, sweep.started_ms),
    );
  }

  /** Has the sweep run at that time at the latest, even if it is off. */
  want(name: SweepName, atMs = this.store.now()): void {
    this.store.run(
      `INSERT INTO sweeps (name, wanted_ms) VALUES (?, ?)
       ON CONFLICT DO UPDATE SET wanted_ms = min(coalesce(wanted_ms, excluded.wanted_ms), excluded.wanted_ms)`,
      name,
      atMs,
    );
    this.store.announce("reads");
  }

  /** For an event that lacks the id it needs. */
  bringForward(name: SweepName): void {
    const now = this.store.now();
    const lastMs = this.store.value<number>("SELECT forwarded_ms FROM sweeps WHERE name = ?", name);
    if (this.isOff(name)) return;
    const isWaiting = this.store.count("sweeps WHERE name = ? AND wanted_ms <= forwarded_ms", name) > 0;
    if (isWaiting) return;
    const atMs = lastMs === null ? now : Math.max(now, lastMs > now ? lastMs : lastMs + FORWARD_SPACING_MS);
    this.want(name, atMs);
    this.store.run("UPDATE sweeps SET forwarded_ms = ? WHERE name = ?", atMs, name);
  }

  /** For a stop, a storage fault or a handshake. A crash loop or a replayed handshake only gets it deferred. */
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
    for (const name of CATCH_UP) if (!this.isOff(name)) this.want(name, atMs);
  }

  private tickAfter(name: SweepName, steadyMs: number): number {
    const afterWall = this.store.timeline.toWall(steadyMs);
    let tick = this.ticks.get(name);
    if (tick?.afterWall !== afterWall) {
      const next = this.crons.get(name)?.nextRun(new Date(afterWall));
      tick = { afterWall, inMs: next ? next.getTime() - afterWall : NEVER };
      this.ticks.set(name, tick);
    }
    return steadyMs + tick.inMs;
  }
}
