// The client for the provider's REST API, and the rate limits of its plans.
import { type Clock, DAY, HOUR, MINUTE, SECOND } from "../lib/clock.ts";
import { type HttpAnswer, request, serverTime, type World } from "../lib/http-client.ts";
import { isObject, objectOf, parseJson } from "../lib/json.ts";
import type { NoAnswer } from "../lib/no-answer.ts";
import { type FailureKind, failureIn, ProviderError } from "./failures.ts";
import { type Paging, type Position, type Slice, START } from "./paging.ts";

export const WINDOW_MS = { minute: MINUTE, hour: HOUR, day: DAY } as const;
export type Window = keyof typeof WINDOW_MS;
export const WINDOWS = Object.keys(WINDOW_MS) as Window[];

/** Requests allowed in each window. */
export type Limits = Record<Window, number>;

export const PLANS = {
  launch: { minute: 10, hour: 600, day: 7200 },
  growth: { minute: 50, hour: 3000, day: 36_000 },
} as const satisfies Record<string, Limits>;

export const PAGE_SIZE = 100;
export const MAX_IDS = 50;
const TIMEOUT_MS = 30 * SECOND;
const MAX_ANSWER_BYTES = 16 * 1024 * 1024;

export type QueryParameters = Record<string, string | number | undefined>;

/** One of the provider's reads. */
export interface Endpoint<Arguments> {
  /** The key under `data` in an answer. */
  dataKey: string;
  paging: Paging;
  /** The page to ask for, if it has pages. */
  pageSize?: number;
  /** The path and query. Where the provider's documents disagree on a parameter there are several, likeliest first. */
  spellings: ((given: Arguments) => [path: string, query?: QueryParameters])[];
}

export interface ProviderPage extends Slice {
  /** An error that came beside the data. The records are good, but others may be missing. */
  error: ProviderError | null;
}

/** What the rate-limit headers say about one window. */
export interface Allowance {
  window: Window;
  limit: number | null;
  remaining: number | null;
  resetsInMs: number | null;
}

export interface ClientOptions {
  url: string;
  key: string;
  signal?: AbortSignal;
  onAllowances?: (allowances: Allowance[]) => void;
}

/** The REST reads. Every call is exactly one request, so that the caller's budget sees them all. */
export class ProviderClient {
  private readonly variants = new Map<object, RequestVariants>();

  constructor(
    private readonly world: World,
    private readonly options: ClientOptions,
  ) {}

  page<Arguments>(endpoint: Endpoint<Arguments>, given: Arguments, from: Position = START): Promise<ProviderPage> {
    const { dataKey, paging, spellings } = endpoint;
    return this.variantsOf(endpoint).use(async ({ spelling, size }) => {
      const [path = "", query] = spellings[spelling]?.(given) ?? [];
      const { data, error } = await this.get(path, dataKey, { ...query, ...paging.query(from, size) });
      try {
        return { ...paging.slice(data, from, size), error };
      } catch (incomplete) {
        throw error ?? incomplete;
      }
    });
  }

  variantsOf<Arguments>(endpoint: Endpoint<Arguments>): RequestVariants {
    const variants =
      this.variants.get(endpoint) ??
      new RequestVariants(endpoint.spellings.length, endpoint.pageSize, this.world.clock);
    this.variants.set(endpoint, variants);
    return variants;
  }

  async get(
    path: string,
    key: string,
    query: QueryParameters = {},
  ): Promise<{ data: unknown; error: ProviderError | null }> {
    const url = new URL(this.options.url + path);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const answer = await request(this.world, {
      url: url.href,
      headers: {
        authorization: `API ${this.options.key}`,
        accept: "application/json",
        // The provider's own SDKs send it on reads too.
        "content-type": "application/json",
      },
      timeoutMs: TIMEOUT_MS,
      maxBytes: MAX_ANSWER_BYTES,
      signal: this.options.signal,
    }).catch((error: NoAnswer) => {
      throw new ProviderError(error.code === "TIMEOUT" ? "timeout" : "unreachable", error.message);
    });
    this.options.onAllowances?.(allowancesIn(answer, serverTime(answer, this.world.clock)));

    const json = parseJson(answer.text);
    const body = isObject(json) ? json : null;
    const error = failureIn(answer, body, this.world.clock);
    if (error) error.message = error.message.replaceAll(this.options.key, "[key]");
    const data = objectOf(body?.data)[key] ?? null;
    if (answer.ok && data !== null) return { data, error };
    throw error ?? new ProviderError("unusable", `incomplete answer: data.${key} is missing`);
  }
}

function allowancesIn({ headers }: HttpAnswer, now: number): Allowance[] {
  return WINDOWS.map((window) => {
    const header = (name: string): number | null => {
      const unnamed = window === "minute" ? headers.get(`x-ratelimit-${name}`) : null;
      const value = headers.get(`x-ratelimit-${window}-${name}`) ?? unnamed ?? "";
      return /^\d+$/.test(value) ? Number(value) : null;
    };
    const reset = header("reset");
    const resetsInMs = reset === null ? null : reset * SECOND - now;
    return { window, limit: header("limit"), remaining: header("remaining"), resetsInMs };
  });
}

/** The provider's own default, for when it refuses a larger page or is too slow with one. */
const SMALL_PAGE_SIZE = 20;
/** A refusal can come under any status, even 200. "Not found" and "archived" are about the record instead. */
const REFUSALS: FailureKind[] = ["bad_request", "refused", "unusable"];
const RETRY_ALL_AFTER_MS = 15 * MINUTE;

export interface Variant {
  spelling: number;
  size: number | undefined;
}

/**
 * The forms of one request that the provider's documents disagree on. After a refusal the next form is tried, until one
 * has worked.
 */
class RequestVariants {
  private readonly choices: Variant[];
  private index = 0;
  private isProven = false;
  /** Every variant has been refused, so until this time a refusal does not move on to the next one. */
  private blamelessUntilMs = 0;
  /** A smaller page costs more requests, so it is only ever used for a while. */
  private smallUntilMs = 0;

  constructor(
    private readonly spellings: number,
    pageSize: number | undefined,
    private readonly clock: Clock,
  ) {
    // The full page is tried twice before the small one, in case the first refusal was a passing fault.
    const sizes = pageSize ? [pageSize, pageSize, SMALL_PAGE_SIZE] : [undefined];
    this.choices = sizes.flatMap((size) => Array.from({ length: spellings }, (_, spelling) => ({ spelling, size })));
  }

  async use<T>(send: (choice: Variant) => Promise<T>): Promise<T> {
    const now = this.clock.monotonic();
    if (this.isSmall() && now >= this.smallUntilMs) this.moveTo(this.index % this.spellings);
    try {
      const result = await send(this.choices[this.index] as Variant);
      this.isProven = true;
      return result;
    } catch (error) {
      if (!(error instanceof ProviderError)) throw error;
      if (error.kind === "timeout" && !this.isSmall()) {
        this.index = this.choices.length - this.spellings + (this.index % this.spellings);
        this.smallUntilMs = now + HOUR;
      }
      if (this.isProven || !REFUSALS.includes(error.kind) || now < this.blamelessUntilMs) throw error;
      this.moveTo((this.index + 1) % this.choices.length);
      this.smallUntilMs = now + DAY;
      if (this.index > 0) throw new ProviderError("reworded", error.message);
      this.blamelessUntilMs = now + RETRY_ALL_AFTER_MS;
      throw error;
    }
  }

  /** For a spelling that was accepted but seems to have had no effect. */
  doubt(): void {
    const spelling = this.index % this.spellings;
    this.moveTo(this.index - spelling + ((spelling + 1) % this.spellings));
  }

  private isSmall(): boolean {
    return this.choices[this.index]?.size === SMALL_PAGE_SIZE;
  }

  private moveTo(index: number): void {
    this.index = index;
    this.isProven = false;
  }
}
