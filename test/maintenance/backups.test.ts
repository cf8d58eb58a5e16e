import { mkdirSync, readdirSync, renameSync, statSync, writeFileSync } from "node:fs";
import Sqlite from "better-sqlite3";
import { expect, it } from "vitest";
import { damage } from "../support/damage.ts";
import { reviewEvent } from "../support/events.ts";
import { DAY, HOUR, inboxOnly, MINUTE, SECOND, temporaryFolder } from "../support/harness.ts";

const FIRST = "listingsd-20260302T100100Z.db";
const nightOf = (day) => `listingsd-202603${day}T024000Z.db`;

/** Started on 2 March at 10:01, with its first copy made. */
async function backingUp(backup = {}, folder = temporaryFolder()) {
  const h = await inboxOnly({ backup: { folder, ...backup }, sweeps: { timezone: "UTC" } });
  await h.run(SECOND);
  return { h, folder, files: () => readdirSync(folder).sort() };
}

it("makes a copy at once and then nightly, and shows the last in status, the page and the metrics", async () => {
  const { h, folder, files } = await backingUp();
  await h.send(reviewEvent({ id: "kept" }));
  await h.run(DAY);
  expect(files()).toEqual([FIRST, nightOf("03")]);

  const file = `${folder}/${nightOf("03")}`;
  const copy = new Sqlite(file, { readonly: true });
  expect(copy.prepare("SELECT body ->> '$.data.interaction.id' FROM events").pluck().all()).toEqual(["kept"]);
  copy.close();
  expect(await h.status()).toMatchObject({
    problems: [],
    warnings: [],
    backup: {
      last: { file, at: "2026-03-03T02:40:00.000Z", bytes: statSync(file).size },
      next_at: "2026-03-04T02:40:00.000Z",
    },
  });
  expect(await (await h.fetchAdmin("/?page=service")).text()).toContain(file);
  expect(await (await h.fetchAdmin("/metrics")).text()).toContain(
    `listingsd_backup_success_timestamp_seconds ${Date.parse("2026-03-03T02:40:00Z") / 1000}`,
  );
});

it("keeps the newest, and removes no file that it did not make, however it is named", async () => {
  const folder = temporaryFolder();
  const others = ["listingsd-20250101T024000Z.db", "notes.txt"];
  for (const name of others) writeFileSync(`${folder}/${name}`, "someone else's");
  const { h, files } = await backingUp({ keep: 2 }, folder);
  await h.run(3 * DAY);
  expect(files()).toEqual([...others, nightOf("04"), nightOf("05")].sort());
});

it("makes up once for the nights that it was off, and not for a mere restart", async () => {
  const { h, files } = await backingUp();
  await h.restart();
  await h.run(MINUTE);
  expect(files()).toEqual([FIRST]);

  await h.stop();
  await h.run(3 * DAY);
  await h.start();
  await h.run(HOUR);
  expect(files()).toEqual([FIRST, expect.stringMatching(/^listingsd-20260305T10/)]);
});

it("names a missing folder, does not create it, goes on receiving, and tries again at a reload", async () => {
  const { h, folder, files } = await backingUp({}, `${temporaryFolder()}/unmounted`);
  expect(await h.status()).toMatchObject({
    problems: [
      {
        code: "backup_failed",
        problem: expect.stringContaining(`there is no folder ${folder}`),
        remedy: expect.stringContaining("listingsd reload"),
      },
    ],
    warnings: [{ code: "no_backup" }],
    backup: { last: null },
  });
  expect((await h.send(reviewEvent({ id: "r" }))).status).toBe(200);

  mkdirSync(folder);
  await h.reload();
  await h.run(SECOND);
  expect(files()).toHaveLength(1);
  expect(await h.status()).toMatchObject({ problems: [], warnings: [] });
});

it("still knows its own copies after their drive was away for a night", async () => {
  const { h, folder, files } = await backingUp({ keep: 1 });
  const away = `${temporaryFolder()}/away`;
  renameSync(folder, away);
  await h.run(DAY);
  renameSync(away, folder);
  await h.run(HOUR);
  expect(files()).toEqual(["listingsd-20260303T104000Z.db"]);
});

it("removes nothing while the folder is full, and tries again each hour", async () => {
  const { h, files } = await backingUp({ keep: 1 });
  h.world.jobFaults.set("addCopy", new Error("database or disk is full"));
  await h.run(DAY);
  expect(files()).toEqual([FIRST]);
  expect(await h.status()).toMatchObject({
    problems: [{ code: "backup_failed", problem: expect.stringContaining("full") }],
    warnings: [{ code: "no_backup", problem: expect.stringContaining("The last good backup") }],
  });

  h.world.jobFaults.clear();
  await h.run(HOUR);
  expect(files()).toEqual(["listingsd-20260303T104000Z.db"]);
  expect(await h.problems()).toEqual([]);
});

it("keeps the last good copy of a database that is since damaged, and names it as the way back", async () => {
  const { h, folder, files } = await backingUp({ keep: 1 });
  await h.stop();
  damage(h.database, "reviews");
  await h.start();
  await h.run(DAY);
  expect(files()).toEqual([FIRST]);
  expect((await h.status()).problems).toMatchObject([
    { code: "database_damaged", remedy: expect.stringContaining(`listingsd restore ${folder}/${FIRST}`) },
  ]);
});

it("warns when a week of history has no backup, unless the schedule is off", async () => {
  const h = await inboxOnly();
  await h.send(reviewEvent({ id: "r" }));
  expect(await h.warnings()).toEqual([]);
  await h.run(7 * DAY + HOUR);
  expect(await h.warnings()).toEqual(["no_backup"]);
  await h.reload({ backup: { schedule: "off" } });
  expect(await h.warnings()).toEqual([]);
});
