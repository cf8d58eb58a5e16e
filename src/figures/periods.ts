// Periods of the calendar in a time zone. A day there is not always 24 hours long, so they are counted in dates.

import { DAY, HOUR, iso, MINUTE } from "../lib/clock.ts";
import { localDate } from "../lib/local-time.ts";

export interface Period {
  /** ISO times in UTC, as the tables hold them. `from` is in the period, and `to` is not. */
  from: string;
  to: string;
  /** Dates in its zone, such as "2026-03-02". Both are in the period. */
  firstDay: string;
  lastDay: string;
  /** "2–8 March 2026", or for a whole month "March 2026". */
  name: string;
}

/** A date is held as its midnight in UTC, where every day is as long as the next. */
const dateAt = (unixMs: number, timezone: string): number => Date.parse(localDate(unixMs, timezone));
const dayOf = (date: number): string => iso(date).slice(0, 10);

const STEP_MS = 15 * MINUTE;

/** Where summer time skips midnight, the day starts at 01:00. So this searches for its first moment. */
function startOf(date: number, timezone: string): string {
  let [before, within] = [date - 16 * HOUR, date + 16 * HOUR];
  while (within - before > STEP_MS) {
    const middle = (before + within) / 2;
    if (dateAt(middle, timezone) < date) before = middle;
    else within = middle;
  }
  return iso(within);
}

const DAYS = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "long", year: "numeric", timeZone: "UTC" });

function between(first: number, next: number, timezone: string): Period {
  const [from, last] = [DAYS.format(first), DAYS.format(next - DAY)];
  const [[day, month, year], [, lastMonth, lastYear]] = [from.split(" "), last.split(" ")];
  const isOneMonth = month === lastMonth && year === lastYear;
  const days = isOneMonth ? `${day}–${last}` : `${year === lastYear ? `${day} ${month}` : from} – ${last}`;
  const name = isOneMonth && day === "1" && new Date(next).getUTCDate() === 1 ? `${month} ${year}` : days;
  return {
    from: startOf(first, timezone),
    to: startOf(next, timezone),
    firstDay: dayOf(first),
    lastDay: dayOf(next - DAY),
    name,
  };
}

/** So many whole days, of which the last is `endsDaysAgo` before the day of `unixMs`. With 0 it ends today. */
export function daysUpTo(unixMs: number, timezone: string, days: number, endsDaysAgo = 0): Period {
  const next = dateAt(unixMs, timezone) + (1 - endsDaysAgo) * DAY;
  return between(next - days * DAY, next, timezone);
}

/** With 0, the month that `unixMs` is in. */
export function monthBefore(unixMs: number, timezone: string, monthsAgo: number): Period {
  const today = new Date(dateAt(unixMs, timezone));
  const firstOf = (ago: number): number => Date.UTC(today.getUTCFullYear(), today.getUTCMonth() - ago);
  return between(firstOf(monthsAgo), firstOf(monthsAgo - 1), timezone);
}

/** This month and those before it, oldest first. */
export function lastMonths(unixMs: number, timezone: string, count: number): Period[] {
  return Array.from({ length: count }, (_, index) => monthBefore(unixMs, timezone, count - 1 - index));
}

/** From one date to another, such as "2026-03-02". Both are in the period. */
export function daysFrom(firstDay: string, lastDay: string, timezone: string): Period {
  return between(Date.parse(firstDay), Date.parse(lastDay) + DAY, timezone);
}
