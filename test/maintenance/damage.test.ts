import { readFileSync, writeFileSync } from "node:fs";
import { expect, it } from "vitest";
import { damage } from "../support/damage.ts";
import { reviewEvent } from "../support/events.ts";
import { backfilled, DAY, HOUR, inboxOnly, MINUTE, SECOND } from "../support/harness.ts";

const DAMAGED = [{ code: "database_damaged", remedy: expect.stringContaining("listingsd restore --salvage") }];

it.each(["reviews", "changes", "tallies", "state"])(
  "has one problem, and keeps webhooks, when a query meets a damaged page of %s",
  async (table) => {
    const h = await backfilled();
    await h.stop();
    damage(h.database, table, 1);
    await h.start();
    const review = h.account.addReview(h.location);
    expect((await h.send(reviewEvent({ id: review.id, location: String(h.location.databaseId) }))).status).toBe(200);
    await h.admin("/v1/reconcile", {});
    await h.run(10 * MINUTE);

    expect((await h.status()).problems).toMatchObject(DAMAGED);
    // The workers cannot start without `state`, and the page and the metrics are theirs.
    if (table === "state") return;
    expect(await (await h.fetchAdmin("/")).text()).toContain("The database is damaged");
    expect(await (await h.fetchAdmin("/metrics")).text()).toContain('listingsd_problem{code="database_damaged"} 1');
  },
);

it("gives the way back to an admin request that meets damage, and remembers it over a restart", async () => {
  const h = await backfilled();
  await h.stop();
  damage(h.database, "changes");
  await h.start();
  const answer = await h.fetchAdmin("/v1/changes?after=0");
  expect(answer.status).toBe(500);
  expect(await answer.text()).toContain("listingsd restore --salvage");
  await h.restart();
  expect((await h.status()).problems).toMatchObject(DAMAGED);
});

it("finds within a day the damage that no query meets, and drops the problem once the file is sound", async () => {
  const h = await inboxOnly();
  await h.run(2 * HOUR);
  expect(await h.status()).toMatchObject({ problems: [], storage: { checked_at: "2026-03-02T11:01:00.000Z" } });
  await h.stop();
  const sound = readFileSync(h.database);
  damage(h.database, "posts");
  await h.start();
  await h.run(MINUTE);
  expect(await h.problems()).toEqual([]);
  await h.run(DAY);
  expect((await h.status()).problems).toMatchObject(DAMAGED);

  await h.stop();
  writeFileSync(h.database, sound);
  await h.start();
  await h.run(SECOND);
  expect(await h.problems()).not.toContain("database_damaged");
});
