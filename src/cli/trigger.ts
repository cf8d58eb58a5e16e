import type { Command } from "commander";
import { ALERT_NAMES } from "../alerts/kinds/index.ts";
import { VERBS } from "../db/schema.ts";
import { OperatorError } from "../lib/errors.ts";
import { CHANGE_TYPES } from "../mirror/resources/index.ts";
import { EDITORS } from "../sandbox/edits.ts";
import { type Result, resultInWords } from "../sandbox/observer.ts";
import { callSandbox } from "../sandbox/state-folder.ts";
import { type TriggerResult, triggerOf } from "../sandbox/triggers.ts";
import { define, onRun, print, type Shared } from "./command.ts";

const MOST_LEFT_OUT = 3;

function listTypes(options: Shared): void {
  const lines = Object.entries(EDITORS).flatMap(([resource, { fields }]) => [
    VERBS.map((verb) => `${resource}.${verb}`).join("  "),
    `    --set takes ${Object.keys(fields).join(", ") || "nothing"}`,
  ]);
  print(
    options,
    { types: CHANGE_TYPES, alerts: ALERT_NAMES },
    ...lines,
    "",
    `To open an alert: ${ALERT_NAMES.join("  ")}`,
  );
}

/** With a sheet of people, a line for each one who was left out would bury the few who were told. */
function resultsInWords(results: Result[]): string[] {
  const leftOut = results.filter(({ status }) => status === "left out");
  if (leftOut.length <= MOST_LEFT_OUT) return results.map(resultInWords);
  const others = results.filter((result) => !leftOut.includes(result));
  return [...others.map(resultInWords), `${leftOut.length} destinations were left out: --json says why`];
}

function linesOf({ entries }: TriggerResult): string[] {
  return entries.flatMap(({ stream, id, type, summary, results }) => [
    `${stream === "events" ? "event " : "change"}  ${type} ${id}: ${summary}`,
    ...resultsInWords(results).map((words) => `          → ${words}`),
    ...(stream === "changes" && results.length === 0 ? ["          → no destination follows changes"] : []),
  ]);
}

export function addTrigger(program: Command): void {
  const description =
    "Make a change or an alert happen in the running sandbox, and print what it led to. With no type, list them.";
  const command = define(
    program,
    "trigger [type]",
    description,
    "trigger review.created --set rating=1",
    "trigger bad_reviews --location KC-1",
  )
    .option("--location <id>", "a location's number or store id (default: the first that the sandbox lists)")
    .option("--set <field=value>", "a field of the record; may be repeated", (each, all: string[] = []) => [
      ...all,
      each,
    ]);

  onRun<{ location?: string; set?: string[] }>(command, async (options, type) => {
    if (type === undefined) return listTypes(options);
    const asked = { type, location: options.location, set: options.set ?? [] };
    // This checks the arguments, so that a mistake in them is reported even when no sandbox is running.
    triggerOf(asked);
    const answer = await callSandbox(asked);
    if (!answer)
      throw new OperatorError("no sandbox is running: start `listingsd sandbox` in another terminal, as this user");
    const { result, error }: { result: TriggerResult; error?: string } = JSON.parse(answer.text);
    if (error) throw new OperatorError(error);
    print(options, result, ...linesOf(result));
    if (!result.happened)
      throw new OperatorError(
        `no ${type} was logged: set a field to a new value, and not only a counter or one in provider.ignore_fields, at a location that is not archived`,
      );
  });
}
