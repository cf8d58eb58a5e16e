import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import Sqlite from "better-sqlite3";
import { describe, expect, it } from "vitest";
import { sizeOf } from "../../src/lib/files.ts";
import { reviewEvent } from "../support/events.ts";
import { eventually, finished, LISTINGSD, site } from "../support/process.ts";
import { lacks } from "../support/programs.ts";
import { cannotMount, mountDisk } from "../support/small-disk.ts";
import { tracesIn } from "../support/traces.ts";

const TO_FREE = /too little room .* free at least (\d+) MB/;
const SLOWLY =
  "strace -f --seccomp-bpf -o /dev/null -e trace=pwrite64,pread64 -e inject=pwrite64,pread64:delay_exit=1000".split(
    " ",
  );
const SORT = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200000)
              SELECT i, zeroblob(1000) FROM n ORDER BY random()`;

/** A database of about 10 MB, on a disk of 100. */
async function onSmallDisk(format = 5) {
  const disk = mountDisk(100);
  const s = await site({ database: `${disk.folder}/listingsd.db` });
  const sqlite = new Sqlite(s.database).exec(readFileSync(`test/fixtures/format-${format}.sql`, "utf8"));
  sqlite.exec(`CREATE TABLE mine AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500)
               SELECT randomblob(3900) FROM n`);
  sqlite.prepare("VACUUM INTO ?").run(`${s.folder}/backup.db`);
  sqlite.close();
  function expectWhole() {
    expect(readdirSync(disk.folder).filter((name) => name.includes(".partial"))).toEqual([]);
    expect([...s.column("PRAGMA integrity_check"), ...s.column("SELECT count(*) FROM mine")]).toEqual(["ok", 2500]);
    expect(sizeOf(`${s.database}-wal`)).toBeLessThan(1e6);
  }
  async function shrinkOnceWriting() {
    const before = disk.free();
    await eventually(disk.free).toBeLessThan(before - 2e6);
    disk.leaveFree(45e6);
  }
  return { ...s, disk, expectWhole, shrinkOnceWriting };
}

const forget = (s) => ["forget", "--review", s.column("SELECT id FROM reviews")[0], "--yes"];

describe.skipIf(cannotMount())("on a small disk", () => {
  describe.each([
    ["backup", (s) => ["backup", `${s.disk.folder}/copy.db`]],
    ["restore", (s) => ["restore", `${s.folder}/backup.db`]],
    ["salvage", () => ["restore", "--salvage"]],
    ["forget", forget],
  ])("%s", (_, argsOf) => {
    it("says first how much to free, which is enough", async () => {
      const s = await onSmallDisk();
      s.disk.leaveFree(56e6);
      const { code, stderr } = await s.run(...argsOf(s));
      expect([code, stderr]).toEqual([1, expect.stringMatching(TO_FREE)]);
      s.expectWhole();
      s.disk.leaveFree(56e6 + 1e6 * Number(TO_FREE.exec(stderr)[1]) + 0.5e6);
      expect(await s.run(...argsOf(s))).toMatchObject({ code: 0, stderr: "" });
    });

    it.skipIf(lacks("strace"))("stops if the room shrinks while it runs", async () => {
      const s = await onSmallDisk();
      const running = finished([...SLOWLY, ...LISTINGSD, ...argsOf(s)], { env: s.env });
      await s.shrinkOnceWriting();
      expect(await running).toMatchObject({ code: 1, stderr: expect.stringMatching(TO_FREE) });
      s.expectWhole();
    });
  });

  it("goes on receiving while forget, a scheduled backup and a large sort do without", async () => {
    const s = await onSmallDisk();
    const folder = `${s.disk.folder}/backups`;
    mkdirSync(folder);
    s.configure({ backup: { folder } });
    s.disk.leaveFree(58e6);
    await s.serve();
    expect((await s.send(reviewEvent({ id: "private", content: "A secret." }))).status).toBe(200);
    await eventually(async () => (await s.json("status")).backup?.error).toMatch(TO_FREE);
    expect((await s.run("query", SORT, "--csv")).stderr).toMatch(TO_FREE);
    expect((await s.run("forget", "--review", "private", "--yes")).stderr).toMatch(TO_FREE);
    expect([readdirSync(folder), s.column("SELECT id FROM forgotten_reviews WHERE id = 'private'")]).toEqual([[], []]);
    expect((await s.send(reviewEvent())).status).toBe(200);

    s.disk.leaveFree(80e6);
    expect((await s.run("forget", "--review", "private", "--yes")).code).toBe(0);
    expect(tracesIn(s.database, /A secret/)).toEqual([]);
  });

  it.skipIf(lacks("strace"))("puts off an upgrade, goes on receiving, and upgrades once there is room", async () => {
    const s = await onSmallDisk(2);
    const shrunk = s.shrinkOnceWriting();
    const service = await s.serve(SLOWLY);
    await shrunk;
    await eventually(() => service.stdout).toMatch(TO_FREE);
    expect((await s.send(reviewEvent())).status).toBe(200);
    process.kill(-service.child.pid, "SIGKILL");
    await service.exit;
    s.expectWhole();
    expect(s.column("SELECT count(*) FROM __drizzle_migrations")).toEqual([2]);

    s.disk.leaveFree(80e6);
    await s.serve();
    await eventually(() => s.column("SELECT count(*) > 2 FROM __drizzle_migrations")).toEqual([1]);
  });
});
