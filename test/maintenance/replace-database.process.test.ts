import {
  chownSync,
  copyFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import Sqlite from "better-sqlite3";
import { describe, expect, it } from "vitest";
import { isDamage } from "../../src/lib/errors.ts";
import { backUp } from "../../src/maintenance/backups.ts";
import { overwritePage, PAGE_BYTES } from "../support/damage.ts";
import { eventually, finished, LISTINGSD, launch, site } from "../support/process.ts";
import { lacks } from "../support/programs.ts";

const FIXTURE = readFileSync("test/fixtures/format-2.sql", "utf8");
const KILLED = expect.stringContaining("was ended by SIGKILL");
const RENAME = "?rename,?renameat,?renameat2";

/** Leaves the label in the write-ahead log alone, as a crash would. */
function write(path, label) {
  const sqlite = new Sqlite(`${path}.source`).exec(FIXTURE);
  sqlite.exec(`PRAGMA journal_mode = WAL; CREATE TABLE label AS SELECT '${label}'`);
  rmSync(`${path}-shm`, { force: true });
  for (const suffix of ["", "-wal"]) copyFileSync(`${path}.source${suffix}`, path + suffix);
  sqlite.close();
  rmSync(`${path}.source`);
}

/** The label, and which side of a leap the ids are on. It fails unless the file is whole. */
function stateOf(path) {
  const sqlite = new Sqlite(path, { readonly: true });
  const value = (sql) => sqlite.prepare(sql).pluck().get();
  expect([value("PRAGMA integrity_check"), value("SELECT count(*) > 0 FROM reviews")]).toEqual(["ok", 1]);
  const state = value("SELECT * FROM label") + value("SELECT iif(max(seq) > 1e9, ' leapt', '') FROM sqlite_sequence");
  sqlite.close();
  return state;
}

async function withFiles() {
  const s = await site();
  const backup = `${s.folder}/backup.db`;
  const reset = () => {
    write(s.database, "live");
    write(backup, "backup");
  };
  reset();
  const leftovers = () => readdirSync(s.folder).filter((name) => name.includes(".partial"));
  const under = (wrapper, args) => finished([...wrapper, ...LISTINGSD, ...args], { env: s.env });
  return { ...s, backup, reset, leftovers, under };
}

const inject = (calls, what) => [
  "strace",
  "-f",
  "-o",
  "/dev/null",
  "-e",
  `trace=${calls}`,
  "-e",
  `inject=${calls}:${what}`,
];

describe.each([
  ["backup", (s) => ["backup", s.backup, "--force"], "backup", "backup", "live"],
  ["restore", (s) => ["restore", s.backup], "database", "live", "backup leapt"],
  ["salvage", () => ["restore", "--salvage"], "database", "live", "live leapt"],
])("%s", (name, argsOf, target, before, after) => {
  it.skipIf(lacks("strace"))("leaves the old file or the new one wherever it is killed", async () => {
    const s = await withFiles();
    const killAt = (calls, when = 1) => inject(calls, `signal=KILL:when=${when}`);
    const steps = [
      [killAt("?chmod,?fchmodat"), before],
      [killAt("pwrite64", 10), before],
      ...(target === "database" ? [[killAt("?link,?linkat"), before]] : []),
      [killAt(RENAME), before],
    ];
    for (const [wrapper, expected] of steps) {
      s.reset();
      const { stderr } = await s.under(wrapper, argsOf(s));
      expect([wrapper.at(-1), stderr, stateOf(s[target])]).toEqual([wrapper.at(-1), KILLED, expected]);
    }
    expect(s.leftovers()).not.toEqual([]);

    // Nothing but the order of the calls shows that a power cut would be survived too.
    s.reset();
    const { stderr } = await s.under(["strace", "-f", "-y", "-e", `trace=fsync,${RENAME}`], argsOf(s));
    const calls = stderr.match(/\b(fsync|rename\w*)\(.*/g);
    const renamedAt = calls.findIndex((call) => call.startsWith("rename"));
    expect(calls.slice(0, renamedAt)).toContainEqual(expect.stringContaining(".partial>"));
    expect(calls[renamedAt + 1]).toContain(`<${s.folder}>`);
    expect([stateOf(s[target]), s.leftovers()]).toEqual([after, []]);

    s.reset();
    const killed = await s.under(killAt("fsync", renamedAt + 1), argsOf(s));
    expect([killed.stderr, stateOf(s[target])]).toEqual([KILLED, after]);
  });

  it.skipIf(lacks("strace"))("leaves the old file, and nothing else, on a full disk", async () => {
    const s = await withFiles();
    for (const from of { backup: [20, 40], restore: [5, 20], salvage: [20, 90] }[name]) {
      const { code, stderr } = await s.under(inject("pwrite64", `error=ENOSPC:when=${from}+`), argsOf(s));
      expect(stderr).toContain("has room");
      expect([code, stateOf(s[target]), s.leftovers()]).toEqual([1, before, []]);
    }
  });
});

it.skipIf(lacks("strace"))("upgrades at the next start if it is killed while making its backup", async () => {
  const s = await withFiles();
  const first = await s.serve(inject(RENAME, "signal=KILL"));
  await eventually(() => first.stdout).toEqual(KILLED);
  process.kill(-first.child.pid, "SIGKILL");
  await first.exit;
  expect([stateOf(s.database), s.leftovers().length]).toEqual(["live", 1]);
  await s.serve();
  await eventually(() => s.column("SELECT count(*) > 2 FROM __drizzle_migrations")).toEqual([1]);
  expect([stateOf(`${s.database}.format-2.backup`), s.leftovers()]).toEqual(["live", []]);
});

it.skipIf(lacks("strace")).each([
  ["its backup", false],
  ["the change of format", true],
])("keeps the old format whole if the disk fills during %s, and upgrades later", async (_, hasBackup) => {
  const s = await withFiles();
  const format = () => s.column("SELECT count(*) FROM __drizzle_migrations")[0];
  const onlyIn = hasBackup ? ["-P", `${s.database}-wal`] : [];
  const full = await s.serve([...inject("pwrite64", "error=ENOSPC:when=40+"), ...onlyIn]);
  expect(full.stdout).toContain("has room");
  process.kill(-full.child.pid, "SIGKILL");
  await full.exit;
  expect([stateOf(s.database), format(), existsSync(`${s.database}.format-2.backup`)]).toEqual(["live", 2, hasBackup]);
  await s.serve();
  expect([format() > 2, stateOf(`${s.database}.format-2.backup`), s.leftovers()]).toEqual([true, "live", []]);
});

it("keeps the good copy when one bit of an index has flipped", async () => {
  const s = await withFiles();
  const [page] = s.column("SELECT pageno FROM dbstat WHERE name = 'reviews_location' AND pagetype = 'leaf'");
  const bytes = readFileSync(s.database).subarray((page - 1) * PAGE_BYTES, page * PAGE_BYTES);
  bytes[PAGE_BYTES - 10] ^= 1;
  overwritePage(s.database, page, bytes);
  const { code, stderr } = await s.run("backup", s.backup, "--force");
  expect(stderr).toContain("restore --salvage");
  expect([code, stateOf(s.backup), s.leftovers()]).toEqual([1, "backup", []]);
  expect(() => backUp(s.database, s.backup)).toThrow(expect.toSatisfy(isDamage));
});

it.skipIf(lacks("strace"))("finishes one backup whole while a second to the same name is interrupted", async () => {
  const s = await withFiles();
  const args = ["backup", `${s.folder}/twice.db`, "--force"];
  const first = launch([...inject("?chmod,?fchmodat", "signal=STOP"), ...LISTINGSD, ...args], { env: s.env });
  await eventually(() => s.leftovers().length).toBe(1);
  expect((await s.under(inject("pwrite64", "signal=KILL:when=40"), args)).stderr).toEqual(KILLED);
  process.kill(-first.child.pid, "SIGCONT");
  expect([await first.exit, stateOf(args[1])]).toEqual([0, "live"]);
});

it("never applies an unreadable database's log to the file that replaces it", async () => {
  const s = await withFiles();
  writeFileSync(s.database, Buffer.alloc(statSync(s.database).size, 0xa5));
  expect((await s.run("restore", s.backup)).code).toBe(0);
  expect(stateOf(s.database)).toBe("backup leapt");
});

it.skipIf(process.getuid() !== 0)("leaves the service's files its own under sudo, even when it refuses", async () => {
  const s = await withFiles();
  for (const suffix of ["", "-wal"]) chownSync(s.database + suffix, 1234, 1234);
  const files = () => readdirSync(s.folder).filter((name) => name.startsWith("listingsd.db"));
  const owners = () => [...new Set(files().map((name) => statSync(`${s.folder}/${name}`).uid))];
  const replicator = new Sqlite(s.database).exec("SELECT count(*) FROM events");
  expect((await s.run("restore", s.backup)).stderr).toContain("another program has");
  replicator.close();
  expect(owners()).toEqual([1234]);
  expect((await s.run("restore", s.backup)).code).toBe(0);
  expect((await s.run("restore", "--salvage")).code).toBe(0);
  expect(owners()).toEqual([1234]);
});
