import { MAX_IDS } from "../../provider/client.ts";
import type { ReadKind, SweepRow } from "../../store/schema.ts";
import type { Store } from "../../store/store.ts";
import { PLANS } from "./plans.ts";

const REQUESTS_PER_READ: Partial<Record<ReadKind, number>> = { location: 1 / MAX_IDS, review: 1 / MAX_IDS, posts: 2 };

export interface Progress {
  pages_done: number;
  pages_expected: number | null;
  reads_waiting: number;
  reads_failing: number;
  /** For the phase in hand, or null if there is no telling. */
  requestsLeft: number | null;
}

export function progressOf(store: Store, { name, phase, pages, expected_pages }: SweepRow): Progress {
  const kind = PLANS[name].reads?.kind;
  const count = (condition: string): number =>
    store.count(`reads WHERE swept = 1 AND kind = ? AND ${condition}`, kind ?? "");
  const [waiting, failing] = [count("failures = 0"), count("failures > 0")];
  const pagesLeft = expected_pages === null ? null : expected_pages - pages;
  const requestsLeft = phase === "walking" ? pagesLeft : Math.ceil(waiting * (REQUESTS_PER_READ[kind ?? "stats"] ?? 1));
  return {
    pages_done: pages,
    pages_expected: expected_pages,
    reads_waiting: waiting,
    reads_failing: failing,
    requestsLeft,
  };
}
