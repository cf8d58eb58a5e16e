import { existsSync } from "node:fs";
import { CronPattern } from "croner";
import type { Config } from "../../config/config.ts";
import { NEVER, Ticks } from "../../lib/cron.ts";
import { messageOf } from "../../lib/errors.ts";
import { WORLD } from "../../lib/http-client.ts";
import { counted } from "../../lib/text.ts";
import { namingReport, queryOf, type Report } from "../../reports/report.ts";
import { queryInChild } from "../query.ts";
import { type Finding, failure, note, ok } from "./finding.ts";

const RUNS_SHOWN = 3;
const RUN_FORMAT = {
  weekday: "short",
  day: "numeric",
  month: "short",
  year: "numeric",
  hour: "2-digit",
  minute: "2-digit",
} as const;
const EITHER_DAY =
  "sets both the day of the month and the day of the week, so it runs on every day that matches either one. " +
  'For the first Monday of each month, write * and MON#1 in those fields, as in "0 8 * * MON#1"';

async function tryReport(report: Report, database: string | null): Promise<Finding> {
  try {
    const { rows, rowsLeft } = await queryInChild(queryOf(report, database));
    return ok(`report "${report.name}" would send ${counted(rows.length + rowsLeft, "row")} now`);
  } catch (error) {
    return failure(messageOf(namingReport(report, error)));
  }
}

/** Cron takes a day that matches either day field, where people expect it to have to match both. */
function matchesEitherDay(schedule: string): boolean {
  const { starDOM, starDOW, useAndLogic } = new CronPattern(schedule);
  return !starDOM && !starDOW && !useAndLogic;
}

export function checkSchedule({ name, schedule, timezone }: Report, usualZone: string, now: number): Finding[] {
  const ticks = new Ticks(schedule, timezone ?? usualZone);
  if (ticks.isOff) return [];
  const runs: string[] = [];
  for (let at = ticks.after(now); at !== NEVER && runs.length < RUNS_SHOWN; at = ticks.after(at)) {
    runs.push(new Date(at).toLocaleString("en-GB", { ...RUN_FORMAT, timeZone: ticks.timezone }).replaceAll(",", ""));
  }
  const next = ok(`report "${name}" runs next on ${runs.join(", ")} (${ticks.timezone})`);
  return matchesEitherDay(schedule) ? [next, note(`report "${name}": "${schedule}" ${EITHER_DAY}`)] : [next];
}

/** Runs each query and works out each schedule. It sends nothing. */
export async function checkReports(
  { report: reports, database, sweeps }: Config,
  awaitsUpgrade: boolean,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const report of reports) {
    if (!awaitsUpgrade) findings.push(await tryReport(report, existsSync(database) ? database : null));
    findings.push(...checkSchedule(report, sweeps.timezone, WORLD.clock.now()));
  }
  return findings;
}
