import { DAY, HOUR, iso, SECOND } from "../../src/lib/clock.ts";
import { differences, mirrored } from "../../src/sandbox/audit.ts";
import type { Account } from "../../src/sandbox/provider/account.ts";
import { type EditName, makeEdit } from "../../test/support/activity.ts";
import { Baseline } from "./baseline.ts";
import { type Business, simulate } from "./simulation.ts";

type Rates = Partial<Record<EditName, number>>;

/** How often each thing happens at one location in a day. */
const DAILY: Rates = {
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

/** The changes that only a count can find soon. Each is also made this often a day in the account, with no webhook. */
const COUNTED = { removeReview: 1, importOldReview: 1, lowerOldReview: 1 } satisfies Rates;
type Counted = keyof typeof COUNTED;

/** How many reviews there are, and how many of one or two stars. */
type Counts = [all: number, low: number];

interface Change {
  name: EditName;
  id: string;
  at: number;
  wasSent: boolean;
  /** What it added to each count. */
  moved: Counts;
}
type Healed = Change & { healedAt: number };

function countsOf({ reviews }: Account): Counts {
  return [reviews.byId.size, reviews.count({ ratings: [1, 2] })];
}

/** Whether an unannounced change within the hour moved a count the other way, before the mirror had either. */
function isCancelled(change: Healed, all: Healed[]): boolean {
  return all.some(
    (other) =>
      !other.wasSent &&
      other.name !== "newReview" &&
      Math.abs(other.at - change.at) < HOUR &&
      Math.max(other.at, change.at) < Math.min(other.healedAt, change.healedAt) &&
      other.moved.some((by, index) => by * (change.moved[index] ?? 0) < 0),
  );
}

export interface Week {
  requestsPerDay: number;
  /** On the busiest day, as a part of the plan's daily allowance. */
  sweepShare: number;
  /** Milliseconds from each change at the provider to the mirror. */
  lags: Record<"all" | "delivered" | "droppedReviews" | Counted | "cancelled", number[]>;
  wrong: number;
  /** CPU time from the service's start to the end of the last sweep, less the simulator's answers. */
  seconds: number;
  baseline: { requestsPerDay: number; wrong: number };
}

/** `length` is in days. */
export async function runWeek(business: Business, length: number): Promise<Week> {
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
  webhooks.onSend = (payload, fate) => {
    if (!fate.startsWith("sent")) return;
    wasSent = true;
    baseline.receive(payload);
  };

  const changes: Change[] = [];
  const change = (name: EditName): void => {
    wasSent = false;
    const [before, id, after] = [countsOf(account), makeEdit(account, name), countsOf(account)];
    const moved: Counts = [after[0] - before[0], after[1] - before[1]];
    if (id) changes.push({ name, id, at: world.clock.now(), wasSent, moved });
  };
  const spreadOverDay = (rates: Rates, times: number, make: (name: EditName) => void): void => {
    for (const [name, rate] of Object.entries(rates) as [EditName, number][]) {
      for (let left = rate * times; account.random.chance(left); left--) {
        world.clock.after(account.random.below(DAY), () => make(name));
      }
    }
  };
  const unannounced = (name: EditName): void => account.quietly(() => change(name));
  // Chance may bring no changes that cancel, so one pair is certain.
  world.clock.after((length - 0.5) * DAY, () => {
    unannounced("removeReview");
    unannounced("importOldReview");
  });

  const days: { all: number; sweeps: number }[] = [];
  for (let day = 0; day < length; day++) {
    const dayStart = world.clock.now();
    spreadOverDay(DAILY, business.locations, change);
    spreadOverDay(COUNTED, 1, unannounced);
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
  const healed = changes
    .map((each) => ({ ...each, healedAt: Date.parse(value(firstSeen, each.id, iso(each.at))) }))
    // An edit that was undone before any read is no change.
    .filter(({ healedAt }) => !Number.isNaN(healedAt));
  const lagsOf = (isWanted: (each: Healed) => boolean): number[] =>
    healed.filter(isWanted).map(({ at, healedAt }) => healedAt - at);
  const uncancelled = (name: Counted): number[] => lagsOf((each) => each.name === name && !isCancelled(each, healed));
  const lags: Week["lags"] = {
    all: lagsOf(() => true),
    delivered: lagsOf((each) => each.wasSent),
    droppedReviews: lagsOf((each) => !each.wasSent && each.name === "newReview"),
    removeReview: uncancelled("removeReview"),
    importOldReview: uncancelled("importOldReview"),
    lowerOldReview: uncancelled("lowerOldReview"),
    cancelled: lagsOf((each) => each.name in COUNTED && isCancelled(each, healed)),
  };
  const wrong = differences(account, mirrored(sqlite)).length;
  await service.stop();
  return {
    requestsPerDay: days.reduce((sum, { all }) => sum + all, 0) / length,
    sweepShare: Math.max(...days.map(({ sweeps }) => sweeps)) / business.limits.day,
    lags,
    wrong,
    seconds: endedAt - startedAt,
    baseline: { requestsPerDay: baseline.reads / length, wrong: differences(account, baseline.copy).length },
  };
}
