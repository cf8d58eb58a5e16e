import type { z } from "zod";
import { backupFolderIn, withPathsResolved } from "./config/receiving.ts";
import { schemaFor } from "./config/schema.ts";
import { type Environment, holdsUnresolved, withoutUnresolved } from "./config/secrets.ts";
import { faultsIn, parseSettings, readSettings, type Settings } from "./config/source.ts";
import { objectOf, textOf } from "./support/json.ts";

type Schema = ReturnType<typeof schemaFor>;
export type Config = z.output<Schema>;

/** The settings' lists, whose entries work and fail apart from each other. */
const LISTS = ["destination", "report"] as const;

/** An entry whose settings are wrong. It does nothing, and misses nothing, until they are mended. */
export interface Held {
  list: (typeof LISTS)[number];
  /** Null if the name is missing too. */
  name: string | null;
  fault: string;
}

/** For a command that uses none of the secrets, such as `install`. */
export function loadConfig(path: string | undefined, environment: Environment): Config {
  return parseWithoutSecrets(readSettings(path, environment));
}

function nameOf(entry: unknown): string | null {
  return textOf(objectOf(entry).name)?.trim() || null;
}

function schemaOf({ given }: Settings): Schema {
  return schemaFor([given.destination].flat().flatMap((entry) => nameOf(entry) ?? []));
}

/** Refuses any fault. */
export function parseConfig(settings: Settings, schema = schemaOf(settings)): Config {
  const config = withPathsResolved(parseSettings(schema, settings), settings.folder);
  config.backup.folder = backupFolderIn(settings);
  return config;
}

/** Passes over each key and destination whose variable is not set here, except in the section that is `needed`. */
export function parseWithoutSecrets(settings: Settings, needed?: "provider"): Config {
  const given = withoutUnresolved(settings.given, needed);
  if (Array.isArray(given.destination)) given.destination = given.destination.filter((each) => !holdsUnresolved(each));
  return parseConfig({ ...settings, given }, schemaOf(settings));
}

/** Sets aside each entry of a list that is at fault. It refuses any other fault. */
export function parseAroundFaults(settings: Settings): { config: Config; held: Held[] } {
  const schema = schemaOf(settings);
  const given = { ...settings.given };
  const held: Held[] = [];
  for (const list of LISTS) {
    const entries = given[list];
    if (!Array.isArray(entries)) continue;
    const kept: unknown[] = [];
    for (const [index, entry] of entries.entries()) {
      // It is tried after the good ones before it, so that a name which is used twice is noticed.
      const { error } = schema.shape[list].safeParse([...kept, entry], { reportInput: true });
      const faults = error?.issues.flatMap((issue) =>
        faultsIn({ ...issue, path: [list, index, ...issue.path.slice(1)] }, settings),
      );
      if (faults) held.push({ list, name: nameOf(entry), fault: faults.join("; ") });
      else kept.push(entry);
    }
    given[list] = kept;
  }
  return { config: parseConfig({ ...settings, given }, schema), held };
}
