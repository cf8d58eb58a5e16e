import { type Command, Option } from "commander";
import { objectsIn } from "../db/report-log.ts";
import type { Table } from "../db/tables/logs.ts";
import { runInChild } from "../lib/child-process.ts";
import { csvOf } from "../lib/csv.ts";
import { isLocked, OperatorError } from "../lib/errors.ts";
import { counted, printable, shorten } from "../lib/text.ts";
import { PROCESS_LIMITS, QUERY_LIMIT, type QueryRequest, type QueryResult, runQuery } from "../reports/query.ts";
import { adminOf, define, onRun, say, sayJson } from "./command.ts";
import { tableLines } from "./table.ts";

const ROWS_SHOWN = 1000;
const WIDEST_CELL = 200;

export function queryInChild(question: QueryRequest): Promise<QueryResult> {
  return runInChild(runQuery, [question], PROCESS_LIMITS).catch((error) => {
    throw isLocked(error)
      ? new OperatorError("another program has locked the database: close it and try again")
      : error;
  });
}

export function rowLines({ columns, rows }: Table, rowsLeft = 0): string[] {
  if (rows.length === 0) return ["No rows."];
  const shown = rows.slice(0, ROWS_SHOWN).map((row) => row.map((cell) => shorten(String(cell ?? ""), WIDEST_CELL)));
  const more = rows.length - shown.length + rowsLeft;
  const table = tableLines(shown, columns.map(printable));
  return more > 0 ? [...table, `… and ${counted(more, "more row")}. \`listingsd query --csv\` gives them all.`] : table;
}

export function addQuery(program: Command): void {
  const description = "Run one SQL statement that only reads, whether or not the service is running.";
  const example = 'query "SELECT * FROM unanswered_reviews" --csv > unanswered.csv';
  const command = define(program, "query <sql>", description, example).addOption(
    new Option("--csv", "print a file for a spreadsheet").conflicts("json"),
  );

  onRun<{ csv?: boolean }>(command, async (options, sql) => {
    const table = await queryInChild({ database: adminOf(options).database, sql, limit: QUERY_LIMIT }).catch(
      (error) => {
        throw error instanceof OperatorError ? new OperatorError(`the query failed: ${error.message}`) : error;
      },
    );
    const { columns, rows } = table;
    if (options.csv) process.stdout.write(csvOf(columns, rows));
    else if (options.json) sayJson({ columns, rows: objectsIn(table) });
    else say(...rowLines(table));
  });
}
