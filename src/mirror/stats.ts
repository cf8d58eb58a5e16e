import type { Parsed, Stats } from "../provider/records.ts";
import type { Mirror, Origin, Shape } from "./mirror.ts";

/** The figures by name, less `new-reviews`, which moves as its window slides. */
function figures(stats: unknown): Map<string, number> {
  const lasting = (stats as Stats["stats"]).filter(({ name }) => name !== "new-reviews");
  return new Map(lasting.map(({ name, value }) => [name, value ?? 0]));
}

const STATS: Shape<Stats> = {
  resource: "review_stats",
  meaning: new Map([["stats", figures]]),
  columns: ({ stats }) => ({
    total_reviews: stats.find(({ name }) => name === "total-reviews")?.value ?? null,
    overall_rating: stats.find(({ name }) => name === "overall-rating")?.value ?? null,
  }),
};

export function saveStats(mirror: Mirror, answer: Parsed<Stats>, origin: Origin): void {
  mirror.noteUnreadable("review_stats", answer);
  for (const { id, record } of answer.records) mirror.save(STATS, id, record, origin);
}
