import type { Command } from "commander";
import { callAdmin } from "../admin/client.ts";
import type { SentReport } from "../admin/routes/actions.ts";
import { parseAroundFaults } from "../config/config.ts";
import { withoutUnresolved } from "../config/secrets.ts";
import { objectsIn } from "../db/report-log.ts";
import { OperatorError } from "../lib/errors.ts";
import { counted } from "../lib/text.ts";
import { namingReport, noSuchReport, queryOf } from "../reports/report.ts";
import { adminOf, define, onRun, print, type Shared, settingsOf } from "./command.ts";
import { queryInChild, rowLines } from "./query.ts";

async function sendReport(options: Shared, name: string): Promise<void> {
  const sent = await callAdmin<SentReport>(adminOf(options), `/v1/reports/${encodeURIComponent(name)}/send`, {});
  const queued = `Queued ${counted(sent.rows, "row")} for ${sent.to.join(", ")}.`;
  print(options, sent, sent.rows > 0 ? queued : "It has no rows to send.");
}

async function printReport(options: Shared, name: string): Promise<void> {
  const settings = settingsOf(options);
  const { config, held } = parseAroundFaults({ ...settings, given: withoutUnresolved(settings.given) });
  const wanted = config.report.find((each) => each.name === name);
  if (!wanted) {
    const fault = held.report.find((each) => each.name === name)?.fault;
    throw new OperatorError(fault ?? noSuchReport(name, config.report));
  }
  const answer = await queryInChild(queryOf(wanted, config.database)).catch((error) => {
    throw namingReport(wanted, error);
  });
  const { title, once_per } = wanted;
  const heading = once_per ? `${title} (without the rows that were sent before)` : title;
  const value = { title, columns: answer.columns, rows: objectsIn(answer) };
  print(options, value, heading, "", ...rowLines(answer, answer.rowsLeft));
}

export function addReport(program: Command): void {
  const description = "Print what a report would send now. This uses up nothing.";
  const command = define(program, "report <report>", description, "report weekly --send").option(
    "--send",
    "have the service send it now, besides its schedule",
  );
  onRun<{ send?: boolean }>(command, (options, name) => (options.send ? sendReport : printReport)(options, name));
}
