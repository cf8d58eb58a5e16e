// What a reader is told when the mirror is behind.

import type { Behind } from "../db/schema.ts";
import { localTime } from "../lib/local-time.ts";
import { duration } from "../lib/text.ts";
import type { Message } from "./message.ts";

export function behindInWords({ since, why, isFirstRead }: Behind, now: string, timezone: string): string {
  const age = `${localTime(since, timezone)}, ${duration(Date.parse(now) - Date.parse(since))} ago`;
  return `This may be out of date: ${why}. ${isFirstRead ? `The first reads began on ${age}` : `The data is from ${age}`}.`;
}

/** The notice comes before all else that the message says. */
export function withNotice(told: Message, behind: Behind | null, now: string, timezone: string): Message {
  const notice = behind && behindInWords(behind, now, timezone);
  return notice ? { ...told, notice, lines: [notice, ...told.lines] } : told;
}
