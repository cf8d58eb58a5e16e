import { SECOND_LOOK_MS } from "../mirror/absences.ts";
import { standingOf } from "../mirror/locations.ts";
import { locationOfReview } from "../mirror/reviews.ts";
import { type EventFamily, type EventType, familyOf, knownType, type Subject, subjectOf } from "../provider/events.ts";
import { markDispatched } from "../store/event-log.ts";
import type { EventRow, ReadKind, SweepName } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import { objectOf, parseJson } from "../support/json.ts";
import { IDLE } from "../support/worker.ts";
import { PRIORITY } from "./priority.ts";
import type { Ask, ReadQueue } from "./read-queue.ts";
import type { Schedule } from "./schedule.ts";

/** Letting events gather makes each commit worth more. */
export const DISPATCH_GATHER_MS = 200;
/** A body can be 1 MiB, so few are in memory at once. Several such pages share a commit. */
const PAGE = 50;
const PAGES_IN_A_COMMIT = 40;

type Pending = Pick<EventRow, "id" | "type" | "body" | "refilled">;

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
      const locationsChecked = new Set<string>();
      for (let pages = 0; pages < PAGES_IN_A_COMMIT; pages++) {
        const events = store.all<Pending>(
          `SELECT id, type, body, refilled FROM events WHERE status = 'pending' ORDER BY id LIMIT ${PAGE}`,
        );
        for (const event of events) this.dispatch(event, locationsChecked);
        markDispatched(store, events.at(-1)?.id ?? 0);
        if (events.length < PAGE) return IDLE;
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
    const byRefill = event.refilled === 1;

    if (locationId && !locationsChecked.has(locationId)) {
      locationsChecked.add(locationId);
      if (standingOf(this.store, locationId) === "unknown") {
        queue.ask({ kind: "location", key: locationId, priority: PRIORITY.webhook, byRefill });
      }
    }
    for (const { kind, key, againInMs, named } of READS[familyOf(type)](type, subject)) {
      if (key === null) {
        schedule.bringForward(SWEEP_INSTEAD[kind] as SweepName);
        continue;
      }
      const isUnplaced = kind === "review" && !locationId && !locationOfReview(this.store, key);
      const priority = PRIORITY.webhook;
      queue.ask({
        kind: isUnplaced ? "unplaced_review" : kind,
        key,
        priority,
        againInMs,
        named,
        locationId,
        url,
        byRefill,
      });
    }
  }
}
