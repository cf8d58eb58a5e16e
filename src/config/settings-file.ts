// Settings as they were written, before any schema has judged them. Each thread then takes the part that it needs.

import { readFileSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { parse, TomlError } from "smol-toml";
import type { z } from "zod";
import { codeOf, OperatorError } from "../lib/errors.ts";
import { isObject, type JsonObject, objectOf, textOf } from "../lib/json.ts";
import { type Environment, isUnresolved, secretNamed, withSecrets } from "./secrets.ts";

/** Plain data, so that it can be handed to the workers' thread. */
export interface Settings {
  given: JsonObject;
  /** What the paths in it are relative to. */
  folder: string;
  /** The variable behind each key that did not come from the file. */
  overridden?: Record<string, string>;
  lacksFile?: boolean;
  /** The file that `people.file` names, as it was when the settings were read. */
  sheet?: Sheet;
}

export type Sheet = { path: string; text: string } | { path: string; fault: string };

const MAX_SHEET_BYTES = 1e6;

const VARIABLES = {
  database: "LISTINGSD_DB",
  "receiver.listen": "LISTINGSD_LISTEN",
  "provider.plan": "LISTINGSD_PLAN",
  "admin.listen": "LISTINGSD_ADMIN_LISTEN",
};

/** Each of these may be given as `NAME_FILE` instead. */
export const SECRET_VARIABLES = {
  "receiver.secret": "LISTINGSAPI_WEBHOOK_SECRET",
  "provider.key": "LISTINGSAPI_KEY",
  "provider.url": "LISTINGSD_PROVIDER_URL",
  "admin.token": "LISTINGSD_ADMIN_TOKEN",
  "admin.read_token": "LISTINGSD_ADMIN_READ_TOKEN",
};

/** Holds every fault in the settings, so that they can all be put right at once. */
export class SettingsError extends OperatorError {
  readonly code = "SETTINGS";

  constructor(readonly faults: string[]) {
    const others = faults.length > 1 ? ` (\`listingsd check\` lists ${faults.length - 1} more)` : "";
    super(`${faults[0]}${others}`);
  }
}

/** The file's settings, with those from environment variables taking their place. */
export function readSettings(path: string | undefined, environment: Environment): Settings {
  const given = withSecrets(path ? readToml(path) : {}, environment);
  const overridden: Record<string, string> = {};
  for (const [key, variable] of Object.entries({ ...VARIABLES, ...SECRET_VARIABLES })) {
    const override = key in SECRET_VARIABLES ? secretNamed(variable, environment) : environment[variable]?.trim();
    if (!override) continue;
    if (!isUnresolved(override)) overridden[key] = environment[variable]?.trim() ? variable : `${variable}_FILE`;
    const [section, field] = key.split(".") as [string, string?];
    if (field === undefined) given[section] = resolve(String(override));
    else if (isObject(given[section] ?? {})) given[section] = { ...objectOf(given[section]), [field]: override };
  }
  return withSheet({ given, folder: resolve(path ? dirname(path) : "."), overridden, lacksFile: !path });
}

/** Reads the sheet of people, if the settings name one. A fault in it is left for whoever parses it. */
export function withSheet(settings: Settings): Settings {
  const file = textOf(objectOf(settings.given.people).file)?.trim();
  if (!file) return settings;
  const path = resolve(settings.folder, file);
  const faulty = (fault: string): Settings => ({ ...settings, sheet: { path, fault } });
  try {
    const stats = statSync(path);
    if (!stats.isFile()) return faulty("is not a file: set people.file to the sheet itself");
    if (stats.size > MAX_SHEET_BYTES)
      return faulty("is over the limit of 1 MB: remove the columns and rows that are not needed");
    return { ...settings, sheet: { path, text: new TextDecoder().decode(readFileSync(path)) } };
  } catch (error) {
    return faulty(
      codeOf(error) === "EACCES"
        ? "may not be read by this user: under systemd run `sudo listingsd install`, or else change who may read it"
        : `cannot be read (${codeOf(error)}): save the sheet there, or change people.file`,
    );
  }
}

/** Throws a `SettingsError` that names each key at fault. */
export function parseSettings<Parsed>(schema: z.ZodType<Parsed>, settings: Settings): Parsed {
  const { data, error } = schema.safeParse(settings.given, { reportInput: true });
  if (error) throw new SettingsError(error.issues.flatMap((issue) => faultsIn(issue, settings)));
  return data;
}

export function readToml(path: string): JsonObject {
  try {
    return parse(new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)));
  } catch (error) {
    throw new SettingsError([`${path} ${whyUnreadable(error)}`]);
  }
}

const TOML_REMEDY = `write key = "text", with straight quotes, and a Windows path in 'single quotes'`;
/**
 * Mistakes that copying and pasting leaves behind, and their remedies. The parser's own messages do not point to them.
 */
const TOML_SLIPS: [RegExp, string][] = [
  [/^\d+: +[^"'#\n]*\u00a0/m, "replace the no-break space there with a plain one"],
  [/^\d+: +```/m, "remove the lines that start with ```"],
  [/\r(?!\n)/, "save it again with Unix or Windows line ends"],
  [/^.*trying to redefine/, "write each key once, under the one [heading] of its section"],
];

function whyUnreadable(error: unknown): string {
  if (error instanceof TomlError) {
    // The rest of the parser's message quotes the lines around the fault, which may hold a secret.
    const cause = error.message.split("\n")[0]?.replace("Invalid TOML document: ", "");
    const [, remedy = TOML_REMEDY] = TOML_SLIPS.find(([slip]) => slip.test(error.message)) ?? [];
    return `is not valid TOML at line ${error.line} (${cause}): ${remedy}`;
  }
  if (codeOf(error) === "ERR_ENCODING_INVALID_ENCODED_DATA") return "is not UTF-8: save it again with that encoding";
  if (codeOf(error) === "EACCES")
    return "may not be read by this user: run the command with sudo. If the service is that user, run `listingsd install`";
  return `cannot be read (${codeOf(error)}): check --config, --name or LISTINGSD_CONFIG`;
}

export function faultsIn(issue: z.core.$ZodIssue, { given, overridden = {} }: Settings): string[] {
  const paths = issue.code === "unrecognized_keys" ? issue.keys.map((key) => [...issue.path, key]) : [issue.path];
  const isMissing = issue.code === "invalid_type" && issue.expected === "string" && issue.input === undefined;
  const unresolved = isUnresolved(issue.input) && issue.code === "invalid_type" && issue.input.unresolved;
  const message = unresolved || (isMissing ? "is missing: add it" : issue.message);
  return paths.map((path) => {
    const [section, index, ...rest] = path;
    const entries = given[String(section)];
    if (!Array.isArray(entries) || typeof index !== "number") {
      const key = path.join(".");
      return `${key}${overridden[key] ? ` (from ${overridden[key]})` : ""} ${message}`;
    }
    const { name } = objectOf(entries[index]);
    const entry = typeof name === "string" ? `"${name}"` : `number ${index + 1}`;
    return `${String(section)} ${entry}: ${rest.join(".")} ${message}`;
  });
}
