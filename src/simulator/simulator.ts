import type { Hono } from "hono";
import type { Limits } from "../provider/plans.ts";
import type { World } from "../support/outbound.ts";
import { Account } from "./account.ts";
import { Meter } from "./meter.ts";
import { Random } from "./random.ts";
import { createRest, type Quirks, USUAL_QUIRKS } from "./rest.ts";
import { WebhookSender } from "./webhooks.ts";

export interface SimulatorOptions {
  seed: number;
  limits: Limits;
  quirks?: Partial<Quirks>;
}

/** A stand-in for the provider, which has no sandbox. */
export class Simulator {
  readonly key = "simulated-api-key";
  readonly secret = "simulated-signing-secret";
  readonly account: Account;
  readonly webhooks: WebhookSender;
  readonly rest: Hono;

  constructor(world: World, { seed, limits, quirks }: SimulatorOptions) {
    const { clock } = world;
    // Webhooks have an allowance of their own, with no hourly limit.
    const webhookMeter = new Meter({ ...limits, hour: Number.POSITIVE_INFINITY });
    this.webhooks = new WebhookSender(world, new Random(`webhooks ${seed}`), this.secret, webhookMeter);
    this.account = new Account(clock, new Random(seed), (payload) => this.webhooks.send(payload));
    const { account, key } = this;
    this.rest = createRest({ account, clock, key, meter: new Meter(limits), quirks: { ...USUAL_QUIRKS, ...quirks } });
  }
}
