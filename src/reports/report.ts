import type { Database } from "better-sqlite3";
import { messageOf, OperatorError } from "../support/errors.ts";
import { REPORT_LIMIT } from "./limits.ts";
import type { Question } from "./query.ts";
import { compile } from "./statement.ts";

/** One `[[report]]` of the settings. */
export interface Report {
  name: string;
  title: string;
  schedule: string;
  timezone?: string | undefined;
  query: string;
  once_per?: string | undefined;
  to: string[];
}

export function questionOf({ name, query, once_per }: Report, database: string | null): Question {
  const oncePer = once_per === undefined ? undefined : { report: name, column: once_per };
  return { database, sql: query, limit: REPORT_LIMIT, oncePer };
}

/** The same error, with the report's name if its query is at fault. */
export function namingReport({ name }: Report, error: unknown): unknown {
  if (!(error instanceof OperatorError)) return error;
  return new OperatorError(`report "${name}": the query failed: ${messageOf(error)}`);
}

/** Finds the mistakes that show without running the query. */
export function checkReport(sqlite: Database, report: Report): void {
  try {
    compile(sqlite, report.query, report.once_per);
  } catch (error) {
    throw namingReport(report, error);
  }
}

export function noSuchReport(name: string, reports: { name: string }[]): string {
  const choices = reports.map((report) => report.name).join(", ");
  return `there is no report "${name}": ${choices ? `choose one of ${choices}` : "add a [[report]] to the settings"}`;
}
