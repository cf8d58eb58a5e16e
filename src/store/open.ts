import { accessSync, constants } from "node:fs";
import Sqlite, { type Database } from "better-sqlite3";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { migrate } from "drizzle-orm/better-sqlite3/migrator";
import type { Clock } from "../support/clock.ts";
import { isDamage } from "../support/errors.ts";
import type { Logger } from "../support/log.ts";
import type { Pulse } from "../support/pulse.ts";
import type { Trouble } from "../support/trouble.ts";
import { explained, MIGRATIONS, versionOf } from "./identity.ts";
import { despiteBrokenViews, makeRoom } from "./make-room.ts";
import { APPLICATION_ID } from "./ownership.ts";
import { putCopyInPlace } from "./put-in-place.ts";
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

export interface OpenOptions {
  clock: Clock;
  log: Logger;
  pulse: Pulse;
  onIncident?(trouble: Trouble): void;
  migrationsFolder?: string | undefined;
}

/** Opens the database for the service, creating or upgrading it. An up-to-date file opens without the write lock. */
export function openStore(path: string, options: OpenOptions): Store {
  let sqlite: Database | undefined;
  try {
    // A worker that meets a lock tries again later, so that the others are not held up while it waits.
    sqlite = new Sqlite(path, { timeout: 0 });
    // SQLite quietly opens a file that it cannot write as read-only.
    accessSync(path, constants.W_OK);
    prepare(sqlite, options);
    return new Store(sqlite, options.clock);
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
      putCopyInPlace(sqlite, backup);
      log.info({ backup, from: applied, to: latest }, "backed up the database, and is upgrading it");
    }
    try {
      despiteBrokenViews(sqlite, () => {
        const renamed = makeRoom(sqlite, applied, migrationsFolder);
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
