// What the public port does with a request for a person's page. It checks the link and keeps the pace, so that no flood
// of requests can hold up a webhook or an alert. The workers check the sheet and build the page.

import type { IncomingMessage, ServerResponse } from "node:http";
import { type Clock, MINUTE } from "../lib/clock.ts";
import type { Connections } from "./connections.ts";
import { LINK_DAYS, linkAt, type PageLink } from "./page-links.ts";

const PAGES_A_MINUTE = 60;
const MAX_WAITING = 32;
const MAX_WAITING_FOR_ONE = 4;
const MAX_BYTES = 4096;

/** It does not hold the link itself. */
export interface PageRequest extends PageLink {
  isPost: boolean;
  query: string;
}

export interface PageAnswer {
  status: number;
  headers: Record<string, string>;
  body: string;
}

interface PageGateOptions {
  clock: Clock;
  connections: Connections;
  /** Resolves to null for someone who is not in the sheet. Rejects if the workers are down. */
  build(request: PageRequest): Promise<PageAnswer | null>;
}

const HEADERS = {
  "content-type": "text/html; charset=utf-8",
  "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
  "cache-control": "no-store",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "x-frame-options": "DENY",
  "x-robots-tag": "noindex, nofollow",
};

function notice(status: number, title: string, text: string, headers = {}): PageAnswer {
  const head = '<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">';
  return {
    status,
    headers,
    body: `<!doctype html><html lang="en">${head}<title>${title}</title><h1>${title}</h1><p>${text}</p></html>`,
  };
}

const NO_SUCH_LINK = notice(
  404,
  "This link does not work",
  `A link lasts ${LINK_DAYS} days, and must be copied whole. Use the one in your latest alert or report. ` +
    "Or ask whoever runs listingsd to mail you a new one, with <code>listingsd check --send</code> and your address.",
);
const WRONG_METHOD = notice(405, "This cannot be done", "Open the link in a browser.", { allow: "GET, HEAD, POST" });
const TOO_LARGE = notice(413, "This request is too large", "Open the link in your mail again.");
const TOO_FREQUENT = notice(429, "Too many pages at once", "Try again in a minute.", { "retry-after": "60" });
const UNAVAILABLE = notice(503, "Your page cannot be shown just now", "Try again in a minute.", {
  "retry-after": "60",
});

/** It hangs up, because connections that stay open slow the acceptance of the provider's. */
function send(response: ServerResponse, { status, headers, body }: PageAnswer): void {
  response.shouldKeepAlive = false;
  response.writeHead(status, { ...HEADERS, ...headers, "content-length": Buffer.byteLength(body) });
  response.end(body);
}

export class PageGate {
  /** How many pages each person has asked for in the present minute. */
  private readonly asked = new Map<string, number>();
  private minuteEndsMs = Number.NEGATIVE_INFINITY;
  /** Whose pages wait, starting with the one that is being built. */
  private readonly waiting: string[] = [];
  private lastTurn: Promise<void> = Promise.resolve();

  constructor(private readonly options: PageGateOptions) {}

  /** A form says what it wants in its address, so no body is ever read. */
  answer(request: IncomingMessage, response: ServerResponse, path: string, key: string): void {
    const { clock, connections, build } = this.options;
    const { method = "", url = "", headers } = request;
    if (url.length > MAX_BYTES || Number(headers["content-length"]) > MAX_BYTES) return void send(response, TOO_LARGE);
    const link = linkAt(path, key, clock.now());
    if (!link) return void send(response, NO_SUCH_LINK);
    if (!["GET", "HEAD", "POST"].includes(method)) return void send(response, WRONG_METHOD);
    if (this.isTooFrequent(link)) return void send(response, TOO_FREQUENT);
    if (this.waiting.length >= MAX_WAITING) return void send(response, UNAVAILABLE);

    connections.trust(response);
    const asked = { ...link, isPost: method === "POST", query: /\?.*/.exec(url)?.[0] ?? "" };
    this.waiting.push(link.personId);
    this.lastTurn = this.lastTurn
      .then(async () => send(response, (await build(asked)) ?? NO_SUCH_LINK))
      .catch(() => send(response, UNAVAILABLE))
      .finally(() => this.waiting.shift());
  }

  private isTooFrequent({ personId }: PageLink): boolean {
    const now = this.options.clock.monotonic();
    if (now >= this.minuteEndsMs) {
      this.asked.clear();
      this.minuteEndsMs = now + MINUTE;
    }
    const count = (this.asked.get(personId) ?? 0) + 1;
    this.asked.set(personId, count);
    return count > PAGES_A_MINUTE || this.waiting.filter((each) => each === personId).length >= MAX_WAITING_FOR_ONE;
  }
}
