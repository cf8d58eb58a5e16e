// What a type of destination must provide.

import type * as z from "zod";
import { withoutLinks } from "../../inbox/page-links.ts";
import { SECOND } from "../../lib/clock.ts";
import type { World } from "../../lib/http-client.ts";
import { printable, shorten } from "../../lib/text.ts";
import type { Message } from "../../messages/message.ts";

export const ANSWER_TIMEOUT_MS = 15 * SECOND;

/** An address that a mail server has refused, and how long to leave it. */
export interface Missed {
  address: string;
  error: string;
  waitMs: number;
}

export type Outcome =
  | { kind: "delivered"; missed?: Missed[] }
  /** Every address that the mail was for is refused. This is the one that may be tried soonest. */
  | ({ kind: "put_off" } & Missed)
  /** A mail server would not take this mail. `waitMs` is the pause, should it take no others either. */
  | { kind: "refused"; error: string; waitMs: number | null }
  /** The destination's fault, not the delivery's. With `isServerWide`, the others on its server would fail alike. */
  | { kind: "unavailable"; error: string; waitMs: number | null; isServerWide?: boolean }
  /** This delivery is worth trying again later. */
  | { kind: "failed"; error: string }
  /** Our own fault, and not the destination's. The delivery waits, and uses up no attempt. */
  | { kind: "unbuilt"; error: string; waitMs: number }
  /** This delivery will never be accepted, or no delivery will. */
  | { kind: "bad" | "gone"; error: string };

/** Up to `burst` messages at once, and then one every `everyMs`. */
export interface Rate {
  burst: number;
  everyMs: number;
}

export const ONE_A_SECOND: Rate = { burst: 1, everyMs: SECOND };

/** One thing to send, in both forms. A format takes the one it needs. */
export interface Letter {
  /** The same on every attempt. */
  webhookId: string;
  /** The `name` setting. */
  instance: string;
  /** Set if it is for only one of the destination's addresses. */
  address?: string | null;
  payload(): string;
  message(): Message;
}

/** All that is particular to one type of destination. */
export interface ChannelType<Keys extends z.ZodRawShape = z.ZodRawShape> {
  /** A reader gets one message at a time, a summary in place of a flood, and by default no backfill. */
  role: "reader" | "app";
  /** It can carry a report of any length. Otherwise a message has room for only a few rows. */
  takesWholeTables?: boolean;
  /** The settings that it takes besides the name, the type and the filter. */
  keys: Keys;
  open(settings: z.output<z.ZodObject<Keys>>): Channel;
}

/** The way to one destination. Making one connects to nothing. */
export interface Channel {
  /** Tells that a new name is the same destination. A few digits of its hash are stored. */
  identity: string;
  /** Where messages end up, as far as that can be said without a secret. */
  audience: string;
  rates: Rate[];
  /** Destinations that give the same server and login share one pace, and one pause. */
  server?: string | undefined;
  /** A sentence for each setting that was accepted but cannot take effect. */
  ignored?: string[];
  /** What `check` should point out about settings that work as written. */
  notes?: string[];
  /** One attempt. An error gives the answer only as `quoted`, since it may echo a secret. */
  send(world: World, letter: Letter, signal?: AbortSignal): Promise<Outcome>;
  /** For mail: those who each take or refuse a message by themselves. */
  addresses?: string[];
  forgetRefusals?(): void;
  /** A way to try the settings without sending anything. It gives the error, if any. Equal keys get equal answers. */
  login?: { key: string; attempt(world: World): Promise<string | null>; end(world: World): void };
}

/** What the other side said, fit to be stored and shown. */
export function quoted(words: string, secrets: string[]): string {
  const longestFirst = secrets.filter(Boolean).sort((a, b) => b.length - a.length);
  return shorten(
    printable(longestFirst.reduce((text, secret) => text.replaceAll(secret, "***"), withoutLinks(words))).trim(),
    300,
  );
}

/** Infers the type of the settings from `keys`. */
export function channelType<Keys extends z.ZodRawShape>(definition: ChannelType<Keys>): ChannelType<Keys> {
  return definition;
}
