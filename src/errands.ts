// Work that may keep SQLite busy for a long time. A thread that is inside SQLite cannot be ended, but a process can.

import { addCopy, lookForDamage, removeFiles } from "./care/errands.ts";
import { runQuery } from "./reports/query.ts";

/** Each takes and returns only what JSON can hold, and opens for itself whatever it needs. */
export const ERRANDS = {
  addCopy,
  lookForDamage,
  removeFiles,
  runQuery,
};

type Errands = typeof ERRANDS;
export type ErrandName = keyof Errands;

export interface ErrandLimits {
  limitMs: number;
  /** How much its process may grow. */
  memoryBytes?: number;
  signal?: AbortSignal | undefined;
}

/**
 * Rejects with the errand's own error, or with one whose code is `ERRAND_TIMEOUT`, `ERRAND_MEMORY`, `ERRAND_ABORTED` or
 * `ERRAND_DIED`. By then the errand is no longer running.
 */
export type RunErrand = <Name extends ErrandName>(
  name: Name,
  args: Parameters<Errands[Name]>,
  limits: ErrandLimits,
) => Promise<Awaited<ReturnType<Errands[Name]>>>;

/** Runs it on this thread, where no limit can be enforced. The arguments and the result still pass through JSON. */
export const runInline: RunErrand = async (name, args) => {
  const result = await Reflect.apply(ERRANDS[name], undefined, JSON.parse(JSON.stringify(args)));
  return JSON.parse(JSON.stringify({ result })).result;
};
