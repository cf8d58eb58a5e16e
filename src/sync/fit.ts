import type { Database } from "better-sqlite3";
import { Cron } from "croner";
import { MAX_IDS, PAGE_SIZE } from "../provider/client.ts";
import { type Limits, WINDOW_MS, WINDOWS } from "../provider/plans.ts";
import { SWEEP_NAMES, type SweepName } from "../store/schema.ts";
import { DAY } from "../support/clock.ts";
import { counted, numeral } from "../support/text.ts";
import { laneLimit } from "./budget.ts";
import type { Patterns } from "./schedule.ts";

export interface AccountSize {
  locations: number;
  reviews: number;
  answered: number;
}

export interface Fit {
  fits: boolean;
  /** The numbers, and what to do if they do not fit. */
  summary: string;
}

/** The highest rowid stands in for a count, which would be slow on a large account. */
export function sizeOfMirror(sqlite: Database): AccountSize {
  const sql = `SELECT (SELECT count(*) FROM locations WHERE deleted_at IS NULL AND NOT archived) AS locations,
                      (SELECT coalesce(max(rowid), 0) FROM reviews) AS reviews,
                      (SELECT coalesce(max(rowid), 0) FROM review_responses) AS answered`;
  return sqlite.prepare(sql).get() as AccountSize;
}

function requestsPerRun({ locations, reviews, answered }: AccountSize): Record<SweepName, number> {
  const pages = (count: number, size: number): number => Math.max(1, Math.ceil(count / size));
  return {
    locations: pages(locations, PAGE_SIZE) + pages(locations, MAX_IDS),
    connections: 1,
    reviews: 2,
    reviews_full: pages(reviews, PAGE_SIZE) + Math.ceil(answered / MAX_IDS),
    listings: locations,
    posts: 2 * locations,
    stats: locations,
  };
}

function runsPerDay(pattern: string, from: number): number {
  if (pattern === "off") return 0;
  // The time zone makes no difference to the count, and would make it ten times slower.
  const ticks = new Cron(pattern, { utcOffset: 0 }).nextRuns(100, new Date(from)).map(Number);
  const [first = 0, last = 0] = [ticks[0], ticks.at(-1)];
  // Whole days, when there are any, so that a pattern for office hours is not judged by its busy part.
  const span = last - first >= DAY ? Math.floor((last - first) / DAY) * DAY : last - first;
  return span > 0 ? (ticks.filter((tick) => tick < first + span).length * DAY) / span : 0;
}

/** Runs of each sweep in a day. */
export function frequencies(patterns: Patterns, now: number): Record<SweepName, number> {
  const entries = SWEEP_NAMES.map((name) => [name, runsPerDay(patterns[name], now)]);
  return Object.fromEntries(entries);
}

/** Whether the sweeps fit their part of `budget`, which is the plan after `share`. */
export function fitOf(runs: Record<SweepName, number>, size: AccountSize, budget: Limits): Fit {
  const perRun = requestsPerRun(size);
  const costs = SWEEP_NAMES.map((name) => ({ name, cost: runs[name] * perRun[name] })).sort((a, b) => b.cost - a.cost);
  const needed = costs.reduce((sum, { cost }) => sum + cost, 0);
  const allowed = Math.min(...WINDOWS.map((window) => (laneLimit(budget[window]) * DAY) / WINDOW_MS[window]));
  const numbers =
    `sweeps need about ${numeral(needed)} requests a day for ${counted(size.locations, "location")} and ` +
    `${counted(size.reviews, "review")}, and may use ${numeral(allowed)}`;
  if (needed <= allowed) return { fits: true, summary: numbers };
  const dearest = costs.slice(0, 3).map(({ name, cost }) => `sweeps.${name} (${numeral(cost)})`);
  return {
    fits: false,
    summary: `${numbers}: run ${dearest.join(", ")} less often, or raise provider.share or the plan`,
  };
}
