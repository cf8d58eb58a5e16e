// The user and password that a URL may hold. They are as secret as a key.
import { unescape as percentDecoded } from "node:querystring";

export function hasLogin(url: string): boolean {
  const { username, password } = new URL(url);
  return username + password !== "";
}

export function withoutLogin(url: string): string {
  return hasLogin(url) ? Object.assign(new URL(url), { username: "", password: "" }).href : url;
}

/** For a library that decodes strictly, and so would refuse a password such as `100%`. */
export function withLoginEncoded(url: string): string {
  const encoded = (text: string): string => encodeURIComponent(percentDecoded(text));
  const parsed = new URL(url);
  return Object.assign(parsed, { username: encoded(parsed.username), password: encoded(parsed.password) }).href;
}

/** The header in which HTTP carries a URL's login, or none. */
export function loginHeader(url: string): { authorization?: string } {
  if (!hasLogin(url)) return {};
  const { username, password } = new URL(url);
  return { authorization: `Basic ${Buffer.from(percentDecoded(`${username}:${password}`)).toString("base64")}` };
}
