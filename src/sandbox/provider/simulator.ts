import { getRequestListener } from "@hono/node-server";
import type { Hono } from "hono";
import type { World } from "../../lib/http-client.ts";
import { type Listener, type ListenOptions, listen } from "../../lib/http-server.ts";
import type { Limits } from "../../provider/client.ts";
import { Account } from "./account.ts";
import { Random } from "./random.ts";
import { createReads, createRest, Meter } from "./rest.ts";
import { WebhookSender } from "./webhooks.ts";

export interface SimulatorOptions {
  seed: number;
  limits: Limits;
}

/** A stand-in for the provider, which has no sandbox. */
export class Simulator {
  readonly key = "simulated-api-key";
  readonly secret = "simulated-signing-secret";
  readonly account: Account;
  readonly webhooks: WebhookSender;
  readonly rest: Hono;

  constructor(world: World, { seed, limits }: SimulatorOptions) {
    const { clock } = world;
    // Webhooks have an allowance of their own, with no hourly limit.
    const webhookMeter = new Meter({ ...limits, hour: Number.POSITIVE_INFINITY });
    this.webhooks = new WebhookSender(world, new Random(`webhooks ${seed}`), this.secret, webhookMeter);
    this.account = new Account(clock, new Random(seed), (payload) => this.webhooks.send(payload));
    this.rest = createRest(createReads(this.account), clock, this.key, limits);
  }
}

export type Handler = Parameters<typeof getRequestListener>[0];

/** Serves a stand-in on loopback, by default on any free port. */
export function serveLocally(handler: Handler, port = 0, tls?: ListenOptions["tls"]): Promise<Listener> {
  return listen(getRequestListener(handler), { on: { host: "127.0.0.1", port }, setting: "the port", tls });
}
