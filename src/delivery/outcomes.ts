import type { DestinationRow } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import { doubling, MINUTE } from "../support/clock.ts";
import type { Outcome } from "./post.ts";
import { countAttempt, finish, postpone, retryLater, type Waiting } from "./queue.ts";

const LONGEST_PAUSE_MS = MINUTE;

export function recordOnDelivery(store: Store, delivery: Waiting, outcome: Outcome): void {
  if (outcome.kind === "unavailable" || outcome.kind === "gone") {
    postpone(store, delivery, outcome.error);
    return;
  }
  countAttempt(store, delivery);
  if (outcome.kind === "failed") retryLater(store, delivery, outcome.error);
  else finish(store, delivery, outcome.kind === "delivered" ? null : outcome.error);
}

/** The destination's state after one attempt. */
export function afterOutcome(store: Store, row: DestinationRow, outcome: Outcome): DestinationRow {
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
  const until = now + (outcome.waitMs ?? doubling(failures, LONGEST_PAUSE_MS));
  return { ...failing, failures, paused_until_ms: Math.max(row.paused_until_ms ?? 0, until) };
}
