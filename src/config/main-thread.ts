// The settings that the main thread needs, and the admin token. A fault in any other setting cannot keep the main
// thread from receiving webhooks.

import { hash, randomBytes, timingSafeEqual } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import * as z from "zod";
import { ensureLinkKey } from "../inbox/page-links.ts";
import { receiverSettings } from "../inbox/settings.ts";
import { codeOf, OperatorError } from "../lib/errors.ts";
import { objectOf, textOf } from "../lib/json.ts";
import * as value from "../lib/setting-values.ts";
import { isUnresolved, withoutUnresolved } from "./secrets.ts";
import { parseSettings, type Settings } from "./settings-file.ts";

export const database = value.text.default("listingsd.db");

export const adminKeys = {
  listen: value.address.prefault("127.0.0.1:8788"),
  token: value.headerSafeSecret,
  read_token: value.headerSafeSecret,
};

const receiving = z.object({ database, receiver: receiverSettings });
/** An unknown key is passed over here, so that `status` can still be reached to report it. */
const administering = z.object({ database, admin: z.object(adminKeys, value.NOT_A_TABLE).prefault({}) });

export type ReceivingConfig = z.output<typeof receiving>;
export type AdminConfig = z.output<typeof administering> & {
  /** Why `admin.token` could not be had. It stops only what uses the token. */
  tokenFault?: string | undefined;
};

/** A path in the file is relative to the file. */
export function withPathsResolved<Config extends ReceivingConfig>(config: Config, folder: string): Config {
  config.database = resolve(folder, config.database);
  config.receiver.tls_cert &&= resolve(folder, config.receiver.tls_cert);
  config.receiver.tls_key &&= resolve(folder, config.receiver.tls_key);
  return config;
}

export function receivingConfig(settings: Settings): ReceivingConfig {
  return withPathsResolved(parseSettings(receiving, settings), settings.folder);
}

export function adminConfig(settings: Settings): AdminConfig {
  const config = parseSettings(administering, { ...settings, given: withoutUnresolved(settings.given) });
  const { token } = objectOf(settings.given.admin);
  const tokenFault = isUnresolved(token) ? `admin.token ${token.unresolved}` : undefined;
  return { ...config, tokenFault, database: resolve(settings.folder, config.database) };
}

/** The backup folder, read without parsing the other settings, so that a fault in them does not hide it. */
export function backupFolderIn({ given, folder }: Settings): string | undefined {
  const named = textOf(objectOf(given.backup).folder)?.trim();
  return named ? resolve(folder, named) : undefined;
}

/** Null unless `people.page_url` is set. The workers judge its value. */
export function linkKeyFor({ given }: Settings, database: string): string | null {
  return objectOf(given.people).page_url === undefined ? null : ensureLinkKey(database);
}

export function tokenPath({ database }: AdminConfig): string {
  return `${database}.token`;
}

/** The configured token, or the one that the service generated. Undefined if it has not done so yet. */
export function readToken(config: AdminConfig): string | undefined {
  if (config.tokenFault) throw new OperatorError(config.tokenFault);
  const token = config.admin.token ?? tokenIn(tokenPath(config));
  if (token && token === config.admin.read_token) {
    throw new OperatorError(
      "admin.read_token is the same as the admin token, so it could change things too: make another with `openssl rand -hex 32`",
    );
  }
  return token;
}

/** Throws unless `admin.read_token` is good only for reading. */
export function checkReadOnlyToken(config: AdminConfig): void {
  if (config.admin.read_token) readToken(config);
}

function tokenIn(path: string): string | undefined {
  try {
    return (existsSync(path) && readFileSync(path, "utf8").trim()) || undefined;
  } catch (error) {
    throw new OperatorError(
      `cannot read the admin token in ${path} (${codeOf(error)}): use sudo, or set LISTINGSD_ADMIN_TOKEN`,
    );
  }
}

/** Returns the token, first writing this one to its file if there is none. */
export function ensureToken(config: AdminConfig, token = randomBytes(32).toString("base64url")): string {
  const existing = readToken(config);
  if (existing) return existing;
  try {
    writeFileSync(tokenPath(config), `${token}\n`, { mode: 0o600 });
  } catch (error) {
    throw new OperatorError(
      `cannot write ${tokenPath(config)} (${codeOf(error)}): make room for it, or set admin.token`,
    );
  }
  return token;
}

/** In constant time. Comparing digests hides the length too. */
export function isToken(token: string | undefined, given: string | undefined): boolean {
  return token !== undefined && timingSafeEqual(hash("sha256", token, "buffer"), hash("sha256", given ?? "", "buffer"));
}
