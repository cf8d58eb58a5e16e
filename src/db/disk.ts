// The room that the database takes, and the room that is left beside it.
import { statfsSync } from "node:fs";
import { dirname } from "node:path";
import { sizeOf } from "../lib/files.ts";
import { type Problem, problem } from "../problems/problems.ts";

const LOW_DISK_BYTES = 100e6;
const LARGE_WAL_BYTES = 250e6;

export function diskUse(database: string): { database_bytes: number; wal_bytes: number; free_bytes: number } {
  const { bavail, bsize } = statfsSync(dirname(database));
  return { database_bytes: sizeOf(database), wal_bytes: sizeOf(`${database}-wal`), free_bytes: bavail * bsize };
}

export function* diskProblems(database: string): Generator<Problem> {
  const { free_bytes, wal_bytes } = diskUse(database);
  if (free_bytes < LOW_DISK_BYTES) yield problem("disk_low", free_bytes);
  if (wal_bytes > LARGE_WAL_BYTES) yield problem("wal_large", wal_bytes);
}
