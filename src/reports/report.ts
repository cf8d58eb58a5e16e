import type { Database } from "better-sqlite3";
import * as z from "zod";
import type { Destination } from "../delivery/destination.ts";
import { messageOf, OperatorError } from "../lib/errors.ts";
import * as value from "../lib/setting-values.ts";
import { cronPattern, timezone } from "../lib/setting-values.ts";
import { BUILT_IN_REPORTS, type BuiltInRun, columnsOf } from "./built-in.ts";
import { compile, type QueryRequest, REPORT_LIMIT, requireColumn } from "./query.ts";

/** One `[[report]]` of the settings. */
export interface Report {
  name: string;
  title: string;
  schedule: string;
  timezone?: string | undefined;
  /** Empty for a built-in report. */
  query: string;
  once_per?: string | undefined;
  /** Destinations by name, and people by address. */
  to: string[];
  /** It goes to everyone in the sheet too. */
  toPeople: boolean;
  isBuiltIn: boolean;
}

export function recipientsOf({ to, toPeople }: Report, destinations: Destination[]): Destination[] {
  return destinations.filter(({ name, isPerson }) => to.includes(name) || (toPeople && isPerson));
}

/** For a report that is run at this time, and not for a tick of its schedule. */
export function runAt(nowMs: number, timezone: string, isBehind = false): Omit<BuiltInRun, "name"> {
  return { tickMs: nowMs, nowMs, timezone, isBehind };
}

/** With no `reader`, the query sees every shop, and leaves out what has been sent to anyone. */
export function queryOf(
  { name, query, once_per, isBuiltIn, timezone }: Report,
  database: string | null,
  when: Omit<BuiltInRun, "name">,
  reader: Pick<Destination, "name" | "locations"> & { addedMs: number } = {
    name: "",
    addedMs: Number.MAX_SAFE_INTEGER,
  },
): QueryRequest {
  const oncePer =
    once_per === undefined
      ? undefined
      : { report: name, column: once_per, destination: reader.name, addedMs: reader.addedMs };
  const builtIn = isBuiltIn ? { ...when, name, timezone: timezone ?? when.timezone } : undefined;
  return { database, sql: query, builtIn, limit: REPORT_LIMIT, oncePer, locations: reader.locations };
}

/** The same error, with the report's name if its query is at fault. */
export function namingReport({ name }: Report, error: unknown): unknown {
  if (!(error instanceof OperatorError)) return error;
  return new OperatorError(`report "${name}": the query failed: ${messageOf(error)}`);
}

/** Finds the mistakes that show without running the query. */
export function checkReport(sqlite: Database, report: Report): void {
  try {
    if (report.isBuiltIn) requireColumn(columnsOf(report.name), report.once_per);
    else compile(sqlite, report.query, report.once_per);
  } catch (error) {
    throw namingReport(report, error);
  }
}

export function noSuchReport(name: string, reports: { name: string }[]): string {
  const choices = reports.map((report) => report.name).join(", ");
  return `there is no report "${name}": ${choices ? `choose one of ${choices}` : "add a [[report]] to the settings"}`;
}

const TO = 'must be a list of one or more destinations\' names, such as ["owner"]';

/** What `to` may hold. */
export interface Audience {
  destinations: string[];
  /** Null without a sheet. `addresses` is null while a fault hides who is in it. */
  people: { addresses: string[] | null; timezone: string | undefined } | null;
}

export function reportSettings({ destinations, people }: Audience): z.ZodType<Report> {
  const isEveryone = (name: string): boolean => name === "people" && people !== null && !destinations.includes(name);
  const isPerson = (name: string): boolean =>
    people !== null && (people.addresses?.includes(name.toLowerCase()) ?? name.includes("@"));
  const choices = [...(people ? ["people", "an address in the sheet"] : []), ...destinations];
  const remedy = choices.length > 0 ? `choose from ${choices.join(", ")}` : "add a [[destination]] of that name";
  const to = z
    .preprocess((given) => (typeof given === "string" ? [given] : given), z.array(value.text, TO).min(1, TO))
    .superRefine((names, context) => {
      for (const name of names)
        if (!destinations.includes(name) && !isEveryone(name) && !isPerson(name))
          context.addIssue(`names "${name}", which is no destination: ${remedy}`);
    });
  return value
    .table({
      name: value.name,
      title: value.text.max(120, "must be at most 120 characters").optional(),
      schedule: cronPattern.optional(),
      timezone: timezone.optional(),
      query: value.text.optional(),
      once_per: value.text.optional(),
      to,
    })
    .transform((given, context) => {
      const builtIn =
        given.query === undefined && Object.hasOwn(BUILT_IN_REPORTS, given.name)
          ? BUILT_IN_REPORTS[given.name]
          : undefined;
      const { query = "", schedule = "", title = given.name } = { ...builtIn, ...given };
      const refuse = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
      if (!query && !builtIn)
        refuse(
          "query",
          `is missing: add it, or name the report one of ${Object.keys(BUILT_IN_REPORTS).join(", ")} to get a built-in one`,
        );
      if (!schedule) refuse("schedule", "is missing: add it");
      const named = given.to
        .filter((name) => !isEveryone(name))
        .map((name) => (destinations.includes(name) ? name : name.toLowerCase()));
      const zone = given.timezone ?? (builtIn && people?.timezone);
      return {
        ...given,
        query,
        schedule,
        title,
        timezone: zone,
        to: [...new Set(named)],
        isBuiltIn: builtIn !== undefined,
        toPeople: given.to.some(isEveryone),
      };
    });
}
