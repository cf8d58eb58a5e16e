import type { Logger } from "../support/log.ts";

export const SECRET_MISSING =
  "signing secret is not set, so webhooks are refused: save this receiver's URL on the dashboard's Webhooks page, " +
  "generate the secret there, and set it as LISTINGSAPI_WEBHOOK_SECRET or receiver.secret";

export const EXPLANATIONS = {
  no_secret: SECRET_MISSING,
  no_header: "the X-ListingsAPI-Signature header is missing: if the provider sent this, a proxy is dropping it",
  looks_like_hex: "the signature is in hex: it must be sha256= and then base64",
  mismatch: "the signature does not match: receiver.secret must be the latest from the dashboard's Webhooks page",
  too_large: "the body is over the limit of 1 MiB",
} as const;

export type Rejection = keyof typeof EXPLANATIONS;

/** Counts refused requests since the start, in memory, so that a flood of them costs no disk. */
export class Rejections {
  readonly counts: Record<Rejection, number> = {
    no_secret: 0,
    no_header: 0,
    looks_like_hex: 0,
    mismatch: 0,
    too_large: 0,
  };

  constructor(private readonly log: Logger) {}

  add(reason: Rejection): void {
    this.counts[reason]++;
    this.log.warn(`refused a webhook: ${EXPLANATIONS[reason]}`);
  }
}
