import { execFileSync } from "node:child_process";
import { chmodSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import Sqlite from "better-sqlite3";
import { expect, it } from "vitest";
import { openReadOnly } from "../../src/db/open.ts";
import { backUp } from "../../src/maintenance/backups.ts";
import { restore } from "../../src/maintenance/restore.ts";
import { backfilled, MINUTE, temporaryFolder } from "../support/harness.ts";
import { lacks } from "../support/programs.ts";
import { cannotMount, mountDisk } from "../support/small-disk.ts";

it.skipIf(lacks("sqlite3") || cannotMount()).each([
  ['cp "$1" "$2"', ["early"]],
  ['cp "$1" "$2"; cp "$1-wal" "$2-wal"', ["early", "late"]],
  ['sqlite3 "$1" ".backup $2"', ["early", "late"]],
  [`sqlite3 "$1" "VACUUM INTO '$2'"`, ["early", "late"]],
  ['sqlite3 "$1" .dump | sqlite3 "$2"', ["early", "late"]],
])("restores what `%s` made, by a link to a read-only disk", (script, labels) => {
  const [folder, disk] = [temporaryFolder(), mountDisk(16)];
  const live = new Sqlite(`${folder}/live.db`).exec(readFileSync("test/fixtures/format-4.sql", "utf8"));
  live.exec("CREATE TABLE label AS SELECT 'early'; PRAGMA journal_mode = WAL; INSERT INTO label VALUES ('late')");
  execFileSync("sh", ["-c", script, "sh", live.name, `${disk.folder}/copy`]);
  live.close();
  chmodSync(`${disk.folder}/copy`, 0o400);
  disk.makeReadOnly();
  symlinkSync(`${disk.folder}/copy`, `${folder}/link`);

  restore(`${folder}/link`, `${folder}/listingsd.db`);
  expect(readdirSync(folder).sort()).toEqual(["link", "listingsd.db", "listingsd.db.inbox", "live.db"]);
  const restored = openReadOnly(`${folder}/listingsd.db`);
  expect(restored.prepare("SELECT * FROM label").pluck().all()).toEqual(labels);
  expect(restored.pragma("auto_vacuum", { simple: true })).toBe(2);
  restored.close();
});

it("refuses another program's database, even one that drizzle made", () => {
  const folder = temporaryFolder();
  new Sqlite(`${folder}/other.db`).exec("CREATE TABLE __drizzle_migrations AS SELECT 1 AS created_at").close();
  expect(() => restore(`${folder}/other.db`, `${folder}/listingsd.db`)).toThrow("other.db is not a listingsd database");
});

it("keeps a review forgotten though the inbox file has been left behind", async () => {
  const h = await backfilled();
  const { id } = h.account.addReview(h.location, { authorName: "Zoë Quillfeather" });
  await h.run(MINUTE);
  backUp(h.database, `${h.folder}/copy.db`);
  expect(await h.admin("/v1/forget", { review: id, erase: true })).toMatchObject({ erased: true });
  await h.stop();
  for (const suffix of [".inbox", ".inbox-wal"]) rmSync(h.database + suffix, { force: true });
  restore(`${h.folder}/copy.db`, h.database, h.world.clock);
  expect(readFileSync(h.database).includes("Quillfeather")).toBe(false);
});
