import { type Clock, DAY, SECOND } from "../lib/clock.ts";

const SMALLEST_STEP_MS = 2 * SECOND;
const SAVE_EVERY_MS = 10 * SECOND;
const REMEMBERED_LEAPS = 20;

export interface SavedSteadyTime {
  steady: number;
  offset: number;
  leaps: { at: number; by: number }[];
}

/**
 * Steady time: the wall clock with its steps taken out. Every stored deadline uses it, so that a Pi which boots two
 * weeks slow and is then corrected neither hurries nor stalls anything. On a good clock it equals Unix time.
 */
export class SteadyTime {
  private offset: number;
  private leaps: SavedSteadyTime["leaps"];
  private latest: number;
  private lastGap: number;

  constructor(
    private readonly clock: Clock,
    private saved: SavedSteadyTime | undefined,
  ) {
    const wall = clock.now();
    this.offset = saved?.offset ?? 0;
    this.leaps = saved?.leaps ?? [];
    // A clock that reads earlier than the last save cannot say how long we were down, so assume no time at all.
    if (saved && wall - this.offset < saved.steady) this.offset = wall - saved.steady - SAVE_EVERY_MS;
    this.latest = wall - this.offset;
    this.lastGap = wall - clock.monotonic();
    // A long stop looks the same as a slow clock that was corrected meanwhile, so it does not count towards any row's
    // age.
    const stoppedMs = this.latest - (saved?.steady ?? this.latest);
    if (stoppedMs > DAY) this.noteLeap(this.latest, stoppedMs);
  }

  now(): number {
    const wall = this.clock.now();
    const gap = wall - this.clock.monotonic();
    const step = Math.round(gap - this.lastGap);
    this.lastGap = gap;
    if (Math.abs(step) >= SMALLEST_STEP_MS) {
      this.offset += step;
      if (step > 0) this.noteLeap(wall - this.offset, step);
    }
    this.latest = Math.max(this.latest, wall - this.offset);
    return this.latest;
  }

  toWall(steadyMs: number): number {
    return steadyMs + this.offset;
  }

  /**
   * A row stamped before the returned wall time is certainly `ageMs` old, even if the clock has jumped forward since.
   */
  stampedBefore(ageMs: number): number {
    return this.toWall(this.runningAgo(ageMs));
  }

  /** The steady time that was at least `ageMs` of running ago. Long stops, and leaps of the clock, do not count. */
  runningAgo(ageMs: number): number {
    // Going back over one stop can bring an earlier one within reach.
    return this.leaps.reduceRight((then, { at, by }) => (at > then ? then - by : then), this.now() - ageMs);
  }

  /** What to store with the transaction in hand, if anything. */
  unsaved(): SavedSteadyTime | null {
    const steady = this.now();
    if (this.saved?.offset === this.offset && steady - this.saved.steady < SAVE_EVERY_MS) return null;
    return { steady, offset: this.offset, leaps: this.leaps };
  }

  markSaved(saved: SavedSteadyTime): void {
    this.saved = saved;
  }

  private noteLeap(at: number, by: number): void {
    this.leaps = [...this.leaps, { at, by }].slice(-REMEMBERED_LEAPS);
  }
}
