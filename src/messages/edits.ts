// What changed in a record, a line for each thing, as a person would put it.
import { type JsonObject, meansTheSame, objectOf, textOf } from "../lib/json.ts";
import { capitalised } from "../lib/text.ts";
import { contrasted, shown, stars, words } from "./message.ts";

/** The fields of a review that a reply moves. */
export const REPLY_FIELDS = ["responded", "responseCount", "totalResponses", "canRespond"];

const LABELS = new Map([
  ["authorName", "Author"],
  ["bizUrl", "Website"],
  ["connectivityIssue", "Trouble"],
  ["content", "Text"],
  ["googleVerificationStatus", "Google verification"],
  ["interactionStatus", "Status"],
  ["listingUrl", "Link"],
  ["stateIso", "State"],
  ["syncIssue", "Reason"],
  ["syncStatus", "Status"],
]);

export const listOf = (value: unknown): JsonObject[] => (Array.isArray(value) ? value.map(objectOf) : []);

function edit(label: string, before: unknown, after: unknown): string {
  const [was, now] = contrasted(before, after);
  return `${label}: ${now} (was ${was})`;
}

/** One line for each key whose text differs. */
function editsByKey(before: Map<string, string>, after: Map<string, string>, absent: string): string[] {
  return [...new Set([...after.keys(), ...before.keys()])]
    .filter((key) => before.get(key) !== after.get(key))
    .map((key) => edit(key, before.get(key) ?? absent, after.get(key) ?? absent));
}

function hoursByDay(hours: unknown): Map<string, string> {
  const time = (value: unknown): string => shown(value).replace(/^0(?=\d:\d\d ?[ap]m)/i, "");
  const days = new Map<string, string>();
  for (const { day, specialDate, type, slots } of listOf(hours)) {
    const name = textOf(specialDate) ? shown(specialDate) : capitalised(words(day));
    const spans = listOf(slots).map(({ start, end }) => `${time(start)}–${time(end)}`);
    const open = type === "OPEN_24x7" ? "open 24 hours" : (type !== "CLOSED" && spans.join(", ")) || words(type);
    days.set(name, days.has(name) ? `${days.get(name)}, ${open}` : open);
  }
  return days;
}

export function figuresByName(stats: unknown): Map<string, string> {
  return new Map(
    listOf(stats).map(({ name, value }) => [
      capitalised(words(name)),
      // A location with no reviews is given a rating of 0.
      name === "overall-rating" && !value ? "none" : shown(value),
    ]),
  );
}

/** "REQUIRING_ACTION" in words, at any depth. */
function spoken(value: unknown): unknown {
  if (typeof value === "string") return /^[A-Z_]{4,}$/.test(value) ? words(value) : value;
  if (typeof value !== "object" || value === null) return value;
  return Array.isArray(value) ? value.map(spoken) : Object.values(value).map(spoken).filter(Boolean).join(" ");
}

function editsOfField(field: string, before: unknown, after: unknown): string[] {
  const label = LABELS.get(field) ?? capitalised(words(field));
  if (field === "businessHours") return editsByKey(hoursByDay(before), hoursByDay(after), "not set");
  if (field === "stats") return editsByKey(figuresByName(before), figuresByName(after), "none");
  if (field === "rating") return [edit(label, stars(before), stars(after))];
  if (field === "responded") return [after ? "It has been answered." : "It no longer has a reply."];
  if (REPLY_FIELDS.includes(field)) return [];
  const isCode = /status|type|connectivity|methods|details/i.test(field);
  return [isCode ? edit(label, spoken(before), spoken(after)) : edit(label, before, after)];
}

/** `told` are the fields that the rest of the message covers. */
export function editsOf(record: JsonObject, previous: JsonObject, ...told: string[]): string[] {
  return Object.entries(previous).flatMap(([field, before]) =>
    told.includes(field) || meansTheSame(before, record[field]) ? [] : editsOfField(field, before, record[field]),
  );
}
