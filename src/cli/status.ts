import { type Command, Option } from "commander";
import { callAdmin, downStatus, ServiceDown } from "../admin/client.ts";
import { destinationTable, overview, sweepTable, verdictInWords } from "../admin/status/in-words.ts";
import type { Status } from "../admin/status/schema.ts";
import { hasWorkersFigures } from "../admin/status/stand-in.ts";
import { SECOND } from "../lib/clock.ts";
import { duration, numeral } from "../lib/text.ts";
import { adminOf, define, onRun } from "./command.ts";
import { report, sayJson, tableLines } from "./output.ts";
import { statusOfAll } from "./status-all.ts";

const RECEIVERS_OWN_ROWS = ["Refused", "Certificate"];

function statusLines(status: Status): string[] {
  const { name, version, uptime_seconds, problems, warnings, mirror } = status;
  const budget = mirror?.budget.map(
    ({ window, used, limit }) => `${numeral(used)} of ${numeral(limit)} in the last ${window}`,
  );
  const rows = overview(status).filter(([label]) => hasWorkersFigures(status) || RECEIVERS_OWN_ROWS.includes(label));
  const tables = [sweepTable(status), destinationTable(status)].filter(({ rows }) => rows.length > 0);
  return [
    `${name} ${version}, up ${duration(uptime_seconds * SECOND)}: ${verdictInWords(status)}`,
    ...problems.flatMap(({ problem, remedy }) => ["", `✗ ${problem}`, `  ${remedy}`]),
    ...warnings.flatMap(({ problem, remedy }) => ["", `! ${problem}`, `  ${remedy}`]),
    "",
    ...tableLines([...rows, ...(budget ? [["Requests", budget.join(" · ")]] : [])]),
    ...tables.flatMap(({ head, rows }) => ["", ...tableLines(rows, head)]),
  ];
}

export function addStatus(program: Command): void {
  const description = "Say whether it is working, and how to fix what is not. Exits 1 if there is a problem.";
  const command = define(program, "status", description, "status", "status --all")
    .option("--all", "one line for each installed instance")
    .addOption(new Option("--root <dir>", "for instances made by `install --root`").implies({ all: true }));

  onRun<{ all?: boolean; root?: string }>(command, async (options) => {
    if (options.all) return statusOfAll(options);
    const status = await callAdmin<Status>(adminOf(options), "/v1/status").catch((error) => {
      if (options.json && error instanceof ServiceDown) sayJson(downStatus(error.message));
      throw error;
    });
    report(options, status, ...statusLines(status));
    if (!status.ok) process.exitCode = 1;
  });
}
