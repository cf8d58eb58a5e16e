import { type Command, Option } from "commander";
import { callAdmin } from "../admin/client.ts";
import type { SentReport } from "../admin/routes/actions.ts";
import { parseAroundFaults } from "../config/config.ts";
import { withoutUnresolved } from "../config/secrets.ts";
import { objectsIn } from "../db/report-log.ts";
import type { Table } from "../db/tables/logs.ts";
import { runInChild } from "../lib/child-process.ts";
import { csvOf } from "../lib/csv.ts";
import { isLocked, OperatorError } from "../lib/errors.ts";
import { counted, printable, shorten } from "../lib/text.ts";
import { PROCESS_LIMITS, QUERY_LIMIT, type QueryRequest, type QueryResult } from "../reports/query.ts";
import { namingReport, noSuchReport, queryOf } from "../reports/report.ts";
import { adminOf, define, onRun, type Shared, settingsOf } from "./command.ts";
import { report, say, sayJson, tableLines } from "./output.ts";

const ROWS_SHOWN = 1000;
const WIDEST_CELL = 200;

export function ask(question: QueryRequest): Promise<QueryResult> {
  return runInChild("runQuery", [question], PROCESS_LIMITS).catch((error) => {
    throw isLocked(error)
      ? new OperatorError("another program has locked the database: close it and try again")
      : error;
  });
}

function linesOf({ columns, rows }: Table, rowsLeft = 0): string[] {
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
    const table = await ask({ database: adminOf(options).database, sql, limit: QUERY_LIMIT }).catch((error) => {
      throw error instanceof OperatorError ? new OperatorError(`the query failed: ${error.message}`) : error;
    });
    const { columns, rows } = table;
    if (options.csv) process.stdout.write(csvOf(columns, rows));
    else if (options.json) sayJson({ columns, rows: objectsIn(table) });
    else say(...linesOf(table));
  });
}

async function sendReport(options: Shared, name: string): Promise<void> {
  const sent = await callAdmin<SentReport>(adminOf(options), `/v1/reports/${encodeURIComponent(name)}/send`, {});
  const queued = `Queued ${counted(sent.rows, "row")} for ${sent.to.join(", ")}.`;
  report(options, sent, sent.rows > 0 ? queued : "It has no rows to send.");
}

async function printReport(options: Shared, name: string): Promise<void> {
  const settings = settingsOf(options);
  const { config, held } = parseAroundFaults({ ...settings, given: withoutUnresolved(settings.given) });
  const wanted = config.report.find((each) => each.name === name);
  if (!wanted) {
    const fault = held.find((each) => each.list === "report" && each.name === name)?.fault;
    throw new OperatorError(fault ?? noSuchReport(name, config.report));
  }
  const answer = await ask(queryOf(wanted, config.database)).catch((error) => {
    throw namingReport(wanted, error);
  });
  const { title, once_per } = wanted;
  const heading = once_per ? `${title} (without the rows that were sent before)` : title;
  const value = { title, columns: answer.columns, rows: objectsIn(answer) };
  report(options, value, heading, "", ...linesOf(answer, answer.rowsLeft));
}

export function addReport(program: Command): void {
  const description = "Print what a report would send now. This uses up nothing.";
  const command = define(program, "report <report>", description, "report weekly --send").option(
    "--send",
    "have the service send it now, besides its schedule",
  );
  onRun<{ send?: boolean }>(command, (options, name) => (options.send ? sendReport : printReport)(options, name));
}
