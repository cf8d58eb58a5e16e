import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import Database from "better-sqlite3";
import { describe, expect, it } from "vitest";
import { digestOf, owedAgain } from "../../src/db/report-log.ts";
import { Store } from "../../src/db/store.ts";
import { InboxFile } from "../../src/inbox/inbox-file.ts";
import { systemClock } from "../../src/lib/clock.ts";
import { forgetWhileStopped } from "../../src/maintenance/erasure/eraser.ts";
import { scrubReports } from "../../src/maintenance/erasure/reports.ts";
import { recorder } from "../support/destination.ts";
import { reviewEvent } from "../support/events.ts";
import { backfilled, inboxOnly, MINUTE, NO_SWEEPS, SECOND } from "../support/harness.ts";
import { tracesIn } from "../support/traces.ts";

const AUTHOR = "Zoë Quillfeather";
const PRIVATE = /quillfeather/i;
const erase = (h, which) => h.admin("/v1/forget", { ...which, erase: true });
const withShop = (settings = {}) =>
  backfilled({ account: { locations: 1, reviews: 0 }, settings: { sweeps: NO_SWEEPS, ...settings } });

function eventBy(author_name, id) {
  const event = reviewEvent({ id });
  Object.assign(event.data.interaction, { author_name });
  return event;
}

describe("what forget finds", () => {
  it("is a name however it is typed, and no other name", async () => {
    const h = await inboxOnly();
    const typed = {
      "Zoë O’Brien": ["zoe o'brien", "ZOE\u0308  OʼBRIEN", "Zoe O`Brien", "Zoë\u00a0O Brien"],
      "Søren Łukasz Weiß": ["soren lukasz weiss"],
      "J. R. Işık": ["j.r. isik"],
      "Zoey O’Brien": ["zoey obrien"],
      "…": ["…"],
      "-": ["-"],
    };
    for (const [id, name] of Object.keys(typed).entries()) await h.send(eventBy(name, `r${id}`));
    for (const [id, spellings] of Object.values(typed).entries())
      for (const author of spellings)
        expect((await h.admin("/v1/forget", { author })).reviews, author).toMatchObject([{ id: `r${id}` }]);
  });

  it.each([{ author: "zoe quillfeather" }, { review: "waiting" }])(
    "includes what is only in the inbox file: %o",
    async (which) => {
      const h = await inboxOnly();
      await h.stop();
      const file = new InboxFile(h.database, h.world.clock);
      file.add([{ receivedAt: h.world.clock.now(), bytes: Buffer.from(JSON.stringify(eventBy(AUTHOR, "waiting"))) }]);
      file.close();
      expect(await forgetWhileStopped(h.database, which)).toMatchObject({
        reviews: [{ id: "waiting" }],
        erased: false,
      });
      await forgetWhileStopped(h.database, { ...which, erase: true });
      expect(tracesIn(h.database, PRIVATE)).toEqual([]);

      await h.start();
      const reply = (location_id, content) => ({
        event: "interaction.response",
        location_id,
        data: { interaction: { id: "reply", content } },
      });
      await h.send(reply("7001", "Sorry, Ms Quillfeather."));
      await h.send(reply("7002", "Another shop's."));
      await h.run(SECOND);
      expect(tracesIn(h.database, PRIVATE)).toEqual([]);
      expect(h.column("SELECT body ->> '$.data.interaction.content' FROM events")).toEqual([
        null,
        null,
        "Another shop's.",
      ]);
    },
  );

  it("includes the same review under another id, earlier or later", async () => {
    const h = await withShop();
    const post = (interactionId, authorName = AUTHOR) => h.account.addReview(h.location, { interactionId, authorName });
    const [first] = [post("site-1"), post("site-1"), post("site-2", "Bo Other")];
    await h.run(MINUTE);
    expect((await erase(h, { review: first.id })).reviews).toHaveLength(2);
    expect(tracesIn(h.database, PRIVATE)).toEqual([]);

    await h.restart();
    h.account.reply(post("site-1"), "Sorry, Ms Quillfeather.");
    await h.run(MINUTE);
    await expect.poll(() => h.run(SECOND).then(() => h.count("forgotten_reviews WHERE stage = 'erased'"))).toBe(3);
    expect([tracesIn(h.database, PRIVATE), tracesIn(h.database, /site-1/)]).toEqual([[], []]);
    expect(h.column("SELECT author_name FROM reviews ORDER BY 1")).toEqual([null, null, null, "Bo Other"]);
  });
});

describe("forget, in reports", () => {
  async function reporting(report, reviews) {
    const app = await recorder();
    const h = await withShop({
      destination: [{ name: "app", url: app.url, stream: "none" }],
      report: [{ name: "all", schedule: "0 0 1 1 *", to: ["app"], ...report }],
    });
    const added = reviews.map(([authorName, content]) =>
      h.account.addReview(h.location, { authorName, content, rating: 1 }),
    );
    await h.run(MINUTE);
    const send = () => h.admin("/v1/reports/all/send", {}).then(() => h.run(SECOND));
    const rows = () => app.accepted.flatMap(({ body }) => body.data.rows.map(Object.values));
    return { h, app, added, send, rows };
  }

  it.each([
    ["running", {}],
    ["running", { once_per: "id" }],
    ["stopped", { once_per: "id" }],
  ])("runs a waiting report again, with no part of the review: %s, %o", async (service, settings) => {
    const query = `SELECT id, substr(author_name, 1, 10), 'Said: ' || substr(content, 1, 8) FROM reviews ORDER BY 2`;
    const { h, app, added, send, rows } = await reporting({ query, ...settings }, [
      [AUTHOR, "Gristly pie"],
      ["Al", "Bad"],
    ]);
    app.respond = () => 500;
    await send();
    const which = { review: added[0].id, erase: true };
    if (service === "stopped") {
      await h.stop();
      await forgetWhileStopped(h.database, which);
      await h.start();
    } else await erase(h, which);
    expect(tracesIn(h.database, /Quillf|Gristly/)).toEqual([]);
    app.respond = null;
    await expect.poll(() => h.run(5 * MINUTE).then(rows), { timeout: 10_000 }).not.toEqual([]);
    await h.run(10 * MINUTE);
    expect(rows()).toEqual([
      [added[0].id, null, null],
      [added[1].id, "Al", "Said: Bad"],
    ]);
  });

  it.each([
    ["author_name", AUTHOR, true],
    ["lower(author_name)", AUTHOR.toLowerCase(), false],
    ["author_name || '/' || rating", `${AUTHOR}/1`, true],
  ])("leaves no digest of the key %s, and sends nobody else's row again", async (key, value, isReportKept) => {
    const report = { query: `SELECT ${key} AS who, rating FROM reviews`, once_per: "who" };
    const { h, send, rows } = await reporting(report, [
      [AUTHOR, "Bad"],
      ["Bo Other", "Bad"],
    ]);
    await send();
    if (!isReportKept) h.db.exec("DELETE FROM reports");
    const digest = new RegExp(hash("sha256", value).slice(0, 32));
    expect(tracesIn(h.database, digest)).not.toEqual([]);
    await erase(h, { author: AUTHOR });
    expect(tracesIn(h.database, digest)).toEqual([]);
    await send();
    expect(rows().slice(2)).toEqual(isReportKept ? [] : [[null, 1]]);
  });

  it.each([3, 4])("drops a waiting report from a file of format %i, and leaves it owed", (format) => {
    const sqlite = new Database(":memory:");
    sqlite.exec(readFileSync(`test/fixtures/format-${format}.sql`, "utf8"));
    sqlite.exec(`DELETE FROM reported_keys;
      INSERT INTO reported_keys (report, digest) VALUES ('all', '${digestOf("waiting")}'), ('all', '${digestOf("sent")}');
      INSERT INTO reports (id, name, title, ran_at, columns, rows) VALUES (900, 'all', '', '', '["id"]', '[["waiting"]]');
      INSERT INTO deliveries (created_at, destination, webhook_id, stream, row_id, type, subject, status, queued_ms)
        VALUES ('', 'app', 'msg', 'reports', 900, 'report.all', 'report all', 'pending', 0)`);
    const store = new Store(sqlite, systemClock);
    store.write(() => scrubReports(store, ["r1"]));
    const left = sqlite.prepare("SELECT digest FROM reported_keys UNION SELECT rows FROM reports").pluck().all();
    expect([left, owedAgain(store, "all")]).toEqual([[digestOf("sent")], ["app"]]);
  });

  it("keeps a key that a namesake still has", async () => {
    const report = { query: "SELECT author_name FROM reviews WHERE author_name NOT NULL", once_per: "author_name" };
    const { h, added, send, rows } = await reporting(report, [
      [AUTHOR, "Bad"],
      [AUTHOR, "Good"],
    ]);
    await send();
    await erase(h, { review: added[0].id });
    await send();
    expect(rows()).toHaveLength(2);
  });
});

it("leaves no hash of a name or of its event, even one that an earlier version kept", async () => {
  const h = await inboxOnly();
  await h.send(eventBy(AUTHOR, "old"));
  const digest = new RegExp(
    h.value("SELECT hex(digest) FROM events").replace(/../g, (byte) => `[${String.fromCharCode(`0x${byte}`)}]`),
  );
  expect(tracesIn(h.database, digest)).not.toEqual([]);
  await erase(h, { author: AUTHOR });
  expect([tracesIn(h.database, digest), h.column("SELECT author_hint FROM forgotten_reviews")]).toEqual([[], [null]]);
  expect(await erase(h, { author: AUTHOR })).toEqual(await erase(h, { author: "Never Here" }));

  h.db.exec("UPDATE forgotten_reviews SET author_hint = 'an-old-hint'");
  await h.restart();
  await h.run(MINUTE);
  expect(tracesIn(h.database, /an-old-hint/)).toEqual([]);
});
