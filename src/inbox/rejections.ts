// Why webhooks were refused, and what the refusals say about the signing secret.

import { hash } from "node:crypto";
import { type Clock, DAY, iso } from "../lib/clock.ts";
import type { Logger } from "../lib/log.ts";
import { type Problem, warning } from "../problems/problems.ts";
import { HANDSHAKE } from "../provider/events.ts";
import type { InboxFile } from "./inbox-file.ts";

export const SECRET_MISSING =
  "signing secret is not set, so webhooks are refused: save this receiver's URL on the dashboard's Webhooks page, " +
  "generate the secret there, and set it as LISTINGSAPI_WEBHOOK_SECRET or receiver.secret";

export const EXPLANATIONS = {
  no_secret: SECRET_MISSING,
  no_header: "the X-ListingsAPI-Signature header is missing: if the provider sent this, a proxy is dropping it",
  looks_like_hex: "the signature is in hex: it must be sha256= and then base64",
  mismatch: "the signature does not match: receiver.secret must be the latest from the dashboard's Webhooks page",
  too_large: "the body is over the limit of 1 MiB",
  wrong_path: "it is signed, but is not a POST to receiver.path",
  cut_off: "the body did not arrive whole",
  wrong_protocol: "the connection did not speak this port's protocol",
} as const;

export type Rejection = keyof typeof EXPLANATIONS;

/** A missing or wrong secret has a problem of its own, so these are the refusals that are warnings. */
const WARNED_OF = ["no_header", "looks_like_hex", "too_large", "wrong_path", "cut_off", "wrong_protocol"] as const;

const WARN_FOR_MS = DAY;

/** Counts refused requests since the start, in memory, so that a flood of them costs no disk. */
export class Rejections {
  readonly counts = Object.fromEntries(Object.keys(EXPLANATIONS).map((reason) => [reason, 0])) as Record<
    Rejection,
    number
  >;
  private readonly recent = new Map<Rejection, { count: number; lastMs: number; example: string | undefined }>();

  constructor(
    private readonly clock: Clock,
    private readonly log: Logger,
  ) {}

  /** The example is shown to the operator, so it must not come from a stranger. */
  add(reason: Rejection, example?: string): void {
    const last = this.warningOf(reason);
    this.counts[reason]++;
    this.recent.set(reason, {
      count: (last?.count ?? 0) + 1,
      lastMs: this.clock.monotonic(),
      example: example ?? last?.example,
    });
    this.log.warn(`refused a webhook: ${EXPLANATIONS[reason]}`);
  }

  *warnings(): Generator<Problem> {
    for (const reason of WARNED_OF) {
      const recent = this.warningOf(reason);
      if (recent) yield warning(reason, recent.count, recent.example);
    }
  }

  clearWarnings(): void {
    this.recent.clear();
  }

  private warningOf(reason: Rejection): { count: number; example: string | undefined } | undefined {
    const recent = this.recent.get(reason);
    return recent && this.clock.monotonic() - recent.lastMs < WARN_FOR_MS ? recent : undefined;
  }
}

const MISMATCHES_TO_DOUBT_SECRET = 3;

/** A hash that tells one secret from the next, and is too short to give the secret away. */
function fingerprintOf(secret: string): string {
  return hash("sha256", secret).slice(0, 6);
}

/**
 * Notices when signatures suggest that our secret is wrong. That doubt outlasts a restart, unless the secret is
 * changed.
 */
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
