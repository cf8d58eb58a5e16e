// Outgoing HTTP requests, with a deadline and a limit on the answer's size.

import { once } from "node:events";
import { type Clock, SECOND, systemClock } from "./clock.ts";
import type { Mailer, MailerOptions } from "./mailer.ts";
import { loginHeader, type RawAnswer, type RequestOptions, sendRequest, withoutLogin } from "./network.ts";
import { NoAnswer, noAnswerFor } from "./no-answer.ts";
import { type Randomness, systemRandomness } from "./random.ts";

export type Fetch = (url: string, init: RequestOptions) => Promise<RawAnswer>;

/** The outside world, passed in so that tests can stand in for it. */
export interface World {
  clock: Clock;
  fetch: Fetch;
  random: Randomness;
  mailer(options: MailerOptions): Promise<Mailer>;
}

export const WORLD: World = {
  clock: systemClock,
  fetch: sendRequest,
  random: systemRandomness,
  // The library is loaded on first use, so that it takes no memory where nobody gets mail.
  mailer: async (options) => (await import("./mailer.ts")).openMailer(options),
};
/** For reaching our own service, at whatever address it listens: its token must not go to a proxy. */
export const NEARBY: World = { ...WORLD, fetch: (url, init) => sendRequest(url, init, "own") };
/** For trying an address as the provider would, trusting only public certificate authorities. */
export const AS_PROVIDER: World = { ...WORLD, fetch: (url, init) => sendRequest(url, init, "public") };

interface HttpRequest extends RequestOptions {
  url: string;
  timeoutMs: number;
  /** How much of the answer to read. The rest is dropped. */
  maxBytes?: number;
  /** Set when the status is the answer, so that a body which breaks off is no failure. */
  isBodyOptional?: boolean;
}

export interface HttpAnswer {
  ok: boolean;
  status: number;
  headers: Headers;
  text: string;
}

async function readText({ body }: RawAnswer, maxBytes: number): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > maxBytes) break;
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

/** One HTTP request with a deadline on the whole answer. Follows no redirect. Throws only `NoAnswer`. */
export async function request({ clock, fetch }: World, outbound: HttpRequest): Promise<HttpAnswer> {
  const { url, timeoutMs, maxBytes = 64 * 1024, isBodyOptional, signal, ...init } = outbound;
  const controller = new AbortController();
  const abort = (): void => controller.abort();
  const cancelTimeout = clock.after(timeoutMs, abort);
  signal?.addEventListener("abort", abort);
  try {
    signal?.throwIfAborted();
    const headers = { ...loginHeader(url), ...init.headers };
    const asking = fetch(withoutLogin(url), { ...init, headers, signal: controller.signal });
    // undici heeds the signal only once it has a connection.
    const response = await Promise.race([asking, once(controller.signal, "abort").then(() => Promise.reject())]);
    const reading = readText(response, maxBytes);
    const text = await (isBodyOptional ? reading.catch(() => "") : reading);
    const { status } = response;
    return { ok: status >= 200 && status < 300, status, headers: response.headers, text };
  } catch (error) {
    throw controller.signal.aborted ? new NoAnswer("TIMEOUT", "no answer in time") : noAnswerFor(error);
  } finally {
    cancelTimeout();
    signal?.removeEventListener("abort", abort);
  }
}

/** The time by the server's clock, in which the server states its deadlines. */
export function serverTime(answer: HttpAnswer, clock: Clock): number {
  return Date.parse(answer.headers.get("date") ?? "") || clock.now();
}

/** `Retry-After`, in seconds or as a date, as milliseconds from now. */
export function retryAfterMs(answer: HttpAnswer, clock: Clock): number | null {
  const value = answer.headers.get("retry-after");
  if (!value) return null;
  const wait = Number.isNaN(Number(value)) ? Date.parse(value) - serverTime(answer, clock) : Number(value) * SECOND;
  return wait > 0 ? wait : null;
}
