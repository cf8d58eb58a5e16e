import type { Store } from "../../db/store.ts";
import { doubling, MINUTE } from "../../lib/clock.ts";
import type { Logger } from "../../lib/log.ts";
import type { ProviderError } from "../../provider/failures.ts";

export const KEY_PROBE_MS = 15 * MINUTE;
const LONGEST_OUTAGE_PAUSE_MS = MINUTE;
/** How many different reads must fail in a row for it to be an outage, and not just one broken location. */
const OUTAGE_AFTER = 3;

const KEY_REFUSED =
  "the provider refuses the API key, so the mirror is not being updated: " +
  "check LISTINGSAPI_KEY or provider.key, and that the account is paid up";

/** Tells an outage from a fault in one request, and keeps us from spending the budget on either. */
export class ProviderHealth {
  readyAt = 0;
  isKeyRefused = false;
  /** Set while no request is getting a proper answer. */
  outage: { sinceMs: number; reason: string } | null = null;

  private readonly startedMs: number;
  private answeredMs = 0;
  /** How many different requests have failed since the last proper answer. */
  private streak = 0;

  constructor(
    private readonly store: Store,
    private readonly log: Logger,
  ) {
    this.startedMs = store.now();
  }

  succeeded(): void {
    if (this.isKeyRefused || this.streak >= OUTAGE_AFTER) this.log.info("the provider is answering again");
    this.answeredMs = this.store.now();
    this.streak = 0;
    this.isKeyRefused = false;
    this.outage = null;
  }

  refusedKey(): void {
    this.isKeyRefused = true;
    this.readyAt = this.store.now() + KEY_PROBE_MS;
    this.log.error(KEY_REFUSED);
  }

  /** Returns whether the failure is the request's own fault. `failedMs` is when it last failed, if it has. */
  failed(error: ProviderError, failedMs: number | null): boolean {
    if (error.kind === "refused") return failedMs !== null && this.answeredMs >= failedMs;
    if (!["server", "timeout", "unreachable"].includes(error.kind)) return true;
    const othersSucceed = failedMs === null ? this.streak === 0 && this.answeredMs > 0 : this.answeredMs >= failedMs;
    const now = this.store.now();
    // A request that has failed since the start already says nothing new about the provider.
    if (failedMs === null || failedMs < this.startedMs || error.kind === "unreachable") this.streak++;
    if (this.streak >= OUTAGE_AFTER) {
      this.outage = { sinceMs: this.outage?.sinceMs ?? now, reason: error.message };
      this.readyAt = now + doubling(this.streak - OUTAGE_AFTER + 1, LONGEST_OUTAGE_PAUSE_MS);
      this.log.warn({ reason: error.message }, "the provider is not answering: reads will be tried again");
    }
    return error.kind !== "unreachable" && othersSucceed;
  }

  /** Ends the pause, when the operator asks to try again now. */
  resume(): void {
    this.readyAt = 0;
  }
}
