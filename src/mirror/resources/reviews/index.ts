// Reviews and their replies: the walks of their lists, their sweeps, and the reads that their events call for.

import { eq } from "drizzle-orm";
import { given } from "../../../db/queries.ts";
import { reviews } from "../../../db/schema.ts";
import { type Endpoint, MAX_IDS, PAGE_SIZE } from "../../../provider/client.ts";
import { BY_CURSOR, type Position, pagesFor } from "../../../provider/paging.ts";
import { PRIORITY } from "../../sync/budget.ts";
import { type PageInHand, pagedRead } from "../../sync/paged-read.ts";
import type { Resource } from "../../sync/resource.ts";
import { standingOf } from "../locations.ts";
import { byId, NAMED_BY, unplaced } from "./by-id.ts";
import { counts } from "./counts.ts";
import { recent } from "./recent.ts";
import {
  isReviewBackfill,
  locationOfReview,
  NEWEST_FIRST,
  REPLY,
  REVIEW,
  type Review,
  ROLLUP,
  repliesTo,
  replyCountOf,
  saveReview,
} from "./records.ts";

export const AT_LOCATION: Endpoint<string> = {
  dataKey: "interactions",
  paging: BY_CURSOR,
  pageSize: PAGE_SIZE,
  spellings: [(locationId) => [`/locations/${locationId}/reviews`]],
};

/** A list does not show an edit to a reply, so every review that has one is read by id too. */
function save({ store, mirror, read, records, origin, follow }: PageInHand<Review, Position>): undefined {
  for (const { id, record } of records) {
    saveReview(mirror, id, record, origin, { location_id: read.key });
    if (record.responded || replyCountOf(record) || repliesTo(store, id).length > 0) follow(id);
  }
}

const common = { shape: REVIEW, byId, namedBy: NAMED_BY, isFirst: isReviewBackfill, save };

const all = pagedRead({
  name: "all_reviews",
  lists: [(client, _, from) => client.page(ROLLUP, NEWEST_FIRST, from)],
  showsAll: {},
  ...common,
});

const atLocation = pagedRead({
  name: "location_reviews",
  standing: standingOf,
  lists: [(client, locationId, from) => client.page(AT_LOCATION, locationId, from)],
  showsAll: { among: eq(reviews.location_id, given("key")) },
  ...common,
});

export const REVIEWS: Resource = {
  shapes: [REVIEW, REPLY],
  reads: [byId, unplaced, recent, counts, all, atLocation],
  sweeps: [
    {
      name: "reviews",
      kind: recent,
      pattern: "*/15 * * * *",
      priority: PRIORITY.frequent,
      // Until the backfill ends every page looks new, so this sweep would read them all again.
      after: "reviews_full",
      catchesUp: true,
      cost: () => 2,
    },
    {
      name: "review_counts",
      kind: counts,
      pattern: "10,40 * * * *",
      priority: PRIORITY.frequent,
      after: "reviews",
      offWith: "reviews",
      catchesUp: false,
      cost: () => 2,
    },
    {
      name: "reviews_full",
      family: "reviews",
      kind: all,
      pattern: "20 3 * * *",
      priority: PRIORITY.routine,
      catchesUp: false,
      cost: (sizeOf) => pagesFor(sizeOf("review"), PAGE_SIZE) + Math.ceil(sizeOf("review_response") / MAX_IDS),
    },
  ],
  events: {
    interaction({ reviewId: key, replyId: named, locationId }, _, store) {
      const isPlaced = !key || locationId || locationOfReview(store, key);
      return [{ kind: isPlaced ? byId : unplaced, key, named }];
    },
  },
};
