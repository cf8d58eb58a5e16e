import { chmodSync, chownSync, existsSync, realpathSync, renameSync, rmSync, statSync } from "node:fs";
import { dirname } from "node:path";
import Sqlite, { type Database } from "better-sqlite3";
import { max } from "drizzle-orm";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { InboxFile } from "../receiver/inbox-file.ts";
import { systemClock } from "../support/clock.ts";
import { isLocked, messageOf, OperatorError } from "../support/errors.ts";
import { leapAhead } from "./continuity.ts";
import { openReadOnly, versionOf } from "./identity.ts";
import { sequences } from "./logs.ts";
import { Store } from "./store.ts";

function openExisting(path: string, what: string): Database {
  if (!existsSync(path)) throw new OperatorError(`there is no ${what} at ${path}: check the path and your permissions`);
  return openReadOnly(path);
}

/** Returns a whole, synced copy beside `destination`, for the caller to rename into place. */
function stage(source: Database, destination: string): string {
  const staged = `${destination}.partial`;
  try {
    rmSync(staged, { force: true });
    source.pragma("synchronous = FULL");
    source.prepare("VACUUM INTO ?").run(staged);
    chmodSync(staged, 0o640);
    return staged;
  } catch (error) {
    if (existsSync(staged)) rmSync(staged);
    throw new OperatorError(
      `cannot copy ${source.name} to ${destination} (${messageOf(error)}): ` +
        "check that the folder exists, is writable and has room",
    );
  }
}

/** Copies one snapshot of the database, while the service goes on writing. */
export function backUp(databasePath: string, backupPath: string): void {
  const source = openExisting(databasePath, "database");
  try {
    renameSync(stage(source, backupPath), backupPath);
  } finally {
    source.close();
  }
}

/** Puts a backup in the database's place. Returns where the old file was moved, if there was one. */
export function restore(backupPath: string, databasePath: string, now: number): string | null {
  const path = existsSync(databasePath) ? realpathSync(databasePath) : databasePath;
  const source = openExisting(backupPath, "backup");
  let lock: InboxFile | undefined;
  try {
    if (versionOf(source).applied === 0) throw new OperatorError(`${backupPath} is empty: name a listingsd backup`);
    lock = new InboxFile(path, systemClock);
    refuseDamaged(source);
    refuseInUse(path);
    const staged = stage(source, path);
    const restored = new Store(new Sqlite(staged), systemClock);
    leapAhead(restored, Math.max(highestId(path), ...Object.values(lock.notes.memo?.heads ?? {})));
    restored.close();

    // Under sudo, the service's user must still own what it is about to open.
    const { uid, gid } = statSync(existsSync(path) ? path : dirname(path));
    if (process.getuid?.() === 0) for (const file of [staged, lock.path]) chownSync(file, uid, gid);

    const aside = existsSync(path) ? `${path}.before-restore-${now}` : null;
    for (const suffix of ["", "-wal", "-shm"].filter((suffix) => existsSync(path + suffix))) {
      renameSync(path + suffix, `${path}.before-restore-${now}${suffix}`);
    }
    renameSync(staged, path);
    return aside;
  } finally {
    lock?.close();
    source.close();
  }
}

function refuseDamaged(backup: Database): void {
  let verdict: unknown;
  try {
    verdict = backup.pragma("integrity_check(1)", { simple: true });
  } catch (error) {
    verdict = messageOf(error);
  }
  if (verdict !== "ok") throw new OperatorError(`${backup.name} is damaged (${verdict}): restore an earlier backup`);
}

/** Litestream would go on to mix the two files' pages in its replica. */
function refuseInUse(path: string): void {
  let sqlite: Database | undefined;
  try {
    sqlite = new Sqlite(path, { fileMustExist: true, timeout: 0 });
    sqlite.exec("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE");
  } catch (error) {
    // Any other fault in the file is what the restore is for.
    if (isLocked(error)) throw new OperatorError(`another program has ${path} open: stop it first, Litestream too`);
  } finally {
    sqlite?.close();
  }
}

/** 0 if the file is lost or damaged, in which case the clock keeps the new ids ahead of the old. */
function highestId(path: string): number {
  let sqlite: Database | undefined;
  try {
    // Whatever its format: going back a version replaces a file that this one cannot otherwise read.
    sqlite = new Sqlite(path, { readonly: true });
    return (
      drizzle(sqlite)
        .select({ id: max(sequences.seq) })
        .from(sequences)
        .get()?.id ?? 0
    );
  } catch {
    return 0;
  } finally {
    sqlite?.close();
  }
}
