import type { HttpBindings } from "@hono/node-server";
import { type Context, Hono } from "hono";
import { parseWebhook } from "../provider/events.ts";
import { handshakeAnswer, SIGNATURE_HEADER, signatureFault } from "../provider/signature.ts";
import type { Clock } from "../support/clock.ts";
import { USER_AGENT } from "../support/outbound.ts";
import { BodyReader } from "./body.ts";
import type { Inbox } from "./inbox.ts";
import { EXPLANATIONS, type Rejection, type Rejections } from "./rejections.ts";
import type { Strangers } from "./strangers.ts";
import type { Verification } from "./verification.ts";

export interface ReceiverOptions {
  path: string;
  secret: string | undefined;
  clock: Clock;
  inbox: Inbox;
  rejections: Rejections;
  strangers: Strangers;
  verification: Verification;
}

type Env = { Bindings: HttpBindings };

/**
 * For every answer to a stranger. Each turn of Node's loop serves all open connections but accepts only one, so a flood
 * that kept its connections would leave the provider's waiting to be accepted.
 */
const HANG_UP = { connection: "close" };

/** The public side: verify, store, acknowledge. */
export function createReceiver(options: ReceiverOptions): Hono<Env> {
  const { secret, clock, inbox, rejections, strangers } = options;
  const bodies = new BodyReader();

  function refuse(c: Context<Env>, reason: Rejection): Response {
    rejections.add(reason);
    // Hanging up on a body that is still being sent would reset the connection before the answer is read.
    if (reason === "too_large") return c.text(`${EXPLANATIONS[reason]}\n`, 413);
    return c.text(`${EXPLANATIONS[reason]}\n`, 401, HANG_UP);
  }

  // The provider follows no redirect, so the path is served both with and without its trailing slash.
  const app = new Hono<Env>({ strict: false });

  app.post(options.path, async (c) => {
    const { incoming } = c.env;
    const bytes = await bodies.read(incoming);
    if (bytes === "cut_off") return c.body(null, 400);
    if (bytes === "too_large") return refuse(c, "too_large");
    if (!secret) return refuse(c, "no_secret");
    const fault = signatureFault(secret, bytes, incoming.headers[SIGNATURE_HEADER] as string | undefined);
    // `check` and `send` sign with our own secret, which says nothing about the provider's.
    const verification = incoming.headers["user-agent"] === USER_AGENT ? null : options.verification;
    if (fault === "mismatch") verification?.sawMismatch(bytes);
    if (fault) return refuse(c, fault);
    verification?.sawGoodSignature();
    strangers.trust(incoming.socket);

    const webhook = parseWebhook(bytes);
    if (webhook.nonce !== null) {
      verification?.sawHandshake();
      return c.text(handshakeAnswer(secret, webhook.nonce));
    }
    const stored = await inbox.accept({ bytes, webhook, receivedAt: clock.now() });
    return stored ? c.text("ok\n") : c.text("the event could not be stored\n", 503);
  });

  app.get("/healthz", (c) => (inbox.fault === null ? c.text("ok\n", 200, HANG_UP) : c.text("failing\n", 503, HANG_UP)));
  app.notFound((c) => c.text("not found\n", 404, HANG_UP));

  return app;
}
