// The jobs behind `listingsd query`. Neither holds more than a few rows at once, however many there are.

import { setImmediate as giveWay } from "node:timers/promises";
import { openUpToDate } from "../db/open.ts";
import { objectsIn } from "../db/report-log.ts";
import type { Cell, Table } from "../db/tables/logs.ts";
import { SECOND } from "../lib/clock.ts";
import { csvLines, csvOf } from "../lib/csv.ts";
import { codeOf, isDamage, messageOf, OperatorError } from "../lib/errors.ts";
import { useAndClose } from "../lib/files.ts";
import { printableJson, shorten } from "../lib/text.ts";
import { compile, rowsOf } from "./query.ts";

export const ROWS_SHOWN = 1000;
const WIDEST_CELL = 200;
const CHUNK_CHARACTERS = 32_000;

export function shownCells(row: Cell[]): string[] {
  return row.map((cell) => shorten(String(cell ?? ""), WIDEST_CELL));
}

/** The rows that a terminal is shown, and how many more there are. */
export function previewQuery(database: string, sql: string): Table & { rowsLeft: number } {
  return useAndClose(openUpToDate(database), (sqlite) => {
    const compiled = compile(sqlite, sql);
    const rows: Cell[][] = [];
    let rowsLeft = 0;
    for (const row of rowsOf(compiled)) {
      if (rows.length < ROWS_SHOWN) rows.push(shownCells(row));
      else rowsLeft++;
    }
    return { columns: compiled.columns, rows, rowsLeft };
  });
}

interface Format {
  head(columns: string[]): string;
  row(columns: string[], row: Cell[]): string;
  between: string;
  tail: string;
}

const FORMATS = {
  csv: { head: (columns) => csvOf(columns, []), row: (_, row) => csvLines([row]), between: "", tail: "" },
  json: {
    head: (columns) => `{"columns":${printableJson(columns)},"rows":[`,
    row: (columns, row) => printableJson(objectsIn({ columns, rows: [row] })[0]),
    between: ",",
    tail: "]}\n",
  },
} satisfies Record<string, Format>;

function* chunksOf(format: Format, columns: string[], rows: Iterable<Cell[]>): Generator<string> {
  let chunk = format.head(columns);
  let between = "";
  let dueAt = performance.now() + SECOND;
  for (const row of rows) {
    chunk += between + format.row(columns, row);
    between = format.between;
    // Rows that come slowly go out as they come, which also shows that the query is not stuck.
    if (chunk.length < CHUNK_CHARACTERS && performance.now() < dueAt) continue;
    yield chunk;
    [chunk, dueAt] = ["", performance.now() + SECOND];
  }
  yield chunk + format.tail;
}

/** Waits for a slow pipe without blocking, so the wait does not count as work. */
async function print(text: string): Promise<void> {
  await new Promise<void>((resolve, reject) =>
    process.stdout.write(text, (error) => (error ? reject(error) : resolve())),
  );
  // A write that ends at once gives no turn to the timer which shows that the job is not stuck.
  await giveWay();
}

/** Writes every row to standard output, no faster than they are read from there. A failure halfway has a `JOB_` code. */
export async function exportQuery(database: string, sql: string, format: keyof typeof FORMATS): Promise<void> {
  const sqlite = openUpToDate(database);
  const compiled = compile(sqlite, sql);
  // The write that failed reports it too.
  process.stdout.on("error", () => {});
  try {
    for (const chunk of chunksOf(FORMATS[format], compiled.columns, rowsOf(compiled))) await print(chunk);
  } catch (error) {
    // A closed pipe, as with `| head`, is no error.
    if (codeOf(error) === "EPIPE") return;
    throw isDamage(error) ? error : Object.assign(new OperatorError(messageOf(error)), { code: "JOB_HALFWAY" });
  } finally {
    sqlite.close();
  }
}
