import type { ProblemRow } from "../db/schema.ts";
import type { Table } from "../db/tables/logs.ts";
import { isObject, textOf } from "../lib/json.ts";
import { codeInWords, printable, shorten } from "../lib/text.ts";
import { siteOf } from "../provider/connections.ts";

/** One part of a mail that is laid out. */
export type Block = { heading?: string } & (
  | { paragraphs: string[] }
  | { quote: string }
  | { items: { text: string; detail?: string | undefined; link?: string | null; linkText?: string }[] }
  | { columns: string[]; rows: string[][] }
);

/** What to tell a person. Every part is plain text, and each service escapes it in its own way. */
export interface Message {
  title: string;
  lines: string[];
  /** The first of `lines`, if it warns that the rest may be out of date. */
  notice?: string;
  link: string | null;
  /** What the link's button says. */
  linkText?: string;
  /** The link to the reader's own page, and a note of what it opens. Only a mail has it. */
  page?: { link: string; text: string; note: string };
  /** A mail has these two in place of the title. */
  subject?: string;
  heading?: string;
  /** The id of the message whose thread a mail joins. */
  follows?: string | undefined;
  /** What a mail program shows beside the subject. */
  preview?: string;
  /** A mail shows these in place of `lines`. */
  blocks?: Block[];
  /** Those of `lines` that are links. They hold no markup, and a service that can should make them clickable. */
  links?: string[];
  /** Something is wrong, and someone should act. */
  urgent: boolean;
  /** All the rows behind `lines`, for a destination that has room for them. */
  table?: Table & { filename: string };
}

const MAX_LINK_LENGTH = 500;
const MAX_VALUE_LENGTH = 200;
const CONTEXT_LENGTH = 30;

/** Null unless it is an ordinary link to a web page. */
export function webLink(link: unknown): string | null {
  const isWebLink = typeof link === "string" && /^https?:\/\//i.test(link) && URL.canParse(link);
  const href = isWebLink ? new URL(link).href : null;
  return href && href.length <= MAX_LINK_LENGTH ? href : null;
}

export function message(title: string, lines: unknown[], link: unknown = null, urgent = false): Message {
  return {
    title: printable(title),
    lines: sentences(...lines).flatMap((line) => line.split(/\r?\n/).map(printable)),
    link: webLink(link),
    urgent,
  };
}

/** Those of the parts that are text. */
export function sentences(...parts: unknown[]): string[] {
  return parts.filter((part): part is string => typeof part === "string" && part !== "");
}

/** Empty unless the value is text. */
export function oneLine(value: unknown, limit: number): string {
  const text = (textOf(value) ?? "").trim().replace(/\s*\n\s*/g, " / ");
  return shorten(printable(text), limit);
}

/** The mark goes first in the title, which every type of destination shows and none cuts from the start. */
export function markedAsTest(told: Message): Message {
  const { title, subject = title, heading = title } = told;
  return { ...told, title: `[Test] ${title}`, subject: `[Test] ${subject}`, heading: `[Test] ${heading}` };
}

export function stars(rating: unknown): string {
  if (typeof rating !== "number" || rating < 1 || rating > 5) return "No rating";
  return "★".repeat(Math.round(rating)).padEnd(5, "☆");
}

/** " by Ann on Yelp", less any part that is missing or blank. */
export function byline(author: unknown, site: unknown): string {
  const part = (word: string, value: unknown): string =>
    textOf(value)?.trim() ? ` ${word} ${shown(value).trim()}` : "";
  return part("by", author) + part("on", textOf(site)?.trim() && siteOf(site));
}

export function words(name: unknown): string {
  return codeInWords(shown(name ?? "unknown"));
}

function flat(value: unknown): string {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (Array.isArray(value)) return value.map(flat).join("; ");
  if (isObject(value)) return Object.values(value).map(flat).filter(Boolean).join(" ");
  return String(value ?? "");
}

/** Any value on one short line, without JSON's punctuation. */
export function shown(value: unknown): string {
  return shorten(printable(flat(value)), MAX_VALUE_LENGTH) || "none";
}

/** Both values as `shown`. Long values start shortly before their first difference, or both would be cut to the same text. */
export function contrasted(before: unknown, after: unknown): string[] {
  const [was, now] = [flat(before), flat(after)];
  let same = 0;
  while (same < was.length && was[same] === now[same]) same++;
  const start = same < MAX_VALUE_LENGTH / 2 ? 0 : was.lastIndexOf(" ", same - CONTEXT_LENGTH) + 1;
  return [was, now].map((text) => shown(start > 0 ? `…${text.slice(start)}` : text));
}

export function describeProblem({ type, code, problem, remedy }: ProblemRow): Message {
  return type === "problem.raised"
    ? message(`Problem: ${words(code)}`, [problem, `What to do: ${remedy}`], null, true)
    : message(`Cleared: ${words(code)}`, ["This is over, and needs nothing more from you.", `It was: ${problem}`]);
}
