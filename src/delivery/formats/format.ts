import type * as z from "zod";
import type { World } from "../../support/outbound.ts";
import type { Message } from "../messages/message.ts";
import type { Outcome } from "../outcomes.ts";
import type { Rate } from "../pacing.ts";

/** One thing to send, in both forms. A format takes the one it needs. */
export interface Letter {
  /** The same on every attempt. */
  webhookId: string;
  /** The `name` setting. */
  instance: string;
  payload(): string;
  message(): Message;
}

/** All that is particular to one type of destination. */
export interface Format<Keys extends z.ZodRawShape = z.ZodRawShape> {
  /** A person gets one message at a time, a summary in place of a flood, and by default no backfill. */
  reader: "person" | "program";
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
  /** Destinations that give the same server share one pace. */
  server?: string;
  /** A sentence for each setting that was accepted but cannot take effect. */
  ignored?: string[];
  /** What `check` should point out about settings that work as written. */
  notes?: string[];
  /** One attempt. An error never quotes the answer, which may echo a secret. */
  send(world: World, letter: Letter, signal?: AbortSignal): Promise<Outcome>;
  /** A way to try the settings without sending anything. It gives the error, if any. Equal keys get equal answers. */
  login?: { key: string; attempt(): Promise<string | null> };
}

/** Infers the type of the settings from `keys`. */
export function format<Keys extends z.ZodRawShape>(definition: Format<Keys>): Format<Keys> {
  return definition;
}
