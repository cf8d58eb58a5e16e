import { STATUS_CODES } from "node:http";
import { HOUR, SECOND } from "../support/clock.ts";
import { objectOf, parseJson } from "../support/json.ts";
import { NoAnswer, request, retryAfterMs, type World } from "../support/outbound.ts";
import { USER_AGENT } from "../support/version.ts";
import type { Destination, DestinationType } from "./destination.ts";
import { discord } from "./formats/discord.ts";
import type { Format, Letter } from "./formats/format.ts";
import { http } from "./formats/http.ts";
import { ntfy } from "./formats/ntfy.ts";
import { slack } from "./formats/slack.ts";

export const FORMATS: Record<DestinationType, Format> = { http, slack, discord, ntfy };

const TIMEOUT_MS = 15 * SECOND;
const UNAVAILABLE = [429, 502, 503, 504];

export type Outcome =
  | { kind: "delivered" }
  /** The destination's fault, not the delivery's. */
  | { kind: "unavailable"; error: string; waitMs: number | null }
  | { kind: "failed" | "bad" | "gone"; error: string };

/** One attempt. An error never quotes the answer, which may echo the URL or a secret. */
export async function post(
  world: World,
  destination: Destination,
  letter: Letter,
  signal?: AbortSignal,
): Promise<Outcome> {
  const format = FORMATS[destination.type];
  const { url, headers, body } = format.post(destination, letter, world.clock.now());
  const answer = await request(world, {
    url,
    method: "POST",
    headers: { "content-type": "application/json", "user-agent": USER_AGENT, ...destination.headers, ...headers },
    body,
    timeoutMs: TIMEOUT_MS,
    isBodyOptional: true,
    signal,
  }).catch((error: NoAnswer) => error);
  if (answer instanceof NoAnswer) return { kind: "unavailable", error: answer.message, waitMs: null };
  if (answer.ok) return { kind: "delivered" };

  const { status } = answer;
  const error = `HTTP ${status} ${STATUS_CODES[status] ?? ""}`.trimEnd();
  if (UNAVAILABLE.includes(status)) {
    // Discord puts a more exact figure in the body.
    const statedMs = Number(objectOf(parseJson(answer.text)).retry_after) * SECOND || 0;
    const waitMs = Math.ceil(Math.max(retryAfterMs(answer, world.clock) ?? 0, statedMs));
    return { kind: "unavailable", error, waitMs: waitMs > 0 ? Math.min(waitMs, HOUR) : null };
  }
  if (format.gone.includes(status)) return { kind: "gone", error };
  return { kind: format.bad.includes(status) ? "bad" : "failed", error };
}
