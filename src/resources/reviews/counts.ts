// Finds what the newest pages cannot show: a removed review, an old one imported late, or an old one lowered to two
// stars or fewer. The rollup's total is compared with the mirror's, and a difference is narrowed down by date. A count
// only says where to look: a review still goes only when a stretch of the list and a read by id both lack it.
import { and, between, count, eq, gt, inArray, isNull, lte, type SQL } from "drizzle-orm";
import { unseen } from "../../mirror/absences.ts";
import { PAGE_SIZE } from "../../provider/client.ts";
import { type Position, START } from "../../provider/paging.ts";
import { absences, reviews } from "../../store/schema.ts";
import type { Store } from "../../store/store.ts";
import { DAY, HOUR, iso, MINUTE } from "../../support/clock.ts";
import { warning } from "../../support/trouble.ts";
import { pagedRead, type Reading, type Turn } from "../../sync/pager.ts";
import { PRIORITY } from "../../sync/priority.ts";
import { byId, NAMED_BY, saveWithReplies } from "./by-id.ts";
import { datesIn, isReviewBackfill, isUnsorted, NEWEST_FIRST, REVIEW, type Review, ROLLUP } from "./records.ts";

const TALLIES = [
  { name: "reviews", ratingFilters: undefined, where: undefined },
  { name: "one- and two-star reviews", ratingFilters: "[1,2]", where: between(reviews.rating, 1, 2) },
] as const;
type Tally = (typeof TALLIES)[number];

const MAX_REQUESTS_IN_A_SEARCH = 20;
/** A stretch this short is read rather than halved. */
const SHORT_STRETCH = 2 * PAGE_SIZE;
/** Long enough for the reads by id that a search asks for, and for a list that lags. */
const RECOUNT_AFTER_MS = 3 * MINUTE;
const LONGEST_REST_MS = 12 * HOUR;
const END_OF_TIME = "9999";

/**
 * One place in the list, which can be read on from. The time zone of `endDate` is unknown, so a mark is placed by the
 * newest review that the filter let through.
 */
interface Mark {
  endDate?: string;
  at: string;
  /** How many reviews the provider has up to `at`. */
  total: number;
  /** The list has been read from `at` back to this time, which is "" at its end. */
  reached: string;
  position: Position;
  /** The stretch below lies within about a day, so `endDate` cannot halve it. */
  isIndivisible?: boolean;
}

interface CountPosition extends Position {
  tally?: number;
  /** Newest first. */
  marks?: Mark[];
  /** The request in hand reads on from this mark, or with `endDate` halves the stretch below it. */
  below?: number;
  endDate?: string;
  requests?: number;
  wantsRecount?: boolean;
}

/** The searches since the counts last agreed. */
interface Strikes {
  searches: number;
  restsUntilMs: number;
}

function stretch({ where }: Tally, after: string, through: string): SQL | undefined {
  return and(gt(reviews.posted_at, after), lte(reviews.posted_at, through), where, isNull(reviews.deleted_at));
}

/** Reviews that are already on their way to deletion are left out. Those with no date count as the oldest. */
function mirrored({ db }: Store, tally: Tally, after: string, through: string): number {
  const countWhere = (where?: SQL): number => db.select({ all: count() }).from(reviews).where(where).get()?.all ?? 0;
  const leaving = db.select({ id: absences.id }).from(absences).where(eq(absences.resource, REVIEW.name));
  const undated = and(isNull(reviews.posted_at), tally.where, isNull(reviews.deleted_at));
  return [stretch(tally, after, through), ...(after === "" ? [undated] : [])]
    .map((where) => countWhere(where) - countWhere(and(inArray(reviews.id, leaving), where)))
    .reduce((sum, part) => sum + part);
}

/** Why this answer is no basis for a search, or null if it is one. */
function faultIn({ records, page, from }: Reading<Review, CountPosition>, tally: Tally): string | null {
  const dates = datesIn(records);
  const isPastEndDate = from.endDate && (dates[0] ?? "") > iso(Date.parse(from.endDate) + 2 * DAY);
  if (page.position.total === null) return "it gives no total";
  if (tally.where && records.some(({ record }) => (record.rating ?? 0) > 2)) return "it ignores ratingFilters";
  if (isPastEndDate) return "it ignores endDate";
  return isUnsorted(dates) ? "it does not sort them by date" : null;
}

/** Adds what the page shows to the marks, and has a read by id look for each review that the page skipped. */
function marked(reading: Reading<Review, CountPosition>, tally: Tally): Mark[] {
  const { store, queue, read, page, records, unreadable, from } = reading;
  const { marks = [], below = -1, endDate } = from;
  const dates = datesIn(records);
  const progress = { reached: page.more ? (dates.at(-1) ?? END_OF_TIME) : "", position: page.position };
  const above = marks[below];
  const at = above && endDate ? (dates[0] ?? "") : (above?.at ?? END_OF_TIME);

  if (!page.error && unreadable.every(({ id }) => id !== null)) {
    const suspect = unseen(REVIEW, stretch(tally, progress.reached, at));
    for (const { id, state } of suspect(store, { startedMs: read.started_ms ?? 0 }, "sweep")) {
      if (state === "suspected") queue.ask({ kind: byId, key: id, priority: PRIORITY.frequent });
    }
  }
  if (above && !endDate) return marks.with(below, { ...above, ...progress });
  const isWithin = !above || (at < above.reached && at > (marks[below + 1]?.at ?? ""));
  if (!isWithin) return marks.with(below, { ...above, isIndivisible: true });
  return marks.toSpliced(below + 1, 0, { endDate, at, total: page.position.total ?? 0, ...progress });
}

/** The next request for the newest stretch that differs and is not yet read, or null if there is none. */
function nextRequest(store: Store, tally: Tally, marks: Mark[]): CountPosition | null {
  for (const [below, mark] of marks.entries()) {
    const { at: after = "", total = 0 } = marks[below + 1] ?? {};
    if (mark.reached <= after || mark.total - total === mirrored(store, tally, after, mark.at)) continue;
    const unread = mirrored(store, tally, after, mark.reached);
    const dates = store.db
      .select({ at: reviews.posted_at })
      .from(reviews)
      .where(stretch(tally, after, mark.reached));
    const middle = dates
      .orderBy(reviews.posted_at)
      .limit(1)
      .offset(Math.floor(unread / 2))
      .get()?.at;
    const isHalved = middle && unread > SHORT_STRETCH && !mark.isIndivisible;
    return isHalved ? { ...START, below, endDate: middle.slice(0, 10) } : { ...mark.position, below };
  }
  return null;
}

function warn({ oddities }: Reading<Review, CountPosition>, { name }: Tally, reason: string): void {
  const what = `The provider's count of ${name} cannot show where the mirror differs: ${reason}.`;
  const remedy =
    "Nothing is lost, but changes to old reviews wait for the daily walk. `listingsd check --provider` says more.";
  oddities.note(`count of ${name}`, warning("counts_unusable", what, remedy), DAY);
}

/** Takes one tally a step further. */
function search(reading: Reading<Review, CountPosition>, tally: Tally): Turn<CountPosition> & { isPending?: boolean } {
  const { store, oddities, page, from } = reading;
  const hasImported = saveWithReplies(reading, reading, reading.origin).some(({ outcome }) => outcome === "created");
  const key = `count of ${tally.name}`;
  const strikes = (hasImported ? null : store.recall<Strikes | null>(key)) ?? { searches: 0, restsUntilMs: 0 };
  const fault = faultIn(reading, tally);

  if (!from.marks) {
    if (page.position.total === mirrored(store, tally, "", END_OF_TIME)) {
      store.remember(key, null);
      oddities.clear(key);
      return { next: null };
    }
    if (strikes.searches >= 2 && (fault || !oddities.has(key))) warn(reading, tally, fault ?? "it never agrees");
    if (store.now() < strikes.restsUntilMs) return { next: null };
    // A count that never agrees is searched less and less often, which bounds what it costs.
    const restMs = Math.min((2 ** strikes.searches - 1) * 30 * MINUTE, LONGEST_REST_MS);
    Object.assign(strikes, { searches: strikes.searches + 1, restsUntilMs: store.now() + restMs });
  }
  store.remember(key, strikes);
  if (fault) {
    warn(reading, tally, fault);
    return { next: null };
  }
  const marks = marked(reading, tally);
  const requests = (from.requests ?? 0) + 1;
  const next = requests < MAX_REQUESTS_IN_A_SEARCH ? nextRequest(store, tally, marks) : null;
  return { next: next && { ...next, marks, requests }, isPending: strikes.searches <= 1 };
}

export const counts = pagedRead<Review, CountPosition>({
  name: "review_counts",
  shape: REVIEW,
  namedBy: NAMED_BY,
  isFirst: isReviewBackfill,
  usualPages: TALLIES.length * MAX_REQUESTS_IN_A_SEARCH,
  lists: [
    (client, _, from) => {
      const { ratingFilters } = TALLIES[from.tally ?? 0] as Tally;
      const endDate = from.endDate ?? from.marks?.[from.below ?? 0]?.endDate;
      const { pages, seen, total, cursor, landmark } = from;
      return client.page(ROLLUP, { ...NEWEST_FIRST, ratingFilters, endDate }, { pages, seen, total, cursor, landmark });
    },
  ],
  save(reading) {
    const { store, origin, from } = reading;
    const { tally = 0 } = from;
    if (origin.first) return { next: null };
    const { next, isPending } = search(reading, TALLIES[tally] as Tally);
    const wantsRecount = from.wantsRecount || isPending;
    if (next) return { next: { ...next, tally, wantsRecount } };
    if (tally + 1 < TALLIES.length) return { next: { ...START, tally: tally + 1, wantsRecount } };
    return { next: null, lookAgainMs: wantsRecount ? store.now() + RECOUNT_AFTER_MS : undefined };
  },
});
