// Verify, store, acknowledge. This is Node's own server with no framework, since two routes need none.
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import type { ReceivingConfig } from "../config/receiving.ts";
import { nonceOf } from "../provider/events.ts";
import { handshakeAnswer, SIGNATURE_HEADER, signatureFault } from "../provider/signature.ts";
import { printable, shorten } from "../support/text.ts";
import { USER_AGENT } from "../support/version.ts";
import { type Body, BodyReader } from "./body.ts";
import type { Connections } from "./connections.ts";
import type { Inbox } from "./inbox.ts";
import { EXPLANATIONS, type Rejection, type Rejections } from "./rejections.ts";
import type { Verification } from "./verification.ts";

export interface PublicPortOptions {
  /** Asked for on each request, because a reload changes the path and the secret in place. */
  config(): ReceivingConfig["receiver"];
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
 * For every answer to a stranger. Each turn of Node's loop serves all open connections but accepts only one, so a flood
 * that kept its connections would leave the provider's waiting to be accepted.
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
    const where = `${request.method} ${shorten(printable(pathOf(request)), 100)}`;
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
    } else answerAndHangUp(response, 404, "not found\n");
  };
}
