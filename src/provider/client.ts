import { SECOND } from "../support/clock.ts";
import { isObject, objectOf, parseJson } from "../support/json.ts";
import { type Answer, type NoAnswer, request, serverTime, type World } from "../support/outbound.ts";
import { failureIn, ProviderError } from "./failures.ts";
import { encodeId } from "./ids.ts";
import { cursorPage, offsetPage, type Position, type Slice, wholeList } from "./paging.ts";
import { WINDOWS, type Window } from "./plans.ts";
import * as records from "./records.ts";
import { Wording } from "./wording.ts";

export const PAGE_SIZE = 100;
export const POSTS_PAGE_SIZE = 50;
export const MAX_IDS = 50;
/** The provider's own default, for when it refuses a larger page. */
const SMALL_PAGE_SIZE = 20;
const TIMEOUT_MS = 30 * SECOND;
const MAX_ANSWER_BYTES = 16 * 1024 * 1024;

export type ReviewOrder = "NEWEST_FIRST" | "LAST_RESPONDED";

export interface Page<R> extends records.Parsed<R> {
  position: Position;
  more: boolean;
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

type Query = Record<string, string | number | undefined>;

/** The REST reads. Every call is exactly one request, so that the caller's budget sees them all. */
export class ProviderClient {
  private readonly idsParameter = new Wording(["ids", "locationIds"]);
  private readonly locationsSize = new Wording([PAGE_SIZE, SMALL_PAGE_SIZE]);
  private readonly accountsSize = new Wording([PAGE_SIZE, SMALL_PAGE_SIZE]);
  private readonly reviewsSize = new Wording([PAGE_SIZE, SMALL_PAGE_SIZE]);
  private readonly bulkPostsSize = new Wording([POSTS_PAGE_SIZE, SMALL_PAGE_SIZE]);
  private readonly rollup = new Wording([
    { first: PAGE_SIZE, asArray: true },
    { first: PAGE_SIZE, asArray: false },
    { first: SMALL_PAGE_SIZE, asArray: true },
    { first: SMALL_PAGE_SIZE, asArray: false },
  ]);

  constructor(
    private readonly world: World,
    private readonly options: ClientOptions,
  ) {}

  locations(from: Position): Promise<Page<records.Location>> {
    return this.locationsSize.use(async (first) => {
      const { data, error } = await this.get("/locations", "allLocations", { first, after: from.cursor });
      return page(cursorPage(data, from), records.parseLocations, error);
    });
  }

  locationsById(ids: string[]): Promise<Page<records.Location>> {
    const encoded = JSON.stringify(ids.map((id) => encodeId("Location", id)));
    return this.idsParameter.use(async (parameter) => {
      const { data, error } = await this.get("/locations-by-ids", "getLocationsByIds", { [parameter]: encoded });
      return page(wholeList(data), records.parseLocations, error);
    });
  }

  async listings(locationId: string): Promise<Page<records.Listing>> {
    const { data, error } = await this.get(`/locations/${locationId}/listings/premium`, "listingsForLocation");
    return page(wholeList(data), records.parseListings, error);
  }

  reviews(order: ReviewOrder, from: Position): Promise<Page<records.Review>> {
    return this.rollup.use(async ({ first, asArray }) => {
      const query = { tag: "all", sortOrder: asArray ? JSON.stringify([order]) : order, first, after: from.cursor };
      const { data, error } = await this.get("/rollup_interactions", "rollupInteractions", query);
      return page(cursorPage(data, from), records.parseReviews, error);
    });
  }

  /** Call when `reviews` came back unsorted, to have the order spelt another way next time. */
  doubtReviewOrder(): void {
    this.rollup.moveTo((choice, { first, asArray }) => choice.first === first && choice.asArray !== asArray);
  }

  reviewsAt(locationId: string, from: Position): Promise<Page<records.Review>> {
    return this.reviewsSize.use(async (first) => {
      const query = { first, after: from.cursor };
      const { data, error } = await this.get(`/locations/${locationId}/reviews`, "interactions", query);
      return page(cursorPage(data, from), records.parseReviews, error);
    });
  }

  async reviewsById(ids: string[]): Promise<Page<records.Review>> {
    const query = { interactionIds: JSON.stringify(ids) };
    const { data, error } = await this.get("/reviewDetails", "interactionDetails", query);
    const { interactions } = objectOf(data);
    if (error && !interactions) throw error;
    return page(wholeList(interactions), records.parseReviews, error);
  }

  accounts(from: Position): Promise<Page<records.Account>> {
    return this.accountsSize.use(async (perPage) => {
      const query = { page: from.pages + 1, perPage };
      const { data, error } = await this.get("/connected-accounts", "connectedAccountsInfo", query);
      return page(offsetPage(data, from), records.parseAccounts, error);
    });
  }

  async posts(locationId: string, from: Position): Promise<Page<records.Post>> {
    const query = { page: from.pages + 1, perPage: POSTS_PAGE_SIZE };
    const { data, error } = await this.get(`/locations/${locationId}/posts`, "postsByLocation", query);
    return page(offsetPage(data, from), records.parsePosts, error);
  }

  bulkPosts(locationId: string, from: Position): Promise<Page<records.Post>> {
    return this.bulkPostsSize.use(async (perPage) => {
      // This list fails without `tag`, and the other fails with it.
      const query = { tag: "all", page: from.pages + 1, perPage };
      const { data, error } = await this.get(`/locations/${locationId}/bulk-posts`, "rollupSocialPosts", query);
      return page(offsetPage(data, from), records.parsePosts, error);
    });
  }

  async stats(locationId: string): Promise<Page<records.Stats>> {
    const path = `/locations/${locationId}/review-analytics-overview`;
    const { data, error } = await this.get(path, "interactionsAnalyticsStats");
    // The overview is one record, so part of it is no use.
    if (error) throw error;
    return page(wholeList([data]), () => records.parseStats(locationId, data), null);
  }

  async get(path: string, key: string, query: Query = {}): Promise<{ data: unknown; error: ProviderError | null }> {
    const url = new URL(this.options.url + path);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const answer = await request(this.world, {
      url: url.href,
      headers: { authorization: `API ${this.options.key}`, accept: "application/json" },
      timeoutMs: TIMEOUT_MS,
      maxBytes: MAX_ANSWER_BYTES,
      signal: this.options.signal,
    }).catch((error: NoAnswer) => {
      throw new ProviderError(error.code === "TIMEOUT" ? "server" : "unreachable", error.message);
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

function page<R>({ items, position, more }: Slice, parse: records.Parser<R>, error: ProviderError | null): Page<R> {
  return { ...parse(items), position, more, error };
}

function allowancesIn({ headers }: Answer, now: number): Allowance[] {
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
