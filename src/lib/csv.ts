import { stringify } from "csv-stringify/sync";

const SIGNED_NUMBER = /^[+-]\d+(\.\d+)?%?$/;

/** The file may be printed to a terminal too, and a spreadsheet has no use for control characters. */
function withoutControls(cell: unknown): unknown {
  return typeof cell === "string" ? cell.replace(/[^\P{Cc}\t\r\n]/gu, "\ufffd") : cell;
}

/** A file for a spreadsheet. Excel misreads accents without the byte order mark. */
export function csvOf(columns: string[], rows: unknown[][]): string {
  return `\ufeff${csvLines([columns, ...rows])}`;
}

/**
 * Excel would run a text that starts with `=`, `+`, `-` or `@` as a formula, so such a text gets an apostrophe in front.
 * Numbers are left alone, even as text.
 */
export function csvLines(rows: unknown[][]): string {
  return stringify(
    rows.map((row) => row.map(withoutControls)),
    // The library checks all its options again for each cell that has its own, so only the rare cell does.
    {
      escape_formulas: true,
      cast: { string: (value) => (SIGNED_NUMBER.test(value) ? { value, escape_formulas: false } : value) },
    },
  );
}
