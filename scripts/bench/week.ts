import { DAY, HOUR, iso, SECOND } from "../../src/clock.ts";
import type { Limits } from "../../src/provider/plans.ts";
import { type EditName, makeEdit } from "../../src/simulator/activity.ts";
import { differences, mirrored } from "../../src/simulator/audit.ts";
import type { FakeWorld } from "../../src/simulator/fake-world.ts";
import { Simulator } from "../../src/simulator/simulator.ts";
import { fakeWorld, type Running, startService } from "../support.ts";
import { Baseline } from "./baseline.ts";

export interface Business {
  limits: Limits;
  locations: number;
  reviews: number;
}

export interface Simulation {
  world: FakeWorld;
  simulator: Simulator;
  start(): Promise<Running>;
}

const DAYS = 7;
const REQUEST_MS = 300;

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

/** The clock starts shortly before the daily sweeps, so that a week ends shortly before them too. */
export function simulate({ limits, ...size }: Business): Simulation {
  const world = fakeWorld("2026-03-02T03:00:00Z", async (request) => {
    await world.delay(request, REQUEST_MS);
    return simulator.rest.fetch(request);
  });
  const simulator: Simulator = new Simulator(world, { seed: 1, limits });
  simulator.account.populate(size);
  const provider = { key: simulator.key, per_minute: limits.minute, per_hour: limits.hour, per_day: limits.day };
  return { world, simulator, start: () => startService(world, simulator.secret, { provider }) };
}

export interface Week {
  requestsPerDay: number;
  /** On the busiest day, as a part of the plan's daily allowance. */
  sweepShare: number;
  /** Milliseconds from each change at the provider to the mirror. */
  lags: { all: number[]; delivered: number[]; droppedReviews: number[] };
  wrong: number;
  baseline: { requestsPerDay: number; wrong: number };
}

export async function runWeek(business: Business): Promise<Week> {
  const { world, simulator, start } = simulate(business);
  const { account, webhooks } = simulator;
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

  const lags: Week["lags"] = { all: [], delivered: [], droppedReviews: [] };
  for (const { name, id, at, wasSent } of edits) {
    const sql =
      "SELECT min(changed_at) FROM changes WHERE resource_id = ? AND changed_at >= ? AND type NOT LIKE 'review_stats%'";
    const lag = Date.parse(value(sql, id, iso(at))) - at;
    // An edit that was undone before any read is no change.
    if (Number.isNaN(lag)) continue;
    lags.all.push(lag);
    if (wasSent) lags.delivered.push(lag);
    else if (name === "newReview") lags.droppedReviews.push(lag);
  }
  const wrong = differences(account, mirrored(sqlite)).length;
  await service.stop();
  return {
    requestsPerDay: days.reduce((sum, { all }) => sum + all, 0) / DAYS,
    sweepShare: Math.max(...days.map(({ sweeps }) => sweeps)) / business.limits.day,
    lags,
    wrong,
    baseline: { requestsPerDay: baseline.reads / DAYS, wrong: differences(account, baseline.copy).length },
  };
}
