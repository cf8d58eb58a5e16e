// Reads the name of a time zone. Only a place says when summer time begins, so anything else gets an offer of places.

import { OperatorError } from "./errors.ts";

/** What offices call their zones: abbreviations, everyday names and those of Windows. The first that fits is offered. */
const OFFERS: [RegExp, string[]][] = [
  [/\b(ae[sd]?t|aus(tralian)? eastern|e australia)\b/, ["Australia/Sydney", "Australia/Brisbane"]],
  [/\b(ac[sd]?t|aus(tralian)? central|cen australia)\b/, ["Australia/Adelaide", "Australia/Darwin"]],
  [/\b(awst|w australia)\b/, ["Australia/Perth"]],
  [/\b(nz[sd]?t|new zealand)\b/, ["Pacific/Auckland"]],
  [/\b(ces?t|met|(central|w) europe(an)?|romance)\b/, ["Europe/Berlin", "Europe/Paris"]],
  [/\b(ees?t|e(astern)? europe(an)?|fle|gtb)\b/, ["Europe/Athens", "Europe/Helsinki"]],
  [/\b(wes?t$|western european)/, ["Europe/Lisbon"]],
  [/\b(bst|british|uk|gmt standard)\b/, ["Europe/London"]],
  [/^(gmt|greenwich mean time)$/, ["Europe/London", "UTC"]],
  [/\b(ist|india)\b/, ["Asia/Kolkata", "Europe/Dublin", "Asia/Jerusalem"]],
  [/\b(ast|adt|atlantic)\b/, ["America/Halifax", "America/Puerto_Rico", "Asia/Riyadh"]],
  [/\b(e[sd]?t|eastern)\b/, ["America/New_York"]],
  [/\b(c[sd]?t|central)\b/, ["America/Chicago"]],
  [/\b(m[sd]?t|mountain|arizona)\b/, ["America/Denver", "America/Phoenix"]],
  [/\b(p[sd]?t|pacific)\b/, ["America/Los_Angeles"]],
  [/\b(ak[sd]t|alaskan?)\b/, ["America/Anchorage"]],
  [/\b(hst|hawaii(an)?)\b/, ["Pacific/Honolulu"]],
  [/\bjst\b/, ["Asia/Tokyo"]],
];

const ABBREVIATION_OR_OFFSET = /^[a-z]{2,3}t$|^[+−-]/i;

function isKnown(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat("en", { timeZone }));
  } catch {
    return false;
  }
}

const wordsOf = (text: string): string =>
  (
    text
      .normalize("NFD")
      .replace(/\p{M}/gu, "")
      .toLowerCase()
      .match(/[a-z]+|\d+/g) ?? []
  ).join(" ");

function offersFor(typed: string): string[] {
  const words = wordsOf(typed);
  const cities = Intl.supportedValuesOf("timeZone").filter((zone) =>
    ` ${words} `.includes(` ${wordsOf(zone.replace(/.*\//, ""))} `),
  );
  return cities.length > 0 ? cities : (OFFERS.find(([pattern]) => pattern.test(words))?.[1] ?? []);
}

/** Throws an `OperatorError`, worded to follow the setting's name. */
export function parseZone(typed: string): string {
  const zone = typed.replace(/\s*\/\s*/g, "/").replace(/\s+/g, "_");
  if (!ABBREVIATION_OR_OFFSET.test(zone) && isKnown(zone)) return zone;
  const offers = offersFor(typed).map((offer) => `"${offer}"`);
  throw new OperatorError(
    `must be the name of a time zone, such as ${offers.join(" or ") || '"Europe/London"'}: name a city that keeps your time`,
  );
}
