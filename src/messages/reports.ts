// A table is too wide for a phone, so each row is written as a few short lines.

import type { ReportRow } from "../db/schema.ts";
import type { Cell, Table } from "../db/tables/logs.ts";
import { capitalised, counted, printable, shorten } from "../lib/text.ts";
import { type Message, message } from "./message.ts";

/** The rows of one message. Every chat service takes this much, even after its own escaping. */
const ROOM = 2000;
const LONGEST_VALUE = 200;
const LONGEST_LABEL = 40;
const LONGEST_LINK = 1000;
/** Values up to this length share a line. */
const SHORT_VALUE = 30;
/** Only a link stands on a line with no bullet or label. One with brackets or quotes could be read as markup. */
export const PLAIN_LINK = /^https?:\/\/[\w.~:/?#@!$&+,;=%-]+$/i;

/** In bytes, once `&`, `<` and `>` have become entities. */
function sizeOf(text: string): number {
  return Buffer.byteLength(text.replace(/[&<>]/g, "&amp;"));
}

function sizeOfLines(lines: string[]): number {
  return sizeOf(`${lines.join("\n")}\n`);
}

/** It goes by the column's name, so that a review which is nothing but an address does not become a link. */
export function isLink(column: string, cell: Cell): boolean {
  return (
    /url|link/i.test(column) && /^https?:\/\/[^\s\p{C}]+$/iu.test(String(cell)) && sizeOf(String(cell)) <= LONGEST_LINK
  );
}

export function labelOf(column: string): string {
  return capitalised(shorten(printable(column).replaceAll("_", " "), LONGEST_LABEL));
}

export function cellText(cell: string | number): string {
  if (typeof cell === "number")
    return String(Number.isInteger(cell) || Math.abs(cell) < 0.01 ? cell : +cell.toFixed(2));
  return shorten(printable(cell).trim(), LONGEST_VALUE);
}

/** The first value as a heading, then the short ones, the long ones and the links. It always fits in one message. */
export function rowInLines(columns: string[], row: Cell[]): string[] {
  const links: string[] = [];
  const facts: { label: string; text: string }[] = [];
  for (const [index, column] of columns.entries()) {
    const cell = row[index] ?? "";
    const label = labelOf(column);
    if (isLink(column, cell) && sizeOfLines([...links, `${cell}`]) <= LONGEST_LINK + 1) links.push(`${cell}`);
    else if (cell !== "") facts.push({ label, text: cellText(cell) });
  }
  const labelled = ({ label, text }: (typeof facts)[number]): string => `${label}: ${text}`;
  const [first, ...others] = facts;
  // A number means nothing without its label.
  const heading = first
    ? typeof row[0] === "string" && first.text === cellText(row[0])
      ? first.text
      : labelled(first)
    : "";
  const short = others.filter(({ text }) => text.length <= SHORT_VALUE);
  const long = others.filter(({ text }) => text.length > SHORT_VALUE);
  const lines = [`• ${heading}`, short.map(labelled).join(" · "), ...long.map(labelled)].filter(Boolean);
  return [...shorten(lines.join("\n"), ROOM - sizeOfLines(links) - 1, sizeOf).split("\n"), ...links];
}

/** The rows in groups that each fill one message. */
function* pagesOf({ columns, rows }: Table): Generator<Cell[][], void> {
  let page: Cell[][] = [];
  let room = ROOM;
  for (const row of rows) {
    const size = sizeOfLines(rowInLines(columns, row));
    if (size > room && page.length > 0) {
      yield page;
      [page, room] = [[], ROOM];
    }
    page.push(row);
    room -= size;
  }
  yield page;
}

export function splitForChat(table: Table): Cell[][][] {
  return [...pagesOf(table)];
}

export function describeReport({ name, title, ran_at, columns, rows }: ReportRow): Message {
  const [shown = []] = pagesOf({ columns, rows });
  const lines = shown.flatMap((row) => rowInLines(columns, row));
  if (shown.length < rows.length) lines.push(`… and ${counted(rows.length - shown.length, "more row")}`);
  const link = rows.length === 1 ? rows[0]?.find((cell, index) => isLink(columns[index] ?? "", cell)) : null;
  const filename = `${name.replace(/[^\p{L}\p{N}_-]+/gu, "-")}-${ran_at.slice(0, 10)}.csv`;
  return {
    ...message(title, lines, link),
    links: lines.filter((line) => PLAIN_LINK.test(line)),
    ...(rows.length > 0 && { table: { columns, rows, filename } }),
  };
}
