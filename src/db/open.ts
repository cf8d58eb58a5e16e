// Opens the database, for the service or for a command, and makes verified copies of it.

import { accessSync, constants, existsSync, statSync } from "node:fs";
import Sqlite, { type Database } from "better-sqlite3";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { migrate } from "drizzle-orm/better-sqlite3/migrator";
import type { Clock } from "../lib/clock.ts";
import { DamagedFile, damageIn, requireSound } from "../lib/damaged-sqlite.ts";
import { codeOf, isDamage, isLocked, messageOf, OperatorError } from "../lib/errors.ts";
import type { Logger } from "../lib/log.ts";
import type { Randomness } from "../lib/random.ts";
import { replaceFile } from "../lib/replace-file.ts";
import type { Pulse } from "../lib/threads.ts";
import type { Problem } from "../problems/problems.ts";
import { APPLICATION_ID, inboxPathOf, notOurs } from "./files.ts";
import { despiteBrokenViews, MIGRATIONS, renameClashingTables, versionOf } from "./migrations.ts";
import { Store } from "./store.ts";

/** For a file that has not yet been written to. */
export function markAsOurs(sqlite: Database): void {
  // Lets retention give space back a slice at a time. It can only be chosen before the first write.
  sqlite.pragma("auto_vacuum = INCREMENTAL");
  sqlite.pragma(`application_id = ${APPLICATION_ID}`);
}

function applyPragmas(sqlite: Database, isNew: boolean): void {
  if (isNew) markAsOurs(sqlite);
  sqlite.pragma("journal_mode = WAL");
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
  pulse: Pulse;
  onIncident?(incident: Problem): void;
  migrationsFolder?: string | undefined;
}

/** Opens the database for the service, creating or upgrading it. An up-to-date file opens without the write lock. */
export function openStore(path: string, options: OpenOptions): Store {
  let sqlite: Database | undefined;
  try {
    // No busy timeout: a worker that meets a lock tries again later, so that it does not block the others on its
    // thread.
    sqlite = new Sqlite(path, { timeout: 0 });
    // SQLite quietly opens a file that it cannot write as read-only.
    accessSync(path, constants.W_OK);
    prepare(sqlite, options);
    return new Store(sqlite, options.clock, options.random);
  } catch (error) {
    sqlite?.close();
    throw isDamage(error) ? error : explained(path, error);
  }
}

function prepare(sqlite: Database, { log, pulse, onIncident, migrationsFolder = MIGRATIONS }: OpenOptions): void {
  const { applied, latest } = versionOf(sqlite, migrationsFolder);
  applyPragmas(sqlite, applied === 0);
  if (applied === latest) return;

  function upgrade(): void {
    if (applied > 0) {
      // Find out about a lock before spending time on a copy.
      sqlite.exec("BEGIN IMMEDIATE; ROLLBACK");
      const backup = `${sqlite.name}.format-${applied}.backup`;
      copyDatabase(sqlite, backup);
      log.info({ backup, from: applied, to: latest }, "backed up the database, and is upgrading it");
    }
    try {
      despiteBrokenViews(sqlite, () => {
        const renamed = renameClashingTables(sqlite, applied, migrationsFolder);
        if (renamed) onIncident?.(renamed);
        migrate(drizzle(sqlite), { migrationsFolder });
      });
    } catch (error) {
      // drizzle wraps the driver's error, whose code says whether this was only a lock.
      throw error instanceof Error && error.cause ? error.cause : error;
    }
  }
  pulse.during("upgrading the database", upgrade, { isLong: true });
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
    return sqlite;
  } catch (error) {
    sqlite?.close();
    throw explained(path, error);
  }
}

export function openExisting(path: string, what: string): Database {
  if (!existsSync(path)) throw new OperatorError(`there is no ${what} at ${path}: check the path and your permissions`);
  if (statSync(path).isDirectory()) throw new OperatorError(`${path} is a folder: name the ${what} in it`);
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
