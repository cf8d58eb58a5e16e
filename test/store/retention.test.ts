import { expect, it } from "vitest";
import { recorder } from "../support/destination.ts";
import { reviewEvent } from "../support/events.ts";
import { backfilled, DAY, HOUR, inboxOnly, NO_SWEEPS, SECOND } from "../support/harness.ts";

const pages = (h) => h.db.pragma("page_count", { simple: true });

it("keeps every table and the file from growing over a year", async () => {
  const app = await recorder();
  const retention = { events: "30d", changes: "60d", deliveries: "10d" };
  const h = await backfilled({
    settings: { sweeps: NO_SWEEPS, retention, destination: [{ name: "app", url: app.url }] },
  });
  const [review] = h.account.reviews.at(7001);
  const tables = h.column("SELECT name FROM sqlite_schema WHERE type = 'table'");
  async function sizesAfter(days) {
    for (let day = 0; day < days; day += 2) {
      h.account.editReview(review, { content: `${day} `.padEnd(20_000, "x") });
      await h.run(2 * DAY);
    }
    return Object.fromEntries(tables.map((table) => [table, h.count(table)]));
  }
  const [early, earlyPages] = [await sizesAfter(120), pages(h)];
  expect(await sizesAfter(246)).toEqual(early);
  expect(early).toMatchObject({ events: 15, changes: 30, deliveries: 5 });
  expect(pages(h)).toBeLessThan(earlyPages * 1.05);
});

it("gives space back with no VACUUM, and never reuses an id", async () => {
  const h = await inboxOnly({ retention: { events: "1d" } });
  for (let count = 0; count < 20; count++) await h.send(reviewEvent({ content: "x".repeat(500_000) }));
  const full = pages(h);
  await h.run(DAY + HOUR);
  expect(pages(h)).toBeLessThan(full / 5);
  await h.send(reviewEvent());
  expect(h.column("SELECT id FROM events")).toEqual([21]);
});

it("never prunes what is still waiting, or what a dead delivery could replay", async () => {
  const app = await recorder();
  app.respond = () => 500;
  const h = await inboxOnly({
    retention: { events: "1h", deliveries: "2d" },
    destination: [{ name: "app", url: app.url, stream: "events" }],
  });
  await h.run(SECOND);
  await h.send(reviewEvent());
  const state = () => [h.count("events"), ...h.column("SELECT status FROM deliveries")];
  await h.run(2.5 * DAY);
  expect(state()).toEqual([1, "pending"]);
  await h.run(1.5 * DAY);
  expect(state()).toEqual([1, "dead"]);
  await h.run(2 * DAY);
  expect(state()).toEqual([0]);
});
