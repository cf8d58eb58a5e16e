// Tells whether a report's cell quotes a review. A query can cut a text, change its case and join it to others.

import type { Cell } from "../../db/tables/logs.ts";
import { foldCase } from "./find.ts";

/** A query often keeps only the start of a text. Anything shorter than this could be anyone's. */
const TELLING_LENGTH = 12;
const OPENING_LENGTH = 30;

/** A text without its case, in two forms. Each has a separator at both ends, so that only whole words or phrases match. */
export interface Wording {
  /** With no punctuation. */
  words: string;
  /** With a bar wherever there was punctuation. */
  phrases: string;
  isName: boolean;
}

export function wordingOf(text: Cell, isName = false): Wording {
  const plain = foldCase(String(text ?? "").replace(/\\[nrt]/g, "\n"));
  const pieces = plain.split(/[^\p{L}\p{M}\p{N}\p{So} ]+/u);
  const phrases = pieces.flatMap((piece) => piece.trim().replace(/ +/g, " ") || []);
  return { words: ` ${phrases.join(" ")} `, phrases: `|${phrases.join("|")}|`, isName };
}

export function quotes(cell: Wording, text: Wording): boolean {
  if (!text.words.trim()) return false;
  // A review that says only "Bad" is not quoted by every sentence with that word in it.
  if (text.words.length <= TELLING_LENGTH && !text.isName) return cell.phrases.includes(text.phrases);
  // The links to all of a site's reviews begin alike.
  const isLink = /^ HTTPS? /.test(text.words);
  if (cell.words.includes(isLink ? text.words : text.words.slice(0, OPENING_LENGTH))) return true;
  return cell.words.length > TELLING_LENGTH && text.words.includes(cell.words.trim());
}

/** How much of the row the texts account for. A cell that is exactly one of them counts for more. */
export function fitOf(row: Wording[], texts: Wording[]): number {
  function overlap(cell: Wording, text: Wording): number {
    if (!quotes(cell, text)) return 0;
    const isWhole = cell.words.includes(text.words) || text.words.includes(cell.words.trim());
    return isWhole
      ? Math.min(cell.words.length, text.words.length) + Number(cell.words === text.words)
      : OPENING_LENGTH;
  }
  return row.reduce((sum, cell) => sum + Math.max(0, ...texts.map((text) => overlap(cell, text))), 0);
}
