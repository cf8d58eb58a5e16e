import { type Context, Hono } from "hono";
import { type Clock, DAY, HOUR, iso, SECOND } from "../../lib/clock.ts";
import { type JsonObject, parseJson } from "../../lib/json.ts";
import { locationIdOf } from "../../provider/ids.ts";
import { type Limits, WINDOW_MS, WINDOWS, type Window } from "../../provider/plans.ts";
import type { Account } from "./account.ts";
import type { SimLocation, SimReview } from "./bakery.ts";
import { badRequest, byIds, locationIn, pageSize, type Quirks, Refused } from "./quirks.ts";
import type { Random } from "./random.ts";
import type { ReviewFilter, ReviewOrder } from "./review-book.ts";

/** Counts against a plan in calendar windows, as the provider does. */
export class Meter {
  private readonly counts = new Map<Window, { endsAt: number; used: number }>();

  constructor(readonly limits: Limits) {}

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

export interface RestOptions {
  account: Account;
  clock: Clock;
  key: string;
  meter: Meter;
  quirks: Quirks;
  random: Random;
}

const listed = ({ paymentMethods, ...location }: SimLocation): JsonObject => location;
const fetched = ({ googleVerificationStatus, updatedAt, ...location }: SimLocation): JsonObject => location;

/** The REST reads. As at the provider, a list and a read by id return different fields. */
export function createRest({ account, clock, key, meter, quirks, random }: RestOptions): Hono {
  const app = new Hono();

  function offsetPage(c: Context, records: unknown[], maximum?: number): JsonObject {
    const [page, size] = [Number(c.req.query("page") ?? 1), pageSize(quirks, c.req.query("perPage"), maximum)];
    const totalPages = Math.ceil(records.length / size);
    return {
      records: records.slice((page - 1) * size, page * size),
      pageInfo: { totalPages, totalRecords: records.length, hasNextPage: page < totalPages },
    };
  }

  function postsAt(c: Context, isBulk: boolean): unknown[] {
    const location = locationIn(c, account, quirks);
    const isIndexed = (id: string): boolean => (account.postedAt.get(id) ?? 0) + quirks.postLagMs <= clock.now();
    return [...account.posts.values()].filter(
      ({ id, locationIds }) => locationIds.includes(location) && locationIds.length > 1 === isBulk && isIndexed(id),
    );
  }

  app.use(async (c, next) => {
    const now = clock.now();
    c.header("date", new Date(now).toUTCString());
    if (c.req.header("authorization") !== `API ${key}`) {
      return c.json({ error: { code: "SY90005", message: "The key is not valid" } }, 401);
    }
    const full = meter.take(now);
    for (const window of quirks.rateHeaders ? WINDOWS : []) {
      const { used, endsAt } = meter.usage(window, now);
      c.header(`x-ratelimit-${window}-limit`, String(meter.limits[window]));
      c.header(`x-ratelimit-${window}-remaining`, String(meter.limits[window] - used));
      c.header(`x-ratelimit-${window}-reset`, String(endsAt / SECOND));
    }
    if (!full) return next();
    const wait = Math.ceil((meter.usage(full, now).endsAt - now) / SECOND);
    const error = { code: "RATE_LIMITED", message: "Over the limit", retry_after_seconds: wait, limiting_window: full };
    return c.json({ error }, 429, { "retry-after": String(wait) });
  });

  app.get("/locations", (c) => {
    const hidden = account.addedWithin(quirks.listLagMs);
    const all = [...account.locations.values()]
      .filter(({ id, archived }) => !hidden.has(id) && (quirks.listsArchived || !archived))
      .reverse();
    const before = Number(locationIdOf(c.req.query("after")) ?? Number.POSITIVE_INFINITY);
    const rest = all.filter(({ databaseId }) => databaseId < before);
    const edges = rest
      .slice(0, pageSize(quirks, c.req.query("first")))
      .map((node) => ({ cursor: node.id, node: listed(node) }));
    const pageInfo = { hasNextPage: rest.length > edges.length, endCursor: edges.at(-1)?.cursor, total: all.length };
    return c.json({ data: { allLocations: { edges, pageInfo } } });
  });

  app.get("/locations-by-ids", (c) => {
    const found = byIds(quirks, c.req.query(quirks.idsParameter), (id) =>
      account.locations.get(Number(locationIdOf(id))),
    );
    return c.json({ data: { getLocationsByIds: found.map((location) => location && fetched(location)) } });
  });

  app.get("/locations/:location/listings/premium", (c) => {
    const location = locationIn(c, account, quirks);
    if (account.locations.get(location)?.archived) {
      return c.json({
        data: { listingsForLocation: null },
        errors: [{ message: "SY00008: The location is archived" }],
      });
    }
    return c.json({ data: { listingsForLocation: [...(account.listings.get(location)?.values() ?? [])] } });
  });

  app.route("/", reviewReads(account, quirks, random));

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
    c.json({ data: { interactionsAnalyticsStats: account.stats(locationIn(c, account, quirks)) } }),
  );

  app.notFound((c) => c.json({ error: { code: "SY90002", message: "No such path" } }, 404));
  app.onError((error, c) =>
    error instanceof Refused
      ? c.json(
          { data: null, errors: [{ message: error.message }] },
          error.status === 400 && quirks.refusal === "200" ? 200 : error.status,
        )
      : c.json({ error: { code: "INTERNAL_SERVER_ERROR", message: error.message } }, 500),
  );
  return app;
}

/** The REST reads of reviews: the rollup, one location's list, and by id. */
function reviewReads(account: Account, quirks: Quirks, random: Random): Hono {
  const app = new Hono();
  let restlessValues = 0;
  let lastExcess = 0;

  function restless(): JsonObject {
    if (quirks.restlessField === null) return {};
    return { [quirks.restlessField]: `https://pictures.example/a.png?signature=${++restlessValues}` };
  }

  function listed({ responses, ...review }: SimReview): JsonObject {
    return { ...review, ...(quirks.nestsReplies && { responses }), ...restless() };
  }

  function detailed({ locationId, permalink, ...review }: SimReview): JsonObject {
    return { ...review, ...restless() };
  }

  function statedTotal(total: number): number | undefined {
    if (quirks.totalCount === "absent") return undefined;
    if (quirks.totalCount !== "erratic") return quirks.totalCount === "inflated" ? total + 3 : total;
    // From 1 to 50, and never the same twice running.
    lastExcess = ((lastExcess + random.below(49)) % 50) + 1;
    return total + lastExcess;
  }

  /** When the day in a date parameter starts, or a day so many later. */
  function dayStart(c: Context, parameter: string, daysLater: number): string | undefined {
    const day = c.req.query(parameter);
    if (day === undefined || quirks.ignoredFilters.includes("dates")) return undefined;
    if (!/^\d{4}-\d\d-\d\d$/.test(day) || Number.isNaN(Date.parse(day))) throw badRequest(parameter);
    return iso(Date.parse(day) + daysLater * DAY - quirks.dateFilter.offsetHours * HOUR);
  }

  function ratingsIn(c: Context): number[] | undefined {
    const given = c.req.query("ratingFilters");
    if (given === undefined || quirks.ignoredFilters.includes("ratingFilters")) return undefined;
    const ratings = parseJson(given);
    if (!Array.isArray(ratings) || !ratings.every(Number.isInteger)) throw badRequest("ratingFilters");
    return ratings;
  }

  function orderIn(c: Context): ReviewOrder {
    if (quirks.sortOrder === "ignored") return "UNSORTED";
    const given = c.req.query("sortOrder");
    const spelling = given?.startsWith("[") ? "array" : "bare";
    if (given && quirks.sortOrder !== "either" && quirks.sortOrder !== spelling) throw badRequest("sortOrder");
    return given?.includes("LAST_RESPONDED") ? "LAST_RESPONDED" : "NEWEST_FIRST";
  }

  /** There is no `endCursor`, as in the provider's own example. */
  function page(c: Context, order: ReviewOrder, location?: number): JsonObject {
    const filter: ReviewFilter = {
      location,
      ratings: ratingsIn(c),
      from: dayStart(c, "startDate", 0),
      before: dayStart(c, "endDate", quirks.dateFilter.endInclusive ? 1 : 0),
      hidden: account.addedWithin(quirks.listLagMs),
    };
    const size = pageSize(quirks, c.req.query("first"));
    const after = c.req.query("after");
    const entries = account.reviews.find(order, filter, size + 1, after && atob(after));
    return {
      edges: entries.slice(0, size).map(({ key, review }) => ({ cursor: btoa(key), node: listed(review) })),
      pageInfo: { hasNextPage: entries.length > size },
      totalCount: statedTotal(account.reviews.count(filter)),
    };
  }

  app.get("/rollup_interactions", (c) => c.json({ data: { rollupInteractions: page(c, orderIn(c)) } }));

  app.get("/locations/:location/reviews", (c) =>
    c.json({ data: { interactions: page(c, "NEWEST_FIRST", locationIn(c, account, quirks)) } }),
  );

  app.get("/reviewDetails", (c) => {
    const found = byIds(quirks, c.req.query("interactionIds"), (id) => account.reviews.byId.get(id));
    return c.json({
      data: { interactionDetails: { interactions: found.map((review) => review && detailed(review)) } },
    });
  });

  return app;
}
