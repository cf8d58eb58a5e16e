import { copyFileSync, statSync } from "node:fs";
import Sqlite from "better-sqlite3";
import { expect, it } from "vitest";
import { reviewEvent } from "../support/events.ts";
import { backfilled, HOUR, inboxOnly, SECOND, started } from "../support/harness.ts";

const storedIds = (h) => h.column("SELECT body ->> '$.data.interaction.id' FROM events ORDER BY id");

it("stores a body whose first insert failed, once", async () => {
  const h = await inboxOnly();
  const event = reviewEvent();
  h.db.exec("CREATE TRIGGER broken BEFORE INSERT ON tallies BEGIN SELECT raise(ABORT, 'broken'); END");
  expect((await h.send(event)).status).toBe(200);
  await h.run(10 * SECOND);
  expect(h.count("events")).toBe(0);
  expect(await h.problems()).toEqual(["worker_failing"]);

  h.db.exec("DROP TRIGGER broken");
  await h.send(event);
  await h.run(30 * SECOND);
  expect(h.all("SELECT body, duplicates FROM events")).toEqual([{ body: JSON.stringify(event), duplicates: 1 }]);
  expect(await h.problems()).toEqual([]);
});

it("acknowledges through a write lock and a restart, then stores each event once, in order, and resumes work", async () => {
  const h = await backfilled();
  const browser = new Sqlite(h.database);
  browser.exec("BEGIN IMMEDIATE; UPDATE locations SET name = 'unsaved'");

  const first = h.account.addReview(h.location);
  await h.run(HOUR);
  await h.restart();
  const second = h.account.addReview(h.location);
  await h.run(10 * SECOND);
  expect((await h.send(reviewEvent({ id: second.id }))).status).toBe(200);
  expect(h.count("events")).toBe(0);
  expect(await h.problems()).toEqual(["database_locked"]);
  expect((await h.status()).queues.spill).toMatchObject({ size: 3, oldest_seconds: 3610 });

  browser.close();
  await h.run(10 * SECOND);
  expect(storedIds(h)).toEqual([first.id, second.id, second.id]);
  expect(h.news()).toEqual(["review.created webhook", "review.created webhook"]);
  expect(await h.problems()).toEqual([]);
});

it("keeps an answer that meets a lock, and does not pay for it again", async () => {
  const h = await backfilled();
  h.intercept = () => void h.db.exec("BEGIN IMMEDIATE");
  h.account.addReview(h.location);
  await h.run(60 * SECOND);
  h.db.exec("ROLLBACK");
  await h.run(SECOND);
  expect(h.news()).toEqual(["review.created webhook"]);
  expect(h.requests).toHaveLength(1);
});

it("moves no event twice when it dies between the two files' commits", async () => {
  const h = await inboxOnly({ receiver: { duplicate_window: "0s" } });
  h.db.exec("BEGIN IMMEDIATE");
  for (const id of ["a", "b"]) await h.send(reviewEvent({ id }));
  await h.stop();
  copyFileSync(`${h.database}.inbox`, `${h.folder}/unmoved`);
  await h.start();
  await h.run(SECOND);
  await h.stop();

  copyFileSync(`${h.folder}/unmoved`, `${h.database}.inbox`);
  await h.start();
  await h.send(reviewEvent({ id: "c" }));
  await h.run(SECOND);
  expect(storedIds(h)).toEqual(["a", "b", "c"]);
});

it("knows a repeat, though it is moved long after the window", async () => {
  const h = await inboxOnly();
  const event = reviewEvent();
  await h.send(event);
  h.db.exec("BEGIN IMMEDIATE");
  await h.send(event);
  await h.run(HOUR);
  await h.restart();
  await h.run(SECOND);
  expect(h.column("SELECT duplicates FROM events")).toEqual([1]);
});

it("goes on through a long read transaction, reports the WAL, and shrinks it afterwards", async () => {
  const h = await started({ account: { locations: 2, reviews: 300 } });
  const reader = new Sqlite(h.database, { readonly: true });
  reader.exec("BEGIN; SELECT count(*) FROM events");
  for (let count = 0; count < 30; count++) {
    expect((await h.send(reviewEvent({ content: "a".repeat(1_000_000) }))).status).toBe(200);
  }
  await h.run(2 * HOUR);
  expect(h.differences()).toEqual([]);
  const { wal_bytes } = (await h.status()).storage;
  expect(wal_bytes).toBeGreaterThan(30e6);
  expect(wal_bytes).toBe(statSync(`${h.database}-wal`).size);

  reader.close();
  await h.run(HOUR);
  expect((await h.status()).storage.wal_bytes).toBeLessThan(21e6);
});

it("logs a worker that throws and restarts it, while the receiver carries on", async () => {
  const h = await backfilled();
  h.db.exec("ALTER TABLE reads RENAME TO hidden");
  h.account.addReview(h.location);
  await h.run(20 * SECOND);
  expect((await h.send({ event: "campaign.sent" })).status).toBe(200);
  expect(h.logs.filter(({ msg }) => msg === "the dispatch worker failed and will be restarted")).toHaveLength(1);

  h.db.exec("ALTER TABLE hidden RENAME TO reads");
  await h.run(40 * SECOND);
  expect(h.news()).toEqual(["review.created webhook"]);
});

it("writes nothing while idle, but the time of the daily check for damage", async () => {
  const h = await backfilled();
  await h.run(2 * HOUR);
  const version = () => h.db.pragma("data_version", { simple: true });
  const writtenAt = [];
  for (let hour = 0; hour < 48; hour++) {
    const before = version();
    await h.run(HOUR);
    if (version() !== before) writtenAt.push((await h.status()).storage.checked_at.slice(0, 16));
  }
  expect(writtenAt).toEqual(["2026-03-03T02:10", "2026-03-04T02:10"]);
  expect(h.requests).toEqual([]);
});
