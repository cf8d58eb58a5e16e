// What the types that take a POST have in common.

import { STATUS_CODES } from "node:http";
import { type HttpAnswer, request, retryAfterMs, type World } from "../../lib/http-client.ts";
import { hasLogin, withoutLogin } from "../../lib/network.ts";
import { NoAnswer } from "../../lib/no-answer.ts";
import * as value from "../../lib/setting-values.ts";
import { USER_AGENT } from "../../lib/version.ts";
import { ANSWER_TIMEOUT_MS, type Channel, type Letter, type Outcome, type Rate } from "./channel.ts";

export const WEB_KEYS = { url: value.webUrl, headers: value.headers.default({}) };

const UNAVAILABLE = [429, 502, 503, 504];
/** Node sets these itself, and either overrides them or refuses the request. */
const TRANSPORT_HEADERS = ["host", "content-length", "transfer-encoding", "keep-alive", "upgrade", "expect"];

interface Hook {
  rates: Rate[];
  /** Set if the rates count all that is sent to it, by any destination. */
  server?: string;
  /** The statuses that mean the destination is gone for good. */
  gone: number[];
  /** The statuses that mean this message will never be accepted. */
  bad: number[];
  /** Headers that the settings cannot give, because each message has its own. */
  reserved?: string[];
  request(letter: Letter, now: number): { url?: string; headers?: Record<string, string>; body: string };
  /** For a refusal whose body says more than its status. */
  read?(answer: HttpAnswer, error: string): Outcome | undefined;
}

export function posting(settings: { url: string; headers: Record<string, string> }, hook: Hook): Channel {
  const isReserved = (name: string): boolean => [...TRANSPORT_HEADERS, ...(hook.reserved ?? [])].includes(name);
  const given = Object.fromEntries(Object.entries(settings.headers).filter(([name]) => !isReserved(name)));
  const ignored = Object.keys(settings.headers)
    .filter(isReserved)
    .map((name) => `the header ${name} has no effect, because listingsd sets that itself`);
  if (hasLogin(settings.url) && "authorization" in given)
    ignored.push("the login in url has no effect, because the header authorization takes its place");
  return {
    // A password could be guessed from even a short hash.
    identity: withoutLogin(settings.url),
    audience: new URL(settings.url).origin,
    rates: hook.rates,
    server: hook.server,
    ignored,
    async send(world, letter, signal) {
      const { url = settings.url, headers, body } = hook.request(letter, world.clock.now());
      const answer = await request(world, {
        url,
        method: "POST",
        headers: { "content-type": "application/json", "user-agent": USER_AGENT, ...given, ...headers },
        body,
        timeoutMs: ANSWER_TIMEOUT_MS,
        isBodyOptional: true,
        signal,
      }).catch((error: NoAnswer) => error);
      if (answer instanceof NoAnswer) return { kind: "unavailable", error: answer.message, waitMs: null };
      return outcomeOf(world, hook, answer);
    },
  };
}

function outcomeOf({ clock }: World, hook: Hook, answer: HttpAnswer): Outcome {
  if (answer.ok) return { kind: "delivered" };
  const { status } = answer;
  const error = `HTTP ${status} ${STATUS_CODES[status] ?? ""}`.trimEnd();
  const particular = hook.read?.(answer, error);
  if (particular) return particular;
  if (UNAVAILABLE.includes(status)) return { kind: "unavailable", error, waitMs: retryAfterMs(answer, clock) };
  if (hook.gone.includes(status)) return { kind: "gone", error };
  return { kind: hook.bad.includes(status) ? "bad" : "failed", error };
}
