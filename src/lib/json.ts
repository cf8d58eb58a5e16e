// Helpers for JSON whose shape cannot be trusted.
import { isDeepStrictEqual } from "node:util";

export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The value itself if it is an object, else an empty one, so that a path can be followed without checks. */
export function objectOf(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

export function textOf(value: unknown): string | null {
  return typeof value === "string" ? value : null;
}

/** The parsed value, or undefined if the text is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Serialises `fields`, splicing in the `verbatim` ones, which already hold JSON text, exactly as they are. */
export function stringifyWith(fields: JsonObject, verbatim: readonly string[]): string {
  const members = Object.entries(fields).map(
    ([key, value]) => `${JSON.stringify(key)}:${verbatim.includes(key) ? value : JSON.stringify(value)}`,
  );
  return `{${members.join(",")}}`;
}

/** Far past any real record, and far short of what overflows a stack or SQLite's JSON functions. */
const MAX_DEPTH = 64;

export function nestsTooDeeply(value: unknown, depthLeft = MAX_DEPTH): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depthLeft === 0 || Object.values(value).some((member) => nestsTooDeeply(member, depthLeft - 1));
}

/** Like deep equality, except that a missing value, null and an empty string are all nothing. */
export function meansTheSame(a: unknown, b: unknown): boolean {
  return isDeepStrictEqual(a ?? "", b ?? "");
}
