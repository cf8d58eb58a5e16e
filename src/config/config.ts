// The whole of the settings, joined from the sections that each folder declares.

import type { z } from "zod";
import { destinationSettings } from "../delivery/destination.ts";
import { receiverSettings } from "../inbox/settings.ts";
import { objectOf, textOf } from "../lib/json.ts";
import type { FaultyEntry } from "../lib/setting-values.ts";
import * as value from "../lib/setting-values.ts";
import { backupSettings } from "../maintenance/backups.ts";
import { retentionPeriod } from "../maintenance/retention.ts";
import { providerSettings, sweepSettings } from "../mirror/settings.ts";
import { reportSettings } from "../reports/report.ts";
import { adminKeys, backupFolderIn, database, withPathsResolved } from "./main-thread.ts";
import { type Environment, holdsUnresolved, withoutUnresolved } from "./secrets.ts";
import { faultsIn, parseSettings, readSettings, type Settings } from "./settings-file.ts";

const keys = {
  name: value.name.default("listingsd"),
  database,
  receiver: receiverSettings,
  provider: providerSettings.prefault({}),
  sweeps: sweepSettings.prefault({}),
  admin: value.table(adminKeys).prefault({}),
  heartbeat: value.table({ url: value.webUrl.optional() }).prefault({}),
  backup: backupSettings.prefault({}),
  retention: value
    .table({
      events: retentionPeriod.prefault("90d"),
      changes: retentionPeriod.prefault("365d"),
      deliveries: retentionPeriod.prefault("30d"),
    })
    .prefault({}),
  destination: destinationSettings.default([]),
};

/** A report may name a destination that is at fault, so the names are taken from the settings as they were written. */
function schemaFor(destinationNames: string[]) {
  return value.table({ ...keys, report: value.namedTables("report", reportSettings(destinationNames)).default([]) });
}

type Schema = ReturnType<typeof schemaFor>;
export type Config = z.output<Schema>;

/** The settings' lists, whose entries work and fail apart from each other. */
const LISTS = ["destination", "report"] as const;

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
  for (const destination of config.destination) destination.timezone ??= config.sweeps.timezone;
  return config;
}

/** Passes over each key and destination whose variable is not set here, except in the section that is `needed`. */
export function parseWithoutSecrets(settings: Settings, needed?: "provider"): Config {
  const given = withoutUnresolved(settings.given, needed);
  if (Array.isArray(given.destination)) given.destination = given.destination.filter((each) => !holdsUnresolved(each));
  return parseConfig({ ...settings, given }, schemaOf(settings));
}

/** Sets aside each entry of a list that is at fault. It refuses any other fault. */
export function parseAroundFaults(settings: Settings): {
  config: Config;
  held: Record<(typeof LISTS)[number], FaultyEntry[]>;
} {
  const schema = schemaOf(settings);
  const given = { ...settings.given };
  const held = { destination: [] as FaultyEntry[], report: [] as FaultyEntry[] };
  for (const list of LISTS) {
    const entries = given[list];
    if (!Array.isArray(entries)) continue;
    const kept: unknown[] = [];
    for (const [index, entry] of entries.entries()) {
      // Each entry is parsed together with the good ones before it, so that a name which is used twice is noticed.
      const { error } = schema.shape[list].safeParse([...kept, entry], { reportInput: true });
      const faults = error?.issues.flatMap((issue) =>
        faultsIn({ ...issue, path: [list, index, ...issue.path.slice(1)] }, settings),
      );
      if (faults) held[list].push({ name: nameOf(entry), fault: faults.join("; ") });
      else kept.push(entry);
    }
    given[list] = kept;
  }
  return { config: parseConfig({ ...settings, given }, schema), held };
}
