// The port that the provider calls. It verifies each webhook, stores it, and only then acknowledges it. It is Node's
// own server with no framework, since three routes need none.

import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { printable, shorten } from "../lib/text.ts";
import { USER_AGENT } from "../lib/version.ts";
import { nonceOf } from "../provider/events.ts";
import { handshakeAnswer, SIGNATURE_HEADER, signatureFault } from "../provider/signature.ts";
import type { Connections } from "./connections.ts";
import type { Inbox } from "./inbox.ts";
import type { PageGate } from "./page-gate.ts";
import { isPagePath, withoutLinks } from "./page-links.ts";
import { EXPLANATIONS, type Rejection, type Rejections, type Verification } from "./rejections.ts";

interface PublicPortOptions {
  /** Asked for on each request, because a reload changes the path and the secret in place. */
  config(): { path: string; secret?: string | undefined };
  /** Null unless `people.page_url` is set. */
  linkKey(): string | null;
  pages: PageGate;
  inbox: Inbox;
  rejections: Rejections;
  connections: Connections;
  verification: Verification;
}

function answer(response: ServerResponse, status: number, text: string): void {
  response.writeHead(status, ["content-type", "text/plain", "content-length", String(Buffer.byteLength(text))]);
  response.end(text);
}

/**
 * Answers a request that has no good signature, and closes its connection. Each turn of Node's loop serves all open
 * connections but accepts only one, so a flood that kept its connections would leave the provider's waiting.
 */
function answerAndHangUp(response: ServerResponse, status: number, text: string): void {
  response.shouldKeepAlive = false;
  answer(response, status, text);
}

/** The provider follows no redirect, so a path is served both with and without its trailing slash. */
function pathOf({ url = "" }: IncomingMessage): string {
  return url.replace(/^https?:\/\/[^/]*|\?.*/g, "").replace(/(.)\/$/, "$1");
}

function signatureOf(request: IncomingMessage): string | undefined {
  return request.headers[SIGNATURE_HEADER] as string | undefined;
}

export function publicPort(options: PublicPortOptions): RequestListener {
  const { config, inbox, rejections, connections } = options;
  const bodies = new BodyReader();

  function refuse(response: ServerResponse, reason: Rejection): void {
    rejections.add(reason);
    // Hanging up on a body that is still being sent would reset the connection before the answer is read.
    if (reason === "too_large") answer(response, 413, `${EXPLANATIONS[reason]}\n`);
    else answerAndHangUp(response, reason === "cut_off" ? 400 : 401, `${EXPLANATIONS[reason]}\n`);
  }

  function receive(request: IncomingMessage, response: ServerResponse, body: Body): void {
    const { secret } = config();
    if (typeof body === "string") return void refuse(response, body);
    if (!secret) return void refuse(response, "no_secret");
    const fault = signatureFault(secret, body, signatureOf(request));
    // `check` and `send` sign with our own secret, which says nothing about the provider's.
    const verification = request.headers["user-agent"] === USER_AGENT ? null : options.verification;
    if (fault === "mismatch") verification?.sawMismatch(secret, body);
    if (fault) return void refuse(response, fault);
    verification?.sawGoodSignature();
    connections.trust(response);

    const nonce = nonceOf(body);
    if (nonce !== null) {
      verification?.sawHandshake();
      return void answer(response, 200, handshakeAnswer(secret, nonce));
    }
    inbox.accept(body, (isStored) =>
      isStored ? answer(response, 200, "ok\n") : answer(response, 503, "the event could not be stored\n"),
    );
  }

  /** A proxy that rewrites the path, or turns the POST into a GET, would otherwise lose webhooks without a trace. */
  function receiveStray(request: IncomingMessage, response: ServerResponse, body: Body): void {
    const { secret } = config();
    const isGenuine = secret && typeof body !== "string" && !signatureFault(secret, body, signatureOf(request));
    const where = `${request.method} ${shorten(printable(withoutLinks(pathOf(request))), 100)}`;
    rejections.add("wrong_path", isGenuine ? where : undefined);
    answerAndHangUp(response, 404, "not found\n");
  }

  return (request, response) => {
    const path = pathOf(request);
    if (request.method === "POST" && path === config().path) {
      bodies.read(request, (body) => receive(request, response, body));
    } else if (signatureOf(request)) {
      bodies.read(request, (body) => receiveStray(request, response, body));
    } else if (path === "/healthz" && request.method !== "POST") {
      if (inbox.fault === null) answerAndHangUp(response, 200, "ok\n");
      else answerAndHangUp(response, 503, "failing\n");
    } else {
      const key = isPagePath(path) && options.linkKey();
      if (key) options.pages.answer(request, response, path, key);
      else answerAndHangUp(response, 404, "not found\n");
    }
  };
}

const MAX_BODY_BYTES = 1024 * 1024;
/** The limit on all unfinished bodies together. A signature cannot be checked until its body is whole. */
const MAX_UNFINISHED_BYTES = 32 * MAX_BODY_BYTES;
/** A body sent a byte at a time would otherwise cost hundreds of times its size, in memory and in time. */
const MAX_PIECES = 4096;
const PIECE_OVERHEAD_BYTES = 512;

type Body = Buffer | "too_large" | "cut_off";

/** Reads raw bodies, within limits that hold for all of them together. */
export class BodyReader {
  /** The bytes buffered for each request, oldest request first. */
  private readonly unfinished = new Map<IncomingMessage, number>();
  private unfinishedBytes = 0;

  /** Calls `onBody` exactly once. */
  read(incoming: IncomingMessage, onBody: (body: Body) => void): void {
    if (Number(incoming.headers["content-length"]) > MAX_BODY_BYTES) {
      onBody("too_large");
      return;
    }
    let chunks: Buffer[] | null = [];
    let size = 0;
    const finish = (body: Body): void => {
      chunks = null;
      this.release(incoming);
      onBody(body);
    };
    // The stream keeps flowing, so the rest of an oversized body is discarded and its connection stays usable.
    incoming.on("data", (chunk: Buffer) => {
      if (!chunks) return;
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_BODY_BYTES) finish("too_large");
      else if (chunks.length > MAX_PIECES) incoming.destroy();
      else this.hold(incoming, chunk.length + PIECE_OVERHEAD_BYTES);
    });
    incoming.on("end", () => chunks && finish(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks)));
    incoming.on("close", () => chunks && finish("cut_off"));
  }

  private hold(incoming: IncomingMessage, bytes: number): void {
    this.unfinished.set(incoming, (this.unfinished.get(incoming) ?? 0) + bytes);
    this.unfinishedBytes += bytes;
    if (this.unfinishedBytes <= MAX_UNFINISHED_BYTES) return;
    // A real webhook is whole within moments, so the oldest is the one to lose.
    for (const oldest of this.unfinished.keys()) {
      this.release(oldest);
      oldest.destroy();
      if (this.unfinishedBytes <= MAX_UNFINISHED_BYTES) return;
    }
  }

  private release(incoming: IncomingMessage): void {
    this.unfinishedBytes -= this.unfinished.get(incoming) ?? 0;
    this.unfinished.delete(incoming);
  }
}
