// What a type of destination must provide, and the helpers that the types share.

import type * as z from "zod";
import { SECOND } from "../../lib/clock.ts";
import type { World } from "../../lib/http-client.ts";
import { shorten } from "../../lib/text.ts";
import type { Message } from "../../messages/message.ts";

export const ANSWER_TIMEOUT_MS = 15 * SECOND;

export type Outcome =
  /** `shortfall` says which of several readers will never get it. */
  | { kind: "delivered"; shortfall?: string | undefined }
  /** The destination's fault, not the delivery's. With `isServerWide`, the others on its server would fail alike. */
  | { kind: "unavailable"; error: string; waitMs: number | null; isServerWide?: boolean }
  /** This delivery is worth trying again later. */
  | { kind: "failed"; error: string; reachedSome?: boolean }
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
  /** One attempt. An error never quotes the answer, which may echo a secret. */
  send(world: World, letter: Letter, signal?: AbortSignal): Promise<Outcome>;
  /** A way to try the settings without sending anything. It gives the error, if any. Equal keys get equal answers. */
  login?: { key: string; attempt(world: World): Promise<string | null> };
}

/** Infers the type of the settings from `keys`. */
export function channelType<Keys extends z.ZodRawShape>(definition: ChannelType<Keys>): ChannelType<Keys> {
  return definition;
}

// Makes plain text fit a service that reads markup and limits sizes.

type Disarm = (text: string) => string;

/** More than a report's lines ever take, so only a long review is cut. */
export const MAX_BODY_LENGTH = 2800;

export function withEntities(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** An HTML link. `content` is HTML already. */
export function anchor(link: string, content = withEntities(link), style = ""): string {
  return `<a href="${withEntities(link).replaceAll('"', "%22")}"${style && ` style="${style}"`}>${content}</a>`;
}

export function bodyOf(lines: string[]): string {
  return shorten(lines.join("\n"), MAX_BODY_LENGTH);
}

/** Escapes the text and fits it to a limit that applies after escaping, without cutting an escape in two. */
export function fitted(text: string, limit: number, disarm: Disarm): string {
  return disarm(shorten(text, limit, (part) => disarm(part).length));
}

/** Escapes all of the text, in pieces that each fit the limit. A line is divided only if it is too long by itself. */
export function inPieces(text: string, limit: number, disarm: Disarm): string[] {
  const parts = text.split(/(?<=\n)/).flatMap((line) => (disarm(line).length > limit ? [...line] : line));
  const pieces = [""];
  for (const part of parts.map(disarm)) {
    const last = pieces.pop() ?? "";
    pieces.push(...(last.length + part.length > limit ? [last, part] : [last + part]));
  }
  return pieces.map((piece) => piece.trimEnd()).filter(Boolean);
}
