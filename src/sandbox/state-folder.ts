// The two things that a sandbox keeps outside its scratch folder: where `trigger` finds it, and its signing secret.

import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { MINUTE, SECOND } from "../lib/clock.ts";
import { codeOf, OperatorError } from "../lib/errors.ts";
import { type HttpAnswer, request, WORLD } from "../lib/http-client.ts";
import { objectOf, parseJson } from "../lib/json.ts";

const ADDRESS = "sandbox.json";
const SECRET = "sandbox.secret";

function pathOf(name: string): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), ".local/state"), "listingsd", name);
}

function read(name: string): string {
  return existsSync(pathOf(name)) ? readFileSync(pathOf(name), "utf8").trim() : "";
}

function write(name: string, text: string): string {
  const path = pathOf(name);
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, `${text}\n`, { mode: 0o600 });
  } catch (error) {
    throw new OperatorError(`cannot write ${path} (${codeOf(error)}): set XDG_STATE_HOME to a folder of your own`);
  }
  return text;
}

/** It is the same from one run to the next, so that an app needs to be given it only once. */
export function signingSecret(): string {
  return read(SECRET) || write(SECRET, `whsec_${randomBytes(32).toString("base64")}`);
}

/** Saves where `trigger` can reach this sandbox. Returns a function that removes the file again. */
export function saveAddress(url: string, token: string): () => void {
  write(ADDRESS, JSON.stringify({ url, token }));
  return () => rmSync(pathOf(ADDRESS), { force: true });
}

/** Null unless a sandbox is running. One that was killed leaves its address behind. A body makes it a POST. */
export async function callSandbox(body?: object): Promise<HttpAnswer | null> {
  const { url, token } = objectOf(parseJson(read(ADDRESS)));
  if (typeof url !== "string") return null;
  const answer = await request(WORLD, {
    url,
    headers: { authorization: `Bearer ${token}` },
    ...(body && { method: "POST", body: JSON.stringify(body) }),
    timeoutMs: body ? 2 * MINUTE : 5 * SECOND,
    maxBytes: Number.POSITIVE_INFINITY,
  }).catch(() => null);
  return answer && objectOf(parseJson(answer.text)).sandbox === true ? answer : null;
}
