import { type Context, Hono } from "hono";
import { locationIdOf } from "../provider/ids.ts";
import { WINDOWS } from "../provider/plans.ts";
import { type Clock, SECOND } from "../support/clock.ts";
import { type JsonObject, parseJson } from "../support/json.ts";
import type { Account } from "./account.ts";
import type { SimLocation, SimReview } from "./bakery.ts";
import type { Meter } from "./meter.ts";
import { type Entry, placeOf } from "./review-book.ts";

/** What the provider's documents leave open. The service has to cope with every value. */
export interface Quirks {
  idsParameter: "ids" | "locationIds";
  sortOrder: "array" | "bare" | "ignored";
  maxPageSize: number;
  oversizedPage: "clamped" | "refused";
  listsArchived: boolean;
  missingId: "omitted" | "null" | "error";
  rateHeaders: boolean;
  postLagMs: number;
}

export const USUAL_QUIRKS: Quirks = {
  idsParameter: "ids",
  sortOrder: "array",
  maxPageSize: 100,
  oversizedPage: "clamped",
  listsArchived: false,
  missingId: "omitted",
  rateHeaders: true,
  postLagMs: 0,
};

export interface RestOptions {
  account: Account;
  clock: Clock;
  key: string;
  meter: Meter;
  quirks: Quirks;
}

class Refused extends Error {
  constructor(
    readonly status: 400 | 404,
    message: string,
  ) {
    super(message);
  }
}

const badRequest = (what: string): Refused => new Refused(400, `SY90006: ${what} is not valid`);
const listed = ({ paymentMethods, ...location }: SimLocation): JsonObject => location;
const fetched = ({ googleVerificationStatus, updatedAt, ...location }: SimLocation): JsonObject => location;
const rolledUp = ({ responses, ...review }: SimReview): JsonObject => review;
const detailed = ({ locationId, permalink, ...review }: SimReview): JsonObject => review;

/** The REST reads. As at the provider, a list and a read by id return different fields. */
export function createRest({ account, clock, key, meter, quirks }: RestOptions): Hono {
  const app = new Hono();

  function pageSize(given: string | undefined, maximum = quirks.maxPageSize): number {
    const size = Number(given ?? 20);
    if (size > maximum && quirks.oversizedPage === "refused") throw badRequest("the page size");
    return Math.min(size, maximum);
  }

  function locationIn(c: Context): number {
    const number = Number(locationIdOf(c.req.param("location")));
    if (!account.locations.has(number)) throw new Refused(404, "SY10038: No such location");
    return number;
  }

  function byIds<T>(parameter: string | undefined, find: (id: string) => T | undefined): (T | null)[] {
    const ids = parseJson(parameter ?? "");
    if (!Array.isArray(ids)) throw new Refused(400, "SY90001: ids are required");
    const found = ids.map((id) => find(id) ?? null);
    if (quirks.missingId === "error" && found.includes(null)) throw new Refused(404, "SY30036:Resource not found");
    return quirks.missingId === "null" ? found : found.filter(Boolean);
  }

  function offsetPage(c: Context, records: unknown[], maximum?: number): JsonObject {
    const [page, size] = [Number(c.req.query("page") ?? 1), pageSize(c.req.query("perPage"), maximum)];
    const totalPages = Math.ceil(records.length / size);
    return {
      records: records.slice((page - 1) * size, page * size),
      pageInfo: { totalPages, totalRecords: records.length, hasNextPage: page < totalPages },
    };
  }

  /** From the last entry to the first. There is no `endCursor`, as in the provider's own example. */
  function reviewPage(c: Context, entries: Entry[]): JsonObject {
    const after = c.req.query("after");
    const end = after ? placeOf(entries, atob(after)) : entries.length;
    const start = Math.max(0, end - pageSize(c.req.query("first")));
    const edges = entries.slice(start, end).map(({ key, review }) => ({ cursor: btoa(key), node: rolledUp(review) }));
    return { edges: edges.reverse(), pageInfo: { hasNextPage: start > 0 }, totalCount: entries.length };
  }

  function postsAt(c: Context, isBulk: boolean): unknown[] {
    const location = locationIn(c);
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
    const all = [...account.locations.values()].filter(({ archived }) => quirks.listsArchived || !archived).reverse();
    const before = Number(locationIdOf(c.req.query("after")) ?? Number.POSITIVE_INFINITY);
    const rest = all.filter(({ databaseId }) => databaseId < before);
    const edges = rest
      .slice(0, pageSize(c.req.query("first")))
      .map((node) => ({ cursor: node.id, node: listed(node) }));
    const pageInfo = { hasNextPage: rest.length > edges.length, endCursor: edges.at(-1)?.cursor, total: all.length };
    return c.json({ data: { allLocations: { edges, pageInfo } } });
  });

  app.get("/locations-by-ids", (c) => {
    const found = byIds(c.req.query(quirks.idsParameter), (id) => account.locations.get(Number(locationIdOf(id))));
    return c.json({ data: { getLocationsByIds: found.map((location) => location && fetched(location)) } });
  });

  app.get("/locations/:location/listings/premium", (c) => {
    const location = locationIn(c);
    if (account.locations.get(location)?.archived) {
      return c.json({
        data: { listingsForLocation: null },
        errors: [{ message: "SY00008: The location is archived" }],
      });
    }
    return c.json({ data: { listingsForLocation: [...(account.listings.get(location)?.values() ?? [])] } });
  });

  app.get("/rollup_interactions", (c) => {
    const given = c.req.query("sortOrder") ?? "";
    if (quirks.sortOrder !== "ignored" && given.startsWith("[") !== (quirks.sortOrder === "array"))
      throw badRequest("sortOrder");
    const order = given.includes("LAST_RESPONDED") ? "LAST_RESPONDED" : "NEWEST_FIRST";
    const entries = quirks.sortOrder === "ignored" ? account.reviews.unsorted() : account.reviews.ordered[order];
    return c.json({ data: { rollupInteractions: reviewPage(c, entries) } });
  });

  app.get("/locations/:location/reviews", (c) => {
    const location = locationIn(c);
    const entries = account.reviews.ordered.NEWEST_FIRST.filter(({ review }) => review.locationId === location);
    return c.json({ data: { interactions: reviewPage(c, entries) } });
  });

  app.get("/reviewDetails", (c) => {
    const found = byIds(c.req.query("interactionIds"), (id) => account.reviews.byId.get(id));
    return c.json({
      data: { interactionDetails: { interactions: found.map((review) => review && detailed(review)) } },
    });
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

  app.notFound((c) => c.json({ error: { code: "SY90002", message: "No such path" } }, 404));
  app.onError((error, c) =>
    error instanceof Refused
      ? c.json({ data: null, errors: [{ message: error.message }] }, error.status)
      : c.json({ error: { code: "INTERNAL_SERVER_ERROR", message: error.message } }, 500),
  );
  return app;
}
