import type { Command } from "commander";
import { callAdmin } from "../admin/client.ts";
import { fateLines, headingOf, type Story } from "../explain/schema.ts";
import { OperatorError } from "../lib/errors.ts";
import { moment } from "../lib/text.ts";
import { adminOf, define, onRun, print } from "./command.ts";

const MARKS = { delivered: "✓", failed: "✗", waiting: "…", left_out: "-", not_configured: "-", unknown: "?" };

function storyLines({ about, steps, notes }: Story): string[] {
  return [
    `The story of ${about}. Times are UTC.`,
    ...steps.flatMap((step) => [
      "",
      `${moment(step.at)}  ${headingOf(step)}`,
      `  ${step.text}`,
      ...fateLines(step.destinations).map(({ outcome, line }) => `  ${MARKS[outcome]} ${line}`),
    ]),
    ...(notes.length > 0 ? ["", ...notes.map(({ text }) => `! ${text}`)] : []),
  ];
}

export function addExplain(program: Command): void {
  const description =
    "Tell what happened to a record: its events, reads, changes and alerts, and what each destination got.";
  const command = define(program, "explain [id]", description, "explain 1800289", "explain --event 42")
    .option("--event <number>", "start from this event")
    .option("--change <number>", "the record that this change is to");

  onRun<{ event?: string; change?: string }>(command, async (options, id) => {
    const { event, change } = options;
    const given = Object.entries({ id, event, change }).filter(
      (pair): pair is [string, string] => pair[1] !== undefined,
    );
    if (given.length !== 1)
      throw new OperatorError("say what to explain: give one of a record's id, --event N and --change N");
    const story = await callAdmin<Story>(adminOf(options), `/v1/explain?${new URLSearchParams(given)}`);
    print(options, story, ...storyLines(story));
  });
}
