// Whether the sweeps' schedules fit the budget, on an account of this size.

import { Cron } from "croner";
import { sql } from "drizzle-orm";
import { counter, type Db, prepared } from "../db/queries.ts";
import { locations } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { DAY, HOUR, SECOND } from "../lib/clock.ts";
import type { Logger } from "../lib/log.ts";
import { counted, numeral } from "../lib/text.ts";
import { IDLE, type Spawn } from "../lib/worker.ts";
import { type Limits, WINDOW_MS, WINDOWS } from "../provider/client.ts";
import { SHAPES, SWEEPS } from "./resources/index.ts";
import { isActiveLocation } from "./resources/locations.ts";
import { laneLimit } from "./sync/budget.ts";
import type { Patterns } from "./sync/sweeper.ts";

/** How many records there are of each shape. */
type AccountSize = Record<string, number>;

export interface Fit {
  fits: boolean;
  /** The numbers, and what to do if they do not fit. */
  summary: string;
}

const countActive = counter(locations, isActiveLocation);
const highestRows = SHAPES.map(({ name, table }) => ({
  name,
  query: prepared((db) => db.select({ rowid: sql<number | null>`max(rowid)` }).from(table)),
}));

/** The highest rowid stands in for a count, which would be slow on a large account. */
export function sizeOfMirror(store: { db: Db }): AccountSize {
  const sizes = highestRows.map(({ name, query }) => [name, query(store).get()?.rowid ?? 0]);
  return { ...Object.fromEntries(sizes), location: countActive(store) };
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

/** Works the schedules out once. In the function that it returns, `budget` is the plan after `share`. */
export function fitter(patterns: Patterns, now: number): (size: AccountSize, budget: Limits) => Fit {
  const schedules = SWEEPS.map((sweep) => ({ ...sweep, runs: runsPerDay(patterns[sweep.name] ?? "off", now) }));
  return (size, budget) => {
    const sizeOf = (name: string): number => size[name] ?? 0;
    const costs = schedules.map(({ name, runs, cost }) => ({ name, cost: runs * cost(sizeOf) }));
    const needed = costs.reduce((sum, { cost }) => sum + cost, 0);
    const allowed = Math.min(...WINDOWS.map((window) => (laneLimit(budget[window]) * DAY) / WINDOW_MS[window]));
    const numbers =
      `sweeps need about ${numeral(needed)} requests a day for ${counted(sizeOf("location"), "location")} and ` +
      `${counted(sizeOf("review"), "review")}, and may use ${numeral(allowed)}`;
    if (needed <= allowed) return { fits: true, summary: numbers };
    const dearest = costs.sort((a, b) => b.cost - a.cost).slice(0, 3);
    const named = dearest.map(({ name, cost }) => `sweeps.${name} (${numeral(cost)})`).join(", ");
    return { fits: false, summary: `${numbers}: run ${named} less often, or raise provider.share or the plan` };
  };
}

/**
 * Logs a warning when the sweeps do not fit the budget. It checks again after changes, because the account's size is
 * only known once the backfill has run.
 */
export function watchFit(fitNow: () => Fit, store: Store, spawn: Spawn, log: Logger): void {
  let quietUntilMs = 0;
  const worker = spawn("fit", () => {
    const { fits, summary } = fitNow();
    if (fits || store.now() < quietUntilMs) return IDLE;
    quietUntilMs = store.now() + 6 * HOUR;
    log.warn(`the schedules do not fit the budget: ${summary}`);
    return IDLE;
  });
  store.committed.on("changes", () => worker.wake(10 * SECOND));
}
