import { closeSync, existsSync, fsyncSync, lchownSync, openSync, realpathSync, renameSync, statSync } from "node:fs";
import { codeOf } from "./errors.ts";

/** The same answer for every name of one file, so that whatever is kept beside it is found by each of them. */
export function realPath(path: string): string {
  return existsSync(path) ? realpathSync(path) : path;
}

/** Only ever stat a live SQLite file: opening and closing it would drop the whole process's locks on it. */
export function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}

/** Changes if any of these files is removed, moved or replaced while it is open. */
export function inodesOf(...paths: string[]): string {
  return paths.map((path) => statSync(path, { throwIfNoEntry: false })?.ino).join();
}

/** Renames an SQLite file along with its write-ahead log, without which it may lack its latest rows. */
export function moveSqliteFile(from: string, to: string): void {
  for (const suffix of ["", "-wal", "-shm"]) if (existsSync(from + suffix)) renameSync(from + suffix, to + suffix);
}

/** For a folder, or a file that SQLite does not have open. */
export function syncToDisk(path: string): void {
  const descriptor = openSync(path, "r");
  try {
    fsyncSync(descriptor);
  } catch (error) {
    // Some network file systems cannot sync a folder.
    if (codeOf(error) !== "EINVAL") throw error;
  } finally {
    closeSync(descriptor);
  }
}

/** Under sudo, the service's user must still own the files that a command makes. */
export function giveToOwnerOf(model: string, ...paths: string[]): void {
  if (process.getuid?.() !== 0 || !existsSync(model)) return;
  const { uid, gid } = statSync(model);
  for (const path of paths.filter(existsSync)) lchownSync(path, uid, gid);
}
