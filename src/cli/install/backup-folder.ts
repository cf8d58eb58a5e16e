import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { OperatorError } from "../../lib/errors.ts";

/** ProtectHome hides the first three from the service, and PrivateTmp swaps the others for ones that a stop empties. */
const HIDDEN = /^\/(home|root|run\/user|tmp|var\/tmp)(\/|$)/;
const EXAMPLE = "such as /mnt/backup/listingsd";

export function refuseHiddenFolder(folder: string | undefined): void {
  const [hidden] = HIDDEN.exec(folder ?? "") ?? [];
  if (hidden) throw new OperatorError(`the service cannot see into ${hidden}: set backup.folder elsewhere, ${EXAMPLE}`);
}

/** Gives the folder to the service's user, unless that would take it from whoever else keeps files there. */
export function grantBackupFolder(folder: string, user: string): void {
  const isWritable = (): boolean => spawnSync("runuser", ["-u", user, "--", "test", "-w", folder]).status === 0;
  if (isWritable()) return;
  if (!existsSync(folder) || readdirSync(folder).length === 0) {
    execFileSync("install", ["-d", "-m", "0750", "-o", user, "-g", user, folder], { stdio: "pipe" });
  }
  if (isWritable()) return;
  throw new OperatorError(
    `the user ${user} cannot write to ${folder}: run \`chown ${user}: ${folder}\` if it is only for these backups, or set backup.folder to a new folder, ${EXAMPLE}. Then run install again`,
  );
}
