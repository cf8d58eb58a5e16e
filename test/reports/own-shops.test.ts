import { writeFileSync } from "node:fs";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { expect, it, onTestFinished } from "vitest";
import { unknownLocations } from "../../src/delivery/shops.ts";
import { REPORT_LIMIT, runQuery } from "../../src/reports/query.ts";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { recorder } from "../support/destination.ts";
import { useClockInSql } from "../support/fake-world.ts";
import { backfilled, DAY, HOUR, MINUTE, SECOND } from "../support/harness.ts";
import { mailServer } from "../support/mail.ts";

it("shows a query only some shops, in every table and view, unless it asks for main", async () => {
  const h = await backfilled();
  h.account.publishPost(h.account.addPost(h.locations, "Pies"), "Too small.");
  await h.run(3 * MINUTE);
  h.db.exec(`CREATE TABLE targets (location_id INTEGER, stars); INSERT INTO targets VALUES (7001, 4), (7002, 5);
    CREATE TABLE regions (name); INSERT INTO regions VALUES ('North');
    CREATE VIEW mine AS SELECT location_id FROM unanswered_reviews`);
  const rows = (sql) => runQuery({ database: h.database, sql, limit: REPORT_LIMIT, locations: ["kc-2"] }).rows;
  for (const name of h.column(
    "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'",
  ))
    expect(
      JSON.stringify(
        rows(`SELECT * FROM "${name}"`).map((row) => row.filter((cell) => !String(cell).includes("Pies"))),
      ),
      name,
    ).not.toMatch(/Harbor|\b7001\b|hello@/);
  expect(
    rows(
      "SELECT (SELECT count(*) FROM reviews), (SELECT count(*) FROM main.reviews), stars, name FROM targets, regions",
    ),
  ).toEqual([[h.count("reviews WHERE location_id = '7002'"), 12, 5, "North"]]);
  expect(rows("SELECT kind, store_id FROM open_alerts")).toEqual([["refused_posts", "KC-2"]]);
  expect(rows("SELECT name FROM posts ORDER BY 1")).toEqual([["Opening hours"], ["Pies"]]);
});

it("limits a query that uses rowid, beside a virtual table whose module is missing", async () => {
  const h = await backfilled();
  h.db.unsafeMode().exec(`PRAGMA writable_schema = ON;
    INSERT INTO sqlite_schema VALUES ('table', 'zip', 'zip', 0, 'CREATE VIRTUAL TABLE zip USING zipfile(a)')`);
  const rows = (sql) => runQuery({ database: h.database, sql, limit: REPORT_LIMIT, locations: ["KC-2"] }).rows;
  expect(rows("SELECT l.ROWID, id FROM locations l")).toEqual([
    [h.value("SELECT rowid FROM locations WHERE id = '7002'"), "7002"],
  ]);
  expect(() => rows("SELECT * FROM zip")).toThrow("no such module: zipfile");
});

it.each([
  [["KC-2", "kc-2"], "kc-2", ["7002"], undefined],
  [["KC-2", "kc-2"], "KC-*", ["7001"], undefined],
  [["KC-2", "kc-2"], "Kc-2", [], 'write "KC-2" or "kc-2"'],
  [["Ö-1", "ö-1"], "ö-1", ["7002"], undefined],
  [["Öst-1", "Öst-2"], "ÖST-2", ["7002"], undefined],
  [["Öst-1", "Öst-2"], "öst-2", [], 'write "Öst-2"'],
  [["0042", "43"], "42", [], 'write "0042"'],
  [["0042", "42"], "42", ["7002"], undefined],
  [["KC-1", "KC-2"], "kc – 02", [], 'write "KC-2"'],
  [["KC 1", "KC 2"], "kc\u00a02", ["7002"], undefined],
])("among the store ids %j, takes %j for %j", async (storeIds, typed, shops, offer) => {
  const h = await backfilled({ account: { locations: 2, reviews: 0 } });
  for (const [at, storeId] of storeIds.entries())
    h.db.prepare("UPDATE locations SET store_id = ? WHERE id = ?").run(storeId, `700${at + 1}`);
  const locations = [typed];
  expect(runQuery({ database: h.database, sql: "SELECT 1", limit: REPORT_LIMIT, locations }).shops).toEqual(shops);
  expect(unknownLocations({ db: drizzle(h.db) }, [{ name: "ann", locations }])).toEqual(
    offer ? [{ sentence: expect.stringContaining(offer), isMisspelt: true }] : [],
  );
});

it("keeps once_per for each reader, and counts what came before a reader as sent to it", async () => {
  const h = await backfilled();
  const app = await recorder();
  const readers = (...names) => ({
    destination: names.map((name) => ({
      name,
      url: `${app.url}/${name}`,
      stream: "none",
      ...(name === "mill" && { locations: ["KC-2"] }),
    })),
    report: [
      {
        name: "new",
        schedule: "0 * * * *",
        once_per: "id",
        query: "SELECT id, content FROM reviews WHERE content GLOB 'No*'",
        to: names,
      },
    ],
  });
  async function after(content, shop) {
    h.account.addReview(shop, { content });
    await h.run(HOUR);
    return app.accepted
      .splice(0)
      .map(({ url, body }) => `${url.pathname.split("/").at(-1)}: ${body.data.rows.map((row) => row.content)}`)
      .sort();
  }
  await h.reload(readers("owner", "mill"));
  expect(await after("No 1", h.locations[1])).toEqual(["mill: No 1", "owner: No 1"]);
  await h.reload(readers("owner", "mill", "deputy"));
  expect(await after("No 2", h.location)).toEqual(["deputy: No 2", "owner: No 2"]);
});

/** It is Monday, a little after ten. */
async function withSheet(sheet, report) {
  const h = await backfilled();
  onTestFinished(useClockInSql(h.world.clock));
  const server = await mailServer();
  const file = `${h.folder}/people.csv`;
  const edit = (rows) => writeFileSync(file, `email,locations\n${rows}`);
  edit(sheet);
  await h.restart({
    mail: { url: server.url, from: "alerts@example.com" },
    people: { file, timezone: "America/New_York" },
    report,
  });
  const mails = async (waitMs) => {
    await h.run(waitMs);
    return Object.fromEntries(server.mails.splice(0).map((mail) => [`${mail.recipients} ${mail.subject}`, mail.text]));
  };
  return { h, server, edit, mails };
}

it("sends each person the built-in reports of their own shops, with those that need attention first", async () => {
  const report = ["weekly", "open"].map((name) => ({ name, to: ["people"] }));
  const { h, mails } = await withSheet("harbor@example.com,KC-1\nowner@example.com,all", report);
  h.account.submit(h.locations[1], SITES[1], "No website.");
  h.account.addReview(h.locations[1], { rating: 1, content: "Cold." });
  expect(Object.keys(await mails(MINUTE))).toEqual([
    expect.stringContaining("owner@example.com 1-star review at Kettle & Crumb Mill Pond"),
  ]);
  expect((await h.status()).reports).toContainEqual({
    name: "weekly",
    ran_at: null,
    rows: null,
    next_at: "2026-03-02T13:00:00.000Z",
    error: null,
    failed_for: [],
    waiting_for: [],
  });

  const monday = await mails(3 * HOUR);
  expect(Object.keys(monday).sort()).toEqual([
    "harbor@example.com Weekly report, 23 February – 1 March 2026",
    "owner@example.com Weekly report, 23 February – 1 March 2026",
    "owner@example.com What is still open",
  ]);
  expect(monday["harbor@example.com Weekly report, 23 February – 1 March 2026"]).not.toContain("Mill");
  expect(monday["owner@example.com Weekly report, 23 February – 1 March 2026"]).toMatch(
    /Mill Pond: 1-star review.*Mill Pond: Bing listing.*Harbor Street/s,
  );
  expect(monday["owner@example.com What is still open"]).toMatch(/1-star review on .*“Cold.”/s);
  expect((await h.status()).reports[0]).toMatchObject({ ran_at: "2026-03-02T13:00:00.000Z", rows: 3 });

  h.world.step(31 * DAY);
  await h.restart();
  await mails(HOUR);
  h.world.step(DAY);
  expect((await mails(HOUR))["owner@example.com What is still open"]).toMatch(
    /Bing listing needs attention.*Open for 32 days/s,
  );
});

it("sends nothing more to someone taken off the sheet, and holds those whom a faulty sheet hides", async () => {
  const { h, server, edit, mails } = await withSheet("a@example.com,KC-1\nb@example.com,KC-1", [
    { name: "weekly", to: "people" },
  ]);
  expect(await h.warnings()).toEqual(["location_uncovered"]);
  server.refuse = () => "421 4.3.2";
  h.account.addReview(h.location, { rating: 1 });
  await h.run(10 * SECOND);
  edit("a@example.com,all");
  expect(await h.warnings()).toContain("settings_edited");
  await h.reload();
  server.refuse = null;
  expect(Object.keys(await mails(5 * MINUTE))).toEqual([
    expect.stringContaining("a@example.com 1-star review at Kettle & Crumb Harbor Street"),
  ]);
  expect(await h.status()).toMatchObject({ problems: [], warnings: [] });

  edit("");
  expect(await h.reload()).toMatchObject({ status: 409 });
  await h.restart();
  h.account.addReview(h.locations[1], { rating: 1 });
  expect([await mails(4 * HOUR), await h.problems()]).toEqual([{}, ["destination_held"]]);
  edit("a@example.com,all");
  await h.reload();
  expect(Object.keys(await mails(MINUTE)).sort()).toEqual([
    expect.stringContaining("a@example.com 1-star review at Kettle & Crumb Mill Pond"),
    "a@example.com Weekly report, 23 February – 1 March 2026",
  ]);
});

it("works a waiting report out again for a reader who has lost a shop", async () => {
  const { h, server, edit, mails } = await withSheet("a@example.com,all", [{ name: "weekly", to: "people" }]);
  server.refuse = () => "421 4.3.2";
  await h.run(3 * HOUR);
  edit("a@example.com,KC-1");
  await h.reload();
  server.refuse = null;
  await h.run(5 * MINUTE);
  expect(server.mails).toHaveLength(1);
  expect(Object.values(await mails(0))[0]).not.toContain("Mill");
});
