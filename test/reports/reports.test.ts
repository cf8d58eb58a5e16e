import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { salvage } from "../../src/maintenance/salvage.ts";
import { REPORT_LIMIT, runQuery } from "../../src/reports/query.ts";
import { recorder } from "../support/destination.ts";
import { backfilled, DAY, HOUR, inboxOnly, MINUTE, SECOND } from "../support/harness.ts";
import { tracesIn } from "../support/traces.ts";

const numbers = (count, columns = "n") =>
  `WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < ${count}) SELECT ${columns} FROM up`;
const hourly = (fields = {}) => ({
  name: "shops",
  schedule: "0 * * * *",
  query: "SELECT 1 AS n",
  to: ["app"],
  ...fields,
});
const send = (h, name = "shops") => h.admin(`/v1/reports/${name}/send`, {});

/** The clock starts a minute past the hour. */
async function reporting(report, start = inboxOnly) {
  const [app, chat] = [await recorder(), await recorder()];
  const destination = [
    { name: "app", url: app.url, stream: "none" },
    { name: "chat", type: "ntfy", url: chat.url, stream: "none" },
  ];
  const h = await start({ destination, report });
  await h.run(SECOND);
  const rows = () => app.accepted.flatMap(({ body }) => body.data.rows);
  return { h, app, chat, destination, rows };
}

describe("a schedule", () => {
  it("waits for its first tick, in the sweeps' time zone unless it names one", async () => {
    const daily = [
      hourly({ schedule: "0 6 * * *" }),
      hourly({ name: "utc", schedule: "30 10 * * *", timezone: "UTC" }),
    ];
    const sweeps = { timezone: "America/New_York" };
    const { h, app } = await reporting(daily, (settings) => inboxOnly({ ...settings, sweeps }));
    await h.run(HOUR);
    expect(app.accepted.map(({ body }) => [body.type, body.timestamp])).toEqual([
      ["report.utc", "2026-03-02T10:30:00.000Z"],
      ["report.shops", "2026-03-02T11:00:00.000Z"],
    ]);
    expect(app.accepted[1].body.data).toEqual({ title: "shops", columns: ["n"], rows: [{ n: 1 }], behind_since: null });
  });

  it("makes up for days of being off with one report, which a crash neither loses nor repeats", async () => {
    const { h, app } = await reporting([hourly()]);
    await h.stop();
    await h.run(3 * DAY);
    app.respond = () => 500;
    await h.start();
    await h.run(SECOND);
    expect(app.attempts).toHaveLength(1);
    await h.crash();
    app.respond = null;
    await h.run(10 * MINUTE);
    await h.restart();
    await h.run(MINUTE);
    expect([app.accepted.length, h.count("reports")]).toEqual([1, 1]);
  });

  it("sends nothing when there are no rows", async () => {
    const { h } = await reporting([hourly({ query: "SELECT id FROM reviews" })]);
    await h.run(HOUR);
    expect([h.count("deliveries"), await send(h), await h.problems()]).toEqual([0, { rows: 0, to: ["app"] }, []]);
  });
});

describe("a long report", () => {
  const link = `https://reviews.example/${"x".repeat(300)}`;
  const columns = `'Shop ' || n AS shop, n AS stars, printf('%.300c', 'é') AS review, '${link}' AS url`;

  it("is cut in chat, with its links whole and a count of the rest", async () => {
    const { h, chat, rows } = await reporting([hourly({ query: numbers(30, columns), to: ["app", "chat"] })]);
    await send(h);
    await h.run(MINUTE);
    const shop = (n) => [`• Shop ${n}`, `Stars: ${n}`, `Review: ${"é".repeat(199)}…`, link];
    expect(chat.accepted).toHaveLength(1);
    expect(chat.accepted[0].body.message).toContain([...shop(1), ...shop(2), "… and 28 more rows"].join("\n"));
    expect(rows()).toHaveLength(30);
  });

  it("with once_per, reaches chat whole and in order, and only once", async () => {
    const report = hourly({ query: numbers(50, columns), once_per: "shop", to: ["app", "chat"] });
    const { h, app, chat } = await reporting([report]);
    expect((await Promise.all([send(h), send(h)])).map(({ rows }) => rows).sort()).toEqual([0, 50]);
    await h.run(HOUR);
    const messages = chat.accepted.map(({ body }) => body.message);
    expect(messages.join("\n").match(/(?<=• Shop )\d+/g)).toEqual(Array.from({ length: 50 }, (_, n) => `${n + 1}`));
    expect(Math.max(...messages.map((text) => Buffer.byteLength(text)))).toBeLessThan(2500);
    expect(app.accepted).toHaveLength(1);
  });

  it("with once_per, drains past the limit on rows, keeping together those that share a key", async () => {
    const count = REPORT_LIMIT.rows + 50;
    const { h, rows } = await reporting([hourly({ query: numbers(count, "n, n / 7 AS week"), once_per: "week" })]);
    await h.run(HOUR);
    expect([rows().length, new Set(rows().map(({ n }) => n)).size]).toEqual([count, count]);
  });
});

it("remembers keys after retention has removed the reports, and after a salvage", async () => {
  const query = "SELECT 'Ada' AS who, 1 UNION SELECT NULL, 2 UNION SELECT NULL, 3";
  const { h, rows } = await reporting([hourly({ query, once_per: "who" })]);
  await send(h);
  await h.run(MINUTE);
  await h.restart({ retention: { deliveries: "1s" } });
  await h.run(MINUTE);
  expect([rows().length, h.count("reports")]).toEqual([3, 0]);
  await h.stop();
  salvage(h.database);
  await h.start();
  expect(await send(h)).toMatchObject({ rows: 0 });
  expect(JSON.stringify(h.all("SELECT * FROM reported_keys"))).not.toContain("Ada");
});

describe("a fault", () => {
  it.each([
    [{ to: ["ap"] }, 'report "shops": to names "ap", which is no destination: choose from app, chat'],
    [{ once_per: "id" }, "once_per must be one of its columns: n"],
    [{ query: "SELECT * FROM shops" }, 'report "shops": the query failed: no such table: shops'],
    [{ schedule: "Mondays" }, "schedule must be a cron pattern"],
  ])("%j is refused at a reload. At a start it holds only that report, which misses nothing", async (fault, text) => {
    const { h, app } = await reporting([]);
    const other = hourly({ name: "other" });
    expect((await h.reload({ report: [hourly(fault), other] })).detail).toContain(text);
    await h.restart();
    await h.run(SECOND);
    expect((await h.status()).problems).toMatchObject([{ problem: expect.stringContaining(text) }]);
    expect((await send(h)).detail).toContain(text);
    await h.run(HOUR);
    await h.reload({ report: [hourly(), other] });
    await h.run(SECOND);
    expect(app.accepted.map(({ body }) => body.type)).toEqual(["report.other", "report.shops"]);
    expect(await h.problems()).toEqual([]);
  });

  it("in a destination delays the report for it alone", async () => {
    const { h, app, chat, destination } = await reporting([]);
    const late = { name: "late", url: chat.url, stream: "none" };
    const report = [hourly({ to: ["late", "app"], once_per: "n" })];
    await h.restart({ destination: [...destination, { ...late, url: "nowhere" }], report });
    await h.run(HOUR);
    expect([app.accepted.length, await h.problems()]).toEqual([1, ["destination_held"]]);
    await h.reload({ destination: [...destination, late] });
    await h.run(SECOND);
    expect(chat.accepted.filter(({ body }) => body.type === "report.shops")).toHaveLength(1);
  });

  it("that shows only in the data is a problem until a later try works", async () => {
    const { h, rows } = await reporting([]);
    h.db.exec("CREATE TABLE notes (note); INSERT INTO notes VALUES ('not JSON')");
    await h.reload({ report: [hourly({ query: "SELECT note ->> 'n' AS n FROM notes" })] });
    await h.run(HOUR);
    expect(await h.problems()).toEqual(["report_failing"]);
    h.db.exec(`UPDATE notes SET note = '{"n": 4}'`);
    await h.run(5 * MINUTE);
    expect([rows(), await h.problems()]).toEqual([[{ n: 4 }], []]);
  });
});

it("can be tried before there is a database", () => {
  const oncePer = { report: "new", column: "id", destination: "", addedMs: 0 };
  const ask = (sql) => runQuery({ database: null, sql, limit: REPORT_LIMIT, oncePer });
  expect(ask("SELECT 1 AS id").rows).toEqual([[1]]);
  expect(() => ask("SELECT id FROM shops")).toThrow(/^no such table: shops$/);
});

it("lets SQL only read, and only within the limits", async () => {
  const h = await inboxOnly();
  const other = join(h.folder, "other.db");
  const ask = (sql, limit = REPORT_LIMIT) => runQuery({ database: h.database, sql, limit });
  for (const sql of [
    "DELETE FROM events",
    "WITH old AS (SELECT 1) DELETE FROM events RETURNING id",
    `ATTACH '${other}' AS other`,
    `/* SELECT */ VACUUM INTO '${other}'`,
    "PRAGMA journal_mode = DELETE",
    "EXPLAIN PRAGMA query_only = 0",
    "",
  ])
    expect(() => ask(sql), sql).toThrow("may only read");
  expect(() => ask(`SELECT 1; VACUUM INTO '${other}'`)).toThrow("more than one statement");
  expect(() => ask("SELECT ?")).toThrow("parameter");
  expect(() => ask(numbers("1e18"))).toThrow("more than the limit of 10,000 rows or 5 MB");
  expect(() => ask("SELECT printf('%.6000000c', 'x')")).toThrow("more than the limit");
  expect(existsSync(other)).toBe(false);
  expect(ask("-- odd values\nselect 9007199254740993 AS a, x'00ff' AS a, 1.5 AS b; -- done")).toMatchObject({
    columns: ["a", "a_2", "b"],
    rows: [["9007199254740993", "00ff", 1.5]],
  });
});

it("forget erases a review from reports, whether or not they have been delivered", async () => {
  const query = `SELECT rating, upper(author_name) AS who, 'Said: ' || substr(content, 1, 40) AS start, url, record
    FROM reviews WHERE rating = 1 AND coalesce(author_name, '') IN ('Zoë Quillfeather', 'Bo Other', '') ORDER BY author_name NULLS LAST`;
  const reports = [hourly({ query }), hourly({ name: "sent", query: "SELECT substr(author_name, 5) FROM reviews" })];
  const { h, app, rows } = await reporting(reports, async (settings) => {
    const h = await backfilled({ account: { locations: 1, reviews: 1 } });
    await h.restart(settings);
    return h;
  });
  const write = (authorName, content, page) =>
    h.account.addReview(h.location, {
      rating: 1,
      authorName,
      content,
      permalink: `https://reviews.example/maps/place/${page}`,
    });
  const review = write("Zoë Quillfeather", "The Quillfeather family waited an hour for cold toast.", "quillfeather");
  write("Bo Other", "Too loud.", "other");
  await h.run(MINUTE);
  await send(h, "sent");
  await h.run(SECOND);
  app.accepted.length = 0;
  app.respond = () => 500;
  await send(h);
  h.account.editReview(review, { content: "Never mind." });
  await h.run(2 * MINUTE);
  expect(h.count("reports WHERE rows LIKE '%quillfeather%'")).toBe(2);

  await h.admin("/v1/forget", { review: review.id, erase: true });
  expect(tracesIn(h.database, /quillfeather/)).toEqual([]);
  app.respond = null;
  await h.run(10 * MINUTE);
  expect(rows()).toMatchObject([
    { who: "BO OTHER", start: "Said: Too loud.", url: "https://reviews.example/maps/place/other" },
    { rating: 1, who: null, start: null, url: null, record: expect.not.stringMatching(/quillfeather/i) },
  ]);
});
