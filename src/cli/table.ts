// This is not in command.ts, because `serve` loads that file and has no use for the table library.
import Table from "cli-table3";
import { printable } from "../lib/text.ts";

const BORDERS =
  "top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left left-mid mid mid-mid right right-mid";
const NO_BORDERS = { ...Object.fromEntries(BORDERS.split(" ").map((border) => [border, ""])), middle: "  " };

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
