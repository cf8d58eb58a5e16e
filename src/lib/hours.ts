// Reads opening hours as people type them. Where a time could be morning or evening, it asks.

import { OperatorError } from "./errors.ts";
import { DAYS, type Hours } from "./local-time.ts";

const NOON = 12 * 60;
const MIDNIGHT = 24 * 60;
const UNREADABLE = 'must be hours such as "08:00-20:00" or "Mon-Fri 08:00-18:00, Sat 09:00-13:00"';

const SPELLINGS: [RegExp, string][] = [
  [/\s+/g, " "],
  [/[\p{Pd}−]|\b(to|through|thru|till?|until)\b/gu, "-"],
  [/24\/7|\b24 ?h(ou)?rs\b|\ball day\b/g, "00:00-24:00"],
  [/(?<=\d) ?([ap])\.?(m\b\.?|\b)/g, "$1m"],
  [/(12 ?)?\b(noon|midday)\b/g, "12pm"],
  [/(12 ?)?\bmidnight\b/g, "12am"],
  [/\bweekdays?\b/g, "mon-fri"],
  [/\bweekends?\b/g, "sat-sun"],
  [/\b(daily|every ?day)\b/g, "sun-sat"],
  [/[;&/|]|\band\b/g, ","],
  [/(?<=[a-z])[.:]+|\bfrom\b/g, " "],
  // The days may follow a single span.
  [/^(\d[^a-z]*(?:[ap]m[^a-z]*)*?) ((?![ap]m)[a-z][a-z ,-]+)$/, "$2 $1"],
];

const TIME = String.raw`\d{1,2}(?:[:.h]?\d\d|h)?(?:[ap]m)?`;
const SPAN = new RegExp(`([a-z ,-]*?)(?:(${TIME}) *- *(${TIME})|closed)(?:[ ,]+|$)`, "gy");

interface Time {
  minutes: number;
  half: string | undefined;
  /** Nothing says which half of the day is meant. */
  isOpen: boolean;
  /** As in "5:30", which is rarely how the 24-hour clock is written. */
  isShort: boolean;
}

function timeIn(text: string): Time {
  const [, digits = "", minute = 0, half] = /^(\d{1,2})[:.h]?(\d\d)?([ap]m)?$/.exec(text) ?? [];
  const hour = Number(digits);
  const minutes = (half ? (hour % 12) * 60 + (half === "pm" ? NOON : 0) : hour * 60) + Number(minute);
  if (Number(minute) > 59 || (half && hour > 12) || minutes > MIDNIGHT) throw new OperatorError(UNREADABLE);
  return { minutes, half, isOpen: !half && hour >= 1 && hour <= 12, isShort: digits.length === 1 };
}

/** "mon" or "fri-mon". */
function daysIn(range: string): number[] {
  const ends = range.split("-");
  const [first = -1, last = first] = ends.map((name) =>
    name.length < 2 ? -1 : DAYS.findIndex((day) => day.startsWith(name.replace(/(?<=...)s$/, ""))),
  );
  if (ends.length > 2 || first < 0 || last < 0) throw new OperatorError(UNREADABLE);
  return Array.from({ length: ((last - first + 7) % 7) + 1 }, (_, offset) => (first + offset) % 7);
}

/** The span that was probably meant, if it is not the one that the 24-hour clock gives. */
function likelier(start: Time, end: Time): [number, number] | undefined {
  const [from, to] = [start.minutes, end.minutes];
  if (start.isOpen && start.isShort && end.half === "pm" && from + NOON < to) return [from + NOON, to];
  const mayEndLater = end.isOpen && (start.isOpen || start.half) && to + NOON > from && (to <= from || end.isShort);
  if (!mayEndLater) return undefined;
  return [start.isOpen && from < Math.min(to, 5 * 60) ? from + NOON : from, to + NOON];
}

const twoDigits = (number: number): string => String(Math.floor(number)).padStart(2, "0");
const on24 = (minutes: number): string => `${twoDigits(minutes / 60)}:${twoDigits(minutes % 60)}`;
const on12 = (minutes: number): string =>
  `${Math.floor(minutes / 60) % 12 || 12}:${twoDigits(minutes % 60)}${minutes < NOON ? "am" : "pm"}`;

function spanOf(first: string, last: string): { from: number; to: number } {
  const [start, end] = [timeIn(first), timeIn(last)];
  const [from, to] = [start.minutes, end.minutes];
  const meant = likelier(start, end);
  if (meant) {
    const literal = from === to ? "" : `, or "${on12(from)}-${on12(to)}" if you mean that`;
    throw new OperatorError(
      `has "${first}-${last}", which can be read in two ways: write "${meant.map(on24).join("-")}"${literal}`,
    );
  }
  if (from === to || from === MIDNIGHT) throw new OperatorError(UNREADABLE);
  return { from, to };
}

/** Throws an `OperatorError`, worded to follow the setting's name. A span with no days has those of the one before. */
export function parseHours(typed: string): Hours {
  const text = SPELLINGS.reduce((text, [from, to]) => text.replace(from, to), typed.toLowerCase());
  const found = [...text.matchAll(SPAN)];
  if (found.map(([whole]) => whole).join("") !== text) throw new OperatorError(UNREADABLE);
  let spans: Hours = [];
  let days = daysIn("sun-sat");
  for (const [, names = "", first, last] of found) {
    const ranges = names.replace(/ *- */g, "-").match(/[^ ,]+/g);
    if (ranges) days = ranges.flatMap(daysIn);
    if (first && last) spans.push({ days, ...spanOf(first, last) });
    else spans = spans.map((span) => ({ ...span, days: span.days.filter((day) => !days.includes(day)) }));
  }
  if (spans.every((span) => span.days.length === 0)) throw new OperatorError(UNREADABLE);
  return spans;
}
