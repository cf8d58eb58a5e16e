import { repliesTo } from "../../mirror/reviews.ts";
import type { Page, ProviderClient } from "../../provider/client.ts";
import type { ProviderError } from "../../provider/failures.ts";
import { type Position, START } from "../../provider/paging.ts";
import { timeOf } from "../../provider/records.ts";
import type { SweepRow } from "../../store/schema.ts";
import { HOUR } from "../../support/clock.ts";
import type { Context } from "../job.ts";
import { admitLocations, originOfLocations } from "../reads/locations.ts";
import { askForReplies, type ListedReview, saveListedReviews } from "../reads/reviews.ts";
import { isReviewBackfill, loadSweeps } from "./state.ts";

/** A review can reach the provider some time after its date. */
const OVERLAP_MS = HOUR;

export interface Walked {
  /** Where to go on from, or null at the end. */
  next: object | null;
  expectedPages: number | null;
  error: ProviderError | null;
}

/** Asks for the sweep's next page, and returns what saves it. */
export type Walk = (context: Context, client: ProviderClient, sweep: SweepRow) => Promise<() => Walked>;

function positionOf(sweep: SweepRow): Position {
  return sweep.position ? JSON.parse(sweep.position) : START;
}

function toTheEnd({ more, position, error }: Page<unknown>): Walked {
  const { total, seen, pages } = position;
  const expectedPages = total && seen ? Math.max(pages, Math.ceil((total * pages) / seen)) : null;
  return { next: more ? position : null, expectedPages, error };
}

export const walkLocations: Walk = async (context, client, sweep) => {
  const page = await client.locations(positionOf(sweep));
  return () => {
    admitLocations(context, page, originOfLocations(context, !sweep.backfilled));
    return toTheEnd(page);
  };
};

export const walkAllReviews: Walk = async (context, client, sweep) => {
  const page = await client.reviews("NEWEST_FIRST", positionOf(sweep));
  return () => {
    saveListedReviews(context, page, { first: isReviewBackfill(context.store) });
    return toTheEnd(page);
  };
};

interface RecentPosition extends Position {
  byResponse?: boolean;
  /** The date of the last review so far, to check that they really descend. */
  oldest?: string;
  unsorted?: boolean;
}

/** Newest first and then last responded first, each back to the previous success and on until nothing is new. */
export const walkRecentReviews: Walk = async (context, client, sweep) => {
  const { store, log } = context;
  const from: RecentPosition = positionOf(sweep);
  const page = await client.reviews(from.byResponse ? "LAST_RESPONDED" : "NEWEST_FIRST", from);
  const dates = [from.oldest, ...page.records.map(({ record }) => timeOf(record.date))].filter((date) => date != null);
  const unsorted =
    from.unsorted || (!from.byResponse && dates.some((date, index) => date > (dates[index - 1] ?? date)));
  if (unsorted && !page.more) {
    log.warn("the provider did not sort reviews by date, so the reviews sweep had to read them all");
    client.doubtReviewOrder();
  }

  return () => {
    const { reviews_full: full } = loadSweeps(store);
    // If the full walk broke off, what is newer than its start is still news.
    const first = isReviewBackfill(store) && full.started_ms === null;
    const listed = saveListedReviews(context, page, { first });
    askForReplies(context, listed, first);

    const coveredMs = sweep.covered_ms ?? full.started_ms;
    const horizon = coveredMs === null ? "" : new Date(store.timeline.toWall(coveredMs) - OVERLAP_MS).toISOString();
    const reached = from.byResponse ? latestReply(context, listed.at(-1)) : dates.at(-1);
    const hasNews = listed.some(({ changed }) => changed);
    const goesOn = page.more && (unsorted || hasNews || (reached !== undefined && reached > horizon));

    const here: RecentPosition = { ...page.position, oldest: dates.at(-1), unsorted };
    // A walk that reached the end has seen every review, so the second order has nothing to add.
    const secondPass: RecentPosition | null = page.more && !from.byResponse ? { ...START, byResponse: true } : null;
    return { next: goesOn ? here : secondPass, expectedPages: null, error: page.error };
  };
};

/** A list does not say when a review was answered, but the mirror knows for any that has not changed. */
function latestReply({ store }: Context, review: ListedReview | undefined): string | undefined {
  const dates = review ? repliesTo(store, review.id).flatMap(({ posted_at }) => posted_at ?? []) : [];
  return dates.sort().at(-1);
}
