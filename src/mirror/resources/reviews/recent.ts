import type { Store } from "../../../db/store.ts";
import { HOUR, iso } from "../../../lib/clock.ts";
import { type Position, START } from "../../../provider/paging.ts";
import type { Saved } from "../../records/mirror.ts";
import { pagedRead } from "../../sync/paged-read.ts";
import { loadSweeps } from "../../sync/sweep-state.ts";
import { NAMED_BY, saveWithReplies } from "./by-id.ts";
import { datesIn, isReviewBackfill, isUnsorted, REVIEW, type Review, ROLLUP, repliesTo } from "./records.ts";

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
export const recent = pagedRead<Review, RecentPosition>({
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
