import { existsSync } from "node:fs";
import type { Config } from "../../config/config.ts";
import { messageOf } from "../../lib/errors.ts";
import { counted } from "../../lib/text.ts";
import { namingReport, queryOf, type Report } from "../../reports/report.ts";
import { queryInChild } from "../query.ts";
import { type Finding, failure, ok } from "./finding.ts";

async function tryReport(report: Report, database: string | null): Promise<Finding> {
  try {
    const { rows, rowsLeft } = await queryInChild(queryOf(report, database));
    return ok(`report "${report.name}" would send ${counted(rows.length + rowsLeft, "row")} now`);
  } catch (error) {
    return failure(messageOf(namingReport(report, error)));
  }
}

/** Runs each query, and sends nothing. */
export async function checkReports({ report: reports, database }: Config): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const report of reports) findings.push(await tryReport(report, existsSync(database) ? database : null));
  return findings;
}
