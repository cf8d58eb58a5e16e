import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { PROBLEMS, WARNINGS } from "../../src/problems/catalogue.ts";
import { backfilled, DAY, HOUR } from "../support/harness.ts";

it.each([
  ["Problem", PROBLEMS],
  ["Warning", WARNINGS],
])("has the codes of the manual's %s table, and no others", (heading, catalogue) => {
  const [table] = new RegExp(`^\\| ${heading} +\\|.*?\\n\\n`, "ms").exec(readFileSync("docs/monitoring.md", "utf8"));
  const firstCells = table.split("\n").map((row) => row.split("|")[1] ?? "");
  expect(
    firstCells
      .join()
      .match(/(?<=`)\w+(?=`)/g)
      .sort(),
  ).toEqual(Object.keys(catalogue).sort());
});

it("does not take removals, which no event announces, for a sign that webhooks are lost", async () => {
  const h = await backfilled({ settings: {} });
  await h.run(DAY);
  const [first, ...others] = [...h.account.reviews.byId.values()];
  h.account.reviews.setReplies(first, []);
  for (const review of others.slice(0, 3)) h.account.reviews.remove(review);
  await h.run(2 * HOUR);
  expect([h.count("changes WHERE type = 'review.deleted'"), await h.problems()]).toEqual([3, []]);
});
