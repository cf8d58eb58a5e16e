// Values that are kept out of the settings file: `${NAME}`, and the file that `NAME_FILE` names.

import { readFileSync } from "node:fs";
import { codeOf } from "../lib/errors.ts";
import { isObject, type JsonObject } from "../lib/json.ts";

export type Environment = Record<string, string | undefined>;

/**
 * Stands in the settings for a value that could not be had. Every schema refuses it, so it is a fault only for a
 * command that parses that key.
 */
interface Unresolved {
  unresolved: string;
}

const SECRET_KEYS = ["secret", "key", "token", "read_token", "url", "token_url", "client_id", "client_secret"];
/** A `${` in the middle of a value that is never closed is plain text, as it may be in a generated password. */
const REFERENCE = /\$\$\{|\$\{([a-z_]\w*)\}|\$\{(?=.*\})|(?<=^\s*)\$\{/gi;
const MALFORMED = `holds a \${ that names no variable: write \${NAME}, or $\${ for those two characters`;

export function isUnresolved(value: unknown): value is Unresolved {
  return isObject(value) && typeof value.unresolved === "string";
}

export function holdsUnresolved(value: unknown): boolean {
  return isUnresolved(value) || (isObject(value) && Object.values(value).some(holdsUnresolved));
}

/** The variable, or else the contents of the file that `NAME_FILE` names. Empty if there is neither. */
export function secretNamed(name: string, environment: Environment): string | Unresolved {
  const setting = (variable: string): string => (Object.hasOwn(environment, variable) && environment[variable]) || "";
  const [value, path] = [setting(name).trim(), setting(`${name}_FILE`).trim()];
  if (value || !path) return value;
  // No message gives the path, because people put the secret itself there by mistake.
  const file = `needs the file that ${name}_FILE names`;
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)).trim();
  } catch (error) {
    return codeOf(error) === "ERR_ENCODING_INVALID_ENCODED_DATA"
      ? { unresolved: `${file}, which is not UTF-8: save it again with that encoding` }
      : { unresolved: `${file}, which cannot be read (${codeOf(error)}): check its path, and who may read it` };
  }
}

/** Whether the reference at this place is part of a URL's user or password. */
function isInLogin(text: string, at: number): boolean {
  return /^\s*\w+:\/\/[^/?#]*$/.test(text.slice(0, at)) && /^[^/?#]*@/.test(text.slice(at));
}

function expand(text: unknown, environment: Environment): unknown {
  if (typeof text !== "string") return text;
  const faults: string[] = [];
  const expanded = text.replace(REFERENCE, (reference, name: string | undefined, at: number) => {
    if (reference.startsWith("$$")) return reference.slice(1);
    const value = name ? secretNamed(name, environment) : { unresolved: MALFORMED };
    if (isUnresolved(value)) faults.push(value.unresolved);
    else if (value) return isInLogin(text, at) ? encodeURIComponent(value).replaceAll("%3A", ":") : value;
    else faults.push(`needs ${name}, which is empty or not set: set it, or set ${name}_FILE to a file that holds it`);
    return "";
  });
  return faults[0] ? { unresolved: faults[0] } : expanded;
}

function mapValues(table: JsonObject, change: (value: unknown, key: string) => unknown): JsonObject {
  return Object.fromEntries(Object.entries(table).map(([key, value]) => [key, change(value, key)]));
}

/** Puts in the value of each `${NAME}` that stands in a secret, key, token, URL or header. */
export function withSecrets(given: JsonObject, environment: Environment): JsonObject {
  const inTable = (table: unknown): unknown => {
    if (Array.isArray(table)) return table.map(inTable);
    if (!isObject(table) || table instanceof Date) return table;
    return mapValues(table, (value, key) => {
      if (key === "headers" && isObject(value)) return mapValues(value, (header) => expand(header, environment));
      if (key === "oauth") return inTable(value);
      return SECRET_KEYS.includes(key) ? expand(value, environment) : value;
    });
  };
  return mapValues(given, inTable);
}

/** Leaves out the keys whose values could not be had, except in the section that is `needed`. */
export function withoutUnresolved(given: JsonObject, needed?: string): JsonObject {
  return mapValues(given, (section, name) =>
    name !== needed && holdsUnresolved(section)
      ? mapValues(section as JsonObject, (value) => (isUnresolved(value) ? undefined : value))
      : section,
  );
}
