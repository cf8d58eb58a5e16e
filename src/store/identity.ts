import { join } from "node:path";
import Sqlite, { type Database } from "better-sqlite3";
import { readMigrationFiles } from "drizzle-orm/migrator";
import { codeOf, isLocked, messageOf, OperatorError } from "../support/errors.ts";
import { isOursOrEmpty, notOurs } from "./ownership.ts";

export const MIGRATIONS = join(import.meta.dirname, "../../drizzle");

export interface Version {
  /** How many migrations the file has had. 0 for a new file. */
  applied: number;
  latest: number;
}

/** Throws unless the file is empty, or was written by this version of listingsd or an earlier one. */
export function versionOf(sqlite: Database, migrationsFolder = MIGRATIONS): Version {
  const tables = sqlite.prepare("SELECT name FROM sqlite_schema").pluck().all();
  if (!isOursOrEmpty(sqlite)) throw notOurs(sqlite.name);

  const applied = tables.includes("__drizzle_migrations")
    ? (sqlite.prepare("SELECT count(*) FROM __drizzle_migrations").pluck().get() as number)
    : 0;
  const latest = readMigrationFiles({ migrationsFolder }).length;
  if (applied > latest) {
    throw new OperatorError(
      `${sqlite.name} was written by a newer listingsd (format ${applied}; this one knows ${latest}): ` +
        "install the newer version again, or restore the backup that it made before upgrading",
    );
  }
  return { applied, latest };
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

/** Turns a failure to open the database into one line with a remedy. A lock is left for the caller to wait out. */
export function explained(path: string, error: unknown): unknown {
  if (error instanceof OperatorError || isLocked(error)) return error;
  if (codeOf(error) === "SQLITE_NOTADB") return notOurs(path);
  const remedy = codeOf(error).startsWith("SQLITE_CORRUPT")
    ? "put a backup in its place with `listingsd restore FILE`"
    : "check that its folder exists and has room, and that this user may write to both; or set database (LISTINGSD_DB)";
  return new OperatorError(`cannot use the database ${path} (${messageOf(error)}): ${remedy}`);
}
