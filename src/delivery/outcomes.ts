import type { DestinationRow } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { doubling, HOUR, MINUTE, SECOND } from "../lib/clock.ts";
import type { Outcome, Rate } from "./channels/channel.ts";
import { countAttempt, finish, postpone, retryLater, type Waiting } from "./queue.ts";

const LONGEST_PAUSE_MS = MINUTE;
const LONGEST_ASKED_PAUSE_MS = HOUR;

/** A list or a summary has no retry schedule of its own, so its failure is waited out like an outage. */
export function forBundle(outcome: Outcome): Outcome {
  if (outcome.kind !== "failed") return outcome;
  const { error, reachedSome } = outcome;
  // The next try would be another list, and those who have this one would get it over and over.
  return reachedSome ? { kind: "delivered", shortfall: error } : { kind: "unavailable", error, waitMs: null };
}

export function recordOnDelivery(store: Store, delivery: Waiting, outcome: Outcome): void {
  if (outcome.kind === "unavailable" || outcome.kind === "gone" || outcome.kind === "unbuilt") {
    postpone(store, delivery, outcome.error, outcome.kind === "unbuilt" ? outcome.waitMs : undefined);
    return;
  }
  countAttempt(store, delivery);
  if (outcome.kind === "failed") retryLater(store, delivery, outcome.error);
  else finish(store, delivery, outcome.kind === "delivered" ? null : outcome.error);
}

/** The destination's state after one attempt. */
export function afterOutcome(store: Store, row: DestinationRow, outcome: Outcome): DestinationRow {
  if (outcome.kind === "unbuilt") return row;
  const now = store.now();
  const isPaused = (row.paused_until_ms ?? 0) > now;
  if (outcome.kind === "delivered") {
    // A straggler's success does not cancel a pause that another answer has just asked for.
    return { ...row, delivered_at: store.stamp(), ...(!isPaused && { failures: 0, failing_since_ms: null }) };
  }
  const failing = { ...row, last_error: outcome.error, failing_since_ms: row.failing_since_ms ?? now };
  if (outcome.kind === "gone") return { ...failing, disabled: 1 };
  if (outcome.kind !== "unavailable") return { ...failing, failures: isPaused ? row.failures : 0 };

  // Attempts that were in flight together count as one failure.
  const failures = isPaused ? row.failures : row.failures + 1;
  const waitMs = outcome.waitMs ?? doubling(failures, LONGEST_PAUSE_MS);
  const until = now + Math.ceil(Math.min(waitMs, LONGEST_ASKED_PAUSE_MS));
  return { ...failing, failures, paused_until_ms: Math.max(row.paused_until_ms ?? 0, until) };
}

/** When the next message may go. Several destinations can share one, so a turn is taken before the attempt. */
export class Pace {
  /** A rate is kept as one number: the time at which its whole burst will be available again. */
  private wholeAt: number[];
  private restUntil = 0;

  constructor(private readonly rates: Rate[]) {
    this.wholeAt = rates.map(() => 0);
  }

  /** Takes in a `destinations.rates`. Of those who share the pace, the last to send stored the latest times. */
  restore(saved: string): void {
    const wholeAt: number[] = JSON.parse(saved);
    this.update((at, _, index) => Math.max(at, wholeAt[index] ?? 0));
  }

  saved(): string {
    return JSON.stringify(this.wholeAt);
  }

  nextTurnMs(): number {
    const turns = this.rates.map(({ burst, everyMs }, index) => (this.wholeAt[index] ?? 0) - (burst - 1) * everyMs);
    return Math.max(this.restUntil, ...turns);
  }

  takeTurn(now: number): void {
    this.update((at, { everyMs }) => Math.max(at, now) + everyMs);
  }

  /** A message that did not arrive uses up no allowance. The short rest keeps a run of refusals from becoming a flood. */
  giveBackTurn(now: number): void {
    this.update((at, { everyMs }) => at - everyMs);
    if (this.rates.length > 0) this.restUntil = now + SECOND;
  }

  private update(next: (at: number, rate: Rate, index: number) => number): void {
    this.wholeAt = this.rates.map((rate, index) => next(this.wholeAt[index] ?? 0, rate, index));
  }
}
