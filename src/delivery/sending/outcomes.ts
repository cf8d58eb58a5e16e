import type { DestinationRow } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { DAY, doubling, HOUR, MINUTE } from "../../lib/clock.ts";
import type { Outcome } from "../channels/channel.ts";
import { countAttempt, finish, keepFor, postpone, putOff, retryLater } from "./queue.ts";
import type { Waiting } from "./waiting.ts";

const LONGEST_PAUSE_MS = MINUTE;
const LONGEST_ASKED_PAUSE_MS = HOUR;

/** In a chat, a list or a summary has no retry schedule of its own, so its failure is waited out like an outage. */
export function forSeveral(outcome: Outcome): Outcome {
  return outcome.kind === "failed" ? { kind: "unavailable", error: outcome.error, waitMs: null } : outcome;
}

/** `deliveries` are all that the message held, and `first` is the one whose turn it was. */
export function recordOnDeliveries(store: Store, first: Waiting, deliveries: Waiting[], outcome: Outcome): void {
  switch (outcome.kind) {
    case "delivered":
    case "bad":
      for (const delivery of deliveries) {
        countAttempt(store, delivery);
        finish(store, delivery, outcome.kind === "bad" ? outcome.error : null);
      }
      for (const missed of (outcome.kind === "delivered" && outcome.missed) || []) {
        for (const delivery of deliveries) keepFor(store, missed.address, delivery);
        putOff(store, first.destination, missed);
      }
      break;
    case "failed":
    case "refused":
      for (const delivery of deliveries) {
        countAttempt(store, delivery);
        retryLater(store, delivery, outcome.error, outcome.kind === "refused" ? DAY : undefined);
      }
      break;
    default:
      if (outcome.kind === "put_off" && first.address) putOff(store, first.destination, outcome);
      else postpone(store, first, outcome.error, outcome.kind === "unbuilt" ? outcome.waitMs : undefined);
  }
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
  if (outcome.kind !== "unavailable" && outcome.kind !== "put_off")
    return { ...failing, failures: isPaused ? row.failures : 0 };

  // Attempts that were in flight together count as one failure.
  const failures = isPaused ? row.failures : row.failures + 1;
  const until = now + pauseMs(outcome.waitMs, failures);
  return { ...failing, failures, paused_until_ms: Math.max(row.paused_until_ms ?? 0, until) };
}
