// The reads that events ask for. Only a read by id is known to return a review's replies.

import { eq } from "drizzle-orm";
import { given } from "../../../db/queries.ts";
import { type ReadRow, reviewResponses } from "../../../db/schema.ts";
import { objectOf } from "../../../lib/json.ts";
import { type Endpoint, MAX_IDS } from "../../../provider/client.ts";
import { unpaged } from "../../../provider/paging.ts";
import { confirmBySecondLook, unseen } from "../../records/absences.ts";
import type { Origin, Saved } from "../../records/mirror.ts";
import type { Parsed } from "../../records/shape.ts";
import { PRIORITY } from "../../sync/budget.ts";
import { readById } from "../../sync/read-by-id.ts";
import { namedIn } from "../../sync/read-queue.ts";
import { conclude, failed, originOf, type ReadContext, type ReadKind } from "../../sync/resource.ts";
import {
  isReviewBackfill,
  NEWEST_FIRST,
  REPLY,
  REVIEW,
  type Review,
  ROLLUP,
  repliesTo,
  replyCountOf,
  saveReplies,
  saveReview,
} from "./records.ts";

/** The kinds of read that name a review as news. */
export const NAMED_BY = ["review", "unplaced_review"];

export const DETAILS: Endpoint<string[]> = {
  dataKey: "interactionDetails",
  paging: unpaged((data) => objectOf(data).interactions),
  spellings: [(ids) => ["/reviewDetails", { interactionIds: JSON.stringify(ids) }]],
};

const suspectReplies = unseen(REPLY, eq(reviewResponses.review_id, given("key")));

export const byId: ReadKind = readById({
  name: "review",
  shape: REVIEW,
  endpoint: DETAILS,
  save(context, read, record, origin, page) {
    const { store, mirror } = context;
    const { key } = read;
    // A review that showed up late was not yet in the rollup either, so ask there again for its location.
    // Without one, its change would match no destination's filter on locations.
    const isUnplaced = read.misses > 0 && !read.location_id && !record.locationId && !mirror.knows(REVIEW, key);
    if (isUnplaced) return handOver(context, read, unplaced);
    saveReview(mirror, key, record, origin, read);

    const replies = mirror.understand(REPLY, record.responses ?? []);
    saveReplies(mirror, key, replies, origin);
    const isListed = Array.isArray(record.responses) || !(replyCountOf(record) ?? record.responded);
    const hasAll = isListed && !page.error && replies.unreadable.every(({ id }) => id !== null);
    const startedMs = read.started_ms ?? 0;
    const missing = hasAll ? suspectReplies(store, { key, startedMs }, origin.source) : [];
    conclude(context, read, REPLY, confirmBySecondLook(context, missing, startedMs));
  },
});

/** A read by id does not say where a review belongs. The rollup does, and a new review is on its first page. */
export const unplaced: ReadKind = {
  name: "unplaced_review",
  batchSize: MAX_IDS,
  request: (client) => client.page(ROLLUP, NEWEST_FIRST),
  apply(context, batch, page) {
    const origin: Origin = {
      ...originOf(context, batch[0], isReviewBackfill(context.store), NAMED_BY),
      source: "sweep",
    };
    saveWithReplies(context, context.mirror.understand(REVIEW, page.items), origin);
    for (const read of batch) handOver(context, read, byId);
  },
  fail(context, batch, error, isOwnFault) {
    for (const read of batch) {
      // The review matters more than its location, which the next sweep will supply.
      if (isOwnFault) handOver(context, read, byId);
      else failed(context, read, error.message, false);
    }
  },
};

/** Turns a read that places a review into a read by id, or back. */
function handOver({ queue }: ReadContext, given: ReadRow, kind: ReadKind): void {
  const read = queue.refreshed(given);
  const { key, url } = read;
  for (const named of [null, ...namedIn(read)]) {
    queue.ask({ kind, key, priority: PRIORITY.webhook, named, url, byRefill: read.by_refill === 1 });
  }
  queue.drop(read);
}

/** Saves a page of a list, and asks for the replies that it shows to have changed. */
export function saveWithReplies(context: ReadContext, { records }: Parsed<Review>, origin: Origin): Saved[] {
  const { store, queue } = context;
  return records.map(({ id, record }) => {
    const mirrored = repliesTo(store, id).length;
    if ((replyCountOf(record) ?? (record.responded ? Math.max(mirrored, 1) : 0)) !== mirrored) {
      queue.ask({ kind: byId, key: id, priority: PRIORITY.frequent, backfill: origin.first });
    }
    return saveListed(context, id, record, origin);
  });
}

/** Saves a review as a list shows it, except where the list may be lagging. */
export function saveListed(
  { mirror, queue }: ReadContext,
  id: string,
  record: Review,
  origin: Origin,
  location_id?: string,
): Saved {
  const kept = mirror.withoutLag(REVIEW, id, record);
  if (kept) queue.ask({ kind: byId, key: id, priority: PRIORITY.frequent });
  return saveReview(mirror, id, kept ?? record, origin, { location_id });
}
