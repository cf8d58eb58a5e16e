import type { z } from "zod";
import { backupFolderIn, withPathsResolved } from "./config/receiving.ts";
import { schema } from "./config/schema.ts";
import { type Environment, faultsIn, parseSettings, readSettings, type Settings } from "./config/source.ts";
import { objectOf, textOf } from "./support/json.ts";

export type Config = z.output<typeof schema>;

/** One of the settings' lists, whose entries work and fail apart from each other. */
type List = "destination";

/** An entry whose settings are wrong. It does nothing, and misses nothing, until they are mended. */
export interface Held {
  list: List;
  /** Null if the name is missing too. */
  name: string | null;
  fault: string;
}

export function loadConfig(path: string | undefined, environment: Environment): Config {
  return parseConfig(readSettings(path, environment));
}

/** Refuses any fault. */
export function parseConfig(settings: Settings): Config {
  const config = withPathsResolved(parseSettings(schema, settings), settings.folder);
  config.backup.folder = backupFolderIn(settings);
  return config;
}

/** Sets aside each entry of a list that is at fault. It refuses any other fault. */
export function parseAroundFaults(settings: Settings): { config: Config; held: Held[] } {
  const list = "destination";
  const entries = settings.given[list];
  if (!Array.isArray(entries)) return { config: parseConfig(settings), held: [] };

  const kept: unknown[] = [];
  const held: Held[] = [];
  for (const [index, entry] of entries.entries()) {
    // It is tried after the good ones before it, so that a name which is used twice is noticed.
    const { error } = schema.shape[list].safeParse([...kept, entry], { reportInput: true });
    if (!error) {
      kept.push(entry);
      continue;
    }
    const faults = error.issues.flatMap((issue) =>
      faultsIn({ ...issue, path: [list, index, ...issue.path.slice(1)] }, settings),
    );
    held.push({ list, name: textOf(objectOf(entry).name)?.trim() || null, fault: faults.join("; ") });
  }
  return { config: parseConfig({ ...settings, given: { ...settings.given, [list]: kept } }), held };
}
