// Work that may keep SQLite busy for a long time. A thread that is inside SQLite cannot be ended, but a process can.
import { addCopy, removeFiles } from "../maintenance/backups.ts";
import { lookForDamage } from "../maintenance/damage-check.ts";
import { runQuery } from "../reports/query.ts";

/** Each takes and returns only what JSON can hold, and opens for itself whatever it needs. */
export const JOBS = {
  addCopy,
  lookForDamage,
  removeFiles,
  runQuery,
};

export type Errands = typeof JOBS;
export type ErrandName = keyof Errands;
