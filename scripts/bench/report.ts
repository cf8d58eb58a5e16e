import { cpus, loadavg } from "node:os";
import { say } from "../../src/cli/command.ts";
import { tableLines } from "../../src/cli/table.ts";

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? Number.NaN;
}

export function printTable(head: string[], rows: (string | number)[][]): void {
  say(
    "",
    ...tableLines(
      rows.map((row) => row.map(String)),
      head,
    ),
  );
}

export type Target = [target: string, measured: string, isMet: boolean];

/** Prints each target beside what was measured, and fails the run if any is missed. */
export function printTargets(targets: Target[]): void {
  printTable(
    ["target", "measured", ""],
    targets.map(([target, measured, isMet]) => [target, measured, isMet ? "met" : "MISSED"]),
  );
  say(
    "",
    `${cpus().length} × ${cpus()[0]?.model}, Node ${process.versions.node}, load average ${loadavg()[0]?.toFixed(1)}`,
  );
  if (targets.some(([, , isMet]) => !isMet)) process.exitCode = 1;
}
