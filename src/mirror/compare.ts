import { isDeepStrictEqual } from "node:util";
import { isObject, type JsonObject } from "../support/json.ts";

/** How to tell two versions of one kind of record apart. */
export interface Comparison {
  /** Counters and bookkeeping, at any depth: stored, but never a change. */
  quiet?: ReadonlySet<string>;
  /** For a record that two endpoints describe differently, the fields that both return. */
  shared?: ReadonlySet<string>;
  /** For a field that can be spelt several ways, what it means. */
  meaning?: ReadonlyMap<string, (value: unknown) => unknown>;
}

/** The record to store. An answer replaces the last, except for fields that its endpoint may simply not return. */
export function merge({ shared }: Comparison, stored: JsonObject, answer: JsonObject): JsonObject {
  if (!shared) return answer;
  const merged = { ...stored, ...answer };
  for (const field of shared) if (!Object.hasOwn(answer, field)) delete merged[field];
  return merged;
}

/** The old values of the fields that changed, or null if none did. */
export function difference(comparison: Comparison, before: JsonObject, after: JsonObject): JsonObject | null {
  const { quiet, shared, meaning } = comparison;

  function essence(value: unknown): unknown {
    if (Array.isArray(value)) return value.map(essence);
    if (!isObject(value)) return value ?? null;
    const members = Object.entries(value).filter(([key, member]) => member !== null && !quiet?.has(key));
    return Object.fromEntries(members.map(([key, member]) => [key, essence(member)]));
  }

  function changed(field: string): boolean {
    if (quiet?.has(field) || before[field] === after[field]) return false;
    const isFirstSeen = shared && !shared.has(field) && !Object.hasOwn(before, field);
    if (isFirstSeen) return false;
    const read = meaning?.get(field) ?? essence;
    return !isDeepStrictEqual(read(before[field] ?? null), read(after[field] ?? null));
  }

  const fields = [...new Set([...Object.keys(before), ...Object.keys(after)])].filter(changed);
  return fields.length > 0 ? Object.fromEntries(fields.map((field) => [field, before[field] ?? null])) : null;
}
