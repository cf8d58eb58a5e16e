import { standingOf } from "../../mirror/locations.ts";
import type { ProviderError } from "../../provider/failures.ts";
import type { ReadKind, ReadRow } from "../../store/schema.ts";
import type { Candidate, Context, Job } from "../job.ts";
import { readConnections, readListings, readPosts, readStats } from "./lists.ts";
import { readLocationList, readLocationsById } from "./locations.ts";
import { type Batch, failed, missed, type Reader } from "./outcomes.ts";
import { handOver, placeReviews, readLocationReviews, readReviewsById } from "./reviews.ts";

const KINDS: Record<ReadKind, { reader: Reader; batched?: true; perLocation?: true }> = {
  location: { reader: readLocationsById, batched: true },
  location_list: { reader: readLocationList },
  connections: { reader: readConnections },
  listings: { reader: readListings, perLocation: true },
  posts: { reader: readPosts, perLocation: true },
  stats: { reader: readStats, perLocation: true },
  review: { reader: readReviewsById, batched: true },
  unplaced_review: { reader: placeReviews, batched: true },
  location_reviews: { reader: readLocationReviews, perLocation: true },
};

/** The next read of each kind and priority. */
export function readCandidates(context: Context): Candidate[] {
  return context.queue.heads().map(({ id, kind, priority, due_ms }) => ({
    name: `read ${kind}`,
    priority,
    dueMs: due_ms,
    take: () => jobFor(context, context.queue.byId(id)),
  }));
}

function jobFor(context: Context, head: ReadRow): Job | null {
  const { store, queue } = context;
  const { reader, batched, perLocation } = KINDS[head.kind];
  if (perLocation && standingOf(store, head.key) === "inactive") {
    store.write(() => queue.drop(head));
    return null;
  }
  const batch = (batched ? queue.batchWith(head) : [head]) as Batch;

  function fail(error: ProviderError, isOwnFault: boolean): void {
    if (perLocation && error.kind === "inactive") queue.finish(head);
    // No sweep would ever ask again for a location that does not exist, so its read must not be parked.
    else if (perLocation && isOwnFault && standingOf(store, head.key) === "unknown") missed(context, head);
    // The review matters more than its location, which the next sweep will supply.
    else if (head.kind === "unplaced_review" && isOwnFault) for (const { id } of batch) handOver(context, id, "review");
    else failed(context, batch, error, isOwnFault);
  }

  return {
    failedMs: head.failed_ms,
    begin: () => {
      for (const read of batch) queue.start(read);
    },
    request: (client) => reader(context, client, batch),
    fail,
  };
}
