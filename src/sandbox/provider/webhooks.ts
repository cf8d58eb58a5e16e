import { MINUTE, SECOND } from "../../lib/clock.ts";
import { type HttpAnswer, request, type World } from "../../lib/http-client.ts";
import { SIGNATURE_HEADER, sign } from "../../provider/signature.ts";
import type { Payload } from "./payloads.ts";
import type { Random } from "./random.ts";
import type { Meter } from "./rest.ts";

export const DEADLINE_MS = 5 * SECOND;

/** One signed POST, with the provider's deadline, no retry and no redirect. */
export function postWebhook(
  world: World,
  url: string,
  secret: string,
  body: string,
  userAgent = "simulator",
): Promise<HttpAnswer> {
  const headers = {
    "content-type": "application/json",
    "user-agent": userAgent,
    [SIGNATURE_HEADER]: sign(secret, body),
  };
  return request(world, { url, method: "POST", headers, body, timeoutMs: DEADLINE_MS });
}

interface Mischief {
  /** The chance that an event is never sent, and that it is sent twice. */
  drop: number;
  repeat: number;
  /** Each send waits a random time up to this, which reorders them. */
  maxDelayMs: number;
}

type WebhookOutcome = "sent" | "sent twice" | "dropped" | "debounced" | "rate limited";

/** Sends events as the provider does. */
export class WebhookSender {
  /** Events are dropped until this is set. */
  url: string | null = null;
  mischief: Mischief = { drop: 0, repeat: 0, maxDelayMs: 0 };
  /** After one `profile.updated`, how long the next for that location is dropped. */
  debounceMs = MINUTE;
  onSend: (payload: Payload, outcome: WebhookOutcome) => void = () => {};

  private readonly profileUpdatedAt = new Map<unknown, number>();

  constructor(
    private readonly world: World,
    private readonly random: Random,
    private readonly secret: string,
    private readonly meter: Meter,
  ) {}

  send(payload: Payload): void {
    const outcome = this.outcomeOf(payload);
    this.onSend(payload, outcome);
    const body = JSON.stringify(payload);
    for (let copies = { sent: 1, "sent twice": 2 }[outcome as string] ?? 0; copies > 0; copies--) {
      this.world.clock.after(this.random.below(this.mischief.maxDelayMs), () => {
        // Whatever comes back, it is never sent again.
        if (this.url) postWebhook(this.world, this.url, this.secret, body).catch(() => {});
      });
    }
  }

  private outcomeOf({ event, location_id }: Payload): WebhookOutcome {
    const now = this.world.clock.now();
    if (event === "profile.updated") {
      if (now - (this.profileUpdatedAt.get(location_id) ?? 0) < this.debounceMs) return "debounced";
      this.profileUpdatedAt.set(location_id, now);
    }
    if (this.meter.take(now)) return "rate limited";
    if (this.random.chance(this.mischief.drop)) return "dropped";
    return this.random.chance(this.mischief.repeat) ? "sent twice" : "sent";
  }
}
