import { timeOf } from "../../provider/fields.ts";
import { type Position, START } from "../../provider/paging.ts";
import type { Store } from "../../store/store.ts";
import { HOUR, iso } from "../../support/clock.ts";
import { pagedRead } from "../../sync/pager.ts";
import { loadSweeps } from "../../sync/sweep-log.ts";
import { NAMED_BY, saveWithReplies } from "./by-id.ts";
import { isReviewBackfill, REVIEW, type Review, ROLLUP, repliesTo } from "./records.ts";

/** A review can reach the provider some time after its date. */
const OVERLAP_MS = HOUR;

interface RecentPosition extends Position {
  byResponse?: boolean;
  /** The date of the last review so far, to check that they really descend. */
  oldest?: string;
  unsorted?: boolean;
}

/** Every review from before this time has been seen. */
function horizonOf(store: Store): string {
  const { reviews, reviews_full: full } = loadSweeps(store);
  const coveredMs = reviews?.covered_ms ?? full?.started_ms ?? null;
  return coveredMs === null ? "" : iso(store.timeline.toWall(coveredMs) - OVERLAP_MS);
}

/** A list does not say when a review was answered, but the mirror knows for any that has not changed. */
function latestReply(store: Store, reviewId = ""): string | undefined {
  const dates = repliesTo(store, reviewId).flatMap(({ posted_at }) => posted_at ?? []);
  return dates.sort().at(-1);
}

/** Newest first and then last responded first, each back to the previous success and on until nothing is new. */
export const recent = pagedRead<Review, RecentPosition>({
  name: "recent_reviews",
  shape: REVIEW,
  namedBy: NAMED_BY,
  // If the full walk broke off, what is newer than its start is still news.
  isFirst: (store) => isReviewBackfill(store) && loadSweeps(store).reviews_full?.started_ms == null,
  lists: [
    async (client, _, from) => {
      const page = await client.page(ROLLUP, { order: from.byResponse ? "LAST_RESPONDED" : "NEWEST_FIRST" }, from);
      if (from.unsorted && !page.more) client.wordingOf(ROLLUP).doubt();
      return page;
    },
  ],
  save(reading) {
    const { store, log, records, page, from } = reading;
    const hasNews = saveWithReplies(reading, reading, reading.origin).some(({ outcome }) => outcome !== "unchanged");
    const dates = [from.oldest, ...records.map(({ record }) => timeOf(record.date))].filter((date) => date != null);
    const unsorted = from.unsorted || (!from.byResponse && dates.some((date, at) => date > (dates[at - 1] ?? date)));
    if (unsorted && !page.more) log.warn("the provider did not sort reviews by date, so the sweep read them all");
    // A walk that reached the end has seen every review, so the second order has nothing to add.
    if (!page.more) return { next: null };

    const reached = from.byResponse ? latestReply(store, records.at(-1)?.id) : dates.at(-1);
    const goesOn = unsorted || hasNews || (reached !== undefined && reached > horizonOf(store));
    if (goesOn) return { next: { ...page.position, oldest: dates.at(-1), unsorted } };
    return { next: from.byResponse ? null : { ...START, byResponse: true } };
  },
});
