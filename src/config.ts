import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { parse, TomlError } from "smol-toml";
import type { z } from "zod";
import { settings } from "./config/schema.ts";
import { codeOf, OperatorError } from "./support/errors.ts";
import { isObject, type JsonObject, objectOf } from "./support/json.ts";

export type Config = z.output<typeof settings>;
export type Environment = Record<string, string | undefined>;

const VARIABLES = {
  database: "LISTINGSD_DB",
  "receiver.listen": "LISTINGSD_LISTEN",
  "receiver.secret": "LISTINGSAPI_WEBHOOK_SECRET",
  "provider.key": "LISTINGSAPI_KEY",
  "provider.url": "LISTINGSD_PROVIDER_URL",
  "provider.plan": "LISTINGSD_PLAN",
  "admin.listen": "LISTINGSD_ADMIN_LISTEN",
  "admin.token": "LISTINGSD_ADMIN_TOKEN",
};

/** Holds every fault in the settings, so that they can all be put right at once. */
export class SettingsError extends OperatorError {
  constructor(readonly faults: string[]) {
    const others = faults.length > 1 ? ` (\`listingsd check\` lists ${faults.length - 1} more)` : "";
    super(`${faults[0]}${others}`);
  }
}

/** The file's settings under the environment's. A path in the file is relative to the file. */
export function loadConfig(path: string | undefined, environment: Environment): Config {
  const given = path ? readSettings(path) : {};
  const overridden = new Map<string, string>();
  for (const [key, variable] of Object.entries(VARIABLES)) {
    const override = environment[variable]?.trim();
    if (!override) continue;
    overridden.set(key, variable);
    const [section, field] = key.split(".") as [string, string?];
    if (field === undefined) given[section] = resolve(override);
    else if (isObject(given[section] ?? {})) given[section] = { ...objectOf(given[section]), [field]: override };
  }
  return parseConfig(given, path ? dirname(path) : ".", overridden);
}

export function parseConfig(given: JsonObject, folder: string, overridden = new Map<string, string>()): Config {
  const { data: config, error } = settings.safeParse(given, { reportInput: true });
  if (error) throw new SettingsError(error.issues.flatMap((issue) => faultsIn(issue, given, overridden)));
  const { receiver } = config;
  config.database = resolve(folder, config.database);
  receiver.tls_cert &&= resolve(folder, receiver.tls_cert);
  receiver.tls_key &&= resolve(folder, receiver.tls_key);
  return config;
}

function readSettings(path: string): JsonObject {
  try {
    return parse(new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)));
  } catch (error) {
    throw new SettingsError([`${path} ${whyUnreadable(error)}`]);
  }
}

function whyUnreadable(error: unknown): string {
  if (error instanceof TomlError) {
    // The rest of the parser's message quotes the lines around the fault, which may hold a secret.
    const cause = error.message.split("\n")[0]?.replace("Invalid TOML document: ", "");
    return `is not valid TOML at line ${error.line} (${cause}): write key = "text", with straight quotes, and a Windows path in 'single quotes'`;
  }
  if (codeOf(error) === "ERR_ENCODING_INVALID_ENCODED_DATA") return "is not UTF-8: save it again with that encoding";
  if (codeOf(error) === "EACCES") return "may not be read by this user: run the command with sudo";
  return `cannot be read (${codeOf(error)}): check --config, --name or LISTINGSD_CONFIG`;
}

function faultsIn(issue: z.core.$ZodIssue, given: JsonObject, overridden: Map<string, string>): string[] {
  const paths = issue.code === "unrecognized_keys" ? issue.keys.map((key) => [...issue.path, key]) : [issue.path];
  const isMissing = issue.code === "invalid_type" && issue.expected === "string" && issue.input === undefined;
  const message = isMissing ? "is missing: add it" : issue.message;
  return paths.map((path) => {
    const [section, index, ...rest] = path;
    if (section !== "destination" || typeof index !== "number") {
      const key = path.join(".");
      return `${key}${overridden.has(key) ? ` (from ${overridden.get(key)})` : ""} ${message}`;
    }
    const { name } = objectOf((given.destination as unknown[])[index]);
    return `destination ${typeof name === "string" ? `"${name}"` : `number ${index + 1}`}: ${rest.join(".")} ${message}`;
  });
}
