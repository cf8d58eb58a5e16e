// Runs an owner's SQL. It is a job for a child process, because only a process can be stopped in the middle of a query.

import { existsSync } from "node:fs";
import type { Database, Statement } from "better-sqlite3";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { writingBeside } from "../db/files.ts";
import { openBlank, openUpToDate } from "../db/open.ts";
import type { Db } from "../db/queries.ts";
import { digestOf, type Recipient, wasReported } from "../db/report-log.ts";
import type { Cell, Table } from "../db/tables/logs.ts";
import { allShops, isNamedIn } from "../delivery/shops.ts";
import type { JobLimits } from "../lib/child-process.ts";
import { SECOND } from "../lib/clock.ts";
import { codeOf, isDamage, isLocked, messageOf, OperatorError } from "../lib/errors.ts";
import { fileSize, numeral } from "../lib/text.ts";
import type { Digest } from "../messages/built-in-reports.ts";
import { type BuiltInRun, builtInReport } from "./built-in.ts";
import { hideShops, rowidsIn } from "./own-shops.ts";

interface SizeLimit {
  rows: number;
  /** Of the rows as JSON. */
  bytes: number;
}

/** A report is stored and mailed. */
export const REPORT_LIMIT: SizeLimit = { rows: 10_000, bytes: 5e6 };

/** For the process that runs an owner's SQL. A sort that outgrows SQLite's cache goes to a file beside the database. */
export function limitsFor(database: string | null): JobLimits {
  const beside = database && existsSync(database) ? writingBeside(database) : {};
  return { ...beside, limitMs: 30 * SECOND, memoryBytes: 100e6 };
}

export interface QueryRequest {
  /** Null to ask an empty database. */
  database: string | null;
  sql: string;
  /** Run in place of `sql`. */
  builtIn?: BuiltInRun | undefined;
  limit: SizeLimit;
  /** Leaves out the rows whose value in this column the report has sent before. */
  oncePer?: (Recipient & { column: string }) | undefined;
  /** Shows the query only these shops. They are given as in a destination's `locations`. */
  locations?: string[] | undefined;
}

export interface QueryResult extends Table {
  /** With `oncePer`: the digests of these rows' keys, and how many new rows did not fit within the limit. */
  keys: string[];
  rowsLeft: number;
  /** The shops that it was shown, unless that was all of them. */
  shops?: string[] | undefined;
  digest?: Digest;
}

/** A batch that has taken this long, or found this much, leaves the rest for another process. */
const BATCH = { ms: 5 * SECOND, bytes: 10e6 };

export function runQuery(request: QueryRequest): QueryResult {
  const [result] = runQueryBatch([request]);
  if (result && "fault" in result) throw new OperatorError(result.fault);
  return result as QueryResult;
}

/** Answers the first of the requests, and as many more as fit in one batch. All are to the same database. */
export function runQueryBatch(requests: QueryRequest[]): (QueryResult | { fault: string })[] {
  const opened: Database[] = [];
  function open(): Database {
    const database = requests[0]?.database;
    const sqlite = database ? openUpToDate(database) : openBlank();
    opened.push(sqlite);

    return sqlite;
  }
  try {
    const whole = open();
    const store = { db: drizzle(whole) };
    const everyShop = requests.some(({ locations }) => locations) ? allShops(store, { withRemoved: true }) : [];
    const limited = new Map<string, { sqlite: Database; show: (shops: string[]) => void }>();
    function showing(shops: string[], sql: string): Database {
      const rowids = rowidsIn(sql);
      let connection = limited.get(rowids.join());
      if (!connection) {
        const sqlite = open();
        connection = { sqlite, show: hideShops(sqlite, rowids) };
        limited.set(rowids.join(), connection);
      }
      connection.show(shops);
      return connection.sqlite;
    }
    const builtIns = new Map<string, ReturnType<typeof builtInReport>>();
    function builtInFor(run: BuiltInRun): ReturnType<typeof builtInReport> {
      const report = builtIns.get(JSON.stringify(run)) ?? builtInReport(store, run);
      builtIns.set(JSON.stringify(run), report);
      return report;
    }
    const results: (QueryResult | { fault: string })[] = [];
    const deadline = performance.now() + BATCH.ms;
    let bytes = 0;
    for (const request of requests) {
      if (results.length > 0 && (performance.now() > deadline || bytes > BATCH.bytes)) break;
      const { locations } = request;
      const shops = locations && everyShop.filter((shop) => isNamedIn(locations, shop)).map(({ id }) => id);
      const result = answer(store, request, () => {
        if (request.builtIn) return builtInFor(request.builtIn)(shops);
        const compiled = compile(shops ? showing(shops, request.sql) : whole, request.sql, request.oncePer?.column);
        return { columns: compiled.columns, rows: rowsOf(compiled) };
      });
      results.push(shops && "rows" in result ? { ...result, shops } : result);
      if (requests.length > 1) bytes += JSON.stringify(results.at(-1)).length;
    }
    return results;
  } catch (error) {
    throw codeOf(error) === "SQLITE_ERROR" ? blamedOnSql(error) : error;
  } finally {
    for (const sqlite of opened) sqlite.close();
  }
}

function answer(
  store: { db: Db },
  { limit, oncePer }: QueryRequest,
  run: () => { columns: string[]; rows: Iterable<Cell[]>; digest?: Digest },
): QueryResult | { fault: string } {
  try {
    const { columns, rows, digest } = run();
    if (!oncePer) return { columns, rows: allRows(rows, limit), keys: [], rowsLeft: 0, ...(digest && { digest }) };
    // A digest is of every row, so a report that sends only some goes as a table.
    requireColumn(columns, oncePer.column);
    return {
      columns,
      ...newRows(rows, limit, columns.indexOf(oncePer.column), (key) => wasReported(store, oncePer, key)),
    };
  } catch (error) {
    if (!(error instanceof OperatorError)) throw error;
    return { fault: error.message };
  }
}

function cellOf(value: unknown): Cell {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  return Buffer.isBuffer(value) ? value.toString("hex") : (value as Cell);
}

export function* rowsOf({ statement }: Compiled): Generator<Cell[]> {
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

function allRows(all: Iterable<Cell[]>, limit: SizeLimit): Cell[][] {
  const fits = roomWithin(limit);
  const rows: Cell[][] = [];
  for (const row of all) {
    if (!fits(row)) throw tooLarge(limit, "narrow it with WHERE or LIMIT, or select less of each row");
    rows.push(row);
  }
  return rows;
}

/** As many of the rows that were never sent as fit. Those that share a key go together, as the key is then used up. */
function newRows(
  all: Iterable<Cell[]>,
  limit: SizeLimit,
  keyColumn: number,
  wasSent: (key: string) => boolean,
): Omit<QueryResult, "columns"> {
  const fits = roomWithin(limit);
  const taken: { key: string; row: Cell[] }[] = [];
  const postponed = new Set<string>();
  let found = 0;
  for (const row of all) {
    const key = digestOf(row[keyColumn], row);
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

// Decides whether an owner's SQL may be run. It runs nothing itself.

const COMMENTS = /--[^\n]*|\/\*.*?\*\//gs;
const QUERY = /^\s*(explain\s+(query\s+plan\s+)?)?(select|with|values)\b/i;
const ONLY_READS = "it may only read: write one SELECT, and for a pragma use its function, such as pragma_table_info";

interface Compiled {
  statement: Statement<[], unknown[]>;
  columns: string[];
}

/** Throws an `OperatorError` unless this is one statement that only reads, and has the `oncePer` column. */
export function compile(sqlite: Database, sql: string, oncePer?: string): Compiled {
  // SQLite carries out many pragmas while it compiles them, so they must not get that far.
  if (!QUERY.test(sql.replace(COMMENTS, " "))) throw new OperatorError(ONLY_READS);
  let statement: Compiled["statement"];
  try {
    statement = sqlite.prepare<[], unknown[]>(sql).bind();
  } catch (error) {
    throw blamedOnSql(error);
  }
  if (!statement.readonly) throw new OperatorError(ONLY_READS);
  const columns = distinct(statement.columns().map(({ name }) => name));
  requireColumn(columns, oncePer);
  return { statement: statement.raw().safeIntegers(), columns };
}

export function requireColumn(columns: string[], oncePer: string | undefined): void {
  if (oncePer !== undefined && !columns.includes(oncePer))
    throw new OperatorError(`once_per must be one of its columns: ${columns.join(", ")}`);
}

/** A lock or damage is no fault of the query, and is left as it is. */
function blamedOnSql(error: unknown): unknown {
  if (isLocked(error) || isDamage(error)) return error;
  // SQLite can quote a value here, and a reviewer's words must not end up in a log.
  return new OperatorError(messageOf(error).replace(/(?<=: )'.*/s, "'…'"));
}

/** A join can give two columns one name, and a row as an object would then lose one of them. */
function distinct(names: string[]): string[] {
  const taken = new Set<string>();
  for (const name of names) {
    let free = name;
    for (let number = 2; taken.has(free); number++) free = `${name}_${number}`;
    taken.add(free);
  }
  return [...taken];
}
