import { getRequestListener } from "@hono/node-server";
import type { Hono } from "hono";
import type { World } from "../../lib/http-client.ts";
import { type Listener, type ListenOptions, listen } from "../../lib/http-server.ts";
import type { Limits } from "../../provider/plans.ts";
import { Account } from "./account.ts";
import { type Quirks, USUAL_QUIRKS } from "./quirks.ts";
import { Random } from "./random.ts";
import { createRest, Meter } from "./rest.ts";
import { WebhookSender } from "./webhooks.ts";

export interface SimulatorOptions {
  seed: number;
  limits: Limits;
  quirks?: Partial<Quirks>;
  /** Which customer this is, from 1. Two customers share no account id, location number or review id. */
  account?: number;
}

/** A stand-in for the provider, which has no sandbox. */
export class Simulator {
  readonly key = "simulated-api-key";
  readonly secret = "simulated-signing-secret";
  readonly account: Account;
  readonly webhooks: WebhookSender;
  readonly rest: Hono;
  /** Read on every request, so that the provider can change its ways in the middle of a run. */
  readonly quirks: Quirks;

  constructor(world: World, { seed, limits, quirks, account: ordinal = 1 }: SimulatorOptions) {
    const { clock } = world;
    // Webhooks have an allowance of their own, with no hourly limit.
    const webhookMeter = new Meter({ ...limits, hour: Number.POSITIVE_INFINITY });
    this.webhooks = new WebhookSender(world, new Random(`webhooks ${seed}`), this.secret, webhookMeter);
    const history = new Random(ordinal === 1 ? seed : `account ${ordinal} ${seed}`);
    this.account = new Account(clock, history, (payload) => this.webhooks.send(payload), ordinal);
    this.quirks = { ...USUAL_QUIRKS, ...quirks };
    const { account, key } = this;
    const random = new Random(`reads ${seed}`);
    this.rest = createRest({ account, clock, key, meter: new Meter(limits), quirks: this.quirks, random });
  }
}

export type Handler = Parameters<typeof getRequestListener>[0];

/** Serves a stand-in on loopback, by default on any free port. */
export function serveLocally(handler: Handler, port = 0, tls?: ListenOptions["tls"]): Promise<Listener> {
  return listen(getRequestListener(handler), { on: { host: "127.0.0.1", port }, setting: "the port", tls });
}
