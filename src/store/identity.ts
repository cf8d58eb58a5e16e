import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import Sqlite, { type Database } from "better-sqlite3";
import { readMigrationFiles } from "drizzle-orm/migrator";
import { inboxPathOf } from "../receiver/inbox-file.ts";
import { codeOf, isDamage, isLocked, messageOf, OperatorError } from "../support/errors.ts";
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
  refuseNewer(sqlite.name, { applied, latest });
  return { applied, latest };
}

export function refuseNewer(path: string, { applied, latest }: Version): void {
  if (applied <= latest) return;
  throw new OperatorError(
    `${path} was written by a newer listingsd (format ${applied}; this one knows ${latest}): ` +
      "install the newer version again, or restore the backup that it made before upgrading",
  );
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
