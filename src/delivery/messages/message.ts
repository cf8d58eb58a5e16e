import { isObject } from "../../json.ts";
import { printable, shorten } from "../../text.ts";

/** What to tell a person. Every part is plain text, and each service escapes it in its own way. */
export interface Message {
  title: string;
  lines: string[];
  link: string | null;
  /** Something is wrong, and someone should act. */
  urgent: boolean;
}

const MAX_LINK_LENGTH = 500;
const MAX_VALUE_LENGTH = 200;

export function message(title: string, lines: unknown[], link: unknown = null, urgent = false): Message {
  const isWebLink = typeof link === "string" && /^https?:\/\//i.test(link) && URL.canParse(link);
  const href = isWebLink ? new URL(link).href : null;
  return {
    title: printable(title),
    lines: lines.flatMap((line) => (typeof line === "string" && line ? line.split(/\r?\n/).map(printable) : [])),
    link: href && href.length <= MAX_LINK_LENGTH ? href : null,
    urgent,
  };
}

export function stars(rating: unknown): string {
  if (typeof rating !== "number" || rating < 1 || rating > 5) return "No rating";
  return "★".repeat(Math.round(rating)).padEnd(5, "☆");
}

/** "syncStatus" and "REQUIRING_ACTION" as a person would write them. */
export function words(name: unknown): string {
  return shown(name ?? "unknown")
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replace(/[_.-]/g, " ")
    .toLowerCase();
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Any value on one short line, without JSON's punctuation. */
export function shown(value: unknown): string {
  const flat = (part: unknown): string => {
    if (typeof part === "boolean") return part ? "yes" : "no";
    if (Array.isArray(part)) return part.map(flat).join("; ");
    if (isObject(part)) return Object.values(part).map(flat).filter(Boolean).join(" ");
    return String(part ?? "");
  };
  return shorten(printable(flat(value)), MAX_VALUE_LENGTH) || "(none)";
}
