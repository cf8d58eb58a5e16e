// The names of the copies that the service makes, by which it tells them from everything else in their folder.
import { readdirSync } from "node:fs";
import { join, parse } from "node:path";
import { iso } from "../support/clock.ts";

const STAMP = /^\d{8}T\d{6}Z\.db$/;

function prefixOf(database: string): string {
  return `${parse(database).name}-`;
}

/** For `listingsd.db`, a name such as `listingsd-20260715T024000Z.db`. */
export function copyPath(folder: string, database: string, unixMs: number): string {
  return join(folder, `${prefixOf(database)}${iso(unixMs).replace(/[-:]|\.\d+/g, "")}.db`);
}

/** The paths of our own copies, newest first. There are none in a folder that is unset or cannot be read. */
export function copiesIn(folder: string | undefined, database: string): string[] {
  if (!folder) return [];
  const prefix = prefixOf(database);
  try {
    return readdirSync(folder, { withFileTypes: true })
      .filter((entry) => entry.isFile() && entry.name.startsWith(prefix) && STAMP.test(entry.name.slice(prefix.length)))
      .map(({ name }) => join(folder, name))
      .sort()
      .reverse();
  } catch {
    return [];
  }
}
