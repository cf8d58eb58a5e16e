// Tries the assumptions about reviews: the rollup's order, cursor and filters, and the read by id.

import { DAY, HOUR, iso } from "../../../lib/clock.ts";
import { type JsonObject, objectOf, textOf } from "../../../lib/json.ts";
import { DETAILS } from "../../../mirror/resources/reviews/by-id.ts";
import { ROLLUP } from "../../../mirror/resources/reviews/records.ts";
import { PAGE_SIZE, type QueryParameters, type Variant } from "../../../provider/client.ts";
import {
  type Answer,
  changedFields,
  dateOf,
  judgeDescending,
  judgeEach,
  judgeFailure,
  judgeFields,
  judgePageSize,
  type ProbeClient,
  pageOf,
  type RawPage,
  recordsIn,
  SMALL_PAGE_SIZE,
} from "./answers.ts";
import { type AssumptionName, CONFIRMED, differs, type Tell, unclear, type Verdict } from "./assumptions.ts";

const BARE_WORD = 0;
const JSON_ARRAY = 1;
/** The page sizes and the spellings of `sortOrder`, in the order that the service tries them. */
const WORDINGS: Variant[] = [PAGE_SIZE, SMALL_PAGE_SIZE].flatMap((size) =>
  [BARE_WORD, JSON_ARRAY].map((spelling) => ({ size, spelling })),
);

/** The rollup, in a wording that the provider accepts. */
interface Rollup {
  /** The first page, newest first and with no filter. */
  newest: RawPage;
  read(query: QueryParameters, order?: "NEWEST_FIRST" | "LAST_RESPONDED"): Promise<Answer>;
}

function rollupReader(client: ProbeClient, wording: Variant): Rollup["read"] {
  return (query, order = "NEWEST_FIRST") => client.read(ROLLUP, { ...query, order }, wording);
}

const orderOf = ({ data }: Answer) => judgeDescending(pageOf(data).nodes.map(dateOf));

/** Finds the wording that works, and judges the page size and the order on the way. Null if none does. */
async function openRollup(client: ProbeClient, tell: Tell): Promise<Rollup | null> {
  for (let wording of WORDINGS) {
    let answer = await rollupReader(client, wording)({});
    if (answer.failure?.isRefusal && wording !== WORDINGS.at(-1)) continue;
    if (answer.failure) {
      tell("review_page", unclear(`the rollup failed with ${answer.failure.summary}`));
      break;
    }
    // A spelling can be accepted and still not be understood.
    if (wording.spelling === BARE_WORD && orderOf(answer).result === "differs") {
      const other = { ...wording, spelling: JSON_ARRAY };
      const second = await rollupReader(client, other)({});
      if (orderOf(second).result === "confirmed") [wording, answer] = [other, second];
    }
    const order = orderOf(answer);
    tell("review_page", wording.size === PAGE_SIZE ? judgePageSize(answer) : differs("that size was refused"));
    if (wording.spelling === JSON_ARRAY) tell("sort_wording", differs("it takes a JSON array"));
    else tell("sort_wording", order.result === "differs" ? unclear("it was accepted, but did not sort") : CONFIRMED);
    tell("newest_first", order);
    return { newest: pageOf(answer.data), read: rollupReader(client, wording) };
  }
  return null;
}

/** A well-formed UUID that no review has. */
const UNKNOWN_ID = "00000000-0000-4000-8000-000000000000";
const SAMPLE_SIZE = 10;

const isAnswered = ({ responded, responseCount, totalResponses }: JsonObject): boolean =>
  responded === true || Number(responseCount ?? totalResponses) > 0;
const hasReplies = ({ responses }: JsonObject): boolean => recordsIn(responses).length > 0;
const reviewsIn = ({ data }: Answer): JsonObject[] => recordsIn(objectOf(data).interactions);

/** Leaves out the ids, which is the one refusal that the provider documents. */
async function probeRefusal(client: ProbeClient, tell: Tell): Promise<void> {
  const [path = ""] = DETAILS.spellings[0]?.([]) ?? [];
  const { failure } = await client.get(path, DETAILS.dataKey);
  if (!failure) tell("refusal", unclear("it was not refused"));
  else tell("refusal", failure.status === 400 ? CONFIRMED : judgeFailure(failure));
}

function judgeContents({ nodes }: RawPage, tell: Tell): void {
  const rated = nodes.filter(({ rating }) => rating !== null && rating !== undefined);
  const isInRange = ({ rating }: JsonObject) => Number(rating) >= 1 && Number(rating) <= 5;
  tell("ratings", judgeEach(rated, isInRange));
  const typed = nodes.filter(({ type }) => textOf(type));
  const isReview = ({ type }: JsonObject) => textOf(type)?.toLowerCase() === "review";
  tell("only_reviews", judgeEach(typed, isReview));
}

/** Reads on from the first review, so that the page overlaps the first page. Null if it cannot. */
async function probeCursor({ newest, read }: Rollup, tell: Tell): Promise<RawPage | null> {
  const [[after], [, second]] = [newest.cursors, newest.nodes];
  if (!second) return null;
  const answer = after ? await read({ after }) : null;
  if (!answer || answer.failure) {
    tell("cursor", answer?.failure ? judgeFailure(answer.failure) : differs("an edge has no cursor"));
    return null;
  }
  const page = pageOf(answer.data);
  tell("cursor", page.nodes[0]?.id === second.id ? CONFIRMED : differs("the next page starts elsewhere"));
  tell("steady_fields", judgeFields(changedFields(newest.nodes, page.nodes)));
  return page;
}

function judgeReplyOrder(listed: JsonObject[], detailed: JsonObject[], hasAnswered: boolean): Verdict {
  const answered = listed.filter(isAnswered);
  if (!listed.slice(0, answered.length).every(isAnswered) || (hasAnswered && answered.length === 0)) {
    return differs("unanswered reviews come before answered ones");
  }
  const repliesTo = (review: JsonObject) => recordsIn(detailed.find(({ id }) => id === review.id)?.responses);
  return judgeDescending(answered.map((review) => Math.max(...repliesTo(review).map(dateOf))));
}

/** `unsteady` names the fields that differ between any two reads, and so say nothing about the two endpoints. */
async function probeReplies(client: ProbeClient, rollup: Rollup, unsteady: string[], tell: Tell): Promise<void> {
  const { nodes: newest } = rollup.newest;
  if (newest.length === 0) return;
  const { data, failure } = await rollup.read({}, "LAST_RESPONDED");
  const listed = failure ? newest : pageOf(data).nodes;
  const answered = listed.filter(isAnswered);
  const sample = (answered.length > 0 ? answered : newest).slice(0, SAMPLE_SIZE);
  const ids = sample.map(({ id }) => String(id));
  const byId = await client.read(DETAILS, ids);
  const detailed = reviewsIn(byId);

  tell("last_responded", failure ? judgeFailure(failure) : judgeReplyOrder(listed, detailed, newest.some(isAnswered)));
  if (answered.length === 0) tell("unnested_replies", unclear("no answered review was found"));
  else tell("unnested_replies", answered.some(hasReplies) ? differs("they are nested") : CONFIRMED);
  if (byId.failure) return tell("replies_by_id", judgeFailure(byId.failure));
  const answeredById = detailed.filter((review) => answered.some(({ id }) => id === review.id));
  tell("replies_by_id", judgeEach(answeredById, hasReplies));
  const changed = changedFields(sample, detailed);
  tell("review_fields", judgeFields(changed?.filter((field) => !unsteady.includes(field)) ?? null));

  const withUnknown = await client.read(DETAILS, [...ids.slice(0, 1), UNKNOWN_ID]);
  const count = reviewsIn(withUnknown).length;
  if (withUnknown.failure) tell("unknown_id", judgeFailure(withUnknown.failure));
  else tell("unknown_id", count === 1 ? CONFIRMED : differs(`${count} entries came back for one known id`));
}

/** A date filter cuts within this time of its day, whatever its time zone and whether or not it includes that day. */
const MARGIN_MS = 2 * DAY;

interface Filter {
  query: QueryParameters;
  mustKeep(review: JsonObject): boolean;
  mustDrop(review: JsonObject): boolean;
}

const dayOf = (time: number): string => iso(time).slice(0, 10);

const LOW_RATINGS: Filter = {
  query: { ratingFilters: "[1,2]" },
  mustKeep: ({ rating }) => rating === 1 || rating === 2,
  mustDrop: ({ rating }) => Number(rating) > 2,
};

function dateFilter(parameter: "startDate" | "endDate", time: number): Filter {
  const isEarlier = (review: JsonObject): boolean => dateOf(review) <= time - MARGIN_MS;
  const isLater = (review: JsonObject): boolean => dateOf(review) >= time + MARGIN_MS;
  const [mustKeep, mustDrop] = parameter === "endDate" ? [isEarlier, isLater] : [isLater, isEarlier];
  return { query: { [parameter]: dayOf(time) }, mustKeep, mustDrop };
}

function judgeFilter({ mustKeep, mustDrop }: Filter, known: JsonObject[], { nodes, more }: RawPage): Verdict {
  if (nodes.some(mustDrop)) return differs("reviews outside the filter came back");
  const isLost = (review: JsonObject): boolean => mustKeep(review) && !nodes.some(({ id }) => id === review.id);
  if (!more && known.some(isLost)) return differs("reviews inside the filter were left out");
  return known.some(mustDrop) ? CONFIRMED : unclear("no review was found that it would leave out");
}

/** Asks for the days of the two reviews nearest to midnight UTC. In another zone, one of them falls on another day. */
async function judgeDays({ newest, read }: Rollup, onPage: (page: RawPage) => void): Promise<Verdict> {
  const timeOfDay = (review: JsonObject): number => dateOf(review) % DAY;
  const byTime = newest.nodes.filter((review) => dateOf(review) >= 0).sort((a, b) => timeOfDay(a) - timeOfDay(b));
  const ends = [...byTime.slice(0, 1), ...byTime.slice(-1)];
  for (const review of new Set(ends)) {
    const day = dayOf(dateOf(review));
    const { data, failure } = await read({ startDate: day, endDate: day });
    if (failure) return judgeFailure(failure);
    const page = pageOf(data);
    onPage(page);
    if (page.nodes.some(({ id }) => id === review.id)) continue;
    return page.more ? unclear("one day holds more than a page") : differs("a review is missing from its own UTC day");
  }
  const [earliest = DAY, latest = 0] = ends.map(timeOfDay);
  if (earliest < HOUR && latest >= DAY - HOUR) return CONFIRMED;
  return unclear("the last day is included, but no reviews are near enough to midnight to show the zone");
}

/** A page that holds every match can be counted. `again` is a second reading of the first page's total. */
function judgeTotals(newest: RawPage, again: RawPage | null, narrowed: RawPage[]): Verdict {
  if (newest.total === null) return differs("there is none");
  if (again && again.total !== newest.total) return differs("it changed between two pages");
  if (narrowed.some(({ total }) => total === newest.total)) return differs("it takes no notice of a filter");
  const whole = [newest, ...narrowed].filter(({ more }) => !more);
  const wrong = whole.find(({ total, nodes }) => total !== nodes.length);
  if (wrong?.total === null) return differs("a filtered list has none");
  if (wrong) return differs(`it is off by ${wrong.total - wrong.nodes.length}`);
  return whole.some(({ nodes }) => nodes.length > 0) ? CONFIRMED : unclear("no list was short enough to count");
}

async function probeFilters(rollup: Rollup, again: RawPage | null, tell: Tell): Promise<void> {
  const known = rollup.newest.nodes;
  const narrowed: RawPage[] = [];

  async function isObeyed(name: AssumptionName, filter: Filter): Promise<boolean> {
    const { data, failure } = await rollup.read(filter.query);
    const verdict = failure ? judgeFailure(failure) : judgeFilter(filter, known, pageOf(data));
    tell(name, verdict);
    if (verdict.result === "confirmed") narrowed.push(pageOf(data));
    return verdict.result === "confirmed";
  }

  const times = known
    .map(dateOf)
    .filter(Number.isFinite)
    .sort((a, b) => b - a);
  // Starting after the tenth newest review leaves a list short enough to count. On a busy account, one day does.
  const [latest, tenth] = [times[0], times.slice(0, 10).at(-1)];
  if (latest !== undefined && tenth !== undefined) {
    await isObeyed("rating_filter", LOW_RATINGS);
    const obeysEnd = await isObeyed("end_date", dateFilter("endDate", latest - MARGIN_MS));
    const obeysStart = await isObeyed("start_date", dateFilter("startDate", tenth + MARGIN_MS));
    if (obeysEnd && obeysStart) tell("utc_days", await judgeDays(rollup, (page) => narrowed.push(page)));
    else tell("utc_days", unclear("the date filters were not shown to work"));
    if (obeysEnd) tell("empty_list", await judgeEmptyList(rollup));
  }
  tell("total_count", judgeTotals(rollup.newest, again, narrowed));
}

async function judgeEmptyList({ read }: Rollup): Promise<Verdict> {
  const { data, failure } = await read({ endDate: "1990-01-01" });
  if (failure) return judgeFailure(failure);
  const { nodes, isList } = pageOf(data);
  if (nodes.length > 0) return unclear("no empty list was found");
  return isList ? CONFIRMED : differs("it is null or absent");
}

export async function probeReviews(client: ProbeClient, tell: Tell): Promise<void> {
  await probeRefusal(client, tell);
  const rollup = await openRollup(client, tell);
  if (!rollup) return;
  judgeContents(rollup.newest, tell);
  const next = await probeCursor(rollup, tell);
  await probeReplies(client, rollup, changedFields(rollup.newest.nodes, next?.nodes ?? []) ?? [], tell);
  await probeFilters(rollup, next, tell);
}
