// Sorts the provider's error answers into the kinds that the read engine treats differently.

import { type Clock, DAY, MINUTE, SECOND } from "../lib/clock.ts";
import { type HttpAnswer, retryAfterMs } from "../lib/http-client.ts";
import { type JsonObject, objectOf, textOf } from "../lib/json.ts";
import { printable, shorten } from "../lib/text.ts";

export type FailureKind =
  | "rate_limited"
  | "unauthorized"
  /** A 401 that may be about the key, or about this one request. */
  | "refused"
  | "unreachable"
  /** A 5xx or an answer that is not JSON. Like a timeout, it may be an outage or a fault with this one request. */
  | "server"
  | "timeout"
  | "bad_request"
  /** A refusal that the client will word another way next time. */
  | "reworded"
  | "not_found"
  /** The location is archived or not yet approved, so there is nothing to read. */
  | "inactive"
  | "unusable";

export class ProviderError extends Error {
  constructor(
    readonly kind: FailureKind,
    message: string,
    /** How long a 429 asks us to wait. */
    readonly waitMs = 0,
  ) {
    super(message);
  }
}

// SY90001, SY90006 and SY90007 are left out, because the provider's documents give each of them two meanings.
const KIND_BY_CODE: Record<string, FailureKind> = {
  SY90005: "unauthorized",
  SY90002: "not_found",
  SY10038: "not_found",
  SY30036: "not_found",
  SY00008: "inactive",
  SY00004: "inactive",
};

/** The errors in either body shape, as text that starts with the code. */
function errorsIn(body: JsonObject): string[] {
  const errors = [body.errors ?? [], body.error ?? []].flat();
  return errors.map((error) => {
    const message = textOf(error) ?? textOf(objectOf(error).message) ?? "unknown error";
    const code = textOf(objectOf(error).code);
    return code && !message.startsWith(code) ? `${code}: ${message}` : message;
  });
}

function kindOf(status: number, errors: string[]): FailureKind {
  if (status === 429) return "rate_limited";
  if (status === 401) return errors.some((error) => error.startsWith("SY90005")) ? "unauthorized" : "refused";
  if (status >= 500) return "server";
  const [kind, ...others] = new Set(errors.map((error) => KIND_BY_CODE[error.slice(0, 7)]));
  if (kind && others.length === 0) return kind;
  // A bare 404 may come from a proxy, and says nothing about the record.
  if (status === 404 && errors.length > 0) return "not_found";
  return status === 400 ? "bad_request" : "unusable";
}

/** Why an answer is not a plain success, or null if it is one. A read can fail with HTTP 200. */
export function failureIn(answer: HttpAnswer, body: JsonObject | null, clock: Clock): ProviderError | null {
  if (answer.ok && !body) return new ProviderError("server", `HTTP ${answer.status}, but the body is not JSON`);
  const errors = errorsIn(body ?? {});
  if (answer.ok && errors.length === 0) return null;
  const message = shorten(printable([`HTTP ${answer.status}`, ...errors.slice(0, 1)].join(": ")), 300);
  const statedWaitMs = Number(objectOf(body?.error).retry_after_seconds) * SECOND;
  const waitMs = retryAfterMs(answer, clock) ?? (statedWaitMs > 0 ? statedWaitMs : MINUTE);
  return new ProviderError(kindOf(answer.status, errors), message, Math.min(waitMs, DAY));
}
