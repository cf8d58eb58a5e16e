import { isDeepStrictEqual } from "node:util";
import { DAY, MINUTE } from "../lib/clock.ts";
import { NEVER, type Ticks } from "../lib/cron.ts";
import type { Store } from "./store.ts";

/** If the clock is further than this behind the last run, it is assumed to be right now and to have been wrong then. */
const LONGEST_STEP_BACK_MS = DAY;

/** All times are wall time. */
interface ScheduleState {
  /** Every tick up to this time has been served. */
  servedThrough: number;
  /** The pattern and the zone that it was served under. Null if they were not known. */
  rule: string | null;
  /** Set while the clock is far behind `servedThrough`. Ticks then count from here, so that the job is not silenced. */
  behindSince?: number;
}

/**
 * When a job with a cron pattern is due. Each tick is served once, at its wall time, whatever the clock does. However
 * many ticks pass while the machine is off, one run makes up for them.
 */
export class Schedule {
  private readonly key: string;

  /** `name` is what the last run is remembered under. `ticks` is null for a job whose settings cannot be read. */
  constructor(
    private readonly store: Store,
    name: string,
    private readonly ticks: Ticks | null,
  ) {
    this.key = `ran:${name}`;
  }

  get hasRun(): boolean {
    return this.saved() !== undefined;
  }

  /** The first tick that has not been served, or `NEVER`. A job that has never run is due now. */
  dueAt(): number {
    return this.tickAfter(this.current());
  }

  /**
   * How long a worker should rest: 0 if a run is due. Timers do not notice when the wall clock is stepped, so a long wait
   * is cut short at `atMostMs`. It stores what it finds changed, so call it outside a transaction.
   */
  waitMs(atMostMs = 15 * MINUTE): number {
    const { store } = this;
    const saved = this.saved();
    const state = this.current(saved);
    if (!isDeepStrictEqual(state, saved)) store.write(() => store.remember(this.key, state));
    const dueAt = this.tickAfter(state);
    return dueAt === NEVER ? NEVER : Math.min(Math.max(0, dueAt - store.clock.now()), atMostMs);
  }

  /** Has a new job wait for its first tick. */
  startCounting(): void {
    if (!this.hasRun) this.store.write(() => this.markServed(this.store.clock.now()));
  }

  /**
   * `startedAt` is when the run began. Call it in the transaction that stores the run's outcome, so that a run which
   * was cut short is made again.
   */
  markServed(startedAt: number): void {
    const state = this.current() ?? { servedThrough: startedAt, rule: this.rule };
    this.store.remember(this.key, servedAt(state, startedAt));
  }

  private get rule(): string | null {
    return this.ticks && `${this.ticks.pattern} ${this.ticks.timezone}`;
  }

  private tickAfter(state: ScheduleState | undefined): number {
    if (!this.ticks || this.ticks.isOff) return NEVER;
    return state ? this.ticks.after(state.behindSince ?? state.servedThrough) : this.store.clock.now();
  }

  private saved(): ScheduleState | undefined {
    const saved = this.store.recall<ScheduleState | number>(this.key);
    // Formats up to 3 hold the last run in steady time.
    return typeof saved === "number" ? { servedThrough: this.store.steadyTime.toWall(saved), rule: null } : saved;
  }

  /** The saved state, allowing for the clock and the pattern as they are now. */
  private current(saved = this.saved()): ScheduleState | undefined {
    if (!saved) return undefined;
    const now = this.store.clock.now();
    const { servedThrough, behindSince } = saved;
    const state: ScheduleState = { servedThrough, rule: this.rule ?? saved.rule };
    const isFarBehind = (time: number): boolean => time - now > LONGEST_STEP_BACK_MS;
    if (isFarBehind(behindSince ?? servedThrough)) state.behindSince = now;
    else if (behindSince !== undefined && now < servedThrough) state.behindSince = behindSince;
    // A changed pattern waits for its first tick after the change.
    return saved.rule !== null && saved.rule !== state.rule ? servedAt(state, now) : state;
  }
}

/** `servedThrough` never moves back: if it is the present clock that is wrong, it holds again once that is put right. */
function servedAt(state: ScheduleState, time: number): ScheduleState {
  if (state.behindSince !== undefined) return { ...state, behindSince: Math.max(state.behindSince, time) };
  return { ...state, servedThrough: Math.max(state.servedThrough, time) };
}
