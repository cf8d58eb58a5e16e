// Puts another database in the live one's place: keeps others out, keeps the old file, and keeps the ids rising.

import { accessSync, chmodSync, constants, copyFileSync, existsSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import Sqlite, { type Database } from "better-sqlite3";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { DamageNote } from "../db/damage-note.ts";
import { inboxPathOf, notOurs } from "../db/files.ts";
import { forgottenIn } from "../db/forgotten.ts";
import { hasOurMigrations, MIGRATIONS, versionOf } from "../db/migrations.ts";
import { markAsOurs, requireFile, rewrite } from "../db/open.ts";
import { LOGS } from "../db/schema.ts";
import { Store } from "../db/store.ts";
import { InboxFile, InboxInUse } from "../inbox/inbox-file.ts";
import { type Clock, systemClock } from "../lib/clock.ts";
import { damageIn, openDamaged, readableRows, requireSound } from "../lib/damaged-sqlite.ts";
import { codeOf, isDamage, isLocked, messageOf, OperatorError } from "../lib/errors.ts";
import { giveToOwnerOf, realPath, sizeOf, useAndClose } from "../lib/files.ts";
import { replaceFile } from "../lib/replace-file.ts";
import { requireRoom } from "../lib/room.ts";
import { leapAhead } from "./continuity.ts";
import { forgetAgain } from "./erasure/database.ts";

/** Puts a backup in the database's place. Returns where the old file is kept, if there was one. */
export function restore(backupPath: string, databasePath: string, clock: Clock = systemClock): string | null {
  requireFile(backupPath, "backup");
  return replaceDatabase(realPath(databasePath), "before-restore", clock, (staged) => {
    copyFiles(realPath(backupPath), staged);
    useAndClose(new Sqlite(staged), (copy) => adopt(copy, backupPath));
  }).keptAs;
}

/** SQLite never opens the backup itself. It would need to write beside it, which a read-only folder does not allow. */
function copyFiles(backup: string, staged: string): void {
  const suffixes = ["", "-wal", "-journal"].filter((suffix) => existsSync(backup + suffix));
  const bytes = suffixes.reduce((sum, suffix) => sum + sizeOf(backup + suffix), 0);
  requireRoomToReplace(staged, bytes);
  for (const suffix of suffixes) {
    try {
      accessSync(backup + suffix, constants.R_OK);
    } catch {
      throw new OperatorError(`cannot read ${backup + suffix}: check your permissions`);
    }
    copyFileSync(backup + suffix, staged + suffix);
    // The mode is copied too, and a backup's is often read-only.
    chmodSync(staged + suffix, 0o640);
  }
}

/** Checks the copy of a backup, and gives it back whatever the tool that made it has left out. */
function adopt(copy: Database, backupPath: string): void {
  const damaged = (finding: string): OperatorError =>
    new OperatorError(`${backupPath} is damaged (${finding}): restore an earlier backup`);
  try {
    // This folds in a write-ahead log that came with it.
    copy.pragma("journal_mode = DELETE");
    if (hasOurMigrations(copy)) markAsOurs(copy);
    const { applied } = versionOf(copy, MIGRATIONS, backupPath);
    if (applied === 0) throw new OperatorError(`${backupPath} is empty: name a listingsd backup`);
  } catch (error) {
    if (codeOf(error) === "SQLITE_NOTADB") throw notOurs(backupPath);
    throw isDamage(error) ? damaged("its list of tables cannot be read") : error;
  }
  const finding = damageIn(copy);
  if (finding) throw damaged(finding);
  // A file that was made without `auto_vacuum` takes it up only when it is rewritten.
  if (copy.pragma("auto_vacuum", { simple: true }) === 0) rewrite(copy);
}

/** The new file may then have to be rewritten, to erase a review or to take up `auto_vacuum`, so a refusal allows for that. */
export function requireRoomToReplace(staged: string, bytes: number): void {
  requireRoom(dirname(staged), bytes, 3 * bytes);
}

interface Replaced<Result> {
  /** Where the old file now is. Null if there was none. */
  keptAs: string | null;
  result: Result;
}

/** Puts the database that `build` makes at `path`, and keeps the old file as `<path>.<label>-<time>`. */
export function replaceDatabase<Result>(
  path: string,
  label: string,
  clock: Clock,
  build: (staged: string) => Result,
): Replaced<Result> {
  const keepAs = `${path}.${label}-${clock.now()}`;
  const hadFile = existsSync(path);
  const ownedLike = hadFile ? path : dirname(path);
  let lock: InboxFile | undefined;
  try {
    lock = lockOutService(path, ownedLike, clock);
    refuseInUse(path);
    const highestSeen = Math.max(highestId(path), ...Object.values(lock.notes.memo?.heads ?? {}));
    const forgotten = new Set([...lock.forgotten, ...forgottenInFile(path)]);
    const buildAndLeap = (staged: string): Result => {
      const result = build(staged);
      withStore(staged, clock, (store) => {
        leapAhead(store, highestSeen);
        forgetAgain(store, [...forgotten]);
      });
      requireSound(staged);
      giveToOwnerOf(ownedLike, staged);
      return result;
    };
    const result = replaceFile(path, buildAndLeap, { keepAs });
    new DamageNote(path).clear();
    return { result, keptAs: hadFile ? keepAs : null };
  } catch (error) {
    if (error instanceof OperatorError) throw error;
    throw new OperatorError(
      `cannot replace ${path} (${messageOf(error)}): ` +
        "check that its folder exists, is writable and has room for a second copy",
    );
  } finally {
    lock?.close();
  }
}

export function withStore(path: string, clock: Clock, work: (store: Store) => void): void {
  useAndClose(new Sqlite(path), (sqlite) => work(new Store(sqlite, clock)));
}

/** Takes the service's own lock. Under sudo, its user must still be able to open that file, whatever happens next. */
function lockOutService(path: string, ownedLike: string, clock: Clock): InboxFile {
  const inbox = inboxPathOf(path);
  if (!existsSync(inbox)) writeFileSync(inbox, "", { flag: "wx", mode: 0o640 });
  giveToOwnerOf(ownedLike, inbox);
  try {
    return new InboxFile(path, clock, () => giveToOwnerOf(ownedLike, inbox));
  } catch (error) {
    if (!(error instanceof InboxInUse)) throw error;
    throw new OperatorError(`listingsd is using ${path}: stop it first, and its socket too if it is installed`);
  }
}

/** Refuses a file that another program has open. Litestream would mix the old and new files' pages in its replica. */
function refuseInUse(path: string): void {
  try {
    useAndClose(openDamaged(path), (sqlite) => sqlite.exec("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE"));
  } catch (error) {
    // Any other fault in the file is the reason for replacing it.
    if (isLocked(error)) throw new OperatorError(`another program has ${path} open: stop it first, Litestream too`);
  }
}

/** The inbox file has the same list, but is easily left behind when a database is moved. */
function forgottenInFile(path: string): string[] {
  try {
    return useAndClose(openDamaged(path), (sqlite) => [...forgottenIn({ db: drizzle(sqlite) })]);
  } catch {
    return [];
  }
}

/**
 * The highest id in any of the file's logs. It is 0 if the file cannot be read, in which case the inbox file's note and
 * the clock keep the new ids ahead of the old.
 */
function highestId(path: string): number {
  try {
    // The format is not checked, because a downgrade replaces a file that is too new for this version to open normally.
    const rows = useAndClose(openDamaged(path), (sqlite) => [
      ...readableRows<{ name: string; seq: number }>(sqlite, "sqlite_sequence"),
    ]);
    const heads = rows
      .filter(({ name, seq }) => LOGS.some((log) => log === name) && Number.isSafeInteger(seq))
      .map(({ seq }) => seq);
    return Math.max(0, ...heads);
  } catch {
    return 0;
  }
}
