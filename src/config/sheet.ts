// Finds the headings and the rows in a sheet, as Excel, Numbers or Google Sheets save it, or as people type it.

import { isDeepStrictEqual } from "node:util";
import Papa from "papaparse";
import { mailboxesIn } from "../lib/addresses.ts";
import { OperatorError } from "../lib/errors.ts";
import { cleaned } from "../lib/text.ts";

/** Each column, under the headings that will do for it. The first of them that the sheet has is used. */
const HEADINGS = {
  email: ["email", "emailaddress", "emails", "manageremail"],
  locations: ["locations", "storeid", "storeids", "location"],
  alerts: ["alerts", "alert"],
  hours: ["hours"],
  timezone: ["timezone"],
  remind_after: ["remindafter"],
  only_after: ["onlyafter"],
};

export type Column = keyof typeof HEADINGS;

const SAVE_AS = 'save it as "CSV UTF-8"';

export interface SheetRow {
  /** As a spreadsheet numbers it. */
  number: number;
  /** Those that are not empty. */
  cells: Partial<Record<Column, string>>;
  /** Why its cells cannot be trusted, if they cannot. */
  fault?: string;
}

export interface SheetTable {
  rows: SheetRow[];
  /** The headings of the columns that are not used. */
  ignored: string[];
}

function spelling(heading: string): string {
  return cleaned(heading)
    .toLowerCase()
    .replace(/[\s_\-–:*]/g, "");
}

/** Where each column is, in a row that may be the headings. */
function columnsIn(row: string[]): Map<Column, number> {
  const spelt = row.map(spelling);
  const found = Object.entries(HEADINGS).flatMap(([column, headings]) => {
    const heading = headings.find((each) => spelt.includes(each));
    return heading ? [[column as Column, spelt.indexOf(heading)] as const] : [];
  });
  return new Map(found);
}

function isHeadings(row: string[]): boolean {
  const columns = columnsIn(row);
  return columns.has("email") && columns.has("locations");
}

function split(text: string, delimiter: string): Papa.ParseResult<string[]> {
  // People type a space after a comma, and CSV would then take the quotation mark that follows for text.
  const spaceBeforeQuote = new RegExp(`(^|${delimiter}) +"`, "gm");
  return Papa.parse(text.replace(/\r\n?/g, "\n").replace(spaceBeforeQuote, '$1"'), { delimiter, newline: "\n" });
}

/** Throws an `OperatorError`, worded to follow the file's name, if the sheet as a whole cannot be read. */
export function tableIn(text: string): SheetTable {
  // The separator is whichever gives the headings. Guessing it from the rows fails where cells hold lists.
  const parsed = [",", ";", "\t"].map((delimiter) => split(text, delimiter)).find(({ data }) => data.some(isHeadings));
  if (!parsed) throw new OperatorError(`has no row with the headings email and locations: add them, and ${SAVE_AS}`);

  const { data, errors, meta } = parsed;
  const at = data.findIndex(isHeadings);
  const headings = data[at] as string[];
  const columns = columnsIn(headings);
  // A stray quotation mark that a later one happens to close takes the rows between into one cell.
  const swallowed = new RegExp(`\\n[^\\n]*@[^\\n]*${meta.delimiter}`);
  const hasSwallowed = (cell: string, index: number): boolean => index !== columns.get("email") && swallowed.test(cell);
  const broken = errors[0]?.row ?? data.findIndex((cells) => cells.some(hasSwallowed));
  if (broken >= 0)
    throw new OperatorError(
      `row ${broken + 1} has a quotation mark that is not closed: mend it, or ${SAVE_AS} from a spreadsheet`,
    );
  for (const index of columns.values()) {
    const heading = headings[index] ?? "";
    if (headings.filter((other) => spelling(other) === spelling(heading)).length > 1)
      throw new OperatorError(`row ${at + 1} has the heading "${cleaned(heading)}" twice: rename one of them`);
  }

  const otherHeadings = data.findIndex((cells) => isHeadings(cells) && !isDeepStrictEqual(columnsIn(cells), columns));
  if (otherHeadings >= 0)
    throw new OperatorError(
      `row ${otherHeadings + 1} has other headings than row ${at + 1}: make one table of the two`,
    );

  // Above the headings there may be a title, or people whom sorting has put there.
  const isPerson = (cells: string[], index: number): boolean =>
    index > at
      ? !isHeadings(cells) && cells.some(cleaned)
      : mailboxesIn(cells[columns.get("email") ?? 0] ?? "").length > 0;
  const rows = data.flatMap((cells, index) =>
    isPerson(cells, index) ? rowOf(cells, index + 1, columns, headings.length) : [],
  );
  if (rows.length === 0) throw new OperatorError("has no rows under its headings: add a row for each person");
  const used = new Set(columns.values());
  return { rows, ignored: headings.map(cleaned).filter((heading, index) => heading && !used.has(index)) };
}

function rowOf(given: string[], number: number, columns: Map<Column, number>, width: number): SheetRow {
  const filled = [...columns]
    .map(([column, index]) => [column, cleaned(given[index] ?? "")] as const)
    .filter(([, cell]) => cell);
  const row: SheetRow = { number, cells: Object.fromEntries(filled) };
  const spillsOver = cleaned(given[(columns.get("locations") ?? 0) + 1] ?? "") !== "";
  const garbled = filled.find(([, cell]) => cell.includes("\ufffd"));
  if (garbled) row.fault = `${garbled[0]} holds a character that cannot be read: ${SAVE_AS}`;
  else if (/["“”„]/.test(row.cells.locations ?? ""))
    row.fault = 'locations holds a quotation mark: put straight ones around the whole list, as in "KC-1, KC-2"';
  else if (given.slice(width).some(cleaned) || (given.length > width && spillsOver))
    row.fault = 'it has more cells than there are headings: put quotation marks around a list, as in "KC-1, KC-2"';
  return row;
}
