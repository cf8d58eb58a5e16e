// Which format a file has, and how it is brought up to date.
import { join } from "node:path";
import type { Database } from "better-sqlite3";
import { readMigrationFiles } from "drizzle-orm/migrator";
import { OperatorError } from "../lib/errors.ts";
import { type Problem, warning } from "../problems/problems.ts";
import { isOursOrEmpty, notOurs } from "./files.ts";

export const MIGRATIONS = join(import.meta.dirname, "../../drizzle");

interface FileFormat {
  /** How many migrations the file has had. 0 for a new file. */
  applied: number;
  latest: number;
}

/** Throws unless the file is empty, or was written by this version of listingsd or an earlier one. */
export function versionOf(sqlite: Database, migrationsFolder = MIGRATIONS, name = sqlite.name): FileFormat {
  const tables = sqlite.prepare("SELECT name FROM sqlite_schema").pluck().all();
  if (!isOursOrEmpty(sqlite)) throw notOurs(name);

  const applied = tables.includes("__drizzle_migrations")
    ? (sqlite.prepare("SELECT count(*) FROM __drizzle_migrations").pluck().get() as number)
    : 0;
  const latest = readMigrationFiles({ migrationsFolder }).length;
  refuseNewer(name, { applied, latest });
  return { applied, latest };
}

/** Tells a copy of our database that has lost the mark in its header, as one made from a dump has. */
export function hasOurMigrations(sqlite: Database): boolean {
  if (!sqlite.prepare("SELECT 1 FROM sqlite_schema WHERE name = '__drizzle_migrations'").get()) return false;
  const [first] = readMigrationFiles({ migrationsFolder: MIGRATIONS });
  return sqlite.prepare("SELECT min(created_at) FROM __drizzle_migrations").pluck().get() === first?.folderMillis;
}

export function refuseNewer(path: string, { applied, latest }: FileFormat): void {
  if (applied <= latest) return;
  throw new OperatorError(
    `${path} was written by a newer listingsd (format ${applied}; this one knows ${latest}): ` +
      "install the newer version again, or restore the backup that it made before upgrading",
  );
}

/** Up to the end of the view's name, as SQLite keeps the statement. */
const VIEW_HEADER = /^CREATE VIEW (?:"[^"]+"|'[^']+'|`[^`]+`|\[[^\]]+\]|\w+)/;

function tablesMadeBy(migrations: { sql: string[] }[]): string[] {
  return migrations.flatMap(({ sql }) =>
    sql.flatMap((statement) => /CREATE (?:TABLE|VIEW) `(\w+)`/.exec(statement)?.[1] ?? []),
  );
}

/** Puts "my_" before the name of each table or view that the coming migrations need. Returns a warning if it did. */
export function renameClashingTables(sqlite: Database, applied: number, migrationsFolder: string): Problem | null {
  const migrations = readMigrationFiles({ migrationsFolder });
  const ours = tablesMadeBy(migrations.slice(0, applied));
  const named = sqlite.prepare<[string], { type: string; sql: string }>(
    "SELECT type, sql FROM sqlite_schema WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE",
  );
  const renamed: string[] = [];
  for (const name of tablesMadeBy(migrations.slice(applied))) {
    const theirs = !ours.includes(name) && named.get(name);
    if (!theirs) continue;
    let newName = `my_${name}`;
    while (named.get(newName)) newName = `my_${newName}`;
    const rename =
      theirs.type === "table"
        ? `ALTER TABLE ${name} RENAME TO ${newName}`
        : `DROP VIEW ${name}; ${theirs.sql.replace(VIEW_HEADER, `CREATE VIEW ${newName}`)}`;
    sqlite.transaction(() => sqlite.exec(rename))();
    renamed.push(`${name} is now ${newName}`);
  }
  if (renamed.length === 0) return null;
  return warning("tables_renamed", renamed);
}

/** `ALTER TABLE` checks every view in the file, and fails on one that no longer works, unless the schema is writable. */
export function despiteBrokenViews(sqlite: Database, alter: () => void): void {
  sqlite.unsafeMode(true).pragma("writable_schema = ON");
  try {
    alter();
  } finally {
    sqlite.pragma("writable_schema = RESET");
    sqlite.unsafeMode(false);
  }
}
