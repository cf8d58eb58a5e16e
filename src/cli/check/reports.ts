import { existsSync } from "node:fs";
import { CronPattern } from "croner";
import type { Config } from "../../config/config.ts";
import type { Destination } from "../../delivery/destination.ts";
import { runInChild } from "../../lib/child-process.ts";
import { NEVER, Ticks } from "../../lib/cron.ts";
import { messageOf, OperatorError } from "../../lib/errors.ts";
import { WORLD } from "../../lib/http-client.ts";
import { counted, numeral } from "../../lib/text.ts";
import { limitsFor, type QueryRequest, runQueryBatch } from "../../reports/query.ts";
import { namingReport, queryOf, type Report, recipientsOf, runAt } from "../../reports/report.ts";
import { timeComparisonIn } from "../../reports/time-comparison.ts";
import { queryInChild } from "../query.ts";
import { type Finding, failure, note, ok, withOkFolded } from "./finding.ts";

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

interface Trial {
  report: Report;
  /** The destination whose shops the query is limited to, if any. */
  reader: Destination | undefined;
}

/** A query may work on every shop and fail on some, or the reverse, so it is tried once in each way that it is sent. */
function trialsOf(report: Report, destinations: Destination[]): Trial[] {
  const recipients = recipientsOf(report, destinations);
  const limited = recipients.find(({ locations }) => locations);
  const isSentWhole = !limited || recipients.some(({ locations }) => !locations);
  return [...(isSentWhole ? [{ report, reader: undefined }] : []), ...(limited ? [{ report, reader: limited }] : [])];
}

type Answer = ReturnType<typeof runQueryBatch>[number];

/** The queries share a process, since starting one takes longer than most of them. */
async function answersTo(requests: QueryRequest[]): Promise<Answer[]> {
  const answers: Answer[] = [];
  while (answers.length < requests.length) {
    const left = requests.slice(answers.length);
    try {
      answers.push(...(await runInChild(runQueryBatch, [left], limitsFor(left[0]?.database ?? null))));
    } catch {
      // The process does not say which query ended it.
      for (const request of left)
        answers.push(await queryInChild(request).catch((error) => ({ fault: messageOf(error) })));
    }
  }
  return answers;
}

function findingOf({ report, reader }: Trial, answer: Answer): Finding {
  if ("fault" in answer) return failure(messageOf(namingReport(report, new OperatorError(answer.fault))));
  const rows = counted(answer.rows.length + answer.rowsLeft, "row");
  return ok(`report "${report.name}" would send ${rows} now${reader ? ` to ${reader.name}, of its own shops` : ""}`);
}

async function tryQueries({ report: reports, destination, database, sweeps }: Config): Promise<Finding[]> {
  const trials = reports.flatMap((report) => trialsOf(report, destination));
  const path = existsSync(database) ? database : null;
  const answers = await answersTo(
    trials.map(({ report, reader }) => ({
      ...queryOf(report, path, runAt(WORLD.clock.now(), sweeps.timezone)),
      locations: reader?.locations,
    })),
  );
  const findings = trials.map((trial, index) => findingOf(trial, answers[index] as Answer));
  // A query that is simply wrong fails in the same words both ways.
  return [...new Map(findings.map((finding) => [finding.text, finding])).values()];
}

/** A `where` looks as if it limited the destination to some shops, but reports go by `locations` alone. */
function unlimitedByWhere({ report: reports, destination }: Config): Finding[] {
  const recipients = new Set(reports.flatMap((report) => recipientsOf(report, destination)));
  return [...recipients]
    .filter(({ where, locations }) => where && !locations)
    .map(({ name }) =>
      note(
        `destination "${name}" gets every shop's rows in reports, whatever its where: to limit them, set its locations`,
      ),
    );
}

function timeComparisons({ report: reports, destination }: Config): Finding[] {
  return [
    ...reports.flatMap(({ name, query }) =>
      timeComparisonIn(query).map((doubt) => `report "${name}": the query ${doubt}`),
    ),
    ...destination.flatMap(({ name, where }) =>
      timeComparisonIn(where).map((doubt) => `destination "${name}": where ${doubt}`),
    ),
  ].map((text) => note(text));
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
export async function checkReports(config: Config, awaitsUpgrade: boolean): Promise<Finding[]> {
  const queries = awaitsUpgrade ? [] : await tryQueries(config);
  const schedules = config.report.flatMap((report) => checkSchedule(report, config.sweeps.timezone, WORLD.clock.now()));
  const others = queries.some(({ level }) => level !== "ok") ? "other " : "";
  return [
    ...withOkFolded(queries, () => `the ${others}reports' queries all run`),
    ...withOkFolded(schedules, (count) => `${numeral(count)} reports are scheduled`),
    ...unlimitedByWhere(config),
    ...timeComparisons(config),
  ];
}
