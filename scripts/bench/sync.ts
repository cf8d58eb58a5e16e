// A simulated week with one webhook in ten dropped, for three accounts, and how the cost grows with the reviews.

import { PLANS } from "../../src/provider/plans.ts";
import { HOUR, MINUTE, SECOND } from "../../src/support/clock.ts";
import { numeral } from "../../src/support/text.ts";
import { type Cost, costOf } from "./backfill.ts";
import { median, printTable, printTargets } from "./report.ts";
import { type Business, CONTRACT } from "./simulation.ts";
import { runWeek, type Week } from "./week.ts";

const BUSINESSES: Record<string, Business> = {
  Launch: { limits: PLANS.launch, locations: 4, reviews: 1000 },
  Growth: { limits: PLANS.growth, locations: 25, reviews: 10_000 },
  Contract: { limits: CONTRACT, locations: 500, reviews: 200_000 },
};
const BACKFILLS = { few: 25_000, many: 200_000 };
const ROUNDS = 5;

// The sizes take turns, because the machine's speed drifts.
const rounds: Record<keyof typeof BACKFILLS, Cost>[] = [];
while (rounds.length < ROUNDS) {
  console.log(`backfilling, round ${rounds.length + 1} of ${ROUNDS}`);
  rounds.push({ few: await costOf(BACKFILLS.few), many: await costOf(BACKFILLS.many) });
}
const usual = (size: keyof typeof BACKFILLS, figure: keyof Cost): number =>
  median(rounds.map((round) => round[size][figure]));
printTable(
  ["reviews", "seconds", "µs a review", "kB written a review", "heap MB"],
  (["few", "many"] as const).map((size) => [
    numeral(BACKFILLS[size]),
    usual(size, "seconds").toFixed(1),
    numeral((usual(size, "seconds") * 1e6) / BACKFILLS[size]),
    numeral(usual(size, "bytesWritten") / 1000 / BACKFILLS[size]),
    usual(size, "heapMegabytes").toFixed(1),
  ]),
);
const ratios = rounds.map(({ few, many }) => many.seconds / few.seconds);
console.log(`\n8 times the reviews took ${ratios.map((ratio) => ratio.toFixed(1)).join(", ")} times as long\n`);

const weeks: [string, Week][] = [];
for (const [name, business] of Object.entries(BUSINESSES)) {
  console.log(`simulating a week on ${name}`);
  weeks.push([name, await runWeek(business)]);
}
const inSeconds = (ms: number): string => `${(ms / SECOND).toFixed(1)} s`;
const worst = (lags: number[]): number => Math.max(...lags);
const msPerReview = ({ seconds, reviews }: Week): number => (seconds * SECOND) / reviews;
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
    row("real time taken", ({ seconds }) => `${numeral(seconds)} s`),
    row("real time for each review", (week) => `${msPerReview(week).toFixed(1)} ms`),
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
const heapGrowth = usual("many", "heapMegabytes") - usual("few", "heapMegabytes");
const paces = weeks.map(([, week]) => msPerReview(week));
printTargets([
  ["no record wrong", String(wrong), wrong === 0],
  ["sweeps within 15% on Launch and Growth", `${(100 * share).toFixed(1)}%`, share <= 0.15],
  ["median of 3 s from a delivered webhook", inSeconds(delivered), delivered <= 3 * SECOND],
  ["a dropped new review within 20 min", `${(dropped / MINUTE).toFixed(1)} min`, dropped <= 20 * MINUTE],
  ["8 times the reviews: under 0.5 MB more heap", `${heapGrowth.toFixed(1)} MB`, heapGrowth < 0.5],
  ["8 times the reviews: at most 8 times as long to backfill", median(ratios).toFixed(1), median(ratios) <= 8],
  [
    "a larger account takes no longer for each review",
    `${paces.map((ms) => ms.toFixed(1)).join(", ")} ms`,
    paces.every((ms, index) => ms <= (paces[index - 1] ?? ms)),
  ],
]);
