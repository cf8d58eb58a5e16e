// A simulated week with one webhook in ten dropped, for three accounts, and how the cost grows with the reviews.
import { setImmediate as giveWay } from "node:timers/promises";
import { DAY, HOUR, MINUTE, SECOND } from "../../src/clock.ts";
import { PLANS } from "../../src/provider/plans.ts";
import { numeral } from "../../src/text.ts";
import { median, printTable, printTargets } from "./report.ts";
import { type Business, runWeek, type Simulation, simulate, type Week } from "./week.ts";

const CONTRACT = { minute: 500, hour: 30_000, day: 360_000 };
const BUSINESSES: Record<string, Business> = {
  Launch: { limits: PLANS.launch, locations: 4, reviews: 1000 },
  Growth: { limits: PLANS.growth, locations: 25, reviews: 10_000 },
  Contract: { limits: CONTRACT, locations: 500, reviews: 200_000 },
};

function heapMegabytes(): number {
  if (!globalThis.gc) throw new Error("run this with node --expose-gc, as npm run bench:sync does");
  globalThis.gc();
  return process.memoryUsage().heapUsed / 1e6;
}

/** A backfill and the first full sweep after it. Returns the time taken, and the largest heap seen on the way. */
async function sweepTwice({ world, start }: Simulation): Promise<{ seconds: number; peak: number }> {
  const { service, sqlite } = await start();
  const fullSweep = sqlite.prepare("SELECT succeeded_at FROM sweeps WHERE name = 'reviews_full'").pluck();
  const successes = new Set([undefined, null] as unknown[]);
  let [peak, seconds] = [0, 0];
  for (let elapsed = 0; successes.add(fullSweep.get()).size < 4 && elapsed < DAY; elapsed += 2 * MINUTE) {
    const startedAt = performance.now();
    await world.run(2 * MINUTE);
    seconds += (performance.now() - startedAt) / 1000;
    peak = Math.max(peak, heapMegabytes());
  }
  await service.stop();
  return { seconds, peak };
}

/** The service's heap is what is freed when it goes, since the simulator's own grows as it is read. */
async function costOf(reviews: number): Promise<{ reviews: number; seconds: number; heap: number }> {
  const simulation = simulate({ limits: CONTRACT, locations: 25, reviews });
  const { seconds, peak } = await sweepTwice(simulation);
  await giveWay();
  const heap = peak - heapMegabytes();
  return { reviews: simulation.simulator.account.reviews.byId.size, seconds, heap };
}

const [small, large] = [await costOf(25_000), await costOf(200_000)];
printTable(
  ["reviews", "seconds", "µs a review", "heap MB"],
  [small, large].map(({ reviews, seconds, heap }) => [
    numeral(reviews),
    seconds.toFixed(1),
    numeral((seconds * 1e6) / reviews),
    heap.toFixed(1),
  ]),
);

const weeks: [string, Week][] = [];
for (const [name, business] of Object.entries(BUSINESSES)) {
  console.log(`simulating a week on ${name}`);
  weeks.push([name, await runWeek(business)]);
}
const inSeconds = (ms: number): string => `${(ms / SECOND).toFixed(1)} s`;
const worst = (lags: number[]): number => Math.max(...lags);
const row = (label: string, cell: (week: Week) => string | number): (string | number)[] => [
  label,
  ...weeks.map(([, week]) => cell(week)),
];
printTable(
  ["", ...weeks.map(([name]) => name)],
  [
    row("changes in the week", ({ lags }) => numeral(lags.all.length)),
    row("requests a day", ({ requestsPerDay }) => numeral(requestsPerDay)),
    row("sweeps' part of the allowance", ({ sweepShare }) => `${(100 * sweepShare).toFixed(1)}%`),
    row("change to mirror, median", ({ lags }) => inSeconds(median(lags.all))),
    row("change to mirror, worst", ({ lags }) => `${(worst(lags.all) / HOUR).toFixed(1)} h`),
    row("with its webhook delivered, median", ({ lags }) => inSeconds(median(lags.delivered))),
    row("new review, webhook dropped, worst", ({ lags }) => `${(worst(lags.droppedReviews) / MINUTE).toFixed(1)} min`),
    row("records wrong at the end", ({ wrong }) => wrong),
    row("baseline: requests a day", ({ baseline }) => numeral(baseline.requestsPerDay)),
    row("baseline: records wrong", ({ baseline }) => numeral(baseline.wrong)),
  ],
);

const highest = (figure: (week: Week) => number, among = weeks): number =>
  Math.max(...among.map(([, week]) => figure(week)));
const wrong = highest((week) => week.wrong);
const share = highest((week) => week.sweepShare, weeks.slice(0, 2));
const delivered = highest(({ lags }) => median(lags.delivered));
const dropped = highest(({ lags }) => worst(lags.droppedReviews));
const timeGrowth = large.seconds / small.seconds;
printTargets([
  ["no record wrong", String(wrong), wrong === 0],
  ["sweeps within 15% on Launch and Growth", `${(100 * share).toFixed(1)}%`, share <= 0.15],
  ["median of 3 s from a delivered webhook", inSeconds(delivered), delivered <= 3 * SECOND],
  ["a dropped new review within 20 min", `${(dropped / MINUTE).toFixed(1)} min`, dropped <= 20 * MINUTE],
  [
    "8 times the reviews: under 2 MB more heap",
    `${(large.heap - small.heap).toFixed(1)} MB`,
    large.heap - small.heap < 2,
  ],
  ["8 times the reviews: at most 8 times the time", timeGrowth.toFixed(1), timeGrowth <= 8],
]);
