// Rebuilds a damaged database from what can still be read of it. The new file gets our tables from the migrations and
// the owner's from the damaged file. Then every readable row is copied, one at a time.

import { existsSync } from "node:fs";
import Sqlite, { type Database } from "better-sqlite3";
import { and, eq, isNull, notInArray } from "drizzle-orm";
import { type MigrationMeta, readMigrationFiles } from "drizzle-orm/migrator";
import { inboxPathOf, refuseForeign } from "../db/files.ts";
import { MIGRATIONS, refuseNewer } from "../db/migrations.ts";
import { markAsOurs } from "../db/open.ts";
import { reviewResponses, reviews, state } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { releaseBlocked } from "../delivery/sending/queue.ts";
import { type Clock, systemClock } from "../lib/clock.ts";
import { openDamaged, quoted, readableRows, readableValues } from "../lib/damaged-sqlite.ts";
import { codeOf, messageOf, OperatorError } from "../lib/errors.ts";
import { realPath, sizeOf } from "../lib/files.ts";
import { parseJson } from "../lib/json.ts";
import { restartWalks } from "../mirror/sync/read-queue.ts";
import { clearBaselines, forgetSweeps } from "../mirror/sync/sweep-state.ts";
import { replaceDatabase, requireRoomToReplace, withStore } from "./restore.ts";

export interface Salvaged {
  tables: TableOutcome[];
  /** The owner's tables, indexes, views and triggers that could not be made again. */
  skipped: string[];
  /** False if part of the list of tables was lost, so that some of the owner's may be gone without a trace. */
  isSchemaWhole: boolean;
}

export const PAST_SAVING = "PAST_SAVING";

/** Nothing can be read of the file. Its message is the reason alone, as the caller knows where the backups are. */
class PastSaving extends OperatorError {
  readonly code = PAST_SAVING;
}

export function salvage(databasePath: string, clock: Clock = systemClock): Salvaged & { keptAs: string | null } {
  const path = realPath(databasePath);
  if (!existsSync(path)) throw new PastSaving("there is no such file");
  // An inbox file shows that the path is right, even if the database's header has been damaged.
  if (!existsSync(inboxPathOf(path))) refuseForeign(path);
  const { keptAs, result } = replaceDatabase(path, "damaged", clock, (staged) => {
    requireRoomToReplace(staged, sizeOf(path));
    const salvaged = rebuild(path, staged);
    const hasLostEvents = salvaged.tables.some(({ table, lost }) => table === "events" && lost !== 0);
    withStore(staged, clock, (store) => mend(store, hasLostEvents));
    return salvaged;
  });
  return { ...result, keptAs };
}

function rebuild(path: string, staged: string): Salvaged {
  const fresh = new Sqlite(staged);
  let damaged: Database | undefined;
  try {
    damaged = openDamaged(path);
    markAsOurs(fresh);
    // A row of the owner's is worth keeping even if the row that it refers to is lost.
    fresh.pragma("foreign_keys = OFF");
    return fresh.transaction(copyInto)(fresh, damaged);
  } catch (error) {
    throw isBadContent(error) ? new PastSaving(messageOf(error)) : error;
  } finally {
    damaged?.close();
    fresh.close();
  }
}

function copyInto(fresh: Database, damaged: Database): Salvaged {
  let isSchemaWhole = true;
  const entries = schemaOf(damaged, () => (isSchemaWhole = false));
  // The file keeps its format, and the service upgrades it as it would any other.
  applyMigrations(fresh, migrationsOf(damaged));
  const ours = new Set(schemaOf(fresh).map(({ name }) => name));
  if (!entries.some(({ name }) => ours.has(name))) throw new PastSaving("none of its tables can be found");
  keepAddedColumns(damaged, fresh, entries);
  const create = (type: string): string[] => createMissing(fresh, entries, type);

  const skipped = ["table", "index", "view"].flatMap(create);
  const tables = copyTables(damaged, fresh, ours);
  if (tables.every(({ saved }) => saved === 0)) throw new PastSaving("not one row can be read");
  // Last, so that the copying does not set them off.
  skipped.push(...create("trigger"));
  return { tables, skipped, isSchemaWhole };
}

/** Makes the service's working state agree with what was saved. It uses only columns that every format has. */
function mend(store: Store, hasLostEvents: boolean): void {
  store.write(() => {
    // Everything is read again as history, so that no lost record is taken for news.
    clearBaselines(store);
    forgetSweeps(store);
    restartWalks(store);
    releaseBlocked(store);
    retireOrphanedReplies(store);
    // A database with no marker is offered the whole inbox file, and takes the events that it lacks.
    if (hasLostEvents) store.db.delete(state).where(eq(state.key, "inbox_marker")).run();
  });
}

/**
 * A reply is read only through its review. If that was lost and has since left the provider, the reply would stay live
 * for good. The others come back as their reviews are read again.
 */
function retireOrphanedReplies(store: Store): void {
  const { db } = store;
  const isOrphan = notInArray(reviewResponses.review_id, db.select({ id: reviews.id }).from(reviews));
  db.update(reviewResponses)
    .set({ deleted_at: store.stamp() })
    .where(and(isOrphan, isNull(reviewResponses.deleted_at)))
    .run();
}

const MIGRATIONS_TABLE = "__drizzle_migrations";

interface SchemaEntry {
  type: string;
  name: string;
  tbl_name: string;
  sql: string;
}

/** Whether an error comes from what the damaged file holds, and not from the disk or from this program. */
function isBadContent(error: unknown): boolean {
  return /^SQLITE_(ERROR|CORRUPT|NOTADB|CONSTRAINT|MISMATCH|TOOBIG)/.test(codeOf(error));
}

/** What `attempt` returns, or undefined if the damaged file's content defeats it. */
function ifPossible<Result>(attempt: () => Result): Result | undefined {
  try {
    return attempt();
  } catch (error) {
    if (isBadContent(error)) return undefined;
    throw error;
  }
}

/** Leaves out what SQLite makes by itself. */
function schemaOf(sqlite: Database, onGap?: () => void): SchemaEntry[] {
  return [...readableRows<SchemaEntry>(sqlite, "sqlite_schema", onGap)].filter(
    ({ name, sql }) => /^CREATE /.test(sql) && typeof name === "string" && !name.startsWith("sqlite_"),
  );
}

/** Empty if the table's definition is lost. */
function columnsOf(sqlite: Database, table: string, pragma = "table_info"): string[] {
  const columns = ifPossible(() => sqlite.pragma(`${pragma}(${quoted(table)})`) as { name: string }[]);
  return columns?.map(({ name }) => name) ?? [];
}

/** The migrations that the file has had. If its record of them is lost, the ones that best explain its columns. */
function migrationsOf(damaged: Database): MigrationMeta[] {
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
function applyMigrations(sqlite: Database, migrations: MigrationMeta[]): void {
  sqlite.exec(
    `CREATE TABLE IF NOT EXISTS ${MIGRATIONS_TABLE} (id SERIAL PRIMARY KEY, hash text NOT NULL, created_at numeric)`,
  );
  for (const { sql, hash, folderMillis } of migrations) {
    for (const statement of sql) sqlite.exec(statement);
    sqlite.prepare(`INSERT INTO ${MIGRATIONS_TABLE} (hash, created_at) VALUES (?, ?)`).run(hash, folderMillis);
  }
}

/** Where the owner has added columns to one of our tables, it takes their definition of it. */
function keepAddedColumns(damaged: Database, fresh: Database, entries: SchemaEntry[]): void {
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
function createMissing(fresh: Database, entries: SchemaEntry[], type: string): string[] {
  const named = fresh.prepare("SELECT 1 FROM sqlite_schema WHERE type = ? AND name = ?");
  // A virtual table makes the tables that hold its data, so it has to come before them.
  const rank = ({ sql }: SchemaEntry): number => Number(!sql.startsWith("CREATE VIRTUAL"));
  const failed: string[] = [];
  for (const { name, sql } of entries.filter((entry) => entry.type === type).sort((a, b) => rank(a) - rank(b))) {
    if (!named.get(type, name) && !ifPossible(() => fresh.prepare(sql).run())) failed.push(`${type} ${name}`);
  }
  return failed;
}

interface TableOutcome {
  table: string;
  saved: number;
  /** Null if rows were lost, or may have been, and nothing is left to count them by. */
  lost: number | null;
}

interface Table {
  name: string;
  withoutRowid: number;
}

/** SQLite cannot tell that the end of a long value was overwritten, but these columns of ours then stop being JSON. */
const JSON_COLUMNS = new Set([
  "record",
  "previous",
  "body",
  "state.value",
  "destinations.filter",
  "destinations.rates",
  "destinations.resend",
  "destinations.recent_alerts",
  "destinations.filter_history",
  "alerts.facts",
  "alerts.shops",
  "reports.columns",
  "reports.rows",
  "reports.shops",
  "reports.behind",
  "reports.digest",
]);

function copyTables(damaged: Database, fresh: Database, ours: Set<string>): TableOutcome[] {
  const tables = fresh
    .prepare<[string], Table>(
      `SELECT name, wr AS withoutRowid FROM pragma_table_list
       WHERE type IN ('table', 'virtual') AND name NOT GLOB 'sqlite_*' AND name <> ? ORDER BY name`,
    )
    .all(MIGRATIONS_TABLE);
  const outcomes = tables.map((table) => copyTable(damaged, fresh, table, ours.has(table.name)));
  ifPossible(() => copySequences(damaged, fresh));
  return outcomes;
}

function copyTable(damaged: Database, fresh: Database, { name, withoutRowid }: Table, isOurs: boolean): TableOutcome {
  const columns = columnsOf(fresh, name);
  const written = withoutRowid ? columns : ["_rowid_", ...columns];
  const isSound = isOurs ? jsonCheck(name, written) : () => true;
  let [saved, refused, hasGap] = [0, 0, false];

  const reachedEnd = ifPossible(() => {
    // OR ABORT overrides an owner's ON CONFLICT clause, which could drop a row unseen or end the transaction.
    const insert = fresh.prepare(
      `INSERT OR ABORT INTO ${quoted(name)} (${written.map(quoted)}) VALUES (${written.map(() => "?")})`,
    );
    // With no rowid to leap by, a table can be read only as far as its first bad page.
    const rows = withoutRowid
      ? damaged
          .prepare<[], unknown[]>(`SELECT ${columns.map(quoted)} FROM ${quoted(name)}`)
          .raw()
          .safeIntegers()
          .iterate()
      : readableValues(damaged, name, columns, () => (hasGap = true));
    for (const values of rows) {
      if (isSound(values) && ifPossible(() => insert.run(values))) saved++;
      else refused++;
    }
    return true;
  });
  if (reachedEnd && !hasGap) return { table: name, saved, lost: refused };

  // SQLite counts by an index where there is one, and that may have survived.
  const count = `SELECT count(*) FROM ${quoted(name)}`;
  const total = ifPossible(() => damaged.prepare<[], number>(count).pluck().get());
  return { table: name, saved, lost: total !== undefined && total > saved ? total - saved : null };
}

function jsonCheck(table: string, columns: string[]): (values: unknown[]) => boolean {
  const checked = columns.flatMap((column, index) =>
    JSON_COLUMNS.has(column) || JSON_COLUMNS.has(`${table}.${column}`) ? [index] : [],
  );
  const status = columns.indexOf("status");
  const isJson = (value: unknown): boolean => typeof value === "string" && parseJson(value) !== undefined;
  // A malformed event's body never was JSON.
  return (values) => values[status] === "malformed" || checked.every((at) => values[at] === null || isJson(values[at]));
}

/** Copies the highest ids, so that the owner's own AUTOINCREMENT tables give out no id twice. */
function copySequences(damaged: Database, fresh: Database): void {
  const highest = fresh.prepare<[string], number>("SELECT seq FROM sqlite_sequence WHERE name = ?").pluck();
  for (const { name, seq } of readableRows<{ name: string; seq: number }>(damaged, "sqlite_sequence")) {
    if (!Number.isSafeInteger(seq) || seq <= (highest.get(name) ?? 0)) continue;
    fresh.prepare("DELETE FROM sqlite_sequence WHERE name = ?").run(name);
    fresh.prepare("INSERT INTO sqlite_sequence (name, seq) VALUES (?, ?)").run(name, BigInt(seq));
  }
}
