import { stringify } from "csv-stringify/sync";

const SIGNED_NUMBER = /^[+-]\d+(\.\d+)?%?$/;

/** The file may be printed to a terminal too, and a spreadsheet has no use for control characters. */
function withoutControls(cell: unknown): unknown {
  return typeof cell === "string" ? cell.replace(/[^\P{Cc}\t\r\n]/gu, "\ufffd") : cell;
}

/**
 * A file for a spreadsheet. Excel misreads accents without the byte order mark, and would run a text that starts with
 * `=`, `+`, `-` or `@` as a formula, so such a text gets an apostrophe in front. Numbers are left alone, even as text.
 */
export function csvOf(columns: string[], rows: unknown[][]): string {
  return stringify(
    [columns, ...rows].map((row) => row.map(withoutControls)),
    {
      bom: true,
      escape_formulas: true,
      cast: { string: (value) => ({ value, escape_formulas: !SIGNED_NUMBER.test(value) }) },
    },
  );
}
