import type { Allowance } from "../provider/client.ts";
import { type Limits, WINDOW_MS, WINDOWS, type Window } from "../provider/plans.ts";
import type { Store } from "../store/store.ts";
import { DAY, SECOND } from "../support/clock.ts";
import type { Lane } from "./priority.ts";

/** The provider counts a request a little later than we do. */
const MARGIN_MS = SECOND;

/** Our part of one of the plan's limits. */
export function shareOf(limit: number, share: number): number {
  return Math.max(1, Math.floor(limit * share + 1e-9));
}

/** The most that one lane may take, which leaves a quarter for the other. */
export function laneLimit(limit: number): number {
  return Math.max(1, limit - Math.ceil(limit / 4));
}

/** Sliding windows over the requests made, kept in the database so that a restart forgets none. */
export class Budget {
  /** Limits that the provider's headers state, in case the settings claim a larger plan. */
  private readonly stated: Partial<Limits> = {};

  constructor(
    private readonly store: Store,
    private readonly plan: Limits,
    private readonly share: number,
  ) {}

  limit(window: Window): number {
    return shareOf(Math.min(this.plan[window], this.stated[window] ?? Number.POSITIVE_INFINITY), this.share);
  }

  /** Until when the provider has told us to stop. */
  get pausedUntil(): number {
    return this.store.recall("reads_paused_until") ?? 0;
  }

  /** The earliest time that the lane may make a request. */
  readyAt(lane: Lane): number {
    let readyAt = this.pausedUntil;
    for (const window of WINDOWS) {
      const limit = this.limit(window);
      // The request that has to leave the window before another may enter it.
      const blocking = this.store.value<number>(
        `SELECT max(at_ms) FROM (
           SELECT at_ms FROM requests WHERE id = (SELECT max(id) FROM requests) + 1 - @limit
           UNION ALL
           SELECT at_ms FROM requests
           WHERE lane = @lane AND number = (SELECT max(number) FROM requests WHERE lane = @lane) + 1 - @laneLimit)`,
        { lane, limit, laneLimit: laneLimit(limit) },
      );
      if (blocking !== null) readyAt = Math.max(readyAt, blocking + WINDOW_MS[window] + MARGIN_MS);
    }
    return readyAt;
  }

  /** Commit this before sending, so that a crash cannot hide the request. */
  spend(lane: Lane): void {
    const now = this.store.now();
    this.store.run(
      `INSERT INTO requests (lane, number, at_ms)
       VALUES (@lane, (SELECT coalesce(max(number), 0) + 1 FROM requests WHERE lane = @lane), @now)`,
      { lane, now },
    );
    // Two out for each one in keeps the table at a day's worth.
    const expired = "SELECT id FROM (SELECT id, at_ms FROM requests ORDER BY id LIMIT 2) WHERE at_ms < ?";
    this.store.run(`DELETE FROM requests WHERE id IN (${expired})`, now - DAY - MARGIN_MS);
  }

  /** The request in flight is over. It may have reached the provider at any moment until now. */
  settle(allowances: Allowance[]): void {
    this.store.run("UPDATE requests SET at_ms = ? WHERE id = (SELECT max(id) FROM requests)", this.store.now());
    for (const { window, limit, remaining, resetsInMs } of allowances) {
      if (limit) this.stated[window] = limit;
      // The account's other programs have used up the rest.
      if (remaining === 0) this.pause(Math.min(resetsInMs ?? WINDOW_MS.minute, WINDOW_MS[window]));
    }
  }

  pause(waitMs: number): void {
    this.store.remember("reads_paused_until", Math.max(this.pausedUntil, this.store.now() + waitMs + MARGIN_MS));
  }

  used(window: Window): number {
    const since = this.store.now() - WINDOW_MS[window];
    const last = this.store.value<number>("SELECT max(id) FROM requests") ?? 0;
    // Ids and times rise together, so a binary search counts a large day without an index or a scan.
    let [low, high] = [this.store.value<number>("SELECT min(id) FROM requests") ?? 1, last + 1];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      const at = this.store.value<number>("SELECT at_ms FROM requests WHERE id = ?", middle) ?? 0;
      if (at > since) high = middle;
      else low = middle + 1;
    }
    return last + 1 - low;
  }

  /** How long sweeps need to make this many requests, starting from empty windows. */
  timeFor(requests: number): number {
    const times = WINDOWS.map((window) => {
      const limit = laneLimit(this.limit(window));
      return window === "minute" || requests > limit ? (requests / limit) * WINDOW_MS[window] : 0;
    });
    return Math.max(...times);
  }
}
