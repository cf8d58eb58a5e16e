import { hash } from "node:crypto";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { generateSQLiteDrizzleJson, generateSQLiteMigration } from "drizzle-kit/api";
import { describe, expect, it } from "vitest";
import * as schema from "../../src/db/schema.ts";
import { recorder } from "../support/destination.ts";
import { reviewEvent } from "../support/events.ts";
import { HOUR, inboxOnly, NO_SWEEPS, prepared, SECOND, temporaryFolder } from "../support/harness.ts";
import { chatServer } from "../support/readers.ts";

const journal = JSON.parse(readFileSync("drizzle/meta/_journal.json", "utf8"));
const formats = journal.entries.map((_, index) => index + 1);
const WORKING_STATE = [
  "reads",
  "sweeps",
  "baselines",
  "destinations",
  "state",
  "alerts",
  "alert_queue",
  "tellings",
  "sqlite_sequence",
];
const INBOX_ONLY = { provider: { key: "" } };

/** A released migration never changes. Add each new one here, with `npm run fixture`. */
const RELEASED = {
  "0000_initial": "05c4b3df4550c5b9",
  "0001_unindex_changes": "dbb52073a8c6144d",
  "0002_inbox_reports_and_erasure": "ab6e3dcfd78eecc9",
  "0003_alerts": "5beac8befa4a5b53",
  "0004_one_alert_a_shop": "585fbb301ce2ac0a",
};

async function withFixture(format, options = {}) {
  const h = await prepared({ settings: { ...INBOX_ONLY }, ...options });
  const sqlite = new Sqlite(h.database);
  sqlite.exec(readFileSync(`test/fixtures/format-${format}.sql`, "utf8"));
  const tables = sqlite
    .prepare("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB '__*'")
    .pluck()
    .all();
  const rows = Object.fromEntries(tables.map((table) => [table, sqlite.prepare(`SELECT * FROM ${table}`).all()]));
  sqlite.close();
  return { h, rows };
}

/** The real migrations and one more. */
function migrationsPlus(...statements) {
  const folder = temporaryFolder();
  cpSync("drizzle", folder, { recursive: true });
  const entries = [...journal.entries, { tag: "next", when: journal.entries.at(-1).when + 1, breakpoints: true }];
  writeFileSync(join(folder, "meta/_journal.json"), JSON.stringify({ entries }));
  writeFileSync(join(folder, "next.sql"), statements.join("--> statement-breakpoint"));
  return folder;
}

describe("the migrations", () => {
  it("are stamped in rising order, or drizzle would skip one silently", () => {
    const stamps = journal.entries.map(({ when }) => when);
    expect(stamps).toEqual([...new Set(stamps)].sort((a, b) => a - b));
  });

  it("are as they were released", () => {
    const hashes = journal.entries.map(({ tag }) => [
      tag,
      hash("sha256", readFileSync(`drizzle/${tag}.sql`)).slice(0, 16),
    ]);
    expect(Object.fromEntries(hashes)).toEqual(RELEASED);
  });

  it("have caught up with the schema", async () => {
    const latest = readdirSync("drizzle/meta")
      .filter((file) => file.endsWith("_snapshot.json"))
      .sort()
      .at(-1);
    const snapshot = JSON.parse(readFileSync(`drizzle/meta/${latest}`, "utf8"));
    expect(await generateSQLiteMigration(snapshot, await generateSQLiteDrizzleJson(schema))).toEqual([]);
  });
});

it.each(formats)("opens a populated file of format %i whole, and carries on with its work", async (format) => {
  const { h, rows } = await withFixture(format);
  await h.start();
  // A start drops the hint of a forgotten author's name, and that write also notes the time.
  rows.state = rows.state.filter(({ key }) => !["timeline", "tenures"].includes(key));
  // An upgrade may add to what these say of themselves.
  for (const row of rows.alerts ?? []) row.facts = expect.stringContaining(row.facts.slice(0, -1));
  for (const row of rows.destinations)
    row.filter = expect.stringContaining(row.filter.replace(/(,"refills":false)?}$/, ""));
  if (rows.forgotten_reviews)
    rows.forgotten_reviews = rows.forgotten_reviews.map(({ id, forgotten_at }) => ({
      id,
      forgotten_at,
      author_hint: null,
    }));
  for (const [table, expected] of Object.entries(rows)) {
    expect(expected, table).not.toEqual([]);
    const found = h.all(`SELECT * FROM ${table}`);
    // An upgrade may drop a column of the service's own working state, or add to it.
    const kept = expected.map((row) => Object.fromEntries(Object.entries(row).filter(([name]) => name in found[0])));
    if (WORKING_STATE.includes(table))
      expect(found, table).toEqual(expect.arrayContaining(kept.map((row) => expect.objectContaining(row))));
    else expect(found, table).toMatchObject(expected);
  }
  await h.restart({ provider: {}, sweeps: NO_SWEEPS });
  await h.run(HOUR);
  expect(h.count("events WHERE status = 'pending'")).toBe(0);
  expect(h.requests).not.toEqual([]);
  expect(h.logs.filter(({ level }) => level === "error")).toEqual([]);
});

it.each(["walking", "queueing", "reading"])("finishes the reads and %s sweeps of a released file", async (phase) => {
  const { h } = await withFixture(2, { account: { locations: 1, reviews: 250 }, settings: { sweeps: NO_SWEEPS } });
  const [review] = h.account.reviews.at(7001);
  const halfway = JSON.stringify({ list: 1, position: { pages: 1, seen: 50, total: 60 }, hasGaps: false });
  new Sqlite(h.database)
    .exec(`UPDATE sweeps SET phase = '${phase}', position = '{"pages":1,"seen":100,"total":250,"cursor":"x"}'
           WHERE name = 'reviews_full';
           DELETE FROM reads;
           INSERT INTO reads (kind, key, priority, asked_ms, due_ms, swept, position, started_ms, asked_since_start) VALUES
             ('review', '${review.id}', 2, 0, 0, 1, NULL, NULL, 0), ('posts', '7001', 0, 0, 0, 0, '${halfway}', 0, 1);
           INSERT INTO reads (kind, key, priority, asked_ms, attempts, failures, failed_ms, error)
             VALUES ('stats', '7001', 2, 0, 5, 5, 9e12, 'HTTP 403')`)
    .close();
  await h.start();
  await h.run(HOUR);
  expect(h.all("SELECT kind, state FROM reads")).toEqual([{ kind: "stats", state: "parked" }]);
  expect(h.count("reviews WHERE id = ?", review.id)).toBe(1);
  expect(h.requestsTo("/7001/posts")).not.toEqual([]);
  expect(h.requestsTo("/rollup_interactions")).toHaveLength(phase === "reading" ? 0 : 3);
  expect(await h.sweep("reviews_full")).toMatchObject({ state: "idle", backfilled: true });
});

it("upgrades a file whose owner replaced an index with their own", async () => {
  const { h, rows } = await withFixture(1);
  new Sqlite(h.database).exec("DROP INDEX changes_resource; CREATE INDEX mine ON changes (resource_id)").close();
  await h.start();
  expect(h.count("__drizzle_migrations")).toBe(formats.length);
  expect(h.count("sqlite_schema WHERE name = 'mine'")).toBe(1);
  expect(h.all("SELECT * FROM changes")).toMatchObject(rows.changes);
});

it("upgrades a file whose owner has used the new format's names, or left a broken view, and keeps all of that", async () => {
  const { h } = await withFixture(2);
  new Sqlite(h.database)
    .exec(`CREATE TABLE Reports (title); INSERT INTO Reports VALUES ('mine');
           CREATE VIEW weekly_summary AS SELECT title FROM Reports;
           CREATE VIEW "problems" (answer) AS SELECT 42;
           CREATE VIEW stale AS SELECT * FROM long_gone`)
    .close();
  await h.start();
  expect(h.count("__drizzle_migrations")).toBe(formats.length);
  const kept = ["my_reports", "weekly_summary", "my_problems"].map((name) => h.all(`SELECT * FROM ${name}`));
  expect(kept).toEqual([[{ title: "mine" }], [{ title: "mine" }], [{ answer: 42 }]]);
  expect([h.count("reports"), h.count("sqlite_schema WHERE name = 'stale'")]).toEqual([0, 1]);
  expect((await h.status()).warnings).toContainEqual(
    expect.objectContaining({ code: "tables_renamed", problem: expect.stringContaining("reports is now my_reports") }),
  );
});

it("backs up first, and loses no child row to a migration that rebuilds a table", async () => {
  const migrationsFolder = migrationsPlus(
    "PRAGMA foreign_keys=OFF",
    "CREATE TABLE rebuilt (id text PRIMARY KEY, name, store_id, city, state, phone, archived, synced_at, deleted_at, seen_ms, record)",
    "INSERT INTO rebuilt SELECT * FROM locations",
    "DROP TABLE locations",
    "PRAGMA legacy_alter_table=ON",
    "ALTER TABLE rebuilt RENAME TO locations",
  );
  const { h, rows } = await withFixture(formats.at(-1), { migrationsFolder });
  const people = new Sqlite(h.database);
  people
    .exec(
      "CREATE TABLE notes (location_id REFERENCES locations (id) ON DELETE CASCADE); INSERT INTO notes VALUES ('7001')",
    )
    .close();
  await h.start();

  expect(h.count("notes")).toBe(1);
  for (const table of ["locations", "listings", "reviews"])
    expect(h.all(`SELECT * FROM ${table}`)).toEqual(rows[table]);
  const backup = new Sqlite(`${h.database}.format-${formats.length}.backup`);
  expect(backup.prepare("SELECT count(*) FROM __drizzle_migrations").pluck().get()).toBe(formats.length);
  expect(backup.prepare("SELECT * FROM events").all()).toEqual(rows.events);
  backup.close();
});

it("does not migrate when the backup cannot be made", async () => {
  const { h } = await withFixture(formats.at(-1), { migrationsFolder: migrationsPlus("DROP TABLE events") });
  mkdirSync(`${h.database}.format-${formats.length}.backup`);
  await h.start();
  expect((await h.status()).problems).toMatchObject([{ problem: expect.stringContaining("cannot use the database") }]);
  h.migrationsFolder = undefined;
  await h.restart();
  expect(h.count("events")).toBeGreaterThan(0);
});

it("takes webhooks while an upgrade waits for a lock", async () => {
  const h = await inboxOnly();
  const browser = new Sqlite(h.database);
  await h.stop();
  browser.exec("BEGIN IMMEDIATE");
  h.migrationsFolder = migrationsPlus("ALTER TABLE events ADD COLUMN extra");
  await h.start();
  expect(await h.problems()).toEqual(["database_locked"]);
  expect((await h.send(reviewEvent())).status).toBe(200);

  browser.close();
  await h.run(2 * SECOND);
  expect(h.all("SELECT id, extra FROM events")).toEqual([{ id: 1, extra: null }]);
});

describe("refuses, and leaves untouched", () => {
  it.each([
    ["a text file", (path) => writeFileSync(path, "Dear diary, ".repeat(50)), /is not a listingsd database/],
    [
      "another program's database",
      (path) => new Sqlite(path).exec("CREATE TABLE events (id)").close(),
      /is not a listingsd database/,
    ],
  ])("%s", async (_, create, refusal) => {
    const h = await prepared();
    create(h.database);
    const before = readFileSync(h.database);
    await expect(h.start()).rejects.toThrow(refusal);
    expect(readFileSync(h.database).equals(before)).toBe(true);
    expect(existsSync(`${h.database}.inbox`)).toBe(false);
  });

  it("a database from a newer version, while it keeps webhooks", async () => {
    const { h } = await withFixture(formats.at(-1));
    new Sqlite(h.database).exec("INSERT INTO __drizzle_migrations VALUES (NULL, 'x', 9e12)").close();
    const before = readFileSync(h.database);
    await h.start();
    expect((await h.send(reviewEvent())).status).toBe(200);
    expect((await h.status()).problems[0].problem).toContain("was written by a newer listingsd");
    expect(readFileSync(h.database).equals(before)).toBe(true);
  });
});

it("tells nobody singly of anything old at the upgrade to alerts, and sends what was waiting or unconsidered", async () => {
  const { h } = await withFixture(3);
  const [chat, app] = [await chatServer(), await recorder()];
  const sqlite = new Sqlite(h.database).exec("DELETE FROM deliveries; DELETE FROM destinations; DELETE FROM reads");
  const addBadReview = (id) => {
    const record = JSON.stringify({ id, rating: 1, content: id, date: "2026-03-01T09:00:00Z" });
    sqlite
      .prepare(
        "INSERT INTO reviews (id, location_id, rating, posted_at, responded, synced_at, seen_ms, record) VALUES (?, '7001', 1, '2026-03-01T09:00:00.000Z', 0, '', 0, ?)",
      )
      .run(id, record);
    return sqlite
      .prepare(
        "INSERT INTO changes (changed_at, type, resource_id, location_id, source, record) VALUES ('2026-03-01', 'review.created', ?, '7001', 'webhook', ?)",
      )
      .run(id, record).lastInsertRowid;
  };
  const [, waiting, unconsidered] = ["old", "waiting", "unconsidered"].map(addBadReview);
  const filter = JSON.stringify({ stream: "changes", alerts: ["bad_reviews"], backfill: false });
  const follow = sqlite.prepare(
    "INSERT INTO destinations (name, fingerprint, stream, filter, cursor) VALUES (?, '', 'changes', ?, ?)",
  );
  for (const [name, cursor] of [
    ["ann", waiting],
    ["app", waiting],
    ["ahead", unconsidered],
  ])
    follow.run(name, filter, cursor);
  sqlite
    .exec(`INSERT INTO deliveries (created_at, destination, webhook_id, stream, row_id, type, subject, status, queued_ms, due_ms)
           VALUES ('2026-03-01', 'ann', 'msg_1', 'changes', ${waiting}, 'review.created', 'review waiting', 'pending', 0, 0)`)
    .close();

  const alerts = ["bad_reviews"];
  await h.start({
    destination: [
      chat.reader("ann", { alerts }),
      chat.reader("ahead", { alerts }),
      { name: "app", url: app.url, alerts },
    ],
  });
  await h.run(2 * HOUR);
  expect(app.accepted.map(({ body }) => body.data.resource_id)).toEqual(["unconsidered"]);
  expect(chat.take().sort()).toEqual([
    "ahead: Still open: 3 bad reviews at Harbor Street",
    "ann: New bad review at Harbor Street",
    "ann: New review at Harbor Street",
    "ann: Still open: 2 bad reviews at Harbor Street",
  ]);
});
