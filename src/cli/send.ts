import { Argument, type Command } from "commander";
import { receivingConfig } from "../config/main-thread.ts";
import { OperatorError } from "../lib/errors.ts";
import { NEARBY, WORLD } from "../lib/http-client.ts";
import { localUrl } from "../lib/http-server.ts";
import { withoutLogin } from "../lib/network.ts";
import type { NoAnswer } from "../lib/no-answer.ts";
import { shorten } from "../lib/text.ts";
import { USER_AGENT } from "../lib/version.ts";
import { EVENT_TYPES, HANDSHAKE, knownType } from "../provider/events.ts";
import { handshakeAnswer } from "../provider/signature.ts";
import { handshake, sample } from "../sandbox/provider/payloads.ts";
import { Random } from "../sandbox/provider/random.ts";
import { postWebhook } from "../sandbox/provider/webhooks.ts";
import { whyNoAnswer } from "./check/endpoint.ts";
import { define, onRun, print, settingsOf } from "./command.ts";

export function addSend(program: Command): void {
  const command = define(
    program,
    "send",
    "Post one signed sample event, or the handshake, to a receiver, which stores it like any other.",
    "send interaction.review",
    "send handshake --url http://127.0.0.1:3000/hook",
  )
    .addArgument(new Argument("<event>").choices(["handshake", HANDSHAKE, ...EVENT_TYPES]))
    .option("--url <url>", "the receiver (default: the one in the settings)")
    .option("--location <id>", "the location that the event is about", "7001");

  onRun<{ url?: string; location: string }>(command, async (options, event) => {
    const { secret, listen, path, tls_cert } = receivingConfig(settingsOf(options, { isOptional: true })).receiver;
    const url = options.url ?? localUrl(listen, tls_cert ? "https" : "http") + path;
    if (!secret)
      throw new OperatorError("there is no secret to sign with: set LISTINGSAPI_WEBHOOK_SECRET to the receiver's");
    if (!/^https?:\/\//.test(url) || !URL.canParse(url))
      throw new OperatorError("--url must start with https:// or http://");
    if (!/^\d{1,15}$/.test(options.location)) throw new OperatorError("--location must be a location's number");

    const now = WORLD.clock.now();
    const type = knownType(event);
    const payload = type
      ? sample(type, now, Number(options.location), new Random(now))
      : handshake(now, new Random(now));
    const world = options.url ? WORLD : NEARBY;
    const { ok, status, text } = await postWebhook(world, url, secret, JSON.stringify(payload), USER_AGENT).catch(
      (error: NoAnswer) => {
        throw new OperatorError(`${withoutLogin(url)}: ${whyNoAnswer(error)}`);
      },
    );
    const ms = WORLD.clock.now() - now;

    const isAccepted = ok && (type !== null || text === handshakeAnswer(secret, String(payload.nonce)));
    const verdict = type
      ? `The provider would count this as ${isAccepted ? "delivered" : "failed, and never send it again"}.`
      : `The handshake ${isAccepted ? "passed" : "failed: the answer must be 200 with the hex HMAC of the nonce"}.`;
    const summary = `${payload.event} → ${withoutLogin(url)}: HTTP ${status} in ${ms} ms: ${shorten(text.trim(), 300)}`;
    print(options, { ok: isAccepted, status, ms, body: text, sent: payload }, summary, verdict);
    if (!isAccepted) process.exitCode = 1;
  });
}
