import type { Database } from "better-sqlite3";
import { isDamage, messageOf } from "../support/errors.ts";

/** The first thing that SQLite finds wrong with the file, or null. It reads every page, so it takes a while. */
export function damageIn(sqlite: Database): string | null {
  try {
    const verdict = String(sqlite.pragma("integrity_check(1)", { simple: true }));
    return verdict === "ok" ? null : verdict.replace(/^\*\*\*.*\n/, "").replaceAll("\n", " ");
  } catch (error) {
    if (isDamage(error)) return messageOf(error);
    throw error;
  }
}

/** Its message is the finding alone. It carries SQLite's own code, so it is reported like any other damage. */
export class DamagedFile extends Error {
  readonly code = "SQLITE_CORRUPT";
}
