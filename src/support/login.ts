// The user and password that a URL may hold. They are as secret as a key.
import { unescape as percentDecoded } from "node:querystring";

export function hasLogin(url: string): boolean {
  const { username, password } = new URL(url);
  return username + password !== "";
}

export function withoutLogin(url: string): string {
  return hasLogin(url) ? Object.assign(new URL(url), { username: "", password: "" }).href : url;
}

/** The header in which HTTP carries a URL's login, or none. */
export function loginHeader(url: string): { authorization?: string } {
  if (!hasLogin(url)) return {};
  const { username, password } = new URL(url);
  return { authorization: `Basic ${Buffer.from(percentDecoded(`${username}:${password}`)).toString("base64")}` };
}
