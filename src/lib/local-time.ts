// Times as people read and set them: in a zone, with its daylight saving time.

export const DAYS = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];

/** Some hours of some days. If `to` is the earlier time, they run past midnight into the next day. */
interface Span {
  /** Sunday is 0. */
  days: number[];
  /** Minutes after midnight. */
  from: number;
  to: number;
}

export type Hours = Span[];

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

export function isWithin(hours: Hours, unixMs: number, timezone: string): boolean {
  const { weekday = "", hour, minute } = partsOf(unixMs, timezone);
  const today = DAYS.findIndex((day) => day.startsWith(weekday.toLowerCase()));
  const now = Number(hour) * 60 + Number(minute);
  return hours.some(({ days, from, to }) => {
    if (from < to) return days.includes(today) && now >= from && now < to;
    return now >= from ? days.includes(today) : now < to && days.includes((today + 6) % 7);
  });
}

/** "Mon 2 Mar 2026, 10:01 EST". */
export function localTime(at: string | number, timezone: string): string {
  const { weekday, day, month, year, hour, minute, timeZoneName } = partsOf(new Date(at).getTime(), timezone);
  return `${weekday} ${day} ${month} ${year}, ${hour}:${minute} ${timeZoneName}`;
}

const MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec";

/** "2026-03-02". */
export function localDate(unixMs: number, timezone: string): string {
  const { day = "", month = "", year } = partsOf(unixMs, timezone);
  return `${year}-${String(MONTHS.indexOf(month) / 3 + 1).padStart(2, "0")}-${day.padStart(2, "0")}`;
}
