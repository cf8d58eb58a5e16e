import type { z } from "zod";
import { withPathsResolved } from "./config/receiving.ts";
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
  return withPathsResolved(parseSettings(schema, settings), settings.folder);
}

/** Sets aside each entry of a list that is at fault. It refuses any other fault. */
export function parseAroundFaults(settings: Settings): { config: Config; held: Held[] } {
  const [issue] = schema.safeParse(settings.given, { reportInput: true }).error?.issues ?? [];
  const [list, index] = issue?.path ?? [];
  if (!issue || list !== "destination" || typeof index !== "number") return { config: parseConfig(settings), held: [] };

  const entries = settings.given[list] as unknown[];
  const name = textOf(objectOf(entries[index]).name)?.trim() || null;
  const rest = parseAroundFaults({ ...settings, given: { ...settings.given, [list]: entries.toSpliced(index, 1) } });
  return { config: rest.config, held: [{ list, name, fault: faultsIn(issue, settings).join("; ") }, ...rest.held] };
}
