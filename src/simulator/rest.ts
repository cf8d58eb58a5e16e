import { type Context, Hono } from "hono";
import { locationIdOf } from "../provider/ids.ts";
import { WINDOWS } from "../provider/plans.ts";
import { type Clock, SECOND } from "../support/clock.ts";
import type { JsonObject } from "../support/json.ts";
import type { Account } from "./account.ts";
import type { SimLocation } from "./bakery.ts";
import type { Meter } from "./meter.ts";
import { badRequest, byIds, locationIn, pageSize, Refused } from "./parameters.ts";
import type { Quirks } from "./quirks.ts";
import type { Random } from "./random.ts";
import { createReviewReads } from "./review-reads.ts";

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

  app.route("/", createReviewReads(account, quirks, random));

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
