// The provider's review totals and rating for each location.
import * as z from "zod";
import { reviewStats } from "../../db/schema.ts";
import type { Endpoint } from "../../provider/client.ts";
import { list, number, textSuchAs } from "../../provider/fields.ts";
import { unpaged } from "../../provider/paging.ts";
import type { Columns, Shape } from "../records/shape.ts";
import { pagedRead } from "../sync/paged-read.ts";
import type { Resource } from "../sync/resource.ts";
import { standingOf, sweepOfEachLocation } from "./locations.ts";

const schema = z.looseObject({ stats: z.array(z.looseObject({ name: z.string(), value: number })) });
export type Stats = z.infer<typeof schema>;

const knownFields = {
  stats: list(
    z.looseObject({
      name: textSuchAs("total-reviews new-reviews overall-rating review-response-rate"),
      value: number,
      delta: number,
      abs: number,
    }),
  ),
};

/** The figures by name, less `new-reviews`, which moves as its window slides. */
function figures(stats: unknown): Map<string, number> {
  const lasting = (schema.safeParse({ stats }).data?.stats ?? []).filter(({ name }) => name !== "new-reviews");
  return new Map(lasting.map(({ name, value }) => [name, value ?? 0]));
}

const STATS: Shape<Stats> = {
  name: "review_stats",
  table: reviewStats,
  id: reviewStats.location_id,
  location: reviewStats.location_id,
  parent: { name: "location", column: reviewStats.location_id },
  schema,
  knownFields,
  idOf: (_, locationId) => locationId,
  isAlwaysMoving: true,
  meaning: new Map([["stats", figures]]),
  columns: ({ stats }): Columns<typeof reviewStats> => ({
    total_reviews: stats.find(({ name }) => name === "total-reviews")?.value ?? null,
    overall_rating: stats.find(({ name }) => name === "overall-rating")?.value ?? null,
  }),
};

export const OVERVIEW: Endpoint<string> = {
  dataKey: "interactionsAnalyticsStats",
  paging: unpaged((overview) => [overview]),
  spellings: [(locationId) => [`/locations/${locationId}/review-analytics-overview`]],
};

const kind = pagedRead({
  name: "stats",
  shape: STATS,
  standing: standingOf,
  lists: [
    async (client, locationId) => {
      const page = await client.page(OVERVIEW, locationId);
      // The overview is one record, so part of it is no use.
      if (page.error) throw page.error;
      return page;
    },
  ],
});

export const REVIEW_STATS: Resource = {
  shapes: [STATS],
  reads: [kind],
  sweeps: [sweepOfEachLocation(kind, "50 4 * * *", false)],
  events: { review_analytics: ({ locationId }) => [{ kind, key: locationId }] },
};
