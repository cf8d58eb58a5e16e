import { type Context, Hono } from "hono";
import { DAY, HOUR, iso } from "../support/clock.ts";
import { type JsonObject, parseJson } from "../support/json.ts";
import type { Account } from "./account.ts";
import type { SimReview } from "./bakery.ts";
import { badRequest, byIds, locationIn, pageSize } from "./parameters.ts";
import type { Quirks } from "./quirks.ts";
import type { Random } from "./random.ts";
import type { ReviewFilter, ReviewOrder } from "./review-book.ts";

/** The REST reads of reviews: the rollup, one location's list, and by id. */
export function createReviewReads(account: Account, quirks: Quirks, random: Random): Hono {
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
