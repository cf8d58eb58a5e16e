import type { Database } from "better-sqlite3";
import { isDamage, messageOf, OperatorError } from "../support/errors.ts";
import { realPath } from "../support/files.ts";
import { openExisting, versionOf } from "./identity.ts";
import { damageIn } from "./integrity.ts";
import { putCopyInPlace } from "./put-in-place.ts";
import { replaceDatabase } from "./replace.ts";

/** Copies one snapshot of the database, while the service goes on writing. */
export function backUp(databasePath: string, backupPath: string): void {
  const source = openExisting(databasePath, "database");
  try {
    putCopyInPlace(source, backupPath);
  } catch (error) {
    if (isDamage(error)) throw error;
    throw new OperatorError(
      `cannot copy ${databasePath} to ${backupPath} (${messageOf(error)}): ` +
        "check that the folder exists, is writable and has room",
    );
  } finally {
    source.close();
  }
}

/** Puts a backup in the database's place. Returns where the old file is kept, if there was one. */
export function restore(backupPath: string, databasePath: string): string | null {
  const source = openBackup(backupPath);
  try {
    return replaceDatabase(realPath(databasePath), "before-restore", (staged) => {
      source.prepare("VACUUM INTO ?").run(staged);
    }).keptAs;
  } finally {
    source.close();
  }
}

function openBackup(path: string): Database {
  const damaged = (finding: string): OperatorError =>
    new OperatorError(`${path} is damaged (${finding}): restore an earlier backup`);
  let backup: Database | undefined;
  try {
    backup = openExisting(path, "backup");
    if (versionOf(backup).applied === 0) throw new OperatorError(`${path} is empty: name a listingsd backup`);
    const finding = damageIn(backup);
    if (finding) throw damaged(finding);
    return backup;
  } catch (error) {
    backup?.close();
    throw isDamage(error) ? damaged("its list of tables cannot be read") : error;
  }
}
