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

it.each([
  ["6M", '"6mo" for months, or "6min" for minutes'],
  ["6m", '"6mo" for months, or "6min" for minutes'],
  ["0d", '"forever" to keep everything, or "1s" to keep nothing'],
])("prunes nothing for %s, and gives both spellings", async (events, spellings) => {
  const h = await inboxOnly({ retention: { events } });
  await h.send(reviewEvent());
  await h.run(2 * DAY);
  expect(h.count("events")).toBe(1);
  expect((await h.status()).problems).toMatchObject([
    { code: "retention_unclear", problem: expect.stringContaining(spellings) },
  ]);
});

it.each([
  ["6min", 0, 1],
  ["1mo", 30, 31],
  ["1 Month", 30, 31],
  ["Forever", 120, null],
])("keeps an event under %s for %i days", async (events, keptDays, goneDays) => {
  const h = await inboxOnly({ retention: { events } });
  await h.send(reviewEvent());
  await h.run(keptDays * DAY);
  expect([h.count("events"), await h.problems()]).toEqual([1, []]);
  if (goneDays) await h.run((goneDays - keptDays) * DAY);
  expect(h.count("events")).toBe(goneDays ? 0 : 1);
});

it("keeps an event stamped by a slow clock that was put right just before a restart", async () => {
  const h = await inboxOnly();
  await h.send(reviewEvent());
  await h.run(SECOND);
  const snapshot = h.snapshot();
  h.world.step(120 * DAY);
  await h.crash(snapshot);
  await h.run(DAY);
  await h.restart();
  await h.run(DAY);
  expect(h.count("events")).toBe(1);
});

it("prunes past an event that is stamped a year ahead, and past those that a disabled destination needs", async () => {
  const app = await recorder();
  app.respond = () => 410;
  const destination = [{ name: "app", url: app.url, stream: "events", match: ["campaign.*"] }];
  const h = await inboxOnly({ retention: { events: "1d" }, destination });
  await h.run(SECOND);
  for (const body of [reviewEvent(), { event: "campaign.sent" }, reviewEvent({ id: "old" })]) await h.send(body);
  h.db.exec(`UPDATE events SET received_at = '2027-03-02T00:00:00.000Z' WHERE id = 1;
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
    INSERT INTO events (received_at, status) SELECT iif(i <= 2500, '2027-03-02', '2026-03-02'), 'ignored' FROM n`);
  await h.send(reviewEvent({ id: "last" }));
  await h.run(2 * DAY);
  expect(h.column("SELECT id FROM events WHERE received_at < '2027'")).toEqual([2]);
  expect((await h.fetchAdmin("/v1/events?after=1")).status).toBe(410);
});
