// The slow parts of looking after the database. The backup folder may be a drive that hangs, so it is written only here.
import { existsSync, rmSync, statSync } from "node:fs";
import { dirname } from "node:path";
import Sqlite from "better-sqlite3";
import { backUp } from "../store/backup.ts";
import { damageIn } from "../store/integrity.ts";
import { OperatorError } from "../support/errors.ts";

/** The first fault in the file, or null. */
export function lookForDamage(database: string): string | null {
  const sqlite = new Sqlite(database, { readonly: true, timeout: 250 });
  try {
    return damageIn(sqlite);
  } finally {
    sqlite.close();
  }
}

/** Makes a verified copy at `path`. `earlier` are the copies that were begun before. Returns those that are there. */
export function addCopy(database: string, path: string, earlier: string[]): { bytes: number; found: string[] } {
  const folder = dirname(path);
  // It is not created, because an unmounted drive would then be replaced by a folder on the database's own disk.
  if (!existsSync(folder)) throw new OperatorError(`there is no folder ${folder}`);
  backUp(database, path);
  return { bytes: statSync(path).size, found: earlier.filter((copy) => existsSync(copy)) };
}

export function removeFiles(paths: string[]): void {
  for (const path of paths) rmSync(path, { force: true });
}
