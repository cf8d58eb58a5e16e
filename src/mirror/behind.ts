// Whether the mirror can be trusted to show the present. Whatever says that something is still open, or that nothing is,
// asks here first.

import { oldestNotes } from "../db/alert-queue.ts";
import type { Behind, SweepRow } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { HOUR, iso, MINUTE } from "../lib/clock.ts";
import { SWEEP_NAMES } from "./resources/index.ts";
import { loadSweeps } from "./sync/sweep-state.ts";
import type { SweepPlanner } from "./sync/sweeper.ts";
import type { Sync } from "./sync/sync.ts";

const GRACE_MS = HOUR;
const LONGEST_WAIT_MS = 2 * HOUR;

/** How often something that waits for the reads should ask again. */
export const ASK_AGAIN_MS = MINUTE;

const WHY_BLOCKED: Record<Exclude<Sync["state"], "reading">, string> = {
  key_refused: "the provider refuses the API key",
  other_account: "the API key is for another account",
  outage: "the provider is not answering",
  rate_limited: "the account is over the provider's rate limit",
};

/** When the sweep should have read everything again. A long one that began on time has until its next tick. */
function dueMsOf(planner: SweepPlanner, { name, phase, started_ms }: SweepRow, readMs: number): number {
  const dueMs = planner.tickAfter(name, readMs);
  const isOnTime = phase === "reading" && (started_ms ?? Infinity) <= dueMs + GRACE_MS;
  return isOnTime ? planner.tickAfter(name, dueMs) : dueMs;
}

/** What only the running service knows. */
interface Reading {
  state: Sync["state"];
  blockedSinceMs: number | null;
  startedMs: number;
}

/** Null while the mirror is up to date. */
export function whyBehind(store: Store, planner: SweepPlanner, reading?: Reading): Behind | null {
  const now = store.now();
  const rows = loadSweeps(store);
  const sweeps = SWEEP_NAMES.filter((name) => !planner.isOff(name)).map((name) => {
    const row = rows[name];
    const readMs = row?.read_ms ?? null;
    return { row, readMs, dueMs: row && readMs !== null ? dueMsOf(planner, row, readMs) : Infinity };
  });
  const [late] = sweeps.filter(({ dueMs }) => now - dueMs > GRACE_MS).sort((a, b) => a.dueMs - b.dueMs);
  const unread = sweeps.filter(({ readMs }) => readMs === null);
  const blockedSinceMs = reading?.state === "reading" ? null : reading?.blockedSinceMs;
  const blockedMs = now - (blockedSinceMs ?? now) >= GRACE_MS ? blockedSinceMs : undefined;
  if (!late && blockedMs === undefined && unread.length === 0) return null;

  const isFirstRead = !late && unread.length > 0;
  const times = [late?.readMs, blockedMs, ...(isFirstRead ? unread.map(({ row }) => row?.started_ms) : [])];
  const since = iso(store.steadyTime.toWall(Math.min(...times.map((ms) => ms ?? now))));
  const behind = (why: string): Behind => ({ since, why, isFirstRead });
  if (reading && reading.state !== "reading") return behind(WHY_BLOCKED[reading.state]);
  if (isFirstRead && !unread.some(({ row }) => row?.error))
    return behind("listingsd is still reading the account for the first time");
  if (!reading) return behind("the provider has not been read lately, and `listingsd status` says why");
  return behind(
    (late?.dueMs ?? now) < reading.startedMs
      ? "the service was stopped, and is catching up"
      : "its reads are failing or slow",
  );
}

/** How long things have waited for the reads, counting only the time that the service ran. */
interface Wait {
  waitedMs: number;
  askedMs: number;
}

export class Freshness {
  private readonly startedMs: number;
  private wait: Wait | undefined;
  private isWaiting = false;

  /** With no `sync` there is no API key, and so no mirror to be behind. */
  constructor(
    private readonly store: Store,
    private readonly sync: Sync | null,
  ) {
    this.startedMs = store.now();
    this.wait = store.recall("wait_for_reads");
  }

  behind(): Behind | null {
    const { store, sync, startedMs } = this;
    return (
      sync && whyBehind(store, sync.planner, { state: sync.state, blockedSinceMs: sync.blockedSinceMs, startedMs })
    );
  }

  /** Whether a reminder or a report that is due should wait for the reads. Call it outside a transaction. */
  shouldWait(): boolean {
    const { store } = this;
    const behind = this.behind();
    if (!behind) {
      // The alerts have yet to take in what the last of those reads found.
      this.isWaiting &&= oldestNotes(store, 1).length > 0;
      return this.isWaiting;
    }
    const now = store.now();
    const isSameSpell = this.wait && store.steadyTime.toWall(this.wait.askedMs) >= Date.parse(behind.since);
    const { waitedMs, askedMs } = (isSameSpell && this.wait) || { waitedMs: 0, askedMs: Number.NEGATIVE_INFINITY };
    if (waitedMs < LONGEST_WAIT_MS && now - askedMs >= ASK_AGAIN_MS) {
      // A longer gap is a stop, or a time in which nothing waited.
      this.wait = { waitedMs: waitedMs + (now - askedMs <= 3 * ASK_AGAIN_MS ? now - askedMs : 0), askedMs: now };
      store.write(() => store.remember("wait_for_reads", this.wait));
    }
    this.isWaiting = (this.wait?.waitedMs ?? 0) < LONGEST_WAIT_MS;
    return this.isWaiting;
  }
}
