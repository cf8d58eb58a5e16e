// Runs an owner's SQL. This is an errand, because only a process can be stopped in the middle of a query.
import { hash } from "node:crypto";
import type { Database } from "better-sqlite3";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { openExisting, versionOf } from "../store/identity.ts";
import { openBlank } from "../store/open.ts";
import { wasReported } from "../store/report-log.ts";
import { messageOf, OperatorError } from "../support/errors.ts";
import { fileSize, numeral } from "../support/text.ts";
import type { SizeLimit } from "./limits.ts";
import { blamedOnSql, type Compiled, compile } from "./statement.ts";
import type { Cell, Table } from "./table.ts";

export interface Question {
  /** Null to ask an empty database. */
  database: string | null;
  sql: string;
  limit: SizeLimit;
  /** Leaves out the rows whose value in this column the report has sent before. */
  oncePer?: { report: string; column: string } | undefined;
}

export interface Answer extends Table {
  /** With `oncePer`: the digests of these rows' keys, and how many new rows did not fit within the limit. */
  keys: string[];
  rowsLeft: number;
}

export function runQuery({ database, sql, limit, oncePer }: Question): Answer {
  const sqlite = database === null ? openBlank() : openExisting(database, "database");
  try {
    // A sort then counts against the limit on memory, and cannot fill the disk.
    sqlite.pragma("temp_store = MEMORY");
    const compiled = compileOnFormat(sqlite, sql, oncePer?.column);
    const { columns } = compiled;
    if (!oncePer) return { columns, rows: allRows(compiled, limit), keys: [], rowsLeft: 0 };
    return { columns, ...newRows(compiled, limit, columns.indexOf(oncePer.column), sentBy(sqlite, oncePer.report)) };
  } finally {
    sqlite.close();
  }
}

function awaitsUpgrade(sqlite: Database): boolean {
  const { applied, latest } = versionOf(sqlite);
  return applied < latest;
}

/** A table or view of this version is not there until the service has upgraded the file. */
function compileOnFormat(sqlite: Database, sql: string, oncePer: string | undefined): Compiled {
  try {
    return compile(sqlite, sql, oncePer);
  } catch (error) {
    if (!messageOf(error).startsWith("no such") || !awaitsUpgrade(sqlite)) throw error;
    throw new OperatorError(
      `${messageOf(error)}. The database is from an earlier version: start the service to upgrade it`,
    );
  }
}

function cellOf(value: unknown): Cell {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  return Buffer.isBuffer(value) ? value.toString("hex") : (value as Cell);
}

function* rowsOf({ statement }: Compiled): Generator<Cell[]> {
  try {
    for (const values of statement.iterate()) yield values.map(cellOf);
  } catch (error) {
    throw blamedOnSql(error);
  }
}

/** The function that it returns makes room for a row, or answers false if there is none. */
function roomWithin(limit: SizeLimit): (row: Cell[]) => boolean {
  let { rows, bytes } = limit;
  return (row) => {
    if (rows === 0) return false;
    const size = Buffer.byteLength(JSON.stringify(row));
    if (size > bytes) return false;
    rows--;
    bytes -= size;
    return true;
  };
}

function tooLarge({ rows, bytes }: SizeLimit, remedy: string): OperatorError {
  return new OperatorError(`it gives more than the limit of ${numeral(rows)} rows or ${fileSize(bytes)}: ${remedy}`);
}

function allRows(compiled: Compiled, limit: SizeLimit): Cell[][] {
  const fits = roomWithin(limit);
  const rows: Cell[][] = [];
  for (const row of rowsOf(compiled)) {
    if (!fits(row)) throw tooLarge(limit, "narrow it with WHERE or LIMIT, or select less of each row");
    rows.push(row);
  }
  return rows;
}

function sentBy(sqlite: Database, report: string): (key: string) => boolean {
  // Such a file may lack the table.
  if (awaitsUpgrade(sqlite)) return () => false;
  const store = { db: drizzle(sqlite) };
  return (key) => wasReported(store, report, key);
}

/** As many of the rows that were never sent as fit. Those that share a key go together, as the key is then used up. */
function newRows(
  compiled: Compiled,
  limit: SizeLimit,
  keyColumn: number,
  wasSent: (key: string) => boolean,
): Omit<Answer, "columns"> {
  const fits = roomWithin(limit);
  const taken: { key: string; row: Cell[] }[] = [];
  const postponed = new Set<string>();
  let found = 0;
  for (const row of rowsOf(compiled)) {
    // If NULL were a key, only the first such row would ever be sent.
    const key = hash("sha256", String(row[keyColumn] ?? JSON.stringify(row))).slice(0, 32);
    if (wasSent(key)) continue;
    found++;
    if (fits(row)) taken.push({ key, row });
    else postponed.add(key);
  }
  const batch = taken.filter(({ key }) => !postponed.has(key));
  if (batch.length === 0 && found > 0)
    throw tooLarge(limit, "select less of each row, or choose a once_per that fewer rows share");
  return {
    rows: batch.map(({ row }) => row),
    keys: [...new Set(batch.map(({ key }) => key))],
    rowsLeft: found - batch.length,
  };
}
