import type { SimReview } from "./bakery.ts";

export type ReviewOrder = "NEWEST_FIRST" | "LAST_RESPONDED";

export interface ReviewFilter {
  location?: number;
  ratings?: number[];
  /** The first instant that matches, and the first that no longer does, in ISO 8601. */
  from?: string;
  before?: string;
}

export interface SortedReview {
  /** Rises with the review's place in the order, from last to first. */
  key: string;
  review: SimReview;
}

const KEYS: Record<ReviewOrder, (review: SimReview) => string> = {
  NEWEST_FIRST: (review) => `${review.date} ${review.id}`,
  LAST_RESPONDED: (review) => `${review.responses.at(-1)?.date ?? "0"} ${review.id}`,
};

/** The index of the first entry whose key is not below `key`. */
function placeOf(entries: SortedReview[], key: string): number {
  let [low, high] = [0, entries.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((entries[middle] as SortedReview).key < key) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function matches(review: SimReview, { location, ratings, from, before }: ReviewFilter): boolean {
  return (
    (location === undefined || review.locationId === location) &&
    (ratings === undefined || ratings.includes(review.rating)) &&
    (from === undefined || review.date >= from) &&
    (before === undefined || review.date < before)
  );
}

/** The account's reviews, kept in order so that paging a large account is quick. */
export class ReviewBook {
  readonly byId = new Map<string, SimReview>();
  /** An order is sorted when it is first read, and kept from then on. */
  private readonly orders = new Map<ReviewOrder, SortedReview[]>();
  private readonly byLocation = new Map<number, Set<SimReview>>();

  at(location: number): SimReview[] {
    return [...(this.byLocation.get(location) ?? [])];
  }

  /** Up to `limit` matches in this order, from just past the key `after`. */
  find(order: ReviewOrder, filter: ReviewFilter, limit: number, after?: string): SortedReview[] {
    const entries = this.inOrder(order);
    const [start, end] = order === "NEWEST_FIRST" ? this.span(filter) : [0, entries.length];
    const found: SortedReview[] = [];
    let index = after ? Math.min(end, placeOf(entries, after)) : end;
    while (--index >= start && found.length < limit) {
      const entry = entries[index] as SortedReview;
      if (matches(entry.review, filter)) found.push(entry);
    }
    return found;
  }

  count(filter: ReviewFilter): number {
    if (filter.location !== undefined) return this.at(filter.location).filter((each) => matches(each, filter)).length;
    const [start, end] = this.span(filter);
    if (!filter.ratings) return end - start;
    const entries = this.inOrder("NEWEST_FIRST");
    let count = 0;
    for (let index = start; index < end; index++) {
      if (filter.ratings.includes((entries[index] as SortedReview).review.rating)) count++;
    }
    return count;
  }

  private inOrder(order: ReviewOrder): SortedReview[] {
    const entries =
      this.orders.get(order) ??
      [...this.byId.values()]
        .map((review) => ({ key: KEYS[order](review), review }))
        .sort((a, b) => (a.key < b.key ? -1 : 1));
    this.orders.set(order, entries);
    return entries;
  }

  /** Where the filter's dates start and end among the reviews by date. */
  private span({ from, before }: ReviewFilter): [number, number] {
    const entries = this.inOrder("NEWEST_FIRST");
    const start = from ? placeOf(entries, from) : 0;
    return [start, Math.max(start, before ? placeOf(entries, before) : entries.length)];
  }

  add(review: SimReview): void {
    this.byId.set(review.id, review);
    this.byLocation.set(
      review.locationId,
      (this.byLocation.get(review.locationId) ?? new Set<SimReview>()).add(review),
    );
    for (const [order, entries] of this.orders) {
      const key = KEYS[order](review);
      entries.splice(placeOf(entries, key), 0, { key, review });
    }
  }

  remove(review: SimReview): void {
    if (!this.byId.delete(review.id)) return;
    this.byLocation.get(review.locationId)?.delete(review);
    for (const [order, entries] of this.orders) entries.splice(placeOf(entries, KEYS[order](review)), 1);
  }

  setReplies(review: SimReview, responses: SimReview["responses"]): void {
    this.remove(review);
    this.add(Object.assign(review, { responses, responded: responses.length > 0, responseCount: responses.length }));
  }
}
