import type { Command } from "commander";
import { callAdmin } from "../admin/client.ts";
import type { SentReport } from "../admin/routes/actions.ts";
import { type Config, parseAroundFaults } from "../config/config.ts";
import { withoutUnresolved } from "../config/secrets.ts";
import { openUpToDate } from "../db/open.ts";
import { objectsIn } from "../db/report-log.ts";
import type { Behind } from "../db/schema.ts";
import { Store } from "../db/store.ts";
import { iso } from "../lib/clock.ts";
import { OperatorError } from "../lib/errors.ts";
import { useAndClose } from "../lib/files.ts";
import { WORLD } from "../lib/http-client.ts";
import { counted } from "../lib/text.ts";
import { behindInWords } from "../messages/behind.ts";
import { whyBehind } from "../mirror/behind.ts";
import { SWEEPS } from "../mirror/resources/index.ts";
import { loadSweeps } from "../mirror/sync/sweep-state.ts";
import { SweepPlanner } from "../mirror/sync/sweeper.ts";
import { namingReport, noSuchReport, queryOf, runAt } from "../reports/report.ts";
import { adminOf, define, onRun, print, type Shared, settingsOf } from "./command.ts";
import { queryInChild, rowLines } from "./query.ts";

async function sendReport(options: Shared, name: string): Promise<void> {
  const sent = await callAdmin<SentReport>(adminOf(options), `/v1/reports/${encodeURIComponent(name)}/send`, {});
  const queued = `Queued ${counted(sent.rows, "row")} for ${sent.to.join(", ")}.`;
  print(options, sent, sent.rows > 0 ? queued : "It has no rows to send.");
}

/** It goes by the database alone, as the service may be stopped. A file that has had no sweep has no mirror. */
function behindIn({ database, sweeps }: Config): Behind | null {
  return useAndClose(openUpToDate(database), (sqlite) => {
    const store = new Store(sqlite, WORLD.clock);
    return Object.keys(loadSweeps(store)).length > 0 ? whyBehind(store, new SweepPlanner(store, SWEEPS, sweeps)) : null;
  });
}

async function printReport(options: Shared, name: string): Promise<void> {
  const settings = settingsOf(options);
  const { config, held } = parseAroundFaults({ ...settings, given: withoutUnresolved(settings.given) });
  const wanted = config.report.find((each) => each.name === name);
  if (!wanted) {
    const fault = held.report.find((each) => each.name === name)?.fault;
    throw new OperatorError(fault ?? noSuchReport(name, config.report));
  }
  const behind = behindIn(config);
  const when = runAt(WORLD.clock.now(), config.sweeps.timezone, behind !== null);
  const answer = await queryInChild(queryOf(wanted, config.database, when)).catch((error) => {
    throw namingReport(wanted, error);
  });
  const notice = behind
    ? [behindInWords(behind, iso(WORLD.clock.now()), wanted.timezone ?? config.sweeps.timezone), ""]
    : [];
  const { title, once_per } = wanted;
  const dates = answer.digest?.period ? `, ${answer.digest.period.name}` : "";
  const heading = once_per ? `${title} (without the rows that were sent before)` : title + dates;
  const value = { title, columns: answer.columns, rows: objectsIn(answer), behind_since: behind?.since ?? null };
  print(options, value, ...notice, heading, "", ...rowLines(answer, answer.rowsLeft));
}

export function addReport(program: Command): void {
  const description = "Print what a report would send now. This uses up nothing.";
  const command = define(program, "report <report>", description, "report weekly --send").option(
    "--send",
    "have the service send it now, besides its schedule",
  );
  onRun<{ send?: boolean }>(command, (options, name) => (options.send ? sendReport : printReport)(options, name));
}
