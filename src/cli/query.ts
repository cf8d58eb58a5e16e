import { type Command, Option } from "commander";
import type { Table } from "../db/tables/logs.ts";
import { runInChild } from "../lib/child-process.ts";
import { codeOf, isLocked, OperatorError } from "../lib/errors.ts";
import { counted, printable } from "../lib/text.ts";
import { exportQuery, previewQuery, ROWS_SHOWN, shownCells } from "../reports/export.ts";
import { limitsFor, type QueryRequest, type QueryResult, runQuery } from "../reports/query.ts";
import { timeComparisonIn } from "../reports/time-comparison.ts";
import { adminOf, define, onRun, say } from "./command.ts";
import { tableLines } from "./table.ts";

function explainLock(error: unknown): never {
  throw isLocked(error) ? new OperatorError("another program has locked the database: close it and try again") : error;
}

export function queryInChild(question: QueryRequest): Promise<QueryResult> {
  return runInChild(runQuery, [question], limitsFor(question.database)).catch(explainLock);
}

export function rowLines({ columns, rows }: Table, rowsLeft = 0): string[] {
  if (rows.length === 0) return ["No rows."];
  const shown = rows.slice(0, ROWS_SHOWN).map(shownCells);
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
    const { database } = adminOf(options);
    const limits = limitsFor(database);
    const format = options.csv ? "csv" : options.json && "json";
    for (const doubt of timeComparisonIn(sql)) process.stderr.write(`The query ${printable(doubt)}.\n`);
    try {
      if (format)
        await runInChild(exportQuery, [database, sql, format], { ...limits, prints: true }).catch(explainLock);
      else {
        const table = await runInChild(previewQuery, [database, sql], limits).catch(explainLock);
        say(...rowLines(table, table.rowsLeft));
      }
    } catch (error) {
      if (!(error instanceof OperatorError)) throw error;
      const hint = codeOf(error) === "JOB_ROOM" ? ". But first check that each of its joins has a condition" : "";
      const isCutShort = format && codeOf(error)?.startsWith("JOB_");
      throw new OperatorError(
        `the query failed${isCutShort ? ", and its output is incomplete" : ""}: ${error.message}${hint}`,
      );
    }
  });
}
