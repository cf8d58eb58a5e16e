import { hash } from "node:crypto";
import { IDLE } from "../../lib/worker.ts";
import { PRIORITY } from "./budget.ts";
import { KEY_PROBE_MS, type ProviderHealth } from "./provider-health.ts";
import { failed, type Identity, type ReadContext, type ReadKind } from "./resource.ts";

/** Lets nothing be read with a key until it is known to work, and to be for the account that is mirrored. */
export class KeyGuard {
  /** The read that tries the key. */
  readonly probe: ReadKind;
  isOtherAccount = false;

  /** Tells one key from the next. Too short to give the key away. */
  private readonly fingerprint: string;
  /** `isOtherAccount` is not stored, so each start tries the key at once, even if the queued probe is due later. */
  private hasTriedKey = false;

  constructor(
    private readonly context: ReadContext,
    private readonly identity: Identity,
    private readonly health: ProviderHealth,
    key: string,
  ) {
    const { store, queue } = context;
    this.fingerprint = hash("sha256", key).slice(0, 8);
    this.probe = {
      name: "account",
      batchSize: 1,
      request: identity.request,
      apply: (_, [read], page) => {
        this.isOtherAccount = !this.isTrusted() && !identity.recognises(store, page);
        if (!this.isOtherAccount) this.trust();
        queue.finish(read, this.isOtherAccount ? store.now() + KEY_PROBE_MS : null);
      },
      fail: (_, [read], error, isOwnFault) => {
        // With a trusted key, the probe is made only to learn whether the key caused a 401. Any other error shows that
        // it did not.
        if (this.mayRead() && isOwnFault) queue.drop(read);
        else failed(context, read, error.message, isOwnFault);
      },
    };
  }

  /** The kinds of read that may be made now. */
  allowed(kinds: ReadKind[]): ReadKind[] {
    const { store } = this.context;
    if (!this.isTrusted() && this.identity.isBlank(store)) store.write(() => this.trust());
    if (this.mayRead()) return [this.probe, ...kinds];
    if (!this.hasTriedKey || this.restMs() <= 0) store.write(() => this.tryKey());
    this.hasTriedKey = true;
    return [this.probe];
  }

  /** How long until the probe must be asked for again. Nothing else would ask for one that is parked. */
  restMs(): number {
    if (this.mayRead()) return IDLE;
    const { store, queue } = this.context;
    const read = queue.find(this.probe.name, "");
    if (!read) return 0;
    return read.state === "parked" ? Math.max(0, (read.failed_ms ?? 0) + KEY_PROBE_MS - store.now()) : IDLE;
  }

  /** Needs a transaction. */
  tryKey(): void {
    this.context.queue.ask({ kind: this.probe, key: "", priority: PRIORITY.frequent });
  }

  /** Accepts the key as belonging to the mirrored account. Needs a transaction. */
  trust(): void {
    this.isOtherAccount = false;
    this.context.store.remember("trusted_key", this.fingerprint);
  }

  private mayRead(): boolean {
    return this.isTrusted() && !this.health.isKeyRefused;
  }

  private isTrusted(): boolean {
    return this.context.store.recall("trusted_key") === this.fingerprint;
  }
}
