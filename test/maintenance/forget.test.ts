import { hash } from "node:crypto";
import { copyFileSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { describe, expect, it, vi } from "vitest";
import { forgetWhileStopped } from "../../src/maintenance/erasure/eraser.ts";
import { restore } from "../../src/maintenance/restore.ts";
import { salvage } from "../../src/maintenance/salvage.ts";
import { recorder } from "../support/destination.ts";
import { reviewEvent } from "../support/events.ts";
import { backfilled, inboxOnly, MINUTE, NO_SWEEPS, SECOND, temporaryFolder } from "../support/harness.ts";
import { tracesIn } from "../support/traces.ts";

const AUTHOR = "Zoë Quillfeather";
/** Every private value has this in it. */
const PRIVATE = /quillfeather/i;

/** A review that was edited and answered, so that the mirror and both logs hold its words, old and new. */
async function withReview(settings = {}) {
  const h = await backfilled({ account: { locations: 1, reviews: 3 }, settings: { sweeps: NO_SWEEPS, ...settings } });
  const review = h.account.addReview(h.location, {
    rating: 2,
    authorName: AUTHOR,
    content: "Quillfeather's first words. ".repeat(400),
    authorAvatar: "https://pictures.example/quillfeather.png",
    permalink: "https://reviews.example/quillfeather",
    unheardOf: { nickname: "quillfeather" },
  });
  await h.run(MINUTE);
  h.account.editReview(review, { content: "Quillfeather's second words." });
  h.account.reply(review, "Sorry, Ms Quillfeather.");
  await h.run(MINUTE);
  expect(tracesIn(h.database, PRIVATE)).not.toEqual([]);
  return { h, review };
}

const erase = (h, which) => h.admin("/v1/forget", { ...which, erase: true });

describe("forget", () => {
  it("only lists, until it is told to erase", async () => {
    const { h, review } = await withReview();
    const { reviews, erased } = await h.admin("/v1/forget", { author: " ZOË  quillfeather" });
    expect([reviews, erased]).toMatchObject([[{ id: review.id, author_name: AUTHOR, replies: 1 }], false]);
    expect(h.value("SELECT author_name FROM reviews WHERE id = ?", review.id)).toBe(AUTHOR);
  });

  it("leaves no trace in any live file, and keeps the rating, the date and everyone else's words", async () => {
    const { h, review } = await withReview();
    const others = () => h.all("SELECT * FROM reviews WHERE id != ?", review.id);
    const [before, events] = [others(), h.count("events")];
    expect(await erase(h, { review: review.id })).toMatchObject({ erased: true });

    expect(tracesIn(h.database, PRIVATE)).toEqual([]);
    expect(JSON.stringify(h.logs)).not.toMatch(PRIVATE);
    expect(h.all("SELECT * FROM reviews WHERE id = ?", review.id)).toMatchObject([
      { rating: 2, posted_at: review.date, responded: 1, author_name: null, content: null, url: null },
    ]);
    expect([others(), h.count("events"), await h.problems()]).toEqual([before, events, []]);
  });

  it("tells each destination on changes once, with no erased value, even in what was still waiting", async () => {
    const [app, chat] = [await recorder(), await recorder()];
    app.respond = ({ text }) => (PRIVATE.test(text) ? new Response(text, { status: 500 }) : 200);
    const match = ["review.*", "review_response.*"];
    const { h, review } = await withReview({
      destination: [
        { name: "app", url: app.url, match },
        { name: "chat", type: "slack", url: chat.url, match },
      ],
    });
    const heard = chat.accepted.length;
    await erase(h, { author: AUTHOR });
    await erase(h, { author: AUTHOR });
    expect(tracesIn(h.database, PRIVATE)).toEqual([]);
    await h.admin("/v1/destinations/app/retry", {});
    await h.run(MINUTE);

    const announced = app.accepted.map(({ body }) => body).filter(({ data }) => "forgotten" in (data.previous ?? {}));
    expect(announced.map(({ type }) => type).sort()).toEqual(["review.updated", "review_response.updated"]);
    expect(announced.find(({ type }) => type === "review.updated").data.record).toMatchObject({
      id: review.id,
      rating: 2,
      forgotten: true,
    });
    expect(h.count("deliveries WHERE status != 'delivered'")).toBe(0);
    const said = chat.accepted.slice(heard).map(({ text }) => text);
    expect(said.join()).toContain("Review erased");
    expect(said.join()).not.toMatch(PRIVATE);
  });

  it("is not undone by a later read or webhook, while the rating still follows the provider", async () => {
    const { h, review } = await withReview();
    await erase(h, { review: review.id });
    h.forget();
    await h.reconcile({ family: "reviews" }, MINUTE);
    expect(h.news()).toEqual([]);

    await h.restart();
    h.account.editReview(review, { rating: 4, content: "Quillfeather's third words." });
    h.account.reply(review, "Thank you, Ms Quillfeather.");
    await h.send(JSON.stringify(reviewEvent({ id: review.id, content: AUTHOR })).slice(0, -9));
    await h.run(MINUTE);
    expect(h.value("SELECT rating FROM reviews WHERE id = ?", review.id)).toBe(4);
    expect(tracesIn(h.database, PRIVATE)).toEqual([]);
  });

  it.each([
    ["an earlier backup", (h, backup) => copyFileSync(backup, h.database)],
    ["nothing", () => {}],
  ])("is not undone when %s takes the database's place", async (_, replace) => {
    const { h, review } = await withReview();
    const backup = join(h.folder, "backup.db");
    h.db.prepare("VACUUM INTO ?").run(backup);
    await erase(h, { review: review.id });
    await h.stop();
    rmSync(h.database);
    replace(h, backup);
    await h.start();
    await h.run(5 * MINUTE);
    expect(h.all("SELECT rating, content FROM reviews WHERE id = ?", review.id)).toEqual([
      { rating: 2, content: null },
    ]);
    expect(tracesIn(h.database, PRIVATE)).toEqual([]);
  });

  it.each([
    ["a restore", (h, backup) => restore(backup, h.database)],
    ["a salvage", (h) => salvage(h.database)],
    ["the salvage of an earlier copy", (h, backup) => [copyFileSync(backup, h.database), salvage(h.database)]],
  ])("is not undone by %s, even until the next start", async (_, repair) => {
    const { h, review } = await withReview();
    const backup = join(h.folder, "backup.db");
    h.db.prepare("VACUUM INTO ?").run(backup);
    await erase(h, { review: review.id });
    await h.stop();
    repair(h, backup);
    expect(tracesIn(h.database, PRIVATE)).toEqual([]);
    await h.start();
    await h.run(5 * MINUTE);
    expect(h.value("SELECT rating FROM reviews WHERE id = ?", review.id)).toBe(2);
    expect(tracesIn(h.database, PRIVATE)).toEqual([]);
  });

  it.each([1, 2])("is not undone by restoring a backup of older format %i, which keeps its format", async (format) => {
    const backup = join(temporaryFolder(), "backup.db");
    const older = new Sqlite(backup).exec(readFileSync(`test/fixtures/format-${format}.sql`, "utf8"));
    const id = older.prepare("SELECT min(id) FROM reviews").pluck().get();
    const event = reviewEvent({ id, content: AUTHOR });
    older.prepare("UPDATE reviews SET content = ? WHERE id = ?").run(AUTHOR, id);
    older.prepare("UPDATE events SET body = ? WHERE id = 1").run(JSON.stringify(event));
    older.close();
    const h = await inboxOnly();
    await h.send(event);
    await erase(h, { review: id });
    await h.stop();

    restore(backup, h.database);
    expect(tracesIn(h.database, PRIVATE)).toEqual([]);
    await h.start();
    expect(readFileSync(`${h.database}.format-${format}.backup`, "latin1")).not.toMatch(PRIVATE);
    expect(h.column("SELECT id FROM forgotten_reviews")).toEqual([id]);
  });

  it("erases the words from the error of a where that quoted them", async () => {
    const { url } = await recorder();
    const quoting = (name, stream, words) => ({ name, url, stream, where: `json_extract('{}', ${words})` });
    const { h, review } = await withReview({
      destination: [
        quoting("events", "events", "body ->> '$.data.interaction.content'"),
        { ...quoting("changes", "changes", "record ->> 'content'"), match: ["review.*", "review_response.*"] },
      ],
    });
    const quoted = () => h.column("SELECT DISTINCT stream FROM deliveries WHERE last_error LIKE '%quillfeather%'");
    expect(quoted().sort()).toEqual(["changes", "events"]);
    await erase(h, { review: review.id });
    expect(tracesIn(h.database, PRIVATE)).toEqual([]);
  });

  it("is not undone by the loss of the inbox file", async () => {
    const { h, review } = await withReview();
    await erase(h, { review: review.id });
    await h.stop();
    rmSync(`${h.database}.inbox`);
    await h.start();
    await h.run(SECOND);
    h.account.editReview(review, { content: "Quillfeather's third words." });
    await h.run(MINUTE);
    expect(tracesIn(h.database, PRIVATE)).toEqual([]);
  });

  it("finds an author in the events when there is no mirror, and spares that name's later reviews", async () => {
    const h = await inboxOnly();
    await h.send(reviewEvent({ id: "old", content: AUTHOR }));
    await erase(h, { author: "early riser" });
    await h.send(reviewEvent({ id: "new", content: "Back again." }));
    await h.run(SECOND);
    expect(h.column("SELECT body ->> '$.data.interaction.content' FROM events")).toEqual([null, "Back again."]);
    expect(tracesIn(h.database, PRIVATE)).toEqual([]);
  });

  it("lists the scheduled backups and the files set aside, and leaves them alone", async () => {
    const folder = temporaryFolder();
    const { h, review } = await withReview({ backup: { folder } });
    const [scheduled, aside] = [join(folder, "listingsd-20260101T024000Z.db"), `${h.database}.before-restore-1`];
    for (const path of [scheduled, aside]) writeFileSync(path, AUTHOR);
    const { copies } = await erase(h, { review: review.id });
    expect(copies.slice(-2)).toEqual([scheduled, aside]);
    expect([scheduled, aside].map((path) => readFileSync(path, "utf8"))).toEqual([AUTHOR, AUTHOR]);
  });

  it("says so when a reader keeps the old text in the file, and finishes by itself afterwards", async () => {
    const { h, review } = await withReview();
    h.db.exec("BEGIN; SELECT count(*) FROM reviews");
    expect(await erase(h, { review: review.id })).toMatchObject({
      status: 409,
      detail: expect.stringContaining("another program"),
    });
    h.db.exec("COMMIT");
    await h.run(2 * MINUTE);
    expect(tracesIn(h.database, PRIVATE)).toEqual([]);
  });

  it("refuses what names no review, and erases nothing", async () => {
    const { h, review } = await withReview();
    for (const [which, status, detail] of [
      [{ review: "nonesuch" }, 404, "no review has the id"],
      [{ review: review.responses[0].id }, 404, `forget its review, ${review.id}`],
      [{ author: "Zoë" }, 404, "the whole name"],
      [{ author: "%" }, 404, "the whole name"],
      [{ author: " " }, 400, "must not be empty"],
      [{ author: AUTHOR, review: review.id }, 400, "either"],
    ])
      expect(await erase(h, which)).toMatchObject({ status, detail: expect.stringContaining(detail) });
    expect(h.count("forgotten_reviews")).toBe(0);
  });

  it("can be run again from whatever a kill leaves, and announces the erasure once", async () => {
    const { h, review } = await withReview();
    const events = h.count("events");
    await h.stop();

    const forgetIn = (database) =>
      forgetWhileStopped(database, { author: AUTHOR, erase: true }, undefined, h.world.runJob);
    // The files as they are before each statement are what a kill at that instant would leave.
    const leftovers = new Map();
    for (const method of ["exec", "pragma", "transaction", "close"]) {
      const original = Sqlite.prototype[method];
      vi.spyOn(Sqlite.prototype, method).mockImplementation(function (...args) {
        const state = fingerprintOf(h.folder);
        if (!leftovers.has(state)) leftovers.set(state, copyOf(h.folder));
        return original.apply(this, args);
      });
    }
    await forgetIn(h.database).finally(() => vi.restoreAllMocks());
    expect(leftovers.size).toBeGreaterThan(8);

    for (const folder of leftovers.values()) {
      const database = join(folder, "listingsd.db");
      // Once the name has gone from the rows, nothing can tell it from one that was never there.
      const answer = await forgetIn(database).catch(({ message }) => message);
      if (answer.erased) expect(answer).toMatchObject({ reviews: [{ id: review.id, rating: 2 }], copies: [] });
      else expect(answer).toContain("has it any more");
      expect(tracesIn(database, PRIVATE)).toEqual([]);
      const sqlite = new Sqlite(database);
      const counts = `SELECT (SELECT count(*) FROM events),
        (SELECT count(*) FROM changes WHERE type = 'review.updated' AND previous -> 'forgotten' NOT NULL)`;
      expect(sqlite.prepare(counts).raw().get()).toEqual([events, 1]);
      sqlite.close();
    }
  });
});

function fingerprintOf(folder) {
  return readdirSync(folder)
    .map((name) => name + hash("sha256", readFileSync(join(folder, name))))
    .join();
}

function copyOf(folder) {
  const copy = temporaryFolder();
  cpSync(folder, copy, { recursive: true });
  return copy;
}
