import { DAY, HOUR, iso } from "../../../lib/clock.ts";
import type { JsonObject } from "../../../lib/json.ts";
import { judgeFailure, type Page, pageOf, timeOf } from "./answers.ts";
import { type AssumptionName, CONFIRMED, differs, type Tell, unclear, type Verdict } from "./assumptions.ts";
import type { Query } from "./reader.ts";
import type { Rollup } from "./rollup.ts";

/** Whatever its time zone, and whether or not it includes its last day, a date filter cuts closer than this. */
const MARGIN_MS = 2 * DAY;

interface Filter {
  query: Query;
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
  const isEarlier = (review: JsonObject): boolean => timeOf(review) <= time - MARGIN_MS;
  const isLater = (review: JsonObject): boolean => timeOf(review) >= time + MARGIN_MS;
  const [mustKeep, mustDrop] = parameter === "endDate" ? [isEarlier, isLater] : [isLater, isEarlier];
  return { query: { [parameter]: dayOf(time) }, mustKeep, mustDrop };
}

function judgeFilter({ mustKeep, mustDrop }: Filter, known: JsonObject[], { nodes, more }: Page): Verdict {
  if (nodes.some(mustDrop)) return differs("reviews outside the filter came back");
  const isLost = (review: JsonObject): boolean => mustKeep(review) && !nodes.some(({ id }) => id === review.id);
  if (!more && known.some(isLost)) return differs("reviews inside the filter were left out");
  return known.some(mustDrop) ? CONFIRMED : unclear("no review was found that it would leave out");
}

/** Asks for the days of the two reviews nearest to midnight UTC. In another zone, one of them falls on another day. */
async function judgeDays({ newest, read }: Rollup, onPage: (page: Page) => void): Promise<Verdict> {
  const timeOfDay = (review: JsonObject): number => timeOf(review) % DAY;
  const byTime = newest.nodes.filter((review) => timeOf(review) >= 0).sort((a, b) => timeOfDay(a) - timeOfDay(b));
  const ends = [...byTime.slice(0, 1), ...byTime.slice(-1)];
  for (const review of new Set(ends)) {
    const day = dayOf(timeOf(review));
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
function judgeTotals(newest: Page, again: Page | null, narrowed: Page[]): Verdict {
  if (newest.total === null) return differs("there is none");
  if (again && again.total !== newest.total) return differs("it changed between two pages");
  if (narrowed.some(({ total }) => total === newest.total)) return differs("it takes no notice of a filter");
  const whole = [newest, ...narrowed].filter(({ more }) => !more);
  const wrong = whole.find(({ total, nodes }) => total !== nodes.length);
  if (wrong?.total === null) return differs("a filtered list has none");
  if (wrong) return differs(`it is off by ${wrong.total - wrong.nodes.length}`);
  return whole.some(({ nodes }) => nodes.length > 0) ? CONFIRMED : unclear("no list was short enough to count");
}

export async function probeFilters(rollup: Rollup, again: Page | null, tell: Tell): Promise<void> {
  const known = rollup.newest.nodes;
  const narrowed: Page[] = [];

  async function isObeyed(name: AssumptionName, filter: Filter): Promise<boolean> {
    const { data, failure } = await rollup.read(filter.query);
    const verdict = failure ? judgeFailure(failure) : judgeFilter(filter, known, pageOf(data));
    tell(name, verdict);
    if (verdict.result === "confirmed") narrowed.push(pageOf(data));
    return verdict.result === "confirmed";
  }

  const times = known
    .map(timeOf)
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
