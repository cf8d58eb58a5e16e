import { noteMissing, suspect } from "../../mirror/absences.ts";
import type { Origin } from "../../mirror/mirror.ts";
import { repliesTo, saveReplies, saveReview } from "../../mirror/reviews.ts";
import { START } from "../../provider/paging.ts";
import { type Parsed, type Review, replyCountOf } from "../../provider/records.ts";
import type { Context } from "../job.ts";
import { PRIORITY } from "../priority.ts";
import { namedIn } from "../read-queue.ts";
import { isReviewBackfill } from "../sweeps/state.ts";
import { lacksNamed, missed, originOf, type Reader, settleUnanswered } from "./outcomes.ts";
import { paged } from "./paged.ts";

export interface ListedReview {
  id: string;
  record: Review;
  changed: boolean;
  /** Its replies are not those in the mirror, and only a read by id is known to return them. */
  repliesDiffer: boolean;
}

/** Saves one page of a list of reviews. */
export function saveListedReviews(
  { store, mirror, queue }: Context,
  page: Parsed<Review>,
  { first, locationId = null }: { first: boolean; locationId?: string | null },
): ListedReview[] {
  const named: Origin["named"] = (id) => queue.announced("review", id) ?? queue.announced("unplaced_review", id);
  const origin: Origin = { source: "sweep", first, named };
  mirror.noteUnreadable("review", page);
  return page.records.map(({ id, record }) => {
    const { outcome } = saveReview(mirror, id, record, origin, { location_id: locationId });
    const mirrored = repliesTo(store, id).length;
    const repliesDiffer = (replyCountOf(record) ?? (record.responded ? Math.max(mirrored, 1) : 0)) !== mirrored;
    return { id, record, changed: outcome !== "unchanged", repliesDiffer };
  });
}

/** Asks for the replies that a list showed to have changed. */
export function askForReplies({ queue }: Context, listed: ListedReview[], backfill: boolean): void {
  for (const { id, repliesDiffer } of listed) {
    if (repliesDiffer) queue.ask({ kind: "review", key: id, priority: PRIORITY.frequent, backfill });
  }
}

export const readReviewsById: Reader = async (context, client, batch) => {
  const { store, mirror, queue } = context;
  const page = await client.reviewsById(batch.map(({ key }) => key));
  const answers = new Map(page.records.map(({ id, record }) => [id, record]));

  return () => {
    mirror.noteUnreadable("review", page);
    for (const read of batch) {
      const record = answers.get(read.key);
      if (!record) continue;
      // An event may have arrived while the request was out, and what it named is news.
      const asked = queue.byId(read.id);
      const cameLate = asked.misses > 0 && store.count("reviews WHERE id = ?", read.key) === 0;
      if (cameLate && !asked.location_id && !record.locationId) {
        // The rollup did not have it either when it was asked, and a change without a location escapes filters.
        handOver(context, read.id, "unplaced_review");
        continue;
      }
      const origin = originOf(asked, asked.backfill === 1);
      saveReview(mirror, read.key, record, origin, asked);

      const hasAllReplies = saveReplies(mirror, read.key, record, origin) && !page.error;
      const lookAgainMs = hasAllReplies ? noteMissing(store, "review_response", asked) : null;
      if (lacksNamed(context, read, "review_responses")) missed(context, read, lookAgainMs);
      else queue.finish(read, lookAgainMs);
    }
    settleUnanswered(context, batch, page);
  };
};

/** A read by id does not say where a review belongs. The rollup does, and a new review is on its first page. */
export const placeReviews: Reader = async (context, client, batch) => {
  const page = await client.reviews("NEWEST_FIRST", START);
  return () => {
    const first = isReviewBackfill(context.store);
    askForReplies(context, saveListedReviews(context, page, { first }), first);
    for (const { id } of batch) handOver(context, id, "review");
  };
};

/** Turns a read that places a review into a read by id, or back. */
export function handOver({ queue }: Context, readId: number, kind: "review" | "unplaced_review"): void {
  const read = queue.byId(readId);
  for (const named of [null, ...namedIn(read)]) {
    queue.ask({
      kind,
      key: read.key,
      priority: PRIORITY.webhook,
      named,
      url: read.url,
      byRefill: read.by_refill === 1,
    });
  }
  queue.drop(read);
}

/** For the operator: every review of one location. */
export const readLocationReviews = paged<Review>({
  lists: [(client, locationId, from) => client.reviewsAt(locationId, from)],
  isFirst: ({ store }) => isReviewBackfill(store),
  save(context, { key: locationId }, page, { first }) {
    for (const { id, record, repliesDiffer } of saveListedReviews(context, page, { first, locationId })) {
      if (!repliesDiffer && !record.responded) continue;
      context.queue.ask({
        kind: "review",
        key: id,
        priority: PRIORITY.frequent,
        backfill: first,
        repairOf: locationId,
      });
    }
  },
  whenComplete({ store, queue }, { key: locationId, started_ms }) {
    const unlisted = "SELECT id FROM reviews WHERE location_id = ? AND deleted_at IS NULL AND seen_ms < ?";
    for (const { id } of store.all<{ id: string }>(unlisted, locationId, started_ms)) {
      suspect(store, "review", id, locationId, "sweep");
      queue.ask({ kind: "review", key: id, priority: PRIORITY.frequent, repairOf: locationId });
    }
  },
});
