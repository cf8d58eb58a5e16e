// Times as people read and set them: in a zone, with its daylight saving time.

const DAYS = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];

/** Some hours of some days. If `to` is the earlier time, they run past midnight into the next day. */
export interface Hours {
  /** Sunday is 0. */
  days: number[];
  /** Minutes after midnight. */
  from: number;
  to: number;
}

const TIME = String.raw`\d{1,2}(?:[:.]\d\d)? *(?:[ap]m)?`;
const HOURS = new RegExp(`^([a-z ,-]*?) *(${TIME}) *- *(${TIME})$`);

function minutesIn(time: string): number {
  const [, hour, minute = 0, half] = /(\d+)[:.]?(\d\d)? *([ap]m)?/.exec(time) ?? [];
  const isValid = Number(minute) < 60 && (!half || Number(hour) <= 12);
  const hours = half ? (Number(hour) % 12) + (half === "pm" ? 12 : 0) : Number(hour);
  return isValid ? hours * 60 + Number(minute) : Number.NaN;
}

/** "mon" or "fri-mon". It is empty if a day is unknown. */
function daysIn(range: string): number[] {
  const ends = range.split("-").map((name) => name.trim());
  const [first = -1, last = first] = ends.map((name) =>
    name.length < 3 ? -1 : DAYS.findIndex((day) => day.startsWith(name)),
  );
  if (ends.length > 2 || first < 0 || last < 0) return [];
  return Array.from({ length: ((last - first + 7) % 7) + 1 }, (_, offset) => (first + offset) % 7);
}

/** Undefined unless the text is like "08:00-20:00" or "Mon-Sat 08:00-20:00". */
export function parseHours(text: string): Hours | undefined {
  const [, days, start, end] =
    HOURS.exec(
      text
        .toLowerCase()
        .replace(/[–—]| to /g, "-")
        .replace(/\s+/g, " "),
    ) ?? [];
  // "9-5" could mean the day or the night.
  if (!start || !end || /^\d+ *$/.test(end)) return undefined;
  const ranges = (days?.replace(/,$/, "") || "sun-sat").split(",").map(daysIn);
  const [from, to] = [minutesIn(start), minutesIn(end)];
  const isValid = from < 24 * 60 && to <= 24 * 60 && from !== to && ranges.every((range) => range.length > 0);
  return isValid ? { days: ranges.flat(), from, to } : undefined;
}

/** Making a formatter is slow, so each zone keeps its own. */
const formatters = new Map<string, Intl.DateTimeFormat>();

function partsOf(unixMs: number, timeZone: string): Record<string, string> {
  const formatter =
    formatters.get(timeZone) ??
    new Intl.DateTimeFormat("en-US", {
      ...{ weekday: "short", day: "numeric", month: "short", year: "numeric" },
      ...{ hour: "2-digit", minute: "2-digit", hourCycle: "h23", timeZoneName: "short", timeZone },
    });
  formatters.set(timeZone, formatter);
  return Object.fromEntries(formatter.formatToParts(unixMs).map(({ type, value }) => [type, value]));
}

export function isWithin({ days, from, to }: Hours, unixMs: number, timezone: string): boolean {
  const { weekday = "", hour, minute } = partsOf(unixMs, timezone);
  const today = DAYS.findIndex((day) => day.startsWith(weekday.toLowerCase()));
  const now = Number(hour) * 60 + Number(minute);
  if (from < to) return days.includes(today) && now >= from && now < to;
  return now >= from ? days.includes(today) : now < to && days.includes((today + 6) % 7);
}

/** "Mon 2 Mar 2026, 10:01 EST". */
export function localTime(at: string | number, timezone: string): string {
  const { weekday, day, month, year, hour, minute, timeZoneName } = partsOf(new Date(at).getTime(), timezone);
  return `${weekday} ${day} ${month} ${year}, ${hour}:${minute} ${timeZoneName}`;
}
