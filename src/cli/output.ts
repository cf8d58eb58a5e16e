import Table from "cli-table3";
import { printable } from "../lib/text.ts";
import type { Shared } from "./command.ts";

const BORDERS =
  "top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left left-mid mid mid-mid right right-mid";
const NO_BORDERS = { ...Object.fromEntries(BORDERS.split(" ").map((border) => [border, ""])), middle: "  " };

/** All output goes through here, so that the provider's text cannot drive the terminal. */
export function say(...lines: string[]): void {
  for (const line of lines) console.log(printable(line));
}

export function sayJson(value: unknown): void {
  // JSON escapes only the first 32 control characters.
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  console.log(
    JSON.stringify(value).replace(/[^ -~]/g, (character) =>
      printable(character) === character ? character : escaped(character),
    ),
  );
}

/** JSON with `--json`, and words without. */
export function report({ json }: Shared, value: unknown, ...lines: string[]): void {
  if (json) sayJson(value);
  else say(...lines);
}

export function tableLines(rows: string[][], head: string[] = []): string[] {
  const table = new Table({
    head: head.map((name) => name.toUpperCase()),
    chars: NO_BORDERS,
    style: { head: [], border: [], "padding-left": 0, "padding-right": 0 },
  });
  table.push(...rows.map((row) => row.map(printable)));
  return table
    .toString()
    .split("\n")
    .map((line) => line.trimEnd());
}
