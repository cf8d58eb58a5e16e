// Gives the new file the damaged one's schema: ours from the migrations, and the owner's from what can be read.

import Sqlite, { type Database } from "better-sqlite3";
import { type MigrationMeta, readMigrationFiles } from "drizzle-orm/migrator";
import { MIGRATIONS, refuseNewer } from "../../db/migrations.ts";
import { quoted, readableRows } from "../../lib/damaged-sqlite.ts";
import { codeOf } from "../../lib/errors.ts";

export const MIGRATIONS_TABLE = "__drizzle_migrations";

export interface SchemaEntry {
  type: string;
  name: string;
  tbl_name: string;
  sql: string;
}

/** Whether an error comes from what the damaged file holds, and not from the disk or from this program. */
export function isBadContent(error: unknown): boolean {
  return /^SQLITE_(ERROR|CORRUPT|NOTADB|CONSTRAINT|MISMATCH|TOOBIG)/.test(codeOf(error));
}

/** What `attempt` returns, or undefined if the damaged file's content defeats it. */
export function ifPossible<Result>(attempt: () => Result): Result | undefined {
  try {
    return attempt();
  } catch (error) {
    if (isBadContent(error)) return undefined;
    throw error;
  }
}

/** Leaves out what SQLite makes by itself. */
export function schemaOf(sqlite: Database, onGap?: () => void): SchemaEntry[] {
  return [...readableRows<SchemaEntry>(sqlite, "sqlite_schema", onGap)].filter(
    ({ name, sql }) => /^CREATE /.test(sql) && typeof name === "string" && !name.startsWith("sqlite_"),
  );
}

/** Empty if the table's definition is lost. */
export function columnsOf(sqlite: Database, table: string, pragma = "table_info"): string[] {
  const columns = ifPossible(() => sqlite.pragma(`${pragma}(${quoted(table)})`) as { name: string }[]);
  return columns?.map(({ name }) => name) ?? [];
}

/** The migrations that the file has had. If its record of them is lost, the ones that best explain its columns. */
export function migrationsOf(damaged: Database): MigrationMeta[] {
  const all = readMigrationFiles({ migrationsFolder: MIGRATIONS });
  let isWhole = true;
  const applied = ifPossible(() => [...readableRows(damaged, MIGRATIONS_TABLE, () => (isWhole = false))].length);
  if (applied && isWhole) {
    refuseNewer(damaged.name, { applied, latest: all.length });
    return all.slice(0, applied);
  }
  const blank = new Sqlite(":memory:");
  const differences = all.map((migration) => {
    applyMigrations(blank, [migration]);
    const tables = schemaOf(blank).filter(({ type }) => type === "table");
    return tables.filter(({ name }) => columnsOf(blank, name).join() !== columnsOf(damaged, name).join()).length;
  });
  blank.close();
  return all.slice(0, differences.lastIndexOf(Math.min(...differences)) + 1);
}

/**
 * Applies and records migrations as drizzle does. Drizzle's own migrator cannot be told to stop at an earlier format.
 */
export function applyMigrations(sqlite: Database, migrations: MigrationMeta[]): void {
  sqlite.exec(
    `CREATE TABLE IF NOT EXISTS ${MIGRATIONS_TABLE} (id SERIAL PRIMARY KEY, hash text NOT NULL, created_at numeric)`,
  );
  for (const { sql, hash, folderMillis } of migrations) {
    for (const statement of sql) sqlite.exec(statement);
    sqlite.prepare(`INSERT INTO ${MIGRATIONS_TABLE} (hash, created_at) VALUES (?, ?)`).run(hash, folderMillis);
  }
}

/** Where the owner has added columns to one of our tables, it takes their definition of it. */
export function keepAddedColumns(damaged: Database, fresh: Database, entries: SchemaEntry[]): void {
  const ours = schemaOf(fresh);
  for (const { name, sql } of entries.filter(({ type }) => type === "table")) {
    const [expected = [], found = []] = [fresh, damaged].map((sqlite) => columnsOf(sqlite, name, "table_xinfo"));
    const isWidened = found.length > expected.length && expected.every((column) => found.includes(column));
    if (expected.length === 0 || !isWidened) continue;
    const indexes = ours.filter(({ type, tbl_name }) => type === "index" && tbl_name === name);
    const statements = [`DROP TABLE ${quoted(name)}`, sql, ...indexes.map((index) => index.sql)];
    ifPossible(
      fresh.transaction(() => {
        for (const statement of statements) fresh.prepare(statement).run();
      }),
    );
  }
}

/** Creates the entries of this type that the new file lacks. Returns those that it could not, as "view name". */
export function createMissing(fresh: Database, entries: SchemaEntry[], type: string): string[] {
  const named = fresh.prepare("SELECT 1 FROM sqlite_schema WHERE type = ? AND name = ?");
  // A virtual table makes the tables that hold its data, so it has to come before them.
  const rank = ({ sql }: SchemaEntry): number => Number(!sql.startsWith("CREATE VIRTUAL"));
  const failed: string[] = [];
  for (const { name, sql } of entries.filter((entry) => entry.type === type).sort((a, b) => rank(a) - rank(b))) {
    if (!named.get(type, name) && !ifPossible(() => fresh.prepare(sql).run())) failed.push(`${type} ${name}`);
  }
  return failed;
}
