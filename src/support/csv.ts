import { stringify } from "csv-stringify/sync";

/**
 * A file for a spreadsheet. Excel misreads accents without the byte order mark, and would run a text that starts with
 * `=`, `+`, `-` or `@` as a formula, so such a text gets an apostrophe in front. Numbers are left alone.
 */
export function csvOf(columns: string[], rows: unknown[][]): string {
  return stringify([columns, ...rows], { bom: true, escape_formulas: true });
}
