import type { DestinationRow } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import { doubling, HOUR, MINUTE, SECOND } from "../support/clock.ts";
import { countAttempt, finish, postpone, retryLater, type Waiting } from "./queue.ts";

export const ANSWER_TIMEOUT_MS = 15 * SECOND;
const LONGEST_PAUSE_MS = MINUTE;
const LONGEST_ASKED_PAUSE_MS = HOUR;

export type Outcome =
  /** `shortfall` says which of several readers will never get it. */
  | { kind: "delivered"; shortfall?: string | undefined }
  /** The destination's fault, not the delivery's. */
  | { kind: "unavailable"; error: string; waitMs: number | null }
  /** This delivery is worth trying again later. */
  | { kind: "failed"; error: string; reachedSome?: boolean }
  /** This delivery will never be accepted, or no delivery will. */
  | { kind: "bad" | "gone"; error: string };

/** A summary has no retry schedule of its own, so its failure is waited out like an outage. */
export function forSummary(outcome: Outcome): Outcome {
  if (outcome.kind !== "failed") return outcome;
  const { error, reachedSome } = outcome;
  // The next try would be another summary, and those who have this one would get it over and over.
  return reachedSome ? { kind: "delivered", shortfall: error } : { kind: "unavailable", error, waitMs: null };
}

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
  const waitMs = outcome.waitMs ?? doubling(failures, LONGEST_PAUSE_MS);
  const until = now + Math.ceil(Math.min(waitMs, LONGEST_ASKED_PAUSE_MS));
  return { ...failing, failures, paused_until_ms: Math.max(row.paused_until_ms ?? 0, until) };
}
