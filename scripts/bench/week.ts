import { type EditName, makeEdit } from "../../src/simulator/activity.ts";
import { differences, mirrored } from "../../src/simulator/audit.ts";
import { DAY, HOUR, iso, SECOND } from "../../src/support/clock.ts";
import { Baseline } from "./baseline.ts";
import { type Business, simulate } from "./simulation.ts";

const DAYS = 7;

/** How often each thing happens at one location in a day. */
const DAILY: Partial<Record<EditName, number>> = {
  newReview: 3,
  reply: 1,
  editReview: 0.2,
  removeReview: 0.1,
  removeReply: 0.05,
  editLocation: 0.2,
  submitListing: 0.5,
  addPost: 0.2,
  publishPost: 0.2,
  deletePost: 0.1,
  breakConnection: 0.01,
};

export interface Week {
  reviews: number;
  requestsPerDay: number;
  /** On the busiest day, as a part of the plan's daily allowance. */
  sweepShare: number;
  /** Milliseconds from each change at the provider to the mirror. */
  lags: { all: number[]; delivered: number[]; droppedReviews: number[] };
  wrong: number;
  /** Real time from the service's start to the end of the last sweep, less the simulator's answers. */
  seconds: number;
  baseline: { requestsPerDay: number; wrong: number };
}

export async function runWeek(business: Business): Promise<Week> {
  const { world, simulator, start, seconds } = simulate(business);
  const { account, webhooks } = simulator;
  const startedAt = seconds();
  const { service, url, sqlite } = await start();
  const value = <T>(sql: string, ...parameters: unknown[]): T =>
    sqlite
      .prepare(sql)
      .pluck()
      .get(...parameters) as T;
  // A day for the backfill, so that the week's figures are those of a settled mirror.
  await world.run(DAY);

  const baseline = new Baseline(account);
  let wasSent = false;
  webhooks.url = url;
  webhooks.mischief = { drop: 0.1, repeat: 0.02, maxDelayMs: SECOND };
  webhooks.onFate = (payload, fate) => {
    if (!fate.startsWith("sent")) return;
    wasSent = true;
    baseline.receive(payload);
  };

  const edits: { name: EditName; id: string; at: number; wasSent: boolean }[] = [];
  const days: { all: number; sweeps: number }[] = [];
  for (let day = 0; day < DAYS; day++) {
    const dayStart = world.clock.now();
    for (const [name, rate] of Object.entries(DAILY) as [EditName, number][]) {
      for (let left = rate * business.locations; account.random.chance(left); left--) {
        world.clock.after(account.random.below(DAY), () => {
          wasSent = false;
          const id = makeEdit(account, name);
          if (id) edits.push({ name, id, at: world.clock.now(), wasSent });
        });
      }
    }
    for (const [index, location] of [...account.locations.values()].entries()) {
      world.clock.after(23 * HOUR + index * SECOND, () => account.snapshot(location));
    }
    await world.run(DAY);
    const today = "SELECT count(*) FROM requests WHERE at_ms > ?";
    days.push({ all: value(today, dayStart), sweeps: value(`${today} AND lane = 'sweep'`, dayStart) });
  }
  await world.run(4 * HOUR);
  const endedAt = seconds();

  sqlite.exec(`CREATE TEMP TABLE seen AS SELECT resource_id, changed_at FROM changes WHERE type NOT LIKE 'review_stats%';
               CREATE INDEX seen_resource ON seen (resource_id)`);
  const firstSeen = "SELECT min(changed_at) FROM seen WHERE resource_id = ? AND changed_at >= ?";
  const lags: Week["lags"] = { all: [], delivered: [], droppedReviews: [] };
  for (const { name, id, at, wasSent } of edits) {
    const lag = Date.parse(value(firstSeen, id, iso(at))) - at;
    // An edit that was undone before any read is no change.
    if (Number.isNaN(lag)) continue;
    lags.all.push(lag);
    if (wasSent) lags.delivered.push(lag);
    else if (name === "newReview") lags.droppedReviews.push(lag);
  }
  const wrong = differences(account, mirrored(sqlite)).length;
  await service.stop();
  return {
    reviews: business.reviews,
    requestsPerDay: days.reduce((sum, { all }) => sum + all, 0) / DAYS,
    sweepShare: Math.max(...days.map(({ sweeps }) => sweeps)) / business.limits.day,
    lags,
    wrong,
    seconds: endedAt - startedAt,
    baseline: { requestsPerDay: baseline.reads / DAYS, wrong: differences(account, baseline.copy).length },
  };
}
