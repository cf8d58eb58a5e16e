import { type Limits, WINDOW_MS, WINDOWS, type Window } from "../provider/plans.ts";

/** Counts against a plan in calendar windows, as the provider does. */
export class Meter {
  private readonly counts = new Map<Window, { endsAt: number; used: number }>();

  constructor(readonly limits: Limits) {}

  usage(window: Window, now: number): { endsAt: number; used: number } {
    const endsAt = (Math.floor(now / WINDOW_MS[window]) + 1) * WINDOW_MS[window];
    const count = this.counts.get(window);
    if (count?.endsAt === endsAt) return count;
    const fresh = { endsAt, used: 0 };
    this.counts.set(window, fresh);
    return fresh;
  }

  /** Counts one and returns null, or returns the window that is full. */
  take(now: number): Window | null {
    const full = WINDOWS.findLast((window) => this.usage(window, now).used >= this.limits[window]);
    if (!full) for (const window of WINDOWS) this.usage(window, now).used++;
    return full ?? null;
  }
}
