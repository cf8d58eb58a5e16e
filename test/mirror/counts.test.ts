import { expect, it } from "vitest";
import { backfilled, DAY, HOUR, LAUNCH, MINUTE, NO_SWEEPS } from "../support/harness.ts";

const COUNTS_ONLY = { sweeps: { ...NO_SWEEPS, review_counts: "10,40 * * * *" } };
const account = { locations: 2, reviews: 3000 };
const reviewDifferences = (h) => h.differences().filter((line) => !line.startsWith("review_stats"));

async function counting(quirks = {}) {
  const h = await backfilled({ limits: LAUNCH, quirks, account, settings: COUNTS_ONLY });
  await h.run(5 * MINUTE);
  h.forget();
  const old = [...h.account.reviews.byId.values()].sort((a, b) => a.date.localeCompare(b.date));
  const good = (from) => old.slice(from).find(({ rating, responded }) => rating === 5 && !responded);
  const edits = {
    removed: (from = 700) => h.account.reviews.remove(good(from)),
    imported: () => h.account.addReview(h.location, { rating: 4, postedAt: h.world.clock.now() - 400 * DAY }),
    lowered: (from = 300) => h.account.editReview(good(from), { rating: 1 }),
    raised: () =>
      h.account.editReview(
        old.find(({ rating }) => rating === 1),
        { rating: 4 },
      ),
  };
  return { h, edit: (name, ...rest) => h.account.quietly(() => edits[name](...rest)) };
}

it("costs two requests a run while the counts agree", async () => {
  const { h } = await counting();
  await h.run(3 * HOUR);
  expect([h.requests.length, await h.warnings()]).toEqual([12, []]);
});

it.each([
  ["removed", "review.deleted sweep", {}],
  ["imported", "review.created backfill", { dateFilter: { offsetHours: -8, endInclusive: false } }],
  ["lowered", "review.updated sweep", { dateFilter: { offsetHours: 13, endInclusive: true } }],
  ["raised", "review.updated sweep", {}],
])("finds an old review that was %s with no webhook, in a few requests", async (name, change, quirks) => {
  const { h, edit } = await counting(quirks);
  edit(name);
  await h.run(35 * MINUTE);
  expect([h.news(), reviewDifferences(h), await h.warnings()]).toEqual([[change], [], []]);
  expect(h.requests.length).toBeLessThan(18);
});

it("finds several at once within the hour", async () => {
  const { h, edit } = await counting();
  for (const from of [0, 900, 1800, 2950]) edit("removed", from);
  for (const from of [500, 2000]) edit("lowered", from);
  await h.run(HOUR);
  expect([reviewDifferences(h), await h.warnings()]).toEqual([[], []]);
});

it("deletes nothing that a read by id still has", async () => {
  const { h } = await counting({ listLagMs: 2 * HOUR });
  h.account.addReview(h.location);
  await h.run(3 * HOUR);
  expect(h.news()).toEqual(["review.created webhook"]);
});

it.each([
  [{ ignoredFilters: ["ratingFilters"] }, "it ignores ratingFilters"],
  [{ ignoredFilters: ["dates"] }, "it ignores endDate"],
  [{ totalCount: "absent" }, "it gives no total"],
  [{ totalCount: "inflated" }, "it never agrees"],
  [{ totalCount: "erratic" }, "it never agrees"],
  [{ sortOrder: "ignored" }, "it does not sort them by date"],
])("spends little and warns under %o, and the daily walk heals all", async (quirks, reason) => {
  const { h, edit } = await counting(quirks);
  edit("removed");
  edit("lowered");
  await h.run(DAY);
  expect((await h.status()).warnings).toContainEqual(
    expect.objectContaining({ code: "counts_unusable", problem: expect.stringContaining(reason) }),
  );
  expect(h.requests.length).toBeLessThan(400);
  await h.reconcile({ family: "reviews" }, HOUR);
  expect([reviewDifferences(h), await h.problems()]).toEqual([[], []]);
});

it("deletes no part of a loss that the daily walk would hold", async () => {
  const { h } = await counting();
  const lost = [...h.account.reviews.at(7001)];
  for (const review of lost) h.account.reviews.remove(review);
  await h.run(2 * HOUR);
  expect(h.count("reviews WHERE deleted_at IS NOT NULL")).toBe(0);
  await h.reconcile({ family: "reviews" }, 2 * HOUR);
  expect((await h.status()).mirror.held_deletions).toEqual([{ resource: "review", count: lost.length }]);
});

it("backs off from a count that never agrees, though every run meets a new review", async () => {
  const { h } = await counting({ totalCount: "inflated" });
  for (let run = 0; run < 12; run++) {
    h.account.quietly(() => h.account.addReview(h.location, { rating: 5 }));
    await h.run(30 * MINUTE);
  }
  expect((await h.status()).warnings.map(({ problem }) => problem)).toContainEqual(
    expect.stringContaining("count of reviews cannot"),
  );
  expect(h.requests.length).toBeLessThan(120);
});

it.each([400, 200])("only warns when a filter is refused with HTTP %i", async (status) => {
  const { h, edit } = await counting();
  const refusal = { data: null, errors: [{ message: "Unknown argument" }] };
  h.intercept = ({ url }) => (url.searchParams.has("ratingFilters") ? Response.json(refusal, { status }) : null);
  edit("removed");
  await h.run(HOUR);
  expect([h.news(), await h.problems(), await h.warnings()]).toEqual([
    ["review.deleted sweep"],
    [],
    ["counts_unusable"],
  ]);
});

it("is off with the reviews sweep, unless it has a pattern of its own", async () => {
  const h = await backfilled({ settings: { sweeps: { reviews: "off" } } });
  expect((await h.sweep("review_counts")).schedule).toBe("off");
});
