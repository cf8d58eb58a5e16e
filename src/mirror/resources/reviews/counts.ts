// Finds what the newest pages cannot show: a removed review, an old one imported late, or an old one lowered to two
// stars or fewer. The rollup's total is compared with the mirror's, and a difference is narrowed down by date. A count
// only says where to look: a review still goes only when a stretch of the list and a read by id both lack it.
import { and, between, count, eq, gt, inArray, isNull, lt, lte, notInArray, type SQL, sql } from "drizzle-orm";
import { given, prepared } from "../../../db/queries.ts";
import { absences, reviews } from "../../../db/schema.ts";
import type { Store } from "../../../db/store.ts";
import { DAY, HOUR, iso, MINUTE } from "../../../lib/clock.ts";
import { warning } from "../../../problems/problems.ts";
import { PAGE_SIZE, type ProviderClient, type ProviderPage } from "../../../provider/client.ts";
import { ProviderError } from "../../../provider/failures.ts";
import { type Position, START } from "../../../provider/paging.ts";
import { unseen } from "../../records/absences.ts";
import { HOLD_ABOVE } from "../../records/deletions.ts";
import { PRIORITY } from "../../sync/budget.ts";
import { type PageInHand, pagedRead } from "../../sync/paged-read.ts";
import { warnOf } from "../../sync/resource.ts";
import { byId, NAMED_BY, saveWithReplies } from "./by-id.ts";
import { datesIn, isReviewBackfill, isUnsorted, NEWEST_FIRST, REVIEW, type Review, ROLLUP } from "./records.ts";

/** A total that the provider gives, and the same reviews in the mirror. */
interface Tally {
  name: string;
  ratingFilters: string | undefined;
  where: SQL | undefined;
  countDated: Count;
  countUndated: Count;
}

type Count = (store: Store, values?: Record<string, string>) => number;

function tallyOf(name: string, ratingFilters?: string, where?: SQL): Tally {
  const countDated = staying(stretch({ where }, given("after"), given("through")));
  const countUndated = staying(and(isNull(reviews.posted_at), where, isNull(reviews.deleted_at)));
  return { name, ratingFilters, where, countDated, countUndated };
}

const TALLIES = [
  tallyOf("reviews"),
  tallyOf("one- and two-star reviews", "[1,2]", between(reviews.rating, 1, 2)),
] as const;

const MAX_REQUESTS_IN_A_SEARCH = 20;
/** A stretch this short is read rather than halved. */
const SHORT_STRETCH = 2 * PAGE_SIZE;
/** Long enough for the reads by id that a search asks for, and for a list that lags. */
const RECOUNT_AFTER_MS = 3 * MINUTE;
const LONGEST_REST_MS = 12 * HOUR;
/** These sort before and after every date. */
const START_OF_TIME = "";
const END_OF_TIME = "9999";

/**
 * A place in the list from which reading can go on. The time zone of `endDate` is unknown, so a mark takes its time
 * from the newest review that the filter let through.
 */
interface Mark {
  endDate?: string;
  at: string;
  /** How many reviews the provider has up to `at`. */
  total: number;
  /** The list has been read from `at` back to this time, which is the start of time at its end. */
  reached: string;
  position: Position;
  /** The stretch below lies within about a day, so `endDate` cannot halve it. */
  isIndivisible?: boolean;
}

interface CountPosition extends Position {
  /** Which of the tallies is being compared. */
  tally?: number;
  /** How many more reviews the mirror had than the provider when the run began. */
  surplus?: number;
  /** Newest first. */
  marks?: Mark[];
  /** The request in hand reads on from this mark, or with `endDate` halves the stretch below it. */
  below?: number;
  endDate?: string;
  /** How many requests this tally's search has made. */
  requests?: number;
  wantsRecount?: boolean;
}

type CountPage = PageInHand<Review, CountPosition>;

/** The searches since the counts last agreed. */
interface Strikes {
  searches: number;
  restsUntilMs: number;
}

function stretch({ where }: Pick<Tally, "where">, after: string | SQL, through: string | SQL): SQL | undefined {
  return and(gt(reviews.posted_at, after), lte(reviews.posted_at, through), where, isNull(reviews.deleted_at));
}

/** A count of the reviews that `where` picks out, less those that are already on their way to deletion. */
function staying(where: SQL | undefined): Count {
  const all = prepared((db) => db.select({ count: count() }).from(reviews).where(where));
  const leaving = prepared((db) => {
    const absent = db.select({ id: absences.id }).from(absences).where(eq(absences.resource, REVIEW.name));
    return db
      .select({ count: count() })
      .from(reviews)
      .where(and(inArray(reviews.id, absent), where));
  });
  return (store, values) => (all(store).get(values)?.count ?? 0) - (leaving(store).get(values)?.count ?? 0);
}

/** Reviews with no date count as the oldest. */
function mirrored(store: Store, { countDated, countUndated }: Tally, after: string, through: string): number {
  return countDated(store, { after, through }) + (after === START_OF_TIME ? countUndated(store) : 0);
}

/** Why this answer is no basis for a search, or null if it is one. */
function faultIn({ records, page, from }: CountPage, tally: Tally): string | null {
  const dates = datesIn(records);
  const isPastEndDate = from.endDate && (dates[0] ?? "") > iso(Date.parse(from.endDate) + 2 * DAY);
  if (page.position.total === null) return "it gives no total, or refuses a filter";
  if (tally.where && records.some(({ record }) => (record.rating ?? 0) > 2)) return "it ignores ratingFilters";
  if (isPastEndDate) return "it ignores endDate";
  return isUnsorted(dates) ? "it does not sort them by date" : null;
}

/**
 * Leaves out the locations that may have lost most of their reviews. Found a page at a time, such a loss would never
 * be large enough to be held, so it is left to the daily walk.
 */
function safeToSuspect({ db }: Store, surplus: number): SQL | undefined {
  if (surplus <= HOLD_ABOVE) return undefined;
  const location = sql`coalesce(${reviews.location_id}, '')`;
  const live = db.select({ location }).from(reviews).where(isNull(reviews.deleted_at));
  return notInArray(location, live.groupBy(reviews.location_id).having(lt(count(), 2 * surplus)));
}

/** Has a read by id look for each review in this stretch that no page has shown. */
function suspectSkipped({ store, queue, read, page, unreadable, from }: CountPage, among: SQL | undefined): void {
  if (page.error || unreadable.some(({ id }) => id === null)) return;
  const suspect = unseen(REVIEW, and(among, safeToSuspect(store, from.surplus ?? 0)));
  for (const { id, state } of suspect(store, { startedMs: read.started_ms ?? 0 }, "sweep")) {
    if (state === "suspected") queue.ask({ kind: byId, key: id, priority: PRIORITY.frequent });
  }
}

/** Looks into what the page skipped, and returns the marks with what it showed. */
function marked(reading: CountPage, tally: Tally): Mark[] {
  const { page, records, from } = reading;
  const { marks = [], below = -1, endDate } = from;
  const dates = datesIn(records);
  const reached = page.more ? (dates.at(-1) ?? END_OF_TIME) : START_OF_TIME;
  const above = marks[below];
  const at = endDate ? (dates[0] ?? START_OF_TIME) : (above?.at ?? END_OF_TIME);
  suspectSkipped(reading, stretch(tally, reached, at));

  const mark: Mark = { endDate, at, total: page.position.total ?? 0, reached, position: page.position };
  // The search's first page.
  if (!above) return [mark];
  // A page that read on from a mark.
  if (!endDate) return marks.with(below, { ...above, reached, position: page.position });
  // A page that was meant to halve the stretch below a mark.
  const fellInside = at < above.reached && at > (marks[below + 1]?.at ?? START_OF_TIME);
  return fellInside ? marks.toSpliced(below + 1, 0, mark) : marks.with(below, { ...above, isIndivisible: true });
}

/** The day that halves a stretch, or undefined if it is short enough to be read. */
function middleDay(store: Store, tally: Tally, after: string, through: string): string | undefined {
  const size = mirrored(store, tally, after, through);
  if (size <= SHORT_STRETCH) return undefined;
  const dates = store.db
    .select({ at: reviews.posted_at })
    .from(reviews)
    .where(stretch(tally, after, through));
  const middle = dates
    .orderBy(reviews.posted_at)
    .limit(1)
    .offset(Math.floor(size / 2))
    .get();
  return middle?.at?.slice(0, 10);
}

/** The next request for the newest stretch that differs and is not yet read, or null if there is none. */
function nextRequest(store: Store, tally: Tally, marks: Mark[]): CountPosition | null {
  for (const [below, mark] of marks.entries()) {
    const { at: after = START_OF_TIME, total = 0 } = marks[below + 1] ?? {};
    if (mark.reached <= after || mark.total - total === mirrored(store, tally, after, mark.at)) continue;
    const endDate = mark.isIndivisible ? undefined : middleDay(store, tally, after, mark.reached);
    return endDate ? { ...START, below, endDate } : { ...mark.position, below };
  }
  return null;
}

/** Takes one tally a step further. `next` is null once it agrees, is resting, or has been searched. */
function search(
  reading: CountPage,
  tally: Tally,
  hasImported: boolean,
): { next: CountPosition | null; wantsRecount?: boolean } {
  const { store, problems, page, from } = reading;
  const key = `count of ${tally.name}`;
  // Finding a missing review shows that searching pays. One on the newest page is only a new review.
  const strikes = (hasImported && from.marks ? null : store.recall<Strikes | null>(key)) ?? {
    searches: 0,
    restsUntilMs: 0,
  };
  const fault = faultIn(reading, tally);
  const warn = (reason: string): void => warnOf(reading, warning("counts_unusable", tally.name, reason), DAY);

  if (!from.marks) {
    if (page.position.total === mirrored(store, tally, START_OF_TIME, END_OF_TIME)) {
      store.remember(key, null);
      problems.clear("counts_unusable", tally.name);
      return { next: null };
    }
    if (strikes.searches >= 2 && (fault || !problems.has("counts_unusable", tally.name)))
      warn(fault ?? "it never agrees");
    if (store.now() < strikes.restsUntilMs) return { next: null };
    // A count that never agrees is searched less and less often, which bounds what it costs.
    const restMs = Math.min((2 ** strikes.searches - 1) * 30 * MINUTE, LONGEST_REST_MS);
    Object.assign(strikes, { searches: strikes.searches + 1, restsUntilMs: store.now() + restMs });
  }
  store.remember(key, strikes);
  if (fault) {
    warn(fault);
    return { next: null };
  }
  const marks = marked(reading, tally);
  const requests = (from.requests ?? 0) + 1;
  const next = requests < MAX_REQUESTS_IN_A_SEARCH ? nextRequest(store, tally, marks) : null;
  return { next: next && { ...next, marks, requests }, wantsRecount: strikes.searches <= 1 };
}

async function request(client: ProviderClient, _: string, from: CountPosition): Promise<ProviderPage> {
  const { ratingFilters } = TALLIES[from.tally ?? 0] as Tally;
  const endDate = from.endDate ?? from.marks?.[from.below ?? 0]?.endDate;
  const { pages, seen, total, cursor, landmark } = from;
  try {
    return await client.page(
      ROLLUP,
      { ...NEWEST_FIRST, ratingFilters, endDate },
      { pages, seen, total, cursor, landmark },
    );
  } catch (error) {
    const isRefusal = error instanceof ProviderError && ["bad_request", "unusable"].includes(error.kind);
    if (!isRefusal || !(ratingFilters || endDate)) throw error;
    // Nobody can mend a refused filter, so it becomes a page with no total, which is only a warning.
    return { items: [], position: START, more: false, error: null };
  }
}

export const counts = pagedRead<Review, CountPosition>({
  name: "review_counts",
  shape: REVIEW,
  namedBy: NAMED_BY,
  isFirst: isReviewBackfill,
  usualPages: TALLIES.length * MAX_REQUESTS_IN_A_SEARCH,
  lists: [request],
  save(reading) {
    const { store, origin, page, from } = reading;
    const { tally = 0 } = from;
    if (origin.first) return { next: null };
    const hasImported = saveWithReplies(reading, reading, origin).some(({ outcome }) => outcome === "created");
    const surplus =
      from.surplus ?? mirrored(store, TALLIES[0], START_OF_TIME, END_OF_TIME) - (page.position.total ?? 0);
    const step = search({ ...reading, from: { ...from, surplus } }, TALLIES[tally] as Tally, hasImported);
    const carried = { surplus, wantsRecount: from.wantsRecount || step.wantsRecount };
    if (step.next) return { next: { ...step.next, tally, ...carried } };
    if (tally + 1 < TALLIES.length) return { next: { ...START, tally: tally + 1, ...carried } };
    return { next: null, lookAgainMs: carried.wantsRecount ? store.now() + RECOUNT_AFTER_MS : undefined };
  },
});
