// The simulated provider's REST API.

import { type Context, Hono } from "hono";
import { type Clock, DAY, iso, SECOND } from "../../lib/clock.ts";
import { type JsonObject, parseJson } from "../../lib/json.ts";
import { type Limits, WINDOW_MS, WINDOWS, type Window } from "../../provider/client.ts";
import { locationIdOf } from "../../provider/ids.ts";
import type { Account } from "./account.ts";
import type { SimLocation, SimReview } from "./bakery.ts";
import type { ReviewFilter, ReviewOrder } from "./review-book.ts";

/** Counts against a plan in calendar windows, as the provider does. */
export class Meter {
  private readonly counts = new Map<Window, { endsAt: number; used: number }>();

  constructor(private readonly limits: Limits) {}

  usage(window: Window, now: number): { endsAt: number; used: number } {
    const endsAt = (Math.floor(now / WINDOW_MS[window]) + 1) * WINDOW_MS[window];
    const count = this.counts.get(window);
    if (count?.endsAt === endsAt) return count;
    const fresh = { endsAt, used: 0 };
    this.counts.set(window, fresh);
    return fresh;
  }

  /** Counts one and returns null, or returns the window that is full. */
  take(now: number): Window | null {
    const full = WINDOWS.findLast((window) => this.usage(window, now).used >= this.limits[window]);
    if (!full) for (const window of WINDOWS) this.usage(window, now).used++;
    return full ?? null;
  }
}

export class Refused extends Error {
  constructor(
    readonly status: 400 | 401 | 404,
    message: string,
  ) {
    super(message);
  }
}

export const badRequest = (what: string): Refused => new Refused(400, `SY90006: ${what} is not valid`);

// As at the provider, a list and a read by id return different fields.
const locationInList = ({ paymentMethods, ...location }: SimLocation): JsonObject => location;
const locationById = ({ googleVerificationStatus, updatedAt, ...location }: SimLocation): JsonObject => location;
const reviewInList = ({ responses, ...review }: SimReview): JsonObject => review;
const reviewById = ({ locationId, permalink, ...review }: SimReview): JsonObject => review;

function pageSize(given: string | undefined, maximum = 100): number {
  return Math.min(Number(given ?? 20), maximum);
}

function offsetPage(c: Context, records: unknown[], maximum?: number): JsonObject {
  const [page, size] = [Number(c.req.query("page") ?? 1), pageSize(c.req.query("perPage"), maximum)];
  const totalPages = Math.ceil(records.length / size);
  return {
    records: records.slice((page - 1) * size, page * size),
    pageInfo: { totalPages, totalRecords: records.length, hasNextPage: page < totalPages },
  };
}

function idsIn(c: Context, parameter: string): string[] {
  const ids = parseJson(c.req.query(parameter) ?? "");
  if (!Array.isArray(ids)) throw new Refused(400, "SY90001: ids are required");
  return ids;
}

/** When the UTC day in a date parameter starts, or a day so many later. */
function dayStart(c: Context, parameter: string, daysLater: number): string | undefined {
  const day = c.req.query(parameter);
  if (day === undefined) return undefined;
  if (!/^\d{4}-\d\d-\d\d$/.test(day) || Number.isNaN(Date.parse(day))) throw badRequest(parameter);
  return iso(Date.parse(day) + daysLater * DAY);
}

function ratingsIn(c: Context): number[] | undefined {
  const given = c.req.query("ratingFilters");
  if (given === undefined) return undefined;
  const ratings = parseJson(given);
  if (!Array.isArray(ratings) || !ratings.every(Number.isInteger)) throw badRequest("ratingFilters");
  return ratings;
}

/** The reads themselves, with no key or limit. */
export function createReads(account: Account): Hono {
  const app = new Hono();

  function locationIn(c: Context): number {
    const number = Number(locationIdOf(c.req.param("location")));
    if (!account.locations.has(number)) throw new Refused(404, "SY10038: No such location");
    return number;
  }

  function postsAt(c: Context, isBulk: boolean): unknown[] {
    const location = locationIn(c);
    return account
      .listedPosts()
      .filter(({ locationIds }) => locationIds.includes(location) && locationIds.length > 1 === isBulk);
  }

  /** There is no `endCursor`, as in the provider's own example. */
  function reviewPage(c: Context, order: ReviewOrder, location?: number): JsonObject {
    const filter: ReviewFilter = {
      location,
      ratings: ratingsIn(c),
      from: dayStart(c, "startDate", 0),
      before: dayStart(c, "endDate", 1),
    };
    const size = pageSize(c.req.query("first"));
    const after = c.req.query("after");
    const found = account.reviews.find(order, filter, size + 1, after && atob(after));
    return {
      edges: found.slice(0, size).map(({ key, review }) => ({ cursor: btoa(key), node: reviewInList(review) })),
      pageInfo: { hasNextPage: found.length > size },
      totalCount: account.reviews.count(filter),
    };
  }

  app.get("/locations", (c) => {
    const all = account.listedLocations().reverse();
    const before = Number(locationIdOf(c.req.query("after")) ?? Number.POSITIVE_INFINITY);
    const rest = all.filter(({ databaseId }) => databaseId < before);
    const edges = rest
      .slice(0, pageSize(c.req.query("first")))
      .map((node) => ({ cursor: node.id, node: locationInList(node) }));
    const pageInfo = { hasNextPage: rest.length > edges.length, endCursor: edges.at(-1)?.cursor, total: all.length };
    return c.json({ data: { allLocations: { edges, pageInfo } } });
  });

  app.get("/locations-by-ids", (c) => {
    const found = idsIn(c, "ids").flatMap((id) => account.locations.get(Number(locationIdOf(id))) ?? []);
    return c.json({ data: { getLocationsByIds: found.map(locationById) } });
  });

  app.get("/locations/:location/listings/premium", (c) => {
    const location = locationIn(c);
    if (account.locations.get(location)?.archived)
      return c.json({
        data: { listingsForLocation: null },
        errors: [{ message: "SY00008: The location is archived" }],
      });
    return c.json({ data: { listingsForLocation: [...(account.listings.get(location)?.values() ?? [])] } });
  });

  app.get("/rollup_interactions", (c) => {
    const order = c.req.query("sortOrder")?.includes("LAST_RESPONDED") ? "LAST_RESPONDED" : "NEWEST_FIRST";
    return c.json({ data: { rollupInteractions: reviewPage(c, order) } });
  });

  app.get("/locations/:location/reviews", (c) =>
    c.json({ data: { interactions: reviewPage(c, "NEWEST_FIRST", locationIn(c)) } }),
  );

  app.get("/reviewDetails", (c) => {
    const found = idsIn(c, "interactionIds").flatMap((id) => account.reviews.byId.get(id) ?? []);
    return c.json({ data: { interactionDetails: { interactions: found.map(reviewById) } } });
  });

  app.get("/connected-accounts", (c) =>
    c.json({ data: { connectedAccountsInfo: offsetPage(c, [...account.connections.values()]) } }),
  );

  app.get("/locations/:location/posts", (c) => {
    if (c.req.query("tag")) throw badRequest("tag");
    return c.json({ data: { postsByLocation: offsetPage(c, postsAt(c, false), 50) } });
  });

  app.get("/locations/:location/bulk-posts", (c) => {
    if (!c.req.query("tag")) throw badRequest("a missing tag");
    return c.json({ data: { rollupSocialPosts: offsetPage(c, postsAt(c, true)) } });
  });

  app.get("/locations/:location/review-analytics-overview", (c) =>
    c.json({ data: { interactionsAnalyticsStats: account.stats(locationIn(c)) } }),
  );

  return app;
}

/** Puts the reads behind the provider's key and rate limits, with its errors. */
export function createRest(reads: Hono, clock: Clock, key: string, limits: Limits): Hono {
  const app = new Hono();
  const meter = new Meter(limits);

  app.use(async (c, next) => {
    const now = clock.now();
    c.header("date", new Date(now).toUTCString());
    if (c.req.header("authorization") !== `API ${key}`) {
      return c.json({ error: { code: "SY90005", message: "The key is not valid" } }, 401);
    }
    const full = meter.take(now);
    for (const window of WINDOWS) {
      const { used, endsAt } = meter.usage(window, now);
      c.header(`x-ratelimit-${window}-limit`, String(limits[window]));
      c.header(`x-ratelimit-${window}-remaining`, String(limits[window] - used));
      c.header(`x-ratelimit-${window}-reset`, String(endsAt / SECOND));
    }
    if (!full) return next();
    const wait = Math.ceil((meter.usage(full, now).endsAt - now) / SECOND);
    const error = { code: "RATE_LIMITED", message: "Over the limit", retry_after_seconds: wait, limiting_window: full };
    return c.json({ error }, 429, { "retry-after": String(wait) });
  });

  app.route("/", reads);
  app.notFound((c) => c.json({ error: { code: "SY90002", message: "No such path" } }, 404));
  app.onError((error, c) =>
    error instanceof Refused
      ? c.json({ data: null, errors: [{ message: error.message }] }, error.status)
      : c.json({ error: { code: "INTERNAL_SERVER_ERROR", message: error.message } }, 500),
  );
  return app;
}
