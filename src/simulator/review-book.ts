import type { ReviewOrder } from "../provider/client.ts";
import type { SimReview } from "./bakery.ts";

export interface Entry {
  /** Rises with the review's place in the order, from last to first. */
  key: string;
  review: SimReview;
}

const KEYS: Record<ReviewOrder, (review: SimReview) => string> = {
  NEWEST_FIRST: (review) => `${review.date} ${review.id}`,
  LAST_RESPONDED: (review) => `${review.responses.at(-1)?.date ?? "0"} ${review.id}`,
};
const ORDERS = Object.keys(KEYS) as ReviewOrder[];

/** The index of the first entry whose key is not below `key`. */
export function placeOf(entries: Entry[], key: string): number {
  let [low, high] = [0, entries.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((entries[middle] as Entry).key < key) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The account's reviews, kept in both of the rollup's orders so that paging a large account is quick. */
export class ReviewBook {
  readonly byId = new Map<string, SimReview>();
  readonly ordered: Record<ReviewOrder, Entry[]> = { NEWEST_FIRST: [], LAST_RESPONDED: [] };
  private readonly byLocation = new Map<number, Set<SimReview>>();

  at(location: number): SimReview[] {
    return [...(this.byLocation.get(location) ?? [])];
  }

  /** In an order that has nothing to do with time. */
  unsorted(): Entry[] {
    return [...this.byId].map(([key, review]) => ({ key, review })).sort((a, b) => (a.key < b.key ? -1 : 1));
  }

  add(review: SimReview): void {
    this.byId.set(review.id, review);
    this.byLocation.set(
      review.locationId,
      (this.byLocation.get(review.locationId) ?? new Set<SimReview>()).add(review),
    );
    for (const order of ORDERS) {
      const key = KEYS[order](review);
      this.ordered[order].splice(placeOf(this.ordered[order], key), 0, { key, review });
    }
  }

  remove(review: SimReview): void {
    if (!this.byId.delete(review.id)) return;
    this.byLocation.get(review.locationId)?.delete(review);
    for (const order of ORDERS) this.ordered[order].splice(placeOf(this.ordered[order], KEYS[order](review)), 1);
  }

  setReplies(review: SimReview, responses: SimReview["responses"]): void {
    this.remove(review);
    this.add(Object.assign(review, { responses, responded: responses.length > 0, responseCount: responses.length }));
  }
}
