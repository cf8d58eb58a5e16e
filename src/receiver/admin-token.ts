import { hash, randomBytes, timingSafeEqual } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import type { AdminConfig } from "../config/receiving.ts";
import { codeOf, OperatorError } from "../support/errors.ts";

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
