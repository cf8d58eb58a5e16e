import { MINUTE, sleep } from "../../../lib/clock.ts";
import type { World } from "../../../lib/http-client.ts";
import { duration } from "../../../lib/text.ts";
import { type Allowance, ProviderClient } from "../../../provider/client.ts";
import { ProviderError } from "../../../provider/failures.ts";
import type { Limits } from "../../../provider/plans.ts";

export const MAX_REQUESTS = 30;
/** Enough for the minute's allowance to come back. Nobody wants to sit out the hour's. */
const MAX_WAIT_MS = 2 * MINUTE;

export interface ProbeSettings {
  url: string;
  key: string;
  limits: Limits;
  share: number;
}

export type Query = Record<string, string | number | undefined>;

/** Why a read failed, without the provider's message, which may name people or records. */
export interface Failure {
  status: number | null;
  summary: string;
  /** The provider turned down this wording, and another might do. */
  isRefusal: boolean;
  isForbidden: boolean;
}

export type Reading = { data: unknown; failure?: undefined } | { data?: undefined; failure: Failure };

/** No further request can be made. */
export class Stopped extends Error {}

/** What a running service leaves free of the minute's allowance. */
export function requestsPerMinute({ limits, share }: ProbeSettings): number {
  return Math.max(1, Math.round(limits.minute * (1 - share)));
}

function failureOf({ kind, message }: ProviderError): Failure {
  const status = Number(/^HTTP (\d{3})/.exec(message)?.[1]) || null;
  const code = /^HTTP \d{3}: (SY\d{5})/.exec(message)?.[1];
  const isOutage = kind === "server" || kind === "timeout" || kind === "unreachable";
  const isForbidden = status === 401 || status === 403;
  const summary = status ? `HTTP ${status}${code ? ` ${code}` : ""}` : isOutage ? "no answer" : "no data in the answer";
  return { status, summary, isForbidden, isRefusal: !isOutage && !isForbidden && kind !== "inactive" };
}

/** Makes the probe's requests: spaced out, counted, and never more than were announced. */
export class Reader {
  spent = 0;
  /** From the latest answer. */
  allowances: Allowance[] = [];

  private readonly client: ProviderClient;
  private readonly gapMs: number;
  private waitMs = 0;

  constructor(
    private readonly world: World,
    settings: ProbeSettings,
  ) {
    const { url, key } = settings;
    this.client = new ProviderClient(world, { url, key, onAllowances: (stated) => (this.allowances = stated) });
    this.gapMs = MINUTE / requestsPerMinute(settings);
  }

  async read(path: string, dataKey: string, query: Query = {}): Promise<Reading> {
    for (;;) {
      await this.takeTurn();
      try {
        // Data beside an error may be partial, which would pass for a short page or a wrong count.
        const { data, error } = await this.client.get(path, dataKey, query);
        if (error) throw error;
        return { data };
      } catch (error) {
        if (!(error instanceof ProviderError)) throw error;
        if (error.kind !== "rate_limited") return { failure: failureOf(error) };
        this.waitMs = Math.max(this.waitMs, error.waitMs);
      }
    }
  }

  private async takeTurn(): Promise<void> {
    if (this.spent >= MAX_REQUESTS) throw new Stopped(`all ${MAX_REQUESTS} requests are spent: try again later`);
    const resets = this.allowances.map(({ remaining, resetsInMs }) => (remaining === 0 && resetsInMs) || 0);
    const waitMs = Math.max(this.waitMs, ...resets);
    if (waitMs > MAX_WAIT_MS) throw new Stopped(`the account's allowance is used up: try again in ${duration(waitMs)}`);
    await sleep(this.world.clock, waitMs);
    this.allowances = [];
    this.waitMs = this.gapMs;
    this.spent++;
  }
}
