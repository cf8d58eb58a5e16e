import { shorten } from "../../support/text.ts";
import type { Destination } from "../destination.ts";
import type { Message } from "../messages/message.ts";

/** One thing to send, in both forms. A format takes the one it needs. */
export interface Letter {
  webhookId: string;
  /** The `name` setting. */
  instance: string;
  payload(): string;
  message(): Message;
}

/** Up to `burst` messages at once, and then one every `everyMs`. */
export interface Rate {
  burst: number;
  everyMs: number;
}

export interface Format {
  /** Chat gets one message at a time, and a summary in place of a flood. */
  isChat: boolean;
  /** The statuses that mean the destination is gone for good. */
  gone: number[];
  /** The statuses that mean this message will never be accepted. */
  bad: number[];
  rates(url: string): Rate[];
  post(
    destination: Destination,
    letter: Letter,
    now: number,
  ): { url: string; headers?: Record<string, string>; body: string };
}

/** Escapes the text and fits it to a limit that applies after escaping, without cutting an escape in two. */
export function fitted(text: string, limit: number, disarm: (text: string) => string): string {
  return disarm(shorten(text, limit, (part) => disarm(part).length));
}
