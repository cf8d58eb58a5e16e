import type { Database } from "better-sqlite3";
import * as z from "zod";
import { messageOf, OperatorError } from "../lib/errors.ts";
import * as value from "../lib/setting-values.ts";
import { cronPattern, timezone } from "../lib/setting-values.ts";
import { compile, type QueryRequest, REPORT_LIMIT } from "./query.ts";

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

export function queryOf({ name, query, once_per }: Report, database: string | null): QueryRequest {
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

const TO = 'must be a list of one or more destinations\' names, such as ["owner"]';

/** `destinations` are the names that `to` may hold. */
export function reportSettings(destinations: string[]): z.ZodType<Report> {
  const choices =
    destinations.length > 0 ? `choose from ${destinations.join(", ")}` : "add a [[destination]] of that name";
  const to = z
    .preprocess((given) => (typeof given === "string" ? [given] : given), z.array(value.text, TO).min(1, TO))
    .superRefine((names, context) => {
      for (const name of names)
        if (!destinations.includes(name)) context.addIssue(`names "${name}", which is no destination: ${choices}`);
    });
  return value
    .table({
      name: value.name,
      title: value.text.max(120, "must be at most 120 characters").optional(),
      schedule: cronPattern,
      timezone: timezone.optional(),
      query: value.text,
      once_per: value.text.optional(),
      to,
    })
    .transform((given) => ({ ...given, title: given.title ?? given.name, to: [...new Set(given.to)] }));
}
