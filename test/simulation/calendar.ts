// The judge's sense of time: what the service's clock read, and when nothing stood in the way of a message.

import { isMailed, termsAt } from "./terms.ts";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const SLOT_MS = 5 * MINUTE;
const WEEKDAYS = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];

/** A message that was refused for its own sake is tried again on a schedule, whose next turn can be this far off. */
const RETRY_SHADOW_MS = 5 * HOUR;

export const stamp = (at) => new Date(at).toISOString().slice(5, 19).replace("T", " ");

const formatters = new Map();
const localTimes = new Map();

/** Every zone's offset, and every time that the readers set, is a whole number of slots. */
export function localTime(wallMs, timeZone) {
  const key = `${Math.floor(wallMs / SLOT_MS)} ${timeZone}`;
  if (!localTimes.has(key)) {
    const options = { timeZone, weekday: "short", hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
    if (!formatters.has(timeZone)) formatters.set(timeZone, new Intl.DateTimeFormat("en-US", options));
    const [weekday, time] = formatters
      .get(timeZone)
      .format(wallMs - (wallMs % SLOT_MS))
      .split(/,? /);
    localTimes.set(key, { weekday: WEEKDAYS.indexOf(weekday), time });
  }
  return localTimes.get(key);
}

/** The service cannot know better than its own clock, so hours and reports are judged by that. */
export function wallAt({ clockSteps }, at) {
  return at + (clockSteps.findLast((step) => step.at < at)?.offMs ?? 0);
}

/** The first true time at which the service's clock had reached this reading. */
export function whenClockReached({ clockSteps, startedAt }, wallMs) {
  const spans = [{ at: startedAt, offMs: 0 }, ...clockSteps];
  const reached = spans.map(({ at, offMs }) => Math.max(at, wallMs - offMs));
  return reached.find((at, index) => at < (spans[index + 1]?.at ?? Infinity));
}

/** A step of the clock just before a stop cannot be told from time that passed, so a wait may be out by this much. */
export function clockDoubtMs({ clockSteps }) {
  return clockSteps.reduce((sum, { offMs }, index) => sum + Math.abs(offMs - (clockSteps[index - 1]?.offMs ?? 0)), 0);
}

export function isInHours(seen, reader, at) {
  const { hours, timezone } = termsAt(reader, at);
  if (!hours) return true;
  const [, days, from, to] = /^(Mon-Sat )?(.*)-(.*)$/.exec(hours);
  const { weekday, time } = localTime(wallAt(seen, at), timezone);
  return from < to ? time >= from && time < to && !(days && weekday === 0) : time >= from || time < to;
}

/** How long after an outage the next try may come. */
function shadowMs({ of, from, to, status, refusal }) {
  if (of === "provider") return status === 401 ? 15 * MINUTE : 0;
  if (refusal?.command === "DATA") return to - from > DAY ? DAY : RETRY_SHADOW_MS;
  if (refusal) return refusal.command === "RCPT TO" ? HOUR : 5 * MINUTE;
  return status === 400 || status === 500 ? RETRY_SHADOW_MS : 0;
}

/**
 * The end of the first stretch of this length, from `from` on, with no outage of the service or of the `others`, and
 * all through which `isOpen` holds. Infinity if the run ends first.
 */
export function afterCalm(seen, from, lengthMs, others, isOpen = (_at) => true) {
  const needsMail = others.some((name) => isMailed(seen.readers.get(name)));
  const outages = seen.outages
    .filter(({ of }) => of === "service" || others.includes(of) || (of === "mail" && needsMail))
    .map((outage) => ({ from: outage.from, to: outage.to + shadowMs(outage) }));
  let start = from;
  for (let at = from; at < seen.endedAt; at += SLOT_MS) {
    const outage = outages.find((each) => each.from <= at + SLOT_MS && each.to >= at);
    if (outage) at = Math.max(at, outage.to);
    if (outage || !isOpen(at)) start = at + SLOT_MS;
    else if (at - start >= lengthMs) return at;
  }
  return Infinity;
}
