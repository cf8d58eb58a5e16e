// Whose file is this? The receiver asks too, so this imports nothing of the workers'.
import { existsSync } from "node:fs";
import Sqlite, { type Database } from "better-sqlite3";
import { codeOf, OperatorError } from "../support/errors.ts";

/** "lstd", in the file's header. */
export const APPLICATION_ID = 0x6c737464;

export function notOurs(path: string): OperatorError {
  return new OperatorError(`${path} is not a listingsd database and was left untouched: name another file`);
}

export function isOursOrEmpty(sqlite: Database): boolean {
  const application = sqlite.pragma("application_id", { simple: true });
  return application === APPLICATION_ID || (application === 0 && !sqlite.prepare("SELECT 1 FROM sqlite_schema").get());
}

/** Refuses a file that is not ours to write, before anything is created beside it. Any other fault is passed over. */
export function refuseForeign(path: string): void {
  // An earlier version's spill file shows that the path is right, even if the database's header has been damaged.
  if (!existsSync(path) || existsSync(`${path}.spill`)) return;
  let sqlite: Database | undefined;
  let isForeign: boolean;
  try {
    sqlite = new Sqlite(path, { readonly: true, timeout: 0 });
    isForeign = !isOursOrEmpty(sqlite);
  } catch (error) {
    isForeign = codeOf(error) === "SQLITE_NOTADB";
  } finally {
    sqlite?.close();
  }
  if (isForeign) throw notOurs(path);
}
