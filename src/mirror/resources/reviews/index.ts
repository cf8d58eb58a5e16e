// Reviews and their replies: the walks of their lists, their sweeps, and the reads that their events call for.

import { eq } from "drizzle-orm";
import { given } from "../../../db/queries.ts";
import { reviews } from "../../../db/schema.ts";
import type { Store } from "../../../db/store.ts";
import { HOUR, iso } from "../../../lib/clock.ts";
import { type Endpoint, MAX_IDS, PAGE_SIZE } from "../../../provider/client.ts";
import { BY_CURSOR, type Position, pagesFor, START } from "../../../provider/paging.ts";
import type { Saved } from "../../records/mirror.ts";
import { PRIORITY } from "../../sync/budget.ts";
import { type PageInHand, pagedRead } from "../../sync/paged-read.ts";
import type { Resource } from "../../sync/resource.ts";
import { loadSweeps } from "../../sync/sweep-state.ts";
import { standingOf } from "../locations.ts";
import { byId, NAMED_BY, saveListed, saveWithReplies, unplaced } from "./by-id.ts";
import { counts } from "./counts.ts";
import {
  datesIn,
  isReviewBackfill,
  isUnsorted,
  locationOfReview,
  NEWEST_FIRST,
  REPLY,
  REVIEW,
  type Review,
  ROLLUP,
  repliesTo,
  replyCountOf,
} from "./records.ts";

/** A review can reach the provider some time after its date. */
const OVERLAP_MS = HOUR;

interface RecentPosition extends Position {
  byResponse?: boolean;
  unsorted?: boolean;
}

/** Every review from before this time has been seen. */
function horizonOf(store: Store): string {
  const { reviews, reviews_full: full } = loadSweeps(store);
  const coveredMs = reviews?.covered_ms ?? full?.started_ms ?? null;
  return coveredMs === null ? "" : iso(store.steadyTime.toWall(coveredMs) - OVERLAP_MS);
}

/** A list does not say when a review was answered, but the mirror knows for any that has not changed. */
function latestReply(store: Store, reviewId = ""): string | undefined {
  const dates = repliesTo(store, reviewId).flatMap(({ posted_at }) => posted_at ?? []);
  return dates.sort().at(-1);
}

/** A change to some lesser field is no reason to read on, as it may have a new value on every read. */
function isNews({ outcome, previous }: Saved): boolean {
  return outcome === "created" || Object.keys(previous ?? {}).some((field) => REVIEW.shared?.has(field));
}

/**
 * Reads the newest reviews, and then the most recently answered. Each list is read back to the time of the last
 * successful run, and further for as long as its pages hold something new.
 */
const recent = pagedRead<Review, RecentPosition>({
  name: "recent_reviews",
  shape: REVIEW,
  namedBy: NAMED_BY,
  usualPages: 6,
  // If the full walk broke off, what is newer than its start is still news.
  isFirst: (store) => isReviewBackfill(store) && loadSweeps(store).reviews_full?.started_ms == null,
  lists: [
    async (client, _, from) => {
      const page = await client.page(ROLLUP, { order: from.byResponse ? "LAST_RESPONDED" : "NEWEST_FIRST" }, from);
      if (from.unsorted && !page.more) client.variantsOf(ROLLUP).doubt();
      return page;
    },
  ],
  save(reading) {
    const { store, records, page, from } = reading;
    const hasNews = saveWithReplies(reading, reading, reading.origin).some(isNews);
    const dates = datesIn(records);
    const unsorted = from.unsorted || (!from.byResponse && isUnsorted(dates));
    // A walk that reached the end has seen every review, so the second order has nothing to add.
    if (!page.more) return { next: null };

    const reached = from.byResponse ? latestReply(store, records.at(-1)?.id) : dates.at(-1);
    const goesOn = unsorted || hasNews || (reached !== undefined && reached > horizonOf(store));
    const excuse = unsorted ? "the provider does not sort reviews by date" : "page after page has changed";
    if (goesOn) return { next: { ...page.position, unsorted }, excuse };
    return { next: from.byResponse ? null : { ...START, byResponse: true } };
  },
});

export const AT_LOCATION: Endpoint<string> = {
  dataKey: "interactions",
  paging: BY_CURSOR,
  pageSize: PAGE_SIZE,
  spellings: [(locationId) => [`/locations/${locationId}/reviews`]],
};

/** A list does not show an edit to a reply, so every review that has one is read by id too. */
function save(reading: PageInHand<Review, Position>): undefined {
  const { store, read, records, origin, follow } = reading;
  for (const { id, record } of records) {
    saveListed(reading, id, record, origin, read.key);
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
