import { backupFolderIn } from "../config/main-thread.ts";
import { DamageNote } from "../db/damage-note.ts";
import { messageOf, OperatorError } from "../lib/errors.ts";
import { inWords } from "../problems/problems.ts";
import { adminOf, type Shared, settingsOf } from "./command.ts";

/** For a command that met damage: says so as `status` does, and has `status` say so too. */
export function damageMet(options: Shared, error: unknown): OperatorError {
  const note = new DamageNote(adminOf(options).database, backupFolderIn(settingsOf(options)));
  return new OperatorError(inWords(note.raise(messageOf(error))));
}
