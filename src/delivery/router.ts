import { STREAMS } from "../db/schema.ts";
import type { WorkerTools } from "../db/store.ts";
import { MINUTE } from "../lib/clock.ts";
import { isDamage, isLocked } from "../lib/errors.ts";
import { IDLE } from "../lib/worker.ts";
import type { Destination } from "./destination.ts";
import { destinationRows } from "./destination-state.ts";
import {
  type Candidates,
  type Chosen,
  candidatesIn,
  choose,
  type Follower,
  fanOut,
  followersOf,
  whereTask,
} from "./fan-out.ts";
import { alsoHearsEvents, type Matcher, matcherFor, whereFault } from "./filter.ts";

const GATHER_MS = 50;
/** Each round tries every filter, so with many destinations it pays to gather more rows first. */
const GATHER_MS_PER_DESTINATION = 2;
export const RETRY_WHERE_MS = MINUTE;

/** Queues each new row for the destinations that want it. One commit serves them all, however many there are. */
export class Router {
  /** Why a destination's `where` cannot be run, by its name. Meanwhile nothing is queued for it, and nothing skipped. */
  readonly whereFaults = new Map<string, string>();

  private readonly destinations: Map<string, Destination>;
  private readonly filters = new Map<string, { matches: Matcher; candidates: Candidates }>();
  private behind = new Set<string>();

  constructor(
    destinations: Destination[],
    private readonly options: WorkerTools,
  ) {
    this.destinations = new Map(destinations.map((destination) => [destination.name, destination]));
    const worker = options.spawn("routing", () => this.step());
    const gatherMs = Math.max(GATHER_MS, destinations.length * GATHER_MS_PER_DESTINATION);
    for (const stream of STREAMS) {
      if (
        destinations.some(
          (destination) => destination.stream === stream || (stream === "events" && alsoHearsEvents(destination)),
        )
      )
        options.store.committed.on(stream, () => worker.wake(gatherMs));
    }
  }

  /** Whether more of a burst is about to be queued for this destination. */
  isBehind(name: string): boolean {
    return this.behind.has(name);
  }

  private step(): number {
    const { store } = this.options;
    const followers = destinationRows(store).flatMap(followersOf);
    const wereBehind = this.behind;
    // Events are queued first, so that the filters can see that a change only repeats one of them.
    this.behind = new Set([
      ...this.route(followers.filter(({ isSecond }) => isSecond)),
      ...this.route(followers.filter(({ isSecond }) => !isSecond)),
    ]);
    for (const name of wereBehind) if (!this.isBehind(name)) store.committed.emit(`due:${name}`);
    if (this.behind.size > 0) return 0;
    return this.whereFaults.size > 0 ? RETRY_WHERE_MS : IDLE;
  }

  /** Queues one batch for each follower, and names those that have more to come. */
  private route(followers: Follower[]): string[] {
    const { store } = this.options;
    const moves = followers.flatMap((follower) => {
      const destination = this.destinations.get(follower.name);
      if (!destination) return [];
      const head = Math.max(follower.cursor, follower.waitsAfter ?? store.head(follower.stream));
      const chosen = this.choose(destination, follower, head);
      return chosen && chosen.reached !== follower.cursor ? { follower, chosen, isBehind: chosen.reached < head } : [];
    });
    if (moves.length > 0) {
      store.write(() => {
        for (const { follower, chosen } of moves) fanOut(store, follower, chosen);
        if (moves.some(({ follower }) => follower.waitsAfter !== undefined)) store.announce("routed");
      });
    }
    return moves.filter(({ isBehind }) => isBehind).map(({ follower }) => follower.name);
  }

  /** Null if the `where` cannot be run. */
  private choose(destination: Destination, follower: Follower, head: number): Chosen | null {
    const { store, pulse, log } = this.options;
    const { name } = destination;
    const key = `${follower.stream} ${name}`;
    try {
      const filter = this.filters.get(key) ?? {
        matches: pulse.during(whereTask(name), () => matcherFor(store.sqlite, destination, follower.stream)),
        candidates: candidatesIn(store.db, follower.stream, destination.locations),
      };
      this.filters.set(key, filter);
      const chosen = choose(this.options, follower, filter.matches, head, filter.candidates);
      this.whereFaults.delete(name);
      return chosen;
    } catch (error) {
      if (isDamage(error) || isLocked(error)) throw error;
      const fault = whereFault(destination, error);
      this.filters.delete(key);
      this.whereFaults.set(name, fault);
      log.error(`${fault}. It is held until that is mended`);
      return null;
    }
  }
}
