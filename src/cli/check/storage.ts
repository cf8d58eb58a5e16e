import { accessSync, constants, existsSync, statSync } from "node:fs";
import type { Config } from "../../config/config.ts";
import { DamageNote } from "../../db/damage-note.ts";
import { inboxPathOf, refuseForeign } from "../../db/files.ts";
import { messageOf } from "../../lib/errors.ts";
import { lookForDamage } from "../../maintenance/damage-check.ts";
import { inWords } from "../../problems/problems.ts";
import { type Finding, ok, problem } from "./finding.ts";

/** Reads every page, and leaves the verdict where the service's `status` finds it. Null if the file is sound. */
export function checkForDamage({ database, backup }: Config): Finding | null {
  // An inbox file shows that the path is right, so that a file which makes no sense is ours and damaged.
  if (!existsSync(inboxPathOf(database))) refuseForeign(database);
  const note = new DamageNote(database, backup.folder);
  const detail = lookForDamage(database);
  if (detail !== null) return problem(inWords(note.raise(detail)));
  note.clear();
  return null;
}

export function checkBackupFolder({ backup: { folder } }: Config): Finding[] {
  if (!folder) return [];
  try {
    if (!statSync(folder).isDirectory()) throw new Error("it is not a folder");
    accessSync(folder, constants.W_OK);
    return [ok(`backups go to ${folder}`)];
  } catch (error) {
    const remedy = "mount or create it, or under systemd run `listingsd install`";
    return [problem(`backups cannot be written to ${folder} (${messageOf(error)}): ${remedy}`)];
  }
}
