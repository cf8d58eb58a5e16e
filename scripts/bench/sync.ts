// A simulated week with one webhook in ten dropped, for each account, and how the cost grows with the reviews.
import { parseArgs } from "node:util";
import { HOUR, MINUTE, SECOND } from "../../src/lib/clock.ts";
import { numeral } from "../../src/lib/text.ts";
import { PLANS } from "../../src/provider/client.ts";
import { type Cost, costOf, WORDS } from "./backfill.ts";
import { median, printTable, printTargets } from "./report.ts";
import { type Business, CONTRACT } from "./simulation.ts";
import { runWeek, type Week } from "./week.ts";

const { large, days } = parseArgs({
  options: { large: { type: "boolean", default: false }, days: { type: "string", default: "7" } },
}).values;
if (!/^[1-9]\d?$/.test(days)) throw new Error("--days takes a whole number from 1 to 99");

const BUSINESSES: Record<string, Business> = {
  Launch: { limits: PLANS.launch, locations: 4, reviews: 1000 },
  Growth: { limits: PLANS.growth, locations: 25, reviews: 10_000 },
  ...(large && { Contract: { limits: CONTRACT, locations: 500, reviews: 200_000 } }),
};
const BACKFILLS = large ? { few: 25_000, many: 200_000 } : { few: 2500, many: 20_000 };
const ROUNDS = 3;

const weeks: [string, Week][] = [];
for (const [name, business] of Object.entries(BUSINESSES)) {
  console.log(`simulating ${days} days on ${name}`);
  weeks.push([name, await runWeek(business, Number(days))]);
}
const inSeconds = (ms: number): string => `${(ms / SECOND).toFixed(1)} s`;
const worst = (lags: number[]): number => Math.max(...lags);
const inMinutes = (ms: number): string => `${(ms / MINUTE).toFixed(1)} min`;
const healing = (lags: number[]): string =>
  lags.length === 0 ? "none" : `${inMinutes(median(lags))}, ${inMinutes(worst(lags))} (${lags.length})`;
const row = (label: string, cell: (week: Week) => string | number): (string | number)[] => [
  label,
  ...weeks.map(([, week]) => cell(week)),
];
printTable(
  ["", ...weeks.map(([name]) => name)],
  [
    row("changes", ({ lags }) => numeral(lags.all.length)),
    row("requests a day", ({ requestsPerDay }) => numeral(requestsPerDay)),
    row("sweeps' part of the allowance", ({ sweepShare }) => `${(100 * sweepShare).toFixed(1)}%`),
    row("change to mirror, median", ({ lags }) => inSeconds(median(lags.all))),
    row("change to mirror, worst", ({ lags }) => `${(worst(lags.all) / HOUR).toFixed(1)} h`),
    row("with its webhook delivered, median", ({ lags }) => inSeconds(median(lags.delivered))),
    row("new review, webhook dropped, worst", ({ lags }) => inMinutes(worst(lags.droppedReviews))),
    row("with no webhook: median, worst (how many)", () => ""),
    row("- a removed review", ({ lags }) => healing(lags.removeReview)),
    row("- an old review imported late", ({ lags }) => healing(lags.importOldReview)),
    row("- an old review lowered to 1 or 2 stars", ({ lags }) => healing(lags.lowerOldReview)),
    row("- those that cancel in a count", ({ lags }) => healing(lags.cancelled)),
    row("records wrong at the end", ({ wrong }) => wrong),
    row("CPU time", ({ seconds }) => `${numeral(seconds)} s`),
    row("baseline: requests a day", ({ baseline }) => numeral(baseline.requestsPerDay)),
    row("baseline: records wrong", ({ baseline }) => numeral(baseline.wrong)),
  ],
);

// The sizes take turns, because the machine's speed drifts.
const rounds: Record<keyof typeof BACKFILLS | "withWords", Cost>[] = [];
while (rounds.length < ROUNDS) {
  console.log(`backfilling, round ${rounds.length + 1} of ${ROUNDS}`);
  rounds.push({
    few: await costOf(BACKFILLS.few),
    many: await costOf(BACKFILLS.many),
    withWords: await costOf(BACKFILLS.many, WORDS),
  });
}
const usual = (size: keyof typeof BACKFILLS, figure: keyof Cost): number =>
  median(rounds.map((round) => round[size][figure]));
printTable(
  ["reviews", "CPU seconds", "µs a review", "kB written a review", "heap MB"],
  (["few", "many"] as const).map((size) => [
    numeral(BACKFILLS[size]),
    usual(size, "seconds").toFixed(1),
    numeral((usual(size, "seconds") * 1e6) / BACKFILLS[size]),
    numeral(usual(size, "bytesWritten") / 1000 / BACKFILLS[size]),
    usual(size, "heapMegabytes").toFixed(1),
  ]),
);

const highest = (figure: (week: Week) => number, among = weeks): number =>
  Math.max(...among.map(([, week]) => figure(week)));
const wrong = highest((week) => week.wrong);
const share = highest((week) => week.sweepShare, weeks.slice(0, 2));
const delivered = highest(({ lags }) => median(lags.delivered));
const dropped = highest(({ lags }) => worst(lags.droppedReviews));
const heapGrowth = usual("many", "heapMegabytes") - usual("few", "heapMegabytes");
const slowedByWords = median(rounds.map(({ many, withWords }) => withWords.seconds / many.seconds));
const counted = highest(({ lags }) => worst([...lags.removeReview, ...lags.importOldReview, ...lags.lowerOldReview]));
printTargets([
  ["no record wrong", String(wrong), wrong === 0],
  ["sweeps within 15% on Launch and Growth", `${(100 * share).toFixed(1)}%`, share <= 0.15],
  ["median of 3 s from a delivered webhook", inSeconds(delivered), delivered <= 3 * SECOND],
  ["a dropped new review within 20 min", inMinutes(dropped), dropped <= 20 * MINUTE],
  ["a removed, imported or lowered review within an hour", inMinutes(counted), counted <= HOUR],
  ["8 times the reviews: under 0.5 MB more heap", `${heapGrowth.toFixed(1)} MB`, heapGrowth < 0.5],
  [`${WORDS.length} words: at most 1.1 times the CPU time`, slowedByWords.toFixed(2), slowedByWords <= 1.1],
]);
