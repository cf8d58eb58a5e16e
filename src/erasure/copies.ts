import { readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";

const LIVE_SUFFIXES = [".inbox", ".inbox-wal", ".token", ".fault"];

/** What upgrades, restores and repairs have left beside the database. Each is named after it. */
export function copiesBeside(database: string): string[] {
  const [folder, name] = [dirname(database), basename(database)];
  return readdirSync(folder)
    .filter((file) => file.startsWith(`${name}.`) && !LIVE_SUFFIXES.includes(file.slice(name.length)))
    .sort()
    .map((file) => join(folder, file));
}
