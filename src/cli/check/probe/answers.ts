// Fetches the provider's answers and judges them as they came. The mirror's own parsers would smooth over the
// differences that the probe looks for.

import { isDeepStrictEqual } from "node:util";
import { MINUTE, sleep } from "../../../lib/clock.ts";
import type { World } from "../../../lib/http-client.ts";
import { type JsonObject, objectOf, textOf } from "../../../lib/json.ts";
import { duration } from "../../../lib/text.ts";
import {
  type Allowance,
  type Endpoint,
  type Limits,
  PAGE_SIZE,
  ProviderClient,
  type QueryParameters,
  type Variant,
} from "../../../provider/client.ts";
import { ProviderError } from "../../../provider/failures.ts";
import { START } from "../../../provider/paging.ts";
import { CONFIRMED, differs, unclear, type Verdict } from "./assumptions.ts";

export const MAX_REQUESTS = 30;
/** Long enough for the minute's allowance to come back. The probe stops rather than wait for the hour's. */
const MAX_WAIT_MS = 2 * MINUTE;

export interface ProbeSettings {
  url: string;
  key: string;
  limits: Limits;
  share: number;
}

/** Why a read failed, without the provider's message, which may name people or records. */
interface FailedRead {
  status: number | null;
  summary: string;
  /** The provider turned down this wording, and another might do. */
  isRefusal: boolean;
  isForbidden: boolean;
}

export type Answer = { data: unknown; failure?: undefined } | { data?: undefined; failure: FailedRead };

/** No further request can be made. */
export class ProbeStopped extends Error {}

/** What a running service leaves free of the minute's allowance. */
export function requestsPerMinute({ limits, share }: ProbeSettings): number {
  return Math.max(1, Math.round(limits.minute * (1 - share)));
}

function failureOf({ kind, message }: ProviderError): FailedRead {
  const status = Number(/^HTTP (\d{3})/.exec(message)?.[1]) || null;
  const code = /^HTTP \d{3}: (SY\d{5})/.exec(message)?.[1];
  const isOutage = kind === "server" || kind === "timeout" || kind === "unreachable";
  const isForbidden = status === 401 || status === 403;
  const summary = status ? `HTTP ${status}${code ? ` ${code}` : ""}` : isOutage ? "no answer" : "no data in the answer";
  return { status, summary, isForbidden, isRefusal: !isOutage && !isForbidden && kind !== "inactive" };
}

/** Makes the probe's requests: spaced out, counted, and never more than were announced. */
export class ProbeClient {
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

  /** Asks for an endpoint's first page, in the wording that the service tries first unless another is given. */
  read<Given>(endpoint: Endpoint<Given>, given: Given, wording: Partial<Variant> = {}): Promise<Answer> {
    const { spelling = 0, size = endpoint.pageSize } = wording;
    const [path = "", query] = endpoint.spellings[spelling]?.(given) ?? [];
    return this.get(path, endpoint.dataKey, { ...endpoint.paging.query(START, size), ...query });
  }

  async get(path: string, dataKey: string, query: QueryParameters = {}): Promise<Answer> {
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
    if (this.spent >= MAX_REQUESTS) throw new ProbeStopped(`all ${MAX_REQUESTS} requests are spent: try again later`);
    const resets = this.allowances.map(({ remaining, resetsInMs }) => (remaining === 0 && resetsInMs) || 0);
    const waitMs = Math.max(this.waitMs, ...resets);
    if (waitMs > MAX_WAIT_MS)
      throw new ProbeStopped(`the account's allowance is used up: try again in ${duration(waitMs)}`);
    await sleep(this.world.clock, waitMs);
    this.allowances = [];
    this.waitMs = this.gapMs;
    this.spent++;
  }
}

// Looks at answers as they came. The mirror's own parsers would smooth over the differences that the probe is after.

/** The size to fall back on when a full page is refused, as the service does. */
export const SMALL_PAGE_SIZE = 20;

export interface RawPage {
  nodes: JsonObject[];
  cursors: (string | null)[];
  more: boolean;
  total: number | null;
  isList: boolean;
}

export function recordsIn(list: unknown): JsonObject[] {
  return Array.isArray(list) ? list.map(objectOf) : [];
}

export function pageOf(data: unknown): RawPage {
  const { edges, pageInfo, totalCount } = objectOf(data);
  return {
    nodes: recordsIn(edges).map(({ node }) => objectOf(node)),
    cursors: recordsIn(edges).map(({ cursor }) => textOf(cursor)),
    more: objectOf(pageInfo).hasNextPage === true,
    total: typeof totalCount === "number" ? totalCount : null,
    isList: Array.isArray(edges),
  };
}

/** A refusal shows that the assumption is wrong. An outage or a missing permission shows nothing. */
export function judgeFailure({ isRefusal, summary }: FailedRead): Verdict {
  return isRefusal ? differs(`refused with ${summary}`) : unclear(`the read failed with ${summary}`);
}

export function judgeAccepted({ failure }: Answer): Verdict {
  return failure ? judgeFailure(failure) : CONFIRMED;
}

/** Judges the answer to a request for a full page. */
export function judgePageSize({ data, failure }: Answer): Verdict {
  if (failure) return judgeFailure(failure);
  const { nodes, more } = pageOf(data);
  if (nodes.length >= PAGE_SIZE) return CONFIRMED;
  return more ? differs(`cut to ${nodes.length}`) : unclear("the size was accepted, but there are too few to fill it");
}

export function judgeEach(records: JsonObject[], holds: (record: JsonObject) => boolean): Verdict {
  if (records.length === 0) return unclear("there are none to look at");
  return records.every(holds) ? CONFIRMED : differs("not for all of them");
}

/** The fields that two reads of the same records both have, with other values. Null if no record is in both. */
export function changedFields(first: JsonObject[], second: JsonObject[]): string[] | null {
  const pairs = first.flatMap((one) => second.filter(({ id }) => id === one.id).map((other) => ({ one, other })));
  const fields = pairs.flatMap(({ one, other }) =>
    Object.keys(one).filter((field) => field in other && !isDeepStrictEqual(one[field], other[field])),
  );
  return pairs.length === 0 ? null : [...new Set(fields)];
}

export function judgeFields(changed: string[] | null): Verdict {
  if (!changed) return unclear("no record came back from both reads");
  // A key that does not look like a field's name may be somebody's data.
  const names = changed.map((field) => (/^[a-z][a-zA-Z_]{0,39}$/.test(field) ? field : "a field with an odd name"));
  return names.length === 0 ? CONFIRMED : differs(`other values in ${names.slice(0, 10).join(", ")}`);
}

/** NaN if there is no date, which every comparison then passes over. */
export function dateOf({ date }: JsonObject): number {
  return Date.parse(textOf(date) ?? "");
}

export function judgeDescending(times: number[]): Verdict {
  const known = times.filter(Number.isFinite);
  const rises = known.filter((time, index) => time > (known[index - 1] ?? time)).length;
  if (rises > 0) return differs(`${rises} of ${known.length} dates are out of order`);
  // Fewer than five dates are too often in order by chance.
  return new Set(known).size >= 5 ? CONFIRMED : unclear("there are too few dates to compare");
}
