import { expect, it } from "vitest";
import { MINUTE, NO_SWEEPS } from "../support/harness.ts";
import { htmlAt, linkIn, sectionIn, wordsIn } from "../support/page.ts";
import { chain, expectedFigures, ZONE } from "./chain.ts";

const PERIODS = [
  ["26 March – 1 April 2026", "2026-03-26", "2026-04-01"],
  ["2 January – 1 April 2026", "2026-01-02", "2026-04-01"],
  ["4 October 2025 – 1 January 2026", "2025-10-04", "2026-01-01"],
  ["April 2026", "2026-04-01", "2026-04-30"],
  ["March 2026", "2026-03-01", "2026-03-31"],
  ["February 2026", "2026-02-01", "2026-02-28"],
  ["January 2026", "2026-01-01", "2026-01-31"],
  ["December 2025", "2025-12-01", "2025-12-31"],
  ["November 2025", "2025-11-01", "2025-11-30"],
  ["October 2025", "2025-10-01", "2025-10-31"],
];

function ratingInWords({ reviews, rated, rating }) {
  const count = `${reviews} review${reviews === 1 ? "" : "s"}`;
  if (rating === null) return reviews === 0 ? "No reviews" : `${count} with no stars`;
  return `${rating.toFixed(1)} ★ from ${rated < reviews ? `${rated} of ` : ""}${count}`;
}

it("shows the figures of the provider's records, and each count leads to as many reviews", async () => {
  // It is already 2 April in UTC.
  const h = await chain({ at: "2026-04-02T01:00:00Z", settings: { sweeps: { ...NO_SWEEPS, timezone: ZONE } } });
  await h.start();
  await h.reconcile({}, 10 * MINUTE);
  h.account.archive(h.locations[2]);
  await h.run(5 * MINUTE);
  const countAt = async (html, words) => Number(/Reviews \((\d+)\)/.exec(await htmlAt(h, linkIn(html, words)))[1]);

  for (const [path, shops] of [["/", h.locations], ...h.locations.map((shop) => [`/?shop=${shop.storeId}`, [shop]])]) {
    const rows = sectionIn(await htmlAt(h, path), "Ratings")
      .split("<tr>")
      .slice(2);
    for (const [index, [name, first, last]] of PERIODS.entries()) {
      const figures = expectedFigures(h, shops, first, last);
      const { reviews, bad, answered, percentAnswered } = figures;
      const share =
        reviews === 0 ? "–" : `${percentAnswered}%${answered < reviews ? ` ${reviews - answered} unanswered` : ""}`;
      expect(wordsIn(rows[index]).trim()).toBe(`${name} ${ratingInWords(figures)} ${bad} ${share}`);
      if (name !== "March 2026") continue;
      const counts = [/review/, /^\d+$/, /unanswered$/].map((words) => countAt(rows[index], words));
      expect(await Promise.all(counts)).toEqual([reviews, bad, reviews - answered]);
    }
  }

  const rows = (await htmlAt(h, "/?page=shops")).split("<tr>").map(wordsIn);
  for (const shop of h.locations) {
    const figuresOf = ([, first, last]) => expectedFigures(h, [shop], first, last);
    const [now, before, ever] = [PERIODS[1], PERIODS[2], ["", "2000", "2100"]].map(figuresOf);
    const trend = `${now.rating > before.rating ? "Up" : "Down"} from ${before.rating.toFixed(1)} in the 90 days before`;
    const row = rows.find((each) => each.includes(`Store ${shop.storeId}`));
    expect(row).toContain(`${ratingInWords(now)} ${trend} ${ever.reviews - ever.answered} reviews`);
    const march = figuresOf(PERIODS[4]);
    expect(row).toContain(`Mar ${march.rating.toFixed(1)} from ${march.rated}`);
  }
});
