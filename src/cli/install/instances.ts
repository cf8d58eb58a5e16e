import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { codeOf, OperatorError } from "../../lib/errors.ts";
import { SETTINGS_FILE, SETTINGS_FOLDER } from "./layout.ts";

export interface Instance {
  /** Its `--name`, if it has one. */
  name: string | undefined;
  settingsFile: string;
}

export function settingsFilesIn(folder: string): string[] {
  try {
    const files = existsSync(folder) ? readdirSync(folder) : [];
    return files.filter((file) => SETTINGS_FILE.test(file)).map((file) => join(folder, file));
  } catch (error) {
    throw new OperatorError(`cannot list ${folder} (${codeOf(error)}): run the command with sudo`);
  }
}

/** What `--all` means: each instance that has a settings file, in order of name. */
export function allInstances(options: { root?: string; name?: string; config?: string }): Instance[] {
  if (options.name || options.config) throw new OperatorError("--all takes no --name or --config: leave one out");
  const folder = join(options.root ?? "/", SETTINGS_FOLDER);
  const instances = settingsFilesIn(folder).map((settingsFile) => ({
    name: SETTINGS_FILE.exec(basename(settingsFile))?.[1],
    settingsFile,
  }));
  if (instances.length === 0) throw new OperatorError(`no instance is installed in ${folder}: leave out --all`);
  return instances.sort((a, b) => (a.name ?? "").localeCompare(b.name ?? "", "en", { numeric: true }));
}
