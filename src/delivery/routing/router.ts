import { firstRowAwaitingAlerts } from "../../db/alert-queue.ts";
import { STREAMS, type Stream } from "../../db/schema.ts";
import type { WorkerTools } from "../../db/store.ts";
import { IDLE, startSlice } from "../../lib/worker.ts";
import { type Destination, quietForMs, takesAlerts, takesOnlyAlerts } from "../destination.ts";
import { destinationRows } from "../destination-state.ts";
import {
  type Batches,
  type Chosen,
  choose,
  type Follower,
  fanOut,
  followerOf,
  RETRY_WHERE_MS,
  unlessWhereFails,
} from "./fan-out.ts";
import { type Matcher, matcherFor } from "./filter.ts";

const GATHER_MS = 50;
/** Each round tries every filter, so with many destinations it pays to gather more rows first. */
const GATHER_MS_PER_DESTINATION = 2;

/** Queues each new row for the destinations that want it. One commit serves them all, however many there are. */
export class Router {
  /** Why a destination's `where` cannot be run, by its name. Meanwhile nothing is queued for it, and nothing skipped. */
  readonly whereFaults = new Map<string, string>();

  private readonly destinations: Map<string, Destination>;
  private readonly matchers = new Map<string, Matcher>();
  private behind = new Set<string>();

  constructor(
    destinations: Destination[],
    private readonly options: WorkerTools,
  ) {
    const following = destinations.filter((destination) => !takesOnlyAlerts(destination));
    this.destinations = new Map(following.map((destination) => [destination.name, destination]));
    const worker = options.spawn("routing", () => this.step());
    const gatherMs = Math.max(GATHER_MS, following.length * GATHER_MS_PER_DESTINATION);
    const topics = [...STREAMS.filter((name) => following.some(({ stream }) => stream === name))] as (
      | Stream
      | "alerts"
    )[];
    if (following.some(takesAlerts)) topics.push("alerts");
    for (const topic of topics) options.store.committed.on(topic, () => worker.wake(gatherMs));
  }

  /** Whether more of a burst is about to be queued for this destination. */
  isBehind(name: string): boolean {
    return this.behind.has(name);
  }

  private step(): number {
    const { store } = this.options;
    const followers = destinationRows(store, [...this.destinations.keys()]).flatMap((row) => followerOf(row) ?? []);
    // Outside a reader's hours its cursor stays, so nothing is queued that could expire or look late.
    const quietMs = followers.map(({ name }) => {
      const destination = this.destinations.get(name);
      return destination ? quietForMs(destination, store.clock) : 0;
    });
    const wereBehind = this.behind;
    this.behind = new Set(this.route(followers.filter((_, index) => quietMs[index] === 0)));
    for (const name of wereBehind) if (!this.isBehind(name)) store.committed.emit(`due:${name}`);
    if (this.behind.size > 0) return 0;
    return Math.min(this.whereFaults.size > 0 ? RETRY_WHERE_MS : IDLE, ...quietMs.filter(Boolean));
  }

  /** Queues one batch for each follower, and names those that have more to come. */
  private route(followers: Follower[]): string[] {
    const { store } = this.options;
    const lastKnownChange = Math.min(store.head("changes"), firstRowAwaitingAlerts(store, "changes") - 1);
    const hasTime = startSlice(store.clock);
    const batches: Batches = new Map();
    const passedOver: string[] = [];
    const moves = followers
      .toSorted((a, b) => a.cursor - b.cursor)
      .flatMap((follower, index) => {
        const destination = this.destinations.get(follower.name);
        if (!destination) return [];
        // Whether a change is routine is known only once the alerts have looked at it.
        const known = takesAlerts(destination) ? lastKnownChange : store.head(follower.stream);
        const head = Math.max(follower.cursor, Math.min(follower.waitsAfter ?? known, known));
        if (index > 0 && !hasTime()) {
          if (follower.cursor < head) passedOver.push(follower.name);
          return [];
        }
        const chosen = this.choose(destination, follower, head, batches);
        return chosen && chosen.reached !== follower.cursor
          ? { follower, chosen, isBehind: chosen.reached < head }
          : [];
      });
    if (moves.length > 0) {
      store.write(() => {
        for (const { follower, chosen } of moves) fanOut(store, follower, chosen);
        if (moves.some(({ follower }) => follower.waitsAfter !== undefined)) store.announce("routed");
      });
    }
    return [...passedOver, ...moves.filter(({ isBehind }) => isBehind).map(({ follower }) => follower.name)];
  }

  /** Null if the `where` cannot be run. */
  private choose(destination: Destination, follower: Follower, head: number, batches: Batches): Chosen | null {
    const { store } = this.options;
    const { name, locations } = destination;
    const chosen = unlessWhereFails(this.options, this.whereFaults, destination, () => {
      const matches = this.matchers.get(name) ?? matcherFor(store.sqlite, destination);
      this.matchers.set(name, matches);
      return choose(this.options, { ...follower, locations }, matches, head, batches);
    });
    if (!chosen) this.matchers.delete(name);
    return chosen;
  }
}
