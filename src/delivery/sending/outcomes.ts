import type { DestinationRow } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { doubling, HOUR, MINUTE } from "../../lib/clock.ts";
import type { Outcome } from "../channels/channel.ts";
import { countAttempt, finish, postpone, retryLater, type Waiting } from "./queue.ts";

const LONGEST_PAUSE_MS = MINUTE;
const LONGEST_ASKED_PAUSE_MS = HOUR;

/** A list or a summary has no retry schedule of its own, so its failure is waited out like an outage. */
export function forSeveral(outcome: Outcome): Outcome {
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

/** What the other side asked for, or else longer after each failure in a row. */
export function pauseMs(askedMs: number | null, failures: number): number {
  return Math.ceil(Math.min(askedMs ?? doubling(failures, LONGEST_PAUSE_MS), LONGEST_ASKED_PAUSE_MS));
}

/** The destination's state after one attempt. */
export function afterOutcome(store: Store, row: DestinationRow, outcome: Outcome): DestinationRow {
  // A whole server's failure is kept by its line, and is no mark against the destination that happened to meet it.
  if (outcome.kind === "unbuilt" || (outcome.kind === "unavailable" && outcome.isServerWide)) return row;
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
  const until = now + pauseMs(outcome.waitMs, failures);
  return { ...failing, failures, paused_until_ms: Math.max(row.paused_until_ms ?? 0, until) };
}
