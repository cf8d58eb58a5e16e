import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import Sqlite from "better-sqlite3";
import { expect, it } from "vitest";
import { backUp } from "../../src/maintenance/backups.ts";
import { restore } from "../../src/maintenance/restore.ts";
import { salvage } from "../../src/maintenance/salvage.ts";
import { Random } from "../../src/sandbox/provider/random.ts";
import { damage, overwritePage, PAGE_BYTES } from "../support/damage.ts";
import { recorder } from "../support/destination.ts";
import { backfilled, HOUR, inboxOnly, MINUTE, prepared, SECOND } from "../support/harness.ts";
import { site } from "../support/process.ts";

const FIXTURES = readdirSync("test/fixtures").filter((file) => file.startsWith("format-"));
const outcomeOf = ({ tables }, name) => tables.find(({ table }) => table === name);

function write(path, fixture, sql = "") {
  new Sqlite(path).exec(`${readFileSync(`test/fixtures/${fixture}`, "utf8")}; ${sql}`).close();
}

it.each([1, 2, 3, 4])("survives random pages being overwritten, with seed %i", async (seed) => {
  const h = await backfilled({ seed, account: { locations: 2, reviews: 120 }, settings: {} });
  // Only a review of the last week could be taken for news.
  for (let count = 0; count < 30; count++) h.account.addReview(h.account.locations.get(7001));
  await h.run(5 * MINUTE);
  const tables = h.column("SELECT name FROM sqlite_schema WHERE type = 'table'");
  const before = Object.fromEntries(tables.map((table) => [table, h.count(table)]));
  const schemaPages = h.column("SELECT pageno FROM dbstat WHERE name = 'sqlite_schema'");
  const [head, events] = [h.value("SELECT max(id) FROM changes"), h.column("SELECT token FROM events ORDER BY 1")];
  await h.stop();

  // The list of tables is harmed on purpose or not at all, as losing its start leaves the file past saving.
  if (seed === 4) damage(h.database, "sqlite_schema", 1);
  const random = new Random(`pages ${seed}`);
  const pages = statSync(h.database).size / PAGE_BYTES;
  for (let count = 0; count < 20; count++) {
    const page = 2 + random.below(pages - 1);
    const noise = Buffer.from(Array.from({ length: PAGE_BYTES }, () => random.below(256)));
    if (!schemaPages.includes(page)) overwritePage(h.database, page, count % 2 ? noise : noise.fill(0));
  }
  const damaged = readFileSync(h.database);
  const salvaged = salvage(h.database);
  expect(readFileSync(salvaged.keptAs).equals(damaged)).toBe(true);
  expect(salvaged.tables.some(({ lost }) => lost !== 0)).toBe(true);
  expect(salvaged.isSchemaWhole).toBe(seed !== 4);
  for (const { table, saved, lost } of salvaged.tables.filter(({ lost }) => lost !== null))
    expect([table, saved + lost]).toEqual([table, before[table]]);

  await h.start();
  expect(h.value("PRAGMA integrity_check")).toBe("ok");
  await h.run(2 * HOUR);
  expect(h.differences()).toEqual([]);
  expect(await h.problems()).toEqual([]);
  expect(h.column("SELECT token FROM events ORDER BY 1")).toEqual(events);
  expect(h.count("changes WHERE id > ? AND type = 'review.created' AND source <> 'backfill'", head)).toBe(0);
  expect(h.count("changes WHERE id BETWEEN ? AND 1e9", head + 1)).toBe(0);
  expect((await h.fetchAdmin(`/v1/changes?after=${head}`)).status).toBe(410);

  h.forget();
  h.account.addReview(h.account.locations.get(7001));
  await h.run(5 * MINUTE);
  expect(h.news()).toContain("review.created webhook");
});

it.each(FIXTURES)("salvages %s, even with its record of migrations lost", async (fixture) => {
  const h = await prepared({ settings: { provider: { key: "" } } });
  write(h.database, fixture);
  damage(h.database, "__drizzle_migrations");
  const salvaged = salvage(h.database);
  expect(salvaged.tables.filter(({ lost }) => lost !== 0)).toEqual([]);
  await h.start();
  expect(h.count("reviews")).toBeGreaterThan(0);
  expect(h.count("reviews")).toBe(outcomeOf(salvaged, "reviews").saved);
  expect(h.count("__drizzle_migrations")).toBe(FIXTURES.length);
});

it("keeps what the owner added, value for value", async () => {
  const h = await inboxOnly();
  h.db.exec(`
    CREATE TABLE "my notes" (id INTEGER PRIMARY KEY AUTOINCREMENT, value, twice AS (id * 2), review REFERENCES reviews);
    INSERT INTO "my notes" (id, value) VALUES (-5, 9007199254740993), (1, 1.0), (2, x'00ff'), (3, 7), (50, 'gone');
    DELETE FROM "my notes" WHERE id = 50;
    CREATE TABLE tags (name TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TRIGGER tagging AFTER INSERT ON "my notes" BEGIN INSERT INTO tags VALUES (new.id); END;
    INSERT INTO tags VALUES ('kept');
    CREATE VIRTUAL TABLE search USING fts5(words);
    INSERT INTO search VALUES ('fresh bread');
    CREATE VIEW my_view AS SELECT * FROM tags;
    CREATE INDEX my_index ON reviews (rating);
    ALTER TABLE tallies ADD COLUMN mine;
    INSERT INTO tallies VALUES ('2026-03-02T10', 'mine', 1, 'added');
    CREATE TABLE positive (n CHECK (n > 0));
    PRAGMA ignore_check_constraints = ON;
    INSERT INTO positive VALUES (1), (-1);`);
  const contents = () =>
    [
      `SELECT id, quote(value), twice FROM "my notes"`,
      "SELECT * FROM my_view",
      "SELECT * FROM search('bread')",
      "SELECT mine FROM tallies WHERE name = 'mine'",
      "SELECT seq FROM sqlite_sequence WHERE name = 'my notes'",
      "SELECT type, name FROM sqlite_schema ORDER BY name",
    ].map((sql) => h.all(sql));
  const before = contents();
  await h.stop();
  const salvaged = salvage(h.database);
  await h.start();
  expect(contents()).toEqual(before);
  expect(outcomeOf(salvaged, "positive")).toMatchObject({ saved: 1, lost: 1 });
});

it.each(["deliveries", "changes", "destinations"])("goes on delivering after losing part of %s", async (table) => {
  const destination = await recorder();
  const h = await backfilled({ settings: { destination: [{ name: "app", url: destination.url }] } });
  destination.respond = () => 503;
  const [review] = h.account.reviews.at(7001);
  h.db.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60)
    INSERT INTO changes (changed_at, type, resource_id, source, record)
    SELECT '2026-03-02T10:05:00.000Z', 'review.updated', '${review.id}', 'webhook', '{}' FROM n`);
  await h.restart();
  await h.run(10 * SECOND);
  expect(h.count("deliveries WHERE status = 'pending'")).toBe(60);
  await h.stop();
  damage(h.database, table, table === "changes" ? 1 : 0);
  expect(outcomeOf(salvage(h.database), table).lost).not.toBe(0);

  destination.respond = null;
  await h.start();
  await h.run(HOUR);
  const added = h.account.addReview(h.account.locations.get(7001));
  await h.run(5 * MINUTE);
  expect(h.count("deliveries WHERE status = 'pending'")).toBe(0);
  expect(destination.accepted.some(({ text }) => text.includes(added.id))).toBe(true);
});

it("gives out no id twice when one backup is restored again and again", async () => {
  const h = await inboxOnly();
  const backup = `${h.folder}/backup.db`;
  backUp(h.database, backup);
  let highest = 0;
  for (const round of [1, 2, 3]) {
    await h.send({ event: `campaign.round${round}` });
    await h.run(SECOND);
    expect(h.value("SELECT min(id) FROM events")).toBeGreaterThan(highest);
    highest = h.value("SELECT max(id) FROM events");
    await h.stop();
    if (round === 2) overwritePage(h.database, 1);
    restore(backup, h.database);
    await h.start();
    expect((await h.fetchAdmin(`/v1/events?after=${highest}`)).status).toBe(410);
  }
});

it("says what it saved and lost, and names the newest backup when the file is past saving", async () => {
  const s = await site();
  write(s.database, FIXTURES.at(-1));
  const [reviews] = s.column("SELECT count(*) FROM reviews");
  damage(s.database, "reviews");
  damage(s.database, "changes");
  const { stdout } = await s.run("restore", "--salvage");
  const [, saved, lost] = /^reviews +(\d+) +([1-9]\d*)$/m.exec(stdout);
  expect(Number(saved) + Number(lost)).toBe(reviews);
  expect(stdout).toMatch(/^changes +\d+ +some: cannot be counted$/m);
  expect(existsSync(/damaged file is now (.*)\.$/m.exec(stdout)[1])).toBe(true);

  overwritePage(s.database, 1);
  const ruined = readFileSync(s.database);
  expect((await s.run("restore", "--salvage")).stderr).toMatch(/past saving.*no backup was found/);
  mkdirSync(`${s.folder}/copies`);
  for (const day of ["01", "02"]) writeFileSync(`${s.folder}/copies/listingsd-202603${day}T000000Z.db`, "");
  s.configure({ backup: { folder: "copies" } });
  const { code, stderr } = await s.run("restore", "--salvage");
  expect(stderr).toContain(`listingsd restore ${s.folder}/copies/listingsd-20260302T000000Z.db`);
  expect([code, readFileSync(s.database).equals(ruined)]).toEqual([1, true]);
});
