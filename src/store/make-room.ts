// People add tables and views of their own to the file. None of those may stop an upgrade, or be lost to one.
import type { Database } from "better-sqlite3";
import { readMigrationFiles } from "drizzle-orm/migrator";
import { type Trouble, warning } from "../support/trouble.ts";

/** Up to the end of the view's name, as SQLite keeps the statement. */
const VIEW_HEADER = /^CREATE VIEW (?:"[^"]+"|'[^']+'|`[^`]+`|\[[^\]]+\]|\w+)/;

function tablesMadeBy(migrations: { sql: string[] }[]): string[] {
  return migrations.flatMap(({ sql }) => sql.flatMap((statement) => /CREATE TABLE `(\w+)`/.exec(statement)?.[1] ?? []));
}

/** Puts "my_" before the name of each table or view that the coming migrations need. Returns a warning if it did. */
export function makeRoom(sqlite: Database, applied: number, migrationsFolder: string): Trouble | null {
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
  return warning(
    "tables_renamed",
    `The upgrade needed names that you had given to tables or views of your own: ${renamed.join(", ")}.`,
    "Use the new names in your own queries. To clear this, run `listingsd reload`.",
  );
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
