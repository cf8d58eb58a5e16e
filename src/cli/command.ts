// What every command shares: its options, its settings, and how it prints.

import { accessSync, constants } from "node:fs";
import { type Command, InvalidArgumentError } from "commander";
import { type AdminConfig, adminConfig } from "../config/main-thread.ts";
import { readSettings, type Settings } from "../config/settings-file.ts";
import { iso } from "../lib/clock.ts";
import { codeOf } from "../lib/errors.ts";
import { parseDuration } from "../lib/setting-values.ts";
import { printable, printableJson } from "../lib/text.ts";
import { layoutOf } from "./install/layout.ts";

/** The options that every command takes. */
export interface Shared {
  config?: string;
  name?: string;
  json?: boolean;
}

export function define(parent: Command, usage: string, description: string, ...examples: string[]): Command {
  const lines = examples.map((example) => `  listingsd ${example}`);
  return parent
    .command(usage)
    .description(description)
    .addHelpText("after", `\nExample:\n${lines.join("\n")}`);
}

/** Runs the command with its own options and the shared ones together, and then its arguments. */
export function onRun<Options>(command: Command, run: (options: Options & Shared, ...args: string[]) => unknown): void {
  command.action(async () => {
    await run(command.optsWithGlobals(), ...command.processedArgs);
  });
}

/** The file named on the command line or in the environment, else the installed one, else none. */
export function settingsPath({ config, name }: Shared, { isOptional = false } = {}): string | undefined {
  const named = config ?? (name ? layoutOf(name).settings : process.env.LISTINGSD_CONFIG);
  if (named) return named;
  const installed = layoutOf(undefined).settings;
  try {
    accessSync(installed, constants.R_OK);
    return installed;
  } catch (error) {
    const { LISTINGSD_DB, LISTINGSD_ADMIN_TOKEN, LISTINGSD_ADMIN_TOKEN_FILE } = process.env;
    const findsService = LISTINGSD_DB || LISTINGSD_ADMIN_TOKEN || LISTINGSD_ADMIN_TOKEN_FILE;
    // Reading it will then fail with the advice to use sudo.
    return codeOf(error) === "EACCES" && !isOptional && !findsService ? installed : undefined;
  }
}

export function settingsOf(options: Shared, lookup?: { isOptional: boolean }): Settings {
  return readSettings(settingsPath(options, lookup), process.env);
}

/** Where the service and its files are. A fault elsewhere in the settings does not stop a command from finding them. */
export function adminOf(options: Shared): AdminConfig {
  return adminConfig(settingsOf(options));
}

export const TIME_HELP = "an ISO 8601 time (UTC unless it says otherwise), or an age such as 2h";

export function parseTime(value: string): string {
  const ago = parseDuration(value);
  // Tables print UTC with no zone, and people paste that back.
  const zoned = value.replace(/^(\S{10})[ T]([\d:.]+)$/, "$1T$2Z");
  const time = ago === undefined ? Date.parse(/^\d{4}-\d\d-\d\d/.test(value) ? zoned : "") : Date.now() - ago;
  if (!(time >= 0)) throw new InvalidArgumentError("Give a time such as 2026-07-15T09:00Z, or an age such as 2h.");
  return iso(time);
}

/** All output goes through here, so that the provider's text cannot drive the terminal. */
export function say(...lines: string[]): void {
  for (const line of lines) console.log(printable(line));
}

export function sayJson(value: unknown): void {
  console.log(printableJson(value));
}

/** JSON with `--json`, and words without. */
export function print({ json }: Shared, value: unknown, ...lines: string[]): void {
  if (json) sayJson(value);
  else say(...lines);
}
