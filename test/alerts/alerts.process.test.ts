// The ways in which a bad review could go untold, or be told twice, tried once on the real command.

import { expect, it } from "vitest";
import { damage } from "../support/damage.ts";
import { eventually, site } from "../support/process.ts";
import { chatServer } from "../support/readers.ts";

it("tells once of text added, a review that returns, a new shop, a suspension, and what came before a salvage", async () => {
  const chat = await chatServer();
  const destination = [chat.reader("ann", { alerts: ["bad_reviews", "broken_connections"], locations: ["KC-*"] })];
  const s = await site({ destination }, { locations: 2, reviews: 0 });
  const { account } = s;
  const [harbor, mill] = s.locations;
  const old = account.quietly(() => account.addReview(harbor, { rating: 1, content: "", postedAt: 1.6e12 }));
  const service = await s.serve();
  await s.backfilled();
  async function told() {
    await eventually(() => chat.accepted.length).toBeGreaterThan(0);
    return chat.take();
  }
  const open = () => s.column("SELECT count(*) FROM open_alerts")[0];

  account.editReview(old, { content: "Never again." });
  expect(await told()).toEqual(["ann: Text added to a bad review at Harbor Street"]);

  const [, id] = /^(\d+) .*1-star review/m.exec((await s.run("alerts")).stdout);
  expect([(await s.run("alerts", "--dismiss", id)).stdout, open()]).toEqual([expect.stringContaining("dismissed"), 0]);
  expect([(await s.run("alerts", "--reopen", id)).stdout, open()]).toEqual([`Alert ${id} is now open.\n`, 1]);

  for (const [edit, expected] of [
    ["remove", 0],
    ["add", 1],
  ]) {
    account.quietly(() => account.reviews[edit](old));
    await s.run("reconcile", "reviews");
    await eventually(open).toBe(expected);
  }

  account.addReview(
    account.quietly(() => account.addLocation()),
    { rating: 1 },
  );
  expect(await told()).toEqual(["ann: New bad review at Depot Square"]);

  mill.googleVerificationStatus = { status: "SUSPENDED", message: null };
  await s.run("reconcile", "locations");
  expect(await told()).toEqual(["ann: Google verification failed at Mill Pond"]);

  service.child.kill();
  await service.exit;
  damage(s.database, "reviews", 1);
  account.quietly(() => account.addReview(mill, { rating: 1 }));
  expect((await s.run("restore", "--salvage")).code).toBe(0);
  await s.serve();
  expect(await told()).toEqual(["ann: New bad review at Mill Pond"]);
});
