// Makes plain text fit a service that reads markup and limits sizes.

import { shorten } from "../lib/text.ts";

type Disarm = (text: string) => string;

/** More than a report's lines ever take, so only a long review is cut. */
export const MAX_BODY_LENGTH = 2800;

export function withEntities(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** An HTML link. `content` is HTML already. */
export function anchor(link: string, content = withEntities(link), style = ""): string {
  return `<a href="${withEntities(link).replaceAll('"', "%22")}"${style && ` style="${style}"`}>${content}</a>`;
}

export function bodyOf(lines: string[]): string {
  return shorten(lines.join("\n"), MAX_BODY_LENGTH);
}

/** Escapes the text and fits it to a limit that applies after escaping, without cutting an escape in two. */
export function fitted(text: string, limit: number, disarm: Disarm): string {
  return disarm(shorten(text, limit, (part) => disarm(part).length));
}

/** Escapes all of the text, in pieces that each fit the limit. A line is divided only if it is too long by itself. */
export function inPieces(text: string, limit: number, disarm: Disarm): string[] {
  const parts = text.split(/(?<=\n)/).flatMap((line) => (disarm(line).length > limit ? [...line] : line));
  const pieces = [""];
  for (const part of parts.map(disarm)) {
    const last = pieces.pop() ?? "";
    pieces.push(...(last.length + part.length > limit ? [last, part] : [last + part]));
  }
  return pieces.map((piece) => piece.trimEnd()).filter(Boolean);
}
