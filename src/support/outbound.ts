import { type Clock, SECOND, systemClock } from "./clock.ts";
import { codeOf } from "./errors.ts";
import { loginHeader, withoutLogin } from "./login.ts";

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

/** The outside world, passed in so that tests can stand in for it. */
export interface World {
  clock: Clock;
  fetch: Fetch;
}

export const WORLD: World = { clock: systemClock, fetch: (url, init) => fetch(url, init) };

export interface Outbound {
  url: string;
  method?: "GET" | "POST";
  headers?: Record<string, string>;
  body?: string;
  timeoutMs: number;
  /** How much of the answer to read. The rest is dropped. */
  maxBytes?: number;
  /** Set when the status is the answer, so that a body which breaks off is no failure. */
  isBodyOptional?: boolean;
  signal?: AbortSignal;
}

export interface Answer {
  ok: boolean;
  status: number;
  headers: Headers;
  text: string;
}

/** The message holds only the code, because the URL may be a secret. */
export class NoAnswer extends Error {
  constructor(readonly code: string) {
    super(code === "TIMEOUT" ? "no answer in time" : `no connection (${code})`);
  }
}

async function readText({ body }: Response, maxBytes: number): Promise<string> {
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
export async function request({ clock, fetch }: World, outbound: Outbound): Promise<Answer> {
  const { url, timeoutMs, maxBytes = 64 * 1024, isBodyOptional, signal, ...init } = outbound;
  const controller = new AbortController();
  const abort = (): void => controller.abort();
  const cancelTimeout = clock.after(timeoutMs, abort);
  signal?.addEventListener("abort", abort);
  try {
    signal?.throwIfAborted();
    const headers = { ...loginHeader(url), ...init.headers };
    const response = await fetch(withoutLogin(url), {
      ...init,
      headers,
      redirect: "manual",
      signal: controller.signal,
    });
    const reading = readText(response, maxBytes);
    const text = await (isBodyOptional ? reading.catch(() => "") : reading);
    return { ok: response.ok, status: response.status, headers: response.headers, text };
  } catch (error) {
    if (controller.signal.aborted) throw new NoAnswer("TIMEOUT");
    throw new NoAnswer(codeOf(error instanceof Error && error.cause) || "REQUEST_FAILED");
  } finally {
    cancelTimeout();
    signal?.removeEventListener("abort", abort);
  }
}

/** The other side's idea of the time, which is the one its deadlines are stated in. */
export function serverTime(answer: Answer, clock: Clock): number {
  return Date.parse(answer.headers.get("date") ?? "") || clock.now();
}

/** `Retry-After`, in seconds or as a date, as milliseconds from now. */
export function retryAfterMs(answer: Answer, clock: Clock): number | null {
  const value = answer.headers.get("retry-after");
  if (!value) return null;
  const wait = Number.isNaN(Number(value)) ? Date.parse(value) - serverTime(answer, clock) : Number(value) * SECOND;
  return wait > 0 ? wait : null;
}
