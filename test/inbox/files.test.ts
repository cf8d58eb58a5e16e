// What people, and failing disks, do to the files under the service.

import {
  copyFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import Sqlite from "better-sqlite3";
import { describe, expect, it } from "vitest";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { damage } from "../support/damage.ts";
import { recorder } from "../support/destination.ts";
import { reviewEvent, STORED_IDS } from "../support/events.ts";
import { backfilled, DAY, HOUR, inboxOnly, MINUTE, prepared, SECOND } from "../support/harness.ts";

const numbered = (count, prefix = "r") => Array.from({ length: count }, (_, index) => `${prefix}${index}`);

async function sendAll(h, ids, content = "Fine.") {
  for (const id of ids) expect((await h.send(reviewEvent({ id, content }))).status).toBe(200);
}

function backUp(h) {
  const path = `${h.folder}/backup.db`;
  h.db.prepare("VACUUM INTO ?").run(path);
  return path;
}

function removeDatabase(h) {
  for (const suffix of ["", "-wal", "-shm"]) rmSync(h.database + suffix, { force: true });
}

describe("while serving", () => {
  it.each([
    ["removed", (h) => rmSync(h.database)],
    ["moved", (h) => renameSync(h.database, `${h.folder}/moved.db`)],
    ["replaced by a backup", (h, backup) => renameSync(backup, h.database)],
    ["without its log", (h) => ["-wal", "-shm"].map((suffix) => rmSync(h.database + suffix))],
    [
      "removed with every file beside it",
      (h) => [removeDatabase(h), ...["", "-wal"].map((end) => rmSync(`${h.database}.inbox${end}`))],
    ],
  ])("a database that is %s loses no event, and status says so until a reload", async (_, act) => {
    const h = await inboxOnly();
    await sendAll(h, ["first"]);
    const backup = backUp(h);
    await sendAll(h, ["second"]);
    await h.run(SECOND);
    h.db.close();
    act(h, backup);
    await sendAll(h, numbered(20));
    await h.run(5 * SECOND);

    h.reopen();
    expect(h.column(STORED_IDS)).toEqual(["first", "second", ...numbered(20)]);
    expect([h.value("PRAGMA integrity_check"), await h.problems()]).toEqual(["ok", ["database_replaced"]]);
    expect(await h.warnings()).not.toContain("workers_replaced");
    await h.restart();
    expect(await h.problems()).toEqual(["database_replaced"]);
    await h.reload();
    expect(await h.problems()).toEqual([]);
  });

  it("a token file that is removed with the database is written again, so that status can say what happened", async () => {
    const h = await inboxOnly({ admin: { token: "" } });
    const token = readFileSync(`${h.database}.token`, "utf8");
    removeDatabase(h);
    rmSync(`${h.database}.token`);
    await sendAll(h, ["a"]);
    await h.run(5 * SECOND);
    expect(readFileSync(`${h.database}.token`, "utf8")).toBe(token);
  });
});

describe.each([
  ["restored from an older copy", (h, backup) => copyFileSync(backup, h.database)],
  ["removed", removeDatabase],
])("a database that was %s", (_, act) => {
  it("gets its events back once, under ids far ahead, and only programs get the events again", async () => {
    const [app, eventChat, changeChat] = [await recorder(), await recorder(), await recorder()];
    const destination = [
      { name: "app", url: app.url, stream: "events" },
      { name: "events", type: "slack", url: eventChat.url, stream: "events" },
      { name: "changes", type: "slack", url: changeChat.url, match: ["review.*", "listing.*"] },
    ];
    const h = await backfilled({ settings: { destination } });
    const backup = backUp(h);
    const { id } = h.account.addReview(h.location, { rating: 1 });
    h.account.submit(h.location, SITES[1], "No website.");
    await h.run(DAY);
    const events = "SELECT received_at, body FROM events ORDER BY id";
    const [before, highest] = [h.all(events), h.value("SELECT max(id) FROM changes")];
    await h.stop();

    act(h, backup);
    await h.start();
    await h.run(HOUR);
    await h.restart();
    await h.run(HOUR);
    expect([h.all(events), h.differences()]).toEqual([before, []]);
    expect(h.value("SELECT id FROM changes WHERE resource_id = ?", id)).toBeGreaterThan(1e9);
    expect(await h.admin(`/v1/changes?after=${highest}`)).toMatchObject({ status: 410 });
    // Who had been told of the two open alerts was lost with the database, so those are told once more.
    expect([eventChat.accepted.length, changeChat.accepted.length]).toEqual([2, 4]);
    const webhookIds = app.accepted.map(({ headers }) => headers["webhook-id"]);
    expect([webhookIds.length, new Set(webhookIds).size]).toEqual([4, 2]);

    h.account.addReview(h.location, { rating: 5 });
    await h.run(MINUTE);
    expect([eventChat.accepted.length, changeChat.accepted.length]).toEqual([3, 5]);
  });
});

it("keeps moved events for two days, and those not yet moved for ever", async () => {
  const h = await inboxOnly();
  await sendAll(h, ["old"]);
  await h.run(2 * DAY + HOUR);
  await sendAll(h, ["recent"]);
  await h.restart({ provider: { plan: "gold" } });
  await sendAll(h, ["waiting"]);
  h.world.step(30 * DAY);
  await h.stop();
  removeDatabase(h);
  await h.start({ provider: { key: "" } });
  await h.run(SECOND);
  expect(h.column(STORED_IDS)).toEqual(["recent", "waiting"]);
});

it("keeps the inbox file near 100 MB, by dropping the oldest moved events", async () => {
  const h = await inboxOnly({ retention: { events: "1h" } });
  const ids = numbered(130);
  for (const id of ids) {
    await sendAll(h, [id], "x".repeat(1_000_000));
    expect(statSync(`${h.database}.inbox`).size).toBeLessThan(106e6);
  }
  await h.run(2 * HOUR);
  await h.stop();
  const inbox = new Sqlite(`${h.database}.inbox`);
  const kept = inbox.prepare("SELECT CAST(bytes AS TEXT) ->> '$.data.interaction.id' FROM inbox").pluck().all();
  inbox.close();
  expect(kept.length).toBeGreaterThan(95);
  expect(kept).toEqual(ids.slice(-kept.length));
});

it("keeps webhooks and names the damage when a page of old events is overwritten", async () => {
  const h = await inboxOnly();
  await sendAll(h, numbered(100));
  await h.run(30 * DAY);
  await h.stop();
  damage(h.database, "events", 0.1);
  await h.start();
  await sendAll(h, ["new"]);
  await h.run(MINUTE);
  expect(h.value("SELECT body ->> '$.data.interaction.id' FROM events ORDER BY id DESC LIMIT 1")).toBe("new");
  expect(await h.problems()).toEqual(["database_damaged"]);
});

describe("a damaged inbox file", () => {
  it.each([
    ["one page", (path) => damage(path, "inbox", 0.5), 80],
    ["every page", (path) => writeFileSync(path, "not a database ".repeat(999)), 0],
  ])("with %s overwritten is set aside and named, and what can be read is kept", async (_, spoil, atLeast) => {
    const h = await inboxOnly();
    await h.restart({ provider: { plan: "gold" } });
    await sendAll(h, numbered(100));
    await h.stop();
    spoil(`${h.database}.inbox`);
    await h.start({ provider: { key: "" } });
    await sendAll(h, ["new"]);
    await h.run(MINUTE);

    const stored = h.column(STORED_IDS);
    expect(stored).toEqual([...numbered(100).filter((id) => stored.includes(id)), "new"]);
    expect(stored.length).toBeGreaterThan(atLeast);
    await h.restart();
    const aside = readdirSync(h.folder).find((name) => /\.inbox\.damaged-\d+$/.test(name));
    expect((await h.status()).problems).toMatchObject([
      { code: "inbox_damaged", problem: expect.stringContaining(aside) },
    ]);
  });
});

describe("a spill file of the released version", () => {
  async function withSpill(ids) {
    const h = await prepared({ settings: { provider: { key: "" } } });
    new Sqlite(h.database).exec(readFileSync("test/fixtures/format-2.sql", "utf8")).close();
    const spill = new Sqlite(`${h.database}.spill`).exec(`PRAGMA journal_mode = WAL;
      CREATE TABLE spilled (id INTEGER PRIMARY KEY, token TEXT NOT NULL, received_ms INTEGER NOT NULL, bytes BLOB NOT NULL)`);
    const insert = spill.prepare("INSERT INTO spilled (token, received_ms, bytes) VALUES (?, 1772445600000, ?)");
    for (const id of ids) insert.run(`token-${id}`, Buffer.from(JSON.stringify(reviewEvent({ id }))));
    spill.close();
    return h;
  }
  const added = (h) => h.column(STORED_IDS).filter((id) => /^(r\d|new)/.test(id));

  it("is emptied ahead of new events, less the batch that had already been moved", async () => {
    const h = await withSpill(numbered(5));
    new Sqlite(h.database).exec(`INSERT INTO state VALUES ('spill_moved', '"token-r1"')`).close();
    await h.start();
    await sendAll(h, ["new"]);
    expect([added(h), existsSync(`${h.database}.spill`)]).toEqual([["r2", "r3", "r4", "new"], false]);
  });

  it("that another program holds has webhooks wait until it is let go", async () => {
    const h = await withSpill(["r0"]);
    const older = new Sqlite(`${h.database}.spill`).exec("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT");
    await h.start();
    await sendAll(h, ["new"]);
    expect(await h.problems()).toEqual(["database_locked"]);
    older.close();
    await h.run(MINUTE);
    h.reopen();
    expect(added(h)).toEqual(["r0", "new"]);
  });

  it("is set aside and named if it is damaged, and what can be read of it is kept", async () => {
    const h = await withSpill(numbered(100));
    damage(`${h.database}.spill`, "spilled", 0.5);
    await h.start();
    await sendAll(h, ["new"]);
    expect(added(h).length).toBeGreaterThan(80);
    expect(added(h).slice(-2)).toEqual(["r99", "new"]);
    expect((await h.status()).problems).toContainEqual(
      expect.objectContaining({ code: "inbox_damaged", problem: expect.stringContaining(".spill.damaged-") }),
    );
  });
});
