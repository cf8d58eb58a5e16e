// Small operations on files, mostly for SQLite's.
import { closeSync, existsSync, fsyncSync, lchownSync, openSync, realpathSync, renameSync, statSync } from "node:fs";
import { codeOf } from "./errors.ts";

/** The path with links resolved, so that the files kept beside it are found whichever name was used. */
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

/** Runs synchronous work on an open file, and closes the file however the work ends. */
export function useAndClose<File extends { close(): unknown }, Result>(
  file: File,
  work: (file: File) => Result,
): Result {
  try {
    return work(file);
  } finally {
    file.close();
  }
}
