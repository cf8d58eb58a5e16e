import { SECOND_LOOK_MS } from "../mirror/absences.ts";
import { standingOf } from "../mirror/locations.ts";
import { locationOfReview } from "../mirror/reviews.ts";
import { type EventFamily, type EventType, familyOf, knownType, type Subject, subjectOf } from "../provider/events.ts";
import type { EventRow, ReadKind, SweepName } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import { objectOf, parseJson } from "../support/json.ts";
import { IDLE } from "../support/worker.ts";
import { PRIORITY } from "./priority.ts";
import type { Ask, ReadQueue } from "./read-queue.ts";
import type { Schedule } from "./schedule.ts";

/** Letting events gather makes each commit worth more, and leaves the disk to the receiver. */
export const DISPATCH_GATHER_MS = 200;
const AT_A_TIME = 50;
const SLICE_MS = 30;

type Pending = Pick<EventRow, "id" | "type" | "body">;

/** A read whose key is null is one that the event gave no id for. */
type Wanted = Pick<Ask, "kind" | "againInMs" | "named"> & { key: string | null };

const READS: Record<EventFamily, (type: EventType, subject: Subject) => Wanted[]> = {
  // The provider drops further edits for 60 s, so look again once that has passed.
  profile: (type, { locationId }) => [
    { kind: "location", key: locationId, againInMs: type === "profile.updated" ? SECOND_LOOK_MS : undefined },
  ],
  // Only the list of locations is known to carry the verification status.
  connection: (type, { locationId, accountId }) => [
    { kind: "connections", key: "", named: accountId },
    { kind: "listings", key: locationId },
    ...(type.includes("verification") ? [{ kind: "location_list", key: "", named: locationId } as const] : []),
  ],
  listing: (_, { locationId, listingId }) => [{ kind: "listings", key: locationId, named: listingId }],
  interaction: (_, { reviewId, replyId }) => [{ kind: "review", key: reviewId, named: replyId }],
  // The post lists come from a search index, which lags.
  local_post: (_, { locationId }) => [{ kind: "posts", key: locationId, againInMs: SECOND_LOOK_MS }],
  review_analytics: (_, { locationId }) => [{ kind: "stats", key: locationId }],
};

const SWEEP_INSTEAD: Partial<Record<ReadKind, SweepName>> = {
  location: "locations",
  listings: "listings",
  review: "reviews",
  posts: "posts",
  stats: "stats",
};

/** Turns pending events into reads. With the mirror off, it only marks them. */
export class Dispatcher {
  constructor(
    private readonly store: Store,
    private readonly mirroring: { queue: ReadQueue; schedule: Schedule } | null,
  ) {}

  step(): number {
    const { store } = this;
    if (!store.get("SELECT 1 FROM events WHERE status = 'pending'")) return IDLE;

    return store.write(() => {
      const deadline = store.clock.monotonic() + SLICE_MS;
      const locationsChecked = new Set<string>();
      while (store.clock.monotonic() < deadline) {
        const events = store.all<Pending>(
          `SELECT id, type, body FROM events WHERE status = 'pending' ORDER BY id LIMIT ${AT_A_TIME}`,
        );
        for (const event of events) this.dispatch(event, locationsChecked);
        store.run(
          "UPDATE events SET status = 'dispatched' WHERE status = 'pending' AND id <= ?",
          events.at(-1)?.id ?? 0,
        );
        if (events.length < AT_A_TIME) return IDLE;
      }
      return 0;
    });
  }

  private dispatch(event: Pending, locationsChecked: Set<string>): void {
    const type = knownType(event.type);
    if (!type || !this.mirroring) return;
    const { queue, schedule } = this.mirroring;
    const subject = subjectOf(objectOf(parseJson(event.body ?? "")));
    const { locationId, reviewUrl: url } = subject;

    if (locationId && !locationsChecked.has(locationId)) {
      locationsChecked.add(locationId);
      if (standingOf(this.store, locationId) === "unknown") {
        queue.ask({ kind: "location", key: locationId, priority: PRIORITY.webhook });
      }
    }
    for (const { kind, key, againInMs, named } of READS[familyOf(type)](type, subject)) {
      if (key === null) {
        schedule.bringForward(SWEEP_INSTEAD[kind] as SweepName);
        continue;
      }
      const isUnplaced = kind === "review" && !locationId && !locationOfReview(this.store, key);
      const priority = PRIORITY.webhook;
      queue.ask({ kind: isUnplaced ? "unplaced_review" : kind, key, priority, againInMs, named, locationId, url });
    }
  }
}
