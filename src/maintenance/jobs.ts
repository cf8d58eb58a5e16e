// The jobs that check, copy or rewrite a whole file.

import { copyBeforeUpgrade, migrateFile, rewriteFile } from "../db/open.ts";
import { removeAbandoned } from "../lib/replace-file.ts";
import { addCopy, backUp, removeFiles } from "./backups.ts";
import { lookForDamage } from "./damage-check.ts";
import { restore } from "./restore.ts";
import { salvage } from "./salvage.ts";

export const MAINTENANCE_JOBS = [
  addCopy,
  backUp,
  copyBeforeUpgrade,
  lookForDamage,
  migrateFile,
  removeAbandoned,
  removeFiles,
  restore,
  rewriteFile,
  salvage,
];
