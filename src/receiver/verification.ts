import { hash } from "node:crypto";
import { HANDSHAKE } from "../provider/events.ts";
import type { Store } from "../store/store.ts";
import { type Clock, iso } from "../support/clock.ts";
import type { Logger } from "../support/log.ts";
import { IDLE, type Spawn, type Worker } from "../support/worker.ts";

const MISMATCHES_TO_BLAME_SECRET = 3;
const GATHER_MS = 200;

/** What the provider's requests show about our secret. A worker stores it, so that answering needs no database. */
export class Verification {
  /** Grows with each wrong signature and is cleared by a right one. Null until there has been either. */
  private suspicion: number | null = null;
  private unsavedHandshakeAt: string | null = null;
  private saver: Worker | undefined;

  constructor(
    private readonly secret: string | undefined,
    private readonly clock: Clock,
    private readonly log: Logger,
  ) {}

  get secretLooksWrong(): boolean {
    return (this.suspicion ?? 0) >= MISMATCHES_TO_BLAME_SECRET;
  }

  sawMismatch(body: Buffer): void {
    // After a failed handshake the provider sends nothing more, so that one has to be enough.
    this.suspect((this.suspicion ?? 0) + (body.includes(HANDSHAKE) ? MISMATCHES_TO_BLAME_SECRET : 1));
  }

  sawGoodSignature(): void {
    this.suspect(0);
  }

  sawHandshake(): void {
    if (this.unsavedHandshakeAt === null) this.log.info("answered a handshake");
    this.unsavedHandshakeAt = iso(this.clock.now());
    this.saver?.wake(GATHER_MS);
  }

  /** A secret that looked wrong before a restart still does, unless it has been changed. */
  attach(store: Store, spawn: Spawn, onHandshake: () => void): void {
    // Too short to give the secret away.
    const fingerprint = hash("sha256", this.secret ?? "").slice(0, 6);
    const blamed = (): string | null => store.recall<string | null>("wrong_secret") ?? null;
    if (blamed() === fingerprint && this.suspicion !== 0) this.suspicion = MISMATCHES_TO_BLAME_SECRET;

    this.saver = spawn("verification", () => {
      const verdict = this.secretLooksWrong ? fingerprint : null;
      if (verdict !== blamed()) store.write(() => store.remember("wrong_secret", verdict));
      if (this.unsavedHandshakeAt === null) return IDLE;
      store.write(() => store.remember("last_handshake_at", this.unsavedHandshakeAt));
      this.unsavedHandshakeAt = null;
      onHandshake();
      return IDLE;
    });
  }

  private suspect(suspicion: number): void {
    const lookedWrong = this.secretLooksWrong;
    this.suspicion = suspicion;
    if (this.secretLooksWrong !== lookedWrong) this.saver?.wake(GATHER_MS);
  }
}
