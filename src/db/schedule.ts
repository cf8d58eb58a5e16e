import { Cron } from "croner";
import type { Store } from "./store.ts";

const NEVER = Number.POSITIVE_INFINITY;

/**
 * When a job with a cron pattern is due. However many ticks pass while the machine is off, one run makes up for them.
 * croner only works out the ticks. The waiting is done in steady time, which a step of the wall clock does not disturb.
 */
export class Schedule {
  private readonly cron: Cron | null;
  private readonly key: string;

  /** `name` is what the last run is remembered under. The pattern may be "off". */
  constructor(
    private readonly store: Store,
    name: string,
    pattern: string,
    timezone: string,
  ) {
    this.cron = pattern === "off" ? null : new Cron(pattern, { timezone });
    this.key = `ran:${name}`;
  }

  /** In steady time. Undefined until the first `markRun`. */
  lastRunAt(): number | undefined {
    return this.store.recall<number>(this.key);
  }

  /** In steady time: the first tick after the last run. A job that has never run is due now. */
  dueAt(): number {
    if (!this.cron) return NEVER;
    const lastMs = this.lastRunAt();
    if (lastMs === undefined) return this.store.now();
    const lastWall = this.store.timeline.toWall(lastMs);
    const next = this.cron.nextRun(new Date(lastWall));
    return next ? lastMs + next.getTime() - lastWall : NEVER;
  }

  /** How long a worker should rest: 0 if a run is due. */
  waitMs(): number {
    return Math.max(0, this.dueAt() - this.store.now());
  }

  /**
   * Call it in the transaction that stores the run's outcome, so that a run which was cut short is made again.
   * To have a new job wait for its first tick, call it when `lastRunAt` is undefined.
   */
  markRun(): void {
    this.store.remember(this.key, this.store.now());
  }
}
