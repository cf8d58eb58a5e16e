import { and, desc, eq, lt, lte, min, sql } from "drizzle-orm";
import { given, lookupBy, prepared } from "../../db/queries.ts";
import { requests } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { DAY, SECOND } from "../../lib/clock.ts";
import { type Allowance, type Limits, WINDOW_MS, WINDOWS, type Window } from "../../provider/client.ts";

/** Request by request, the lowest number goes first. */
export const PRIORITY = { webhook: 0, frequent: 1, routine: 2 } as const;
export const PRIORITIES = Object.values(PRIORITY);
export type Priority = (typeof PRIORITY)[keyof typeof PRIORITY];

/**
 * Reads for webhooks and reads for sweeps are counted apart, so that each lane can always get a quarter of the budget.
 */
type Lane = "webhook" | "sweep";

export function laneOf(priority: number): Lane {
  return priority === PRIORITY.webhook ? "webhook" : "sweep";
}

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

const inLane = eq(requests.lane, given("lane"));
const latest = prepared((db) => db.select().from(requests).orderBy(desc(requests.id)));
const latestInLane = prepared((db) => db.select().from(requests).where(inLane).orderBy(desc(requests.number)));
const byId = lookupBy(requests, "id");
const byNumber = lookupBy(requests, "lane", "number");
const insert = prepared((db) =>
  db.insert(requests).values({ lane: given("lane"), number: given("number"), at_ms: given("now") }),
);
const restamp = prepared((db) =>
  db
    .update(requests)
    .set({ at_ms: given("now") })
    .where(eq(requests.id, given("id"))),
);
// Each insert removes up to two expired rows, so the table never holds much more than a day.
const expire = prepared((db) => {
  const secondId = sql`${db.select({ id: min(requests.id) }).from(requests)} + 1`;
  return db.delete(requests).where(and(lte(requests.id, secondId), lt(requests.at_ms, given("beforeMs"))));
});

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

  limits(): Limits {
    return { minute: this.limit("minute"), hour: this.limit("hour"), day: this.limit("day") };
  }

  /** Until when the provider has told us to stop. */
  get pausedUntil(): number {
    return this.store.recall("reads_paused_until") ?? 0;
  }

  /** The earliest time that the lane may make a request. */
  readyAt(lane: Lane): number {
    const { store } = this;
    const nextId = (latest(store).get()?.id ?? 0) + 1;
    const nextNumber = this.nextNumber(lane);
    const freeAt = WINDOWS.flatMap((window) => {
      const limit = this.limit(window);
      // The requests that have to leave the window before another may enter it.
      const blocking = [
        byId(store).get({ id: nextId - limit }),
        byNumber(store).get({ lane, number: nextNumber - laneLimit(limit) }),
      ];
      return blocking.map((request) => (request ? request.at_ms + WINDOW_MS[window] + MARGIN_MS : 0));
    });
    return Math.max(this.pausedUntil, ...freeAt);
  }

  /** Commit this before sending, so that a crash cannot hide the request. */
  spend(lane: Lane): void {
    const now = this.store.now();
    insert(this.store).run({ lane, number: this.nextNumber(lane), now });
    expire(this.store).run({ beforeMs: now - DAY - MARGIN_MS });
  }

  /**
   * Call when a request has ended. It is dated now, because it may have reached the provider at any moment until now.
   */
  settle(allowances: Allowance[]): void {
    restamp(this.store).run({ id: latest(this.store).get()?.id ?? 0, now: this.store.now() });
    for (const { window, limit, remaining, resetsInMs } of allowances) {
      if (limit) this.stated[window] = limit;
      // The account's other programs have used up the rest.
      if (remaining === 0) this.pause(Math.min(resetsInMs ?? WINDOW_MS.minute, WINDOW_MS[window]));
    }
  }

  pause(waitMs: number): void {
    this.store.remember("reads_paused_until", Math.max(this.pausedUntil, this.store.now() + waitMs + MARGIN_MS));
  }

  /** Ends the pause and forgets the provider's stated limits, since the operator may have moved to a larger plan. */
  resume(): void {
    for (const window of WINDOWS) delete this.stated[window];
    this.store.remember("reads_paused_until", 0);
  }

  used(window: Window): number {
    const since = this.store.now() - WINDOW_MS[window];
    const last = latest(this.store).get()?.id ?? 0;
    // Ids and times rise together, so a binary search counts a large day without an index or a scan.
    let [low, high] = [1, last + 1];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      const at = byId(this.store).get({ id: middle })?.at_ms ?? 0;
      if (at > since) high = middle;
      else low = middle + 1;
    }
    return last + 1 - low;
  }

  /** How long sweeps need to make this many requests, starting from empty windows once any pause has ended. */
  timeFor(requests: number): number {
    const times = WINDOWS.map((window) => {
      const limit = laneLimit(this.limit(window));
      return window === "minute" || requests > limit ? (requests / limit) * WINDOW_MS[window] : 0;
    });
    return Math.max(0, this.pausedUntil - this.store.now()) + Math.max(...times);
  }

  private nextNumber(lane: Lane): number {
    return (latestInLane(this.store).get({ lane })?.number ?? 0) + 1;
  }
}
