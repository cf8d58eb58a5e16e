// The signed link to a person's page, and its key. Whoever has a link can use it, so none is logged or stored.

import { createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { DAY, SECOND } from "../lib/clock.ts";
import { codeOf, OperatorError } from "../lib/errors.ts";
import { giveToOwnerOf } from "../lib/files.ts";

export const LINK_DAYS = 35;
export const PAGE_PATH = "/my";

/** `people.page_url`, and the key. */
export interface LinkSigner {
  url: string;
  key: string;
}

/** What a good link says. */
export interface PageLink {
  /** Stands for the address, which is kept out of browsers' histories and proxies' logs. */
  personId: string;
  mayDismiss: boolean;
}

/** The person, `r` to read or `d` to dismiss too, when it ends, and the signature of those. */
const TOKEN = /^(([0-9a-f]{24})-([rd])(\d{1,12}))-([0-9a-f]{32})$/;

export function isPagePath(path: string): boolean {
  return path === PAGE_PATH || path.startsWith(`${PAGE_PATH}/`);
}

/** Makes the key if there is none. */
export function ensureLinkKey(database: string): string {
  const path = `${database}.link-key`;
  try {
    const kept = existsSync(path) && readFileSync(path, "utf8").trim();
    if (kept) return kept;
    const key = randomBytes(32).toString("base64url");
    writeFileSync(path, `${key}\n`, { mode: 0o600, flush: true });
    giveToOwnerOf(dirname(path), path);
    return key;
  } catch (error) {
    throw new OperatorError(
      `cannot read or write the key of people's links, ${path} (${codeOf(error)}): check who owns it, and that its disk has room`,
    );
  }
}

const digest = (key: string, text: string): string => createHmac("sha256", key).update(text).digest("hex");
const signatureOf = (key: string, claim: string): string => digest(key, `link ${claim}`).slice(0, 32);

export function personIdOf(key: string, address: string): string {
  return digest(key, `person ${address}`).slice(0, 24);
}

export function linkFor({ url, key }: LinkSigner, address: string, nowMs: number, { mayDismiss = false } = {}): string {
  const endsAt = Math.floor((nowMs + LINK_DAYS * DAY) / SECOND);
  const claim = `${personIdOf(key, address)}-${mayDismiss ? "d" : "r"}${endsAt}`;
  return `${url}${PAGE_PATH}/${claim}-${signatureOf(key, claim)}`;
}

/** Null for a link that is wrong or has ended. */
export function linkAt(path: string, key: string, nowMs: number): PageLink | null {
  const [, claim, personId = "", right, endsAt, signature = ""] = TOKEN.exec(path.slice(PAGE_PATH.length + 1)) ?? [];
  if (!claim || !timingSafeEqual(Buffer.from(signature), Buffer.from(signatureOf(key, claim)))) return null;
  return nowMs < Number(endsAt) * SECOND ? { personId, mayDismiss: right === "d" } : null;
}

/** For text from outside that is about to be logged or stored, such as a spam filter's refusal. */
export function withoutLinks(text: string): string {
  return text.replace(/[0-9a-f]{24}-[rd]\d+-[0-9a-f]+/g, "***");
}
