// The one way in which a database file is made or replaced. Whenever it stops, the path holds the old file or the new.

import { randomBytes } from "node:crypto";
import { chmodSync, existsSync, linkSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import Sqlite, { type Database } from "better-sqlite3";
import { DAY } from "./clock.ts";
import { DamagedFile, damageIn, openDamaged } from "./damaged-sqlite.ts";
import { codeOf } from "./errors.ts";
import { giveToOwnerOf, syncToDisk } from "./files.ts";

const MODE = 0o640;
/** SQLite applies these to whatever file has the name that they are named after. */
const JOURNALS = ["-wal", "-journal"];
const COMPANIONS = [...JOURNALS, "-shm"];
const STAGED_NAME = /\.listingsd-(\d+)-[0-9a-f]{8}\.partial(-wal|-journal|-shm)?$/;

/** Has `build` fill an empty file beside `target`, verifies it and renames it. The old file stays as `keepAs`, if given. */
export function putInPlace<Result>(target: string, build: (staged: string) => Result, keepAs?: string): Result {
  const folder = dirname(target);
  const staged = `${target}.listingsd-${process.pid}-${randomBytes(4).toString("hex")}.partial`;
  removeAbandoned(folder);
  try {
    writeFileSync(staged, "", { flag: "wx", mode: MODE });
    chmodSync(staged, MODE);
    const result = build(staged);
    verify(staged);
    giveToOwnerOf(target, staged);
    syncToDisk(staged);
    retire(target, keepAs);
    syncToDisk(folder);
    renameSync(staged, target);
    syncToDisk(folder);
    return result;
  } finally {
    for (const suffix of [...COMPANIONS, ""]) rmSync(staged + suffix, { force: true });
  }
}

function verify(path: string): void {
  const sqlite = new Sqlite(path, { fileMustExist: true });
  try {
    const finding = damageIn(sqlite);
    if (finding) throw new DamagedFile(`the new file is damaged: ${finding}`);
  } finally {
    sqlite.close();
  }
}

/** Leaves the old file at its path, with nothing beside it that SQLite could apply to the new one. */
function retire(target: string, keepAs: string | undefined): void {
  const present = (suffixes: string[]): string[] => suffixes.filter((suffix) => existsSync(target + suffix));
  if (present(JOURNALS).length > 0) foldInJournal(target);
  if (keepAs) for (const suffix of present(["", ...JOURNALS])) linkSync(target + suffix, keepAs + suffix);
  for (const suffix of present(COMPANIONS)) rmSync(target + suffix);
}

function foldInJournal(path: string): void {
  let sqlite: Database | undefined;
  try {
    sqlite = openDamaged(path);
    sqlite.pragma("locking_mode = EXCLUSIVE");
    sqlite.pragma("wal_checkpoint(TRUNCATE)");
  } catch (error) {
    // A sound file would be left without its latest rows. One that is lost or unreadable has nothing more to lose.
    if (/^SQLITE_(BUSY|FULL|IOERR_(WRITE|FSYNC))/.test(codeOf(error))) throw error;
  } finally {
    sqlite?.close();
  }
}

function removeAbandoned(folder: string): void {
  for (const name of readdirSync(folder)) {
    const pid = Number(STAGED_NAME.exec(name)?.[1]);
    if (!pid) continue;
    const path = join(folder, name);
    try {
      // Age counts too, since a dead process's id is given out again.
      if (!isRunning(pid) || statSync(path).mtimeMs < Date.now() - DAY) rmSync(path);
    } catch {
      // Another user's leftover in a shared folder is no reason to fail.
    }
  }
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) !== "ESRCH";
  }
}
