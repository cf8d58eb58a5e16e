// Opens the database, for the service or for a command, and makes verified copies of it.

import { accessSync, constants, existsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import Sqlite, { type Database } from "better-sqlite3";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { migrate } from "drizzle-orm/better-sqlite3/migrator";
import type { RunJob } from "../lib/child-process.ts";
import type { Clock } from "../lib/clock.ts";
import { DamagedFile, damageIn, requireSound } from "../lib/damaged-sqlite.ts";
import { codeOf, isDamage, isLocked, messageOf, OperatorError } from "../lib/errors.ts";
import { realPath, useAndClose } from "../lib/files.ts";
import type { Logger } from "../lib/log.ts";
import type { Randomness } from "../lib/random.ts";
import { replaceFile } from "../lib/replace-file.ts";
import { requireRoom } from "../lib/room.ts";
import type { Problem } from "../problems/problems.ts";
import { APPLICATION_ID, bytesInUse, inboxPathOf, notOurs, writingBeside } from "./files.ts";
import { despiteBrokenViews, MIGRATIONS, renameClashingTables, versionOf } from "./migrations.ts";
import { Store } from "./store.ts";

/** For a file that has not yet been written to, or is about to be rewritten. */
export function markAsOurs(sqlite: Database): void {
  // Lets retention give space back a slice at a time. It can only be chosen before the first write.
  sqlite.pragma("auto_vacuum = INCREMENTAL");
  sqlite.pragma(`application_id = ${APPLICATION_ID}`);
}

/** SQLite's own default, 2 MB. The driver's is 16 MB, held for good, though the system caches the same pages. */
const SMALL_CACHE = "cache_size = -2000";

function applyPragmas(sqlite: Database, isNew: boolean): void {
  if (isNew) markAsOurs(sqlite);
  sqlite.pragma("journal_mode = WAL");
  sqlite.pragma(SMALL_CACHE);
  // The driver's default under WAL does not sync each commit, and the inbox file counts on a moved event being safe.
  sqlite.pragma("synchronous = FULL");
  // Automatic checkpoints are passive, so they never wait for a reader.
  sqlite.pragma("wal_autocheckpoint = 4000");
  sqlite.pragma(`journal_size_limit = ${20 * 1024 * 1024}`);
  // A migration that rebuilds a table drops the old one, which would cascade into tables that people have added.
  sqlite.pragma("foreign_keys = OFF");
}

interface OpenOptions {
  clock: Clock;
  random?: Randomness;
  log: Logger;
  runJob: RunJob;
  signal?: AbortSignal;
  onIncident?(incident: Problem): void;
  migrationsFolder?: string | undefined;
}

/** Opens the database for the service, creating or upgrading it. An up-to-date file opens without the write lock. */
export async function openStore(path: string, options: OpenOptions): Promise<Store> {
  let sqlite: Database | undefined;
  try {
    // No busy timeout: a worker that meets a lock tries again later, so that it does not block the others on its
    // thread.
    sqlite = new Sqlite(path, { timeout: 0 });
    // SQLite quietly opens a file that it cannot write as read-only.
    accessSync(path, constants.W_OK);
    await prepare(sqlite, options);
    return new Store(sqlite, options.clock, options.random);
  } catch (error) {
    sqlite?.close();
    throw isDamage(error) ? error : explained(path, error);
  }
}

async function prepare(sqlite: Database, options: OpenOptions): Promise<void> {
  const { log, runJob, signal, onIncident, migrationsFolder = MIGRATIONS } = options;
  const { applied, latest } = versionOf(sqlite, migrationsFolder);
  applyPragmas(sqlite, applied === 0);
  if (applied === latest) return;
  if (applied === 0) return migrateOpen(sqlite, migrationsFolder);

  // Find out about a lock before spending time on a copy.
  sqlite.exec("BEGIN IMMEDIATE; ROLLBACK");
  const path = sqlite.name;
  const backup = `${path}.format-${applied}.backup`;
  const limits = { ...writingBeside(path), signal };
  await runJob(copyBeforeUpgrade, [path, backup], { ...limits, replaces: backup });
  log.info({ backup, from: applied, to: latest }, "backed up the database, and is upgrading it");
  despiteBrokenViews(sqlite, () => {
    const renamed = renameClashingTables(sqlite, applied, migrationsFolder);
    if (renamed) onIncident?.(renamed);
  });
  await runJob(migrateFile, [path, migrationsFolder], limits).finally(() => giveBackLog(sqlite));
}

export function copyBeforeUpgrade(path: string, backup: string): void {
  useAndClose(new Sqlite(path, { readonly: true }), (source) => copyDatabase(source, backup));
}

export function migrateFile(path: string, migrationsFolder: string): void {
  useAndClose(new Sqlite(path, { timeout: 0 }), (sqlite) => {
    applyPragmas(sqlite, false);
    migrateOpen(sqlite, migrationsFolder);
  });
}

function migrateOpen(sqlite: Database, migrationsFolder: string): void {
  try {
    despiteBrokenViews(sqlite, () => migrate(drizzle(sqlite), { migrationsFolder }));
  } catch (error) {
    // drizzle wraps the driver's error, whose code says whether this was only a lock.
    throw error instanceof Error && error.cause ? error.cause : error;
  }
}

/** The write-ahead log keeps the room that a large transaction took, even if that was stopped halfway. */
export function giveBackLog(sqlite: Database): void {
  sqlite.pragma("wal_checkpoint(TRUNCATE)");
}

/** An empty database in memory, for checking SQL against the tables before there is a file. */
export function openBlank(): Database {
  const sqlite = new Sqlite(":memory:");
  sqlite.pragma(`application_id = ${APPLICATION_ID}`);
  migrate(drizzle(sqlite), { migrationsFolder: MIGRATIONS });
  return sqlite;
}

/** Opens a listingsd database in a way that cannot change it. */
export function openReadOnly(path: string, migrationsFolder = MIGRATIONS): Database {
  let sqlite: Database | undefined;
  try {
    sqlite = new Sqlite(path, { readonly: true, timeout: 250 });
    versionOf(sqlite, migrationsFolder);
    sqlite.pragma(SMALL_CACHE);
    return sqlite;
  } catch (error) {
    sqlite?.close();
    throw explained(path, error);
  }
}

export function requireFile(path: string, what: string): void {
  if (!existsSync(path)) throw new OperatorError(`there is no ${what} at ${path}: check the path and your permissions`);
  if (statSync(path).isDirectory()) throw new OperatorError(`${path} is a folder: name the ${what} in it`);
}

export function openExisting(path: string, what: string): Database {
  requireFile(path, what);
  return openReadOnly(path);
}

/** For a command that needs today's tables. Only the service upgrades a file. */
export function openUpToDate(path: string): Database {
  const sqlite = openExisting(path, "database");
  const { applied, latest } = versionOf(sqlite);
  if (applied === latest) return sqlite;
  sqlite.close();
  throw new OperatorError(
    `${path} is from an earlier version: start the service once to upgrade it, or restart it if it is running`,
  );
}

/** Turns a failure to open the database into one line with a remedy. A lock or damage is left to the caller. */
export function explained(path: string, error: unknown): unknown {
  if (error instanceof OperatorError || isLocked(error)) return error;
  // An inbox file shows that the path is right, and so that the header has been damaged.
  if (codeOf(error) === "SQLITE_NOTADB" && !existsSync(inboxPathOf(path))) return notOurs(path);
  if (isDamage(error)) return error;
  return new OperatorError(
    `cannot use the database ${path} (${messageOf(error)}): ` +
      "check that its folder exists and has room, and that this user may write to both; or set database (LISTINGSD_DB)",
  );
}

/** Puts one verified snapshot of an open database at `target`, while others go on writing to it. */
export function copyDatabase(source: Database, target: string): void {
  try {
    replaceFile(target, (staged) => {
      const isOnSameDisk = statSync(staged).dev === statSync(source.name).dev;
      if (isOnSameDisk) requireRoom(dirname(target), bytesInUse(source));
      source.prepare("VACUUM INTO ?").run(staged);
      requireSound(staged);
    });
  } catch (error) {
    if (!isDamage(error) && !codeOf(error).startsWith("SQLITE_CONSTRAINT")) throw error;
    const finding = damageIn(source);
    // With a sound source, the fault lies in the disk that took the copy.
    throw finding ? new DamagedFile(finding) : new Error("the copy was damaged as it was written");
  }
}

/** For `rewrite`. SQLite builds the new content in a temporary file, and then writes all of it to the journal. */
export function requireRoomToRewrite(sqlite: Database): void {
  requireRoom(dirname(realPath(sqlite.name)), 2 * bytesInUse(sqlite));
}

/** Rewrites the file in place, so that it holds nothing but its rows. */
export function rewrite(sqlite: Database): void {
  requireRoomToRewrite(sqlite);
  sqlite.exec("VACUUM");
}

export function rewriteFile(path: string): void {
  useAndClose(new Sqlite(path, { fileMustExist: true }), (sqlite) => {
    applyPragmas(sqlite, false);
    rewrite(sqlite);
  });
}
