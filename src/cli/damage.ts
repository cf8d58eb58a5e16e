import { backupFolderIn } from "../config/receiving.ts";
import { DamageNote } from "../store/damage-note.ts";
import { messageOf, OperatorError } from "../support/errors.ts";
import { inWords } from "../support/trouble.ts";
import { adminOf, type Shared, settingsOf } from "./command.ts";

/** For a command that met damage: says so as `status` does, and has `status` say so too. */
export function damageMet(options: Shared, error: unknown): OperatorError {
  const note = new DamageNote(adminOf(options).database, backupFolderIn(settingsOf(options)));
  return new OperatorError(inWords(note.raise(messageOf(error))));
}
