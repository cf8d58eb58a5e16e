import { hash } from "node:crypto";
import { HANDSHAKE } from "../provider/events.ts";
import { type Clock, iso } from "../support/clock.ts";
import type { InboxFile } from "./inbox-file.ts";

const MISMATCHES_TO_DOUBT_SECRET = 3;

/** Too short to give the secret away. */
function fingerprintOf(secret: string): string {
  return hash("sha256", secret).slice(0, 6);
}

/** What requests show about our secret. A doubt outlasts a restart, unless the secret has been changed. */
export class Verification {
  private mismatches = 0;

  constructor(
    private readonly file: InboxFile,
    private readonly clock: Clock,
    private readonly onHandshake: () => void,
  ) {}

  /** Since when signatures have not matched this secret, or null. */
  doubtedSince(secret: string | undefined): string | null {
    const { doubt } = this.file.notes;
    return secret && doubt?.secret === fingerprintOf(secret) ? doubt.since : null;
  }

  sawMismatch(secret: string, body: Buffer): void {
    // After a failed handshake the provider sends nothing more, so that one has to be enough.
    const isEnough = ++this.mismatches >= MISMATCHES_TO_DOUBT_SECRET || body.includes(HANDSHAKE);
    if (!isEnough || this.doubtedSince(secret)) return;
    this.file.note({ doubt: { since: iso(this.clock.now()), secret: fingerprintOf(secret) } });
  }

  sawGoodSignature(): void {
    this.mismatches = 0;
    if (this.file.notes.doubt) this.file.note({ doubt: null });
  }

  sawHandshake(): void {
    this.file.note({ handshakeAt: iso(this.clock.now()) });
    this.onHandshake();
  }
}
