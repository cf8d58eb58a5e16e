import { closeSync, openSync, writeSync } from "node:fs";
import Sqlite from "better-sqlite3";

export const PAGE_BYTES = 4096;

export function overwritePage(path, page, bytes = Buffer.alloc(PAGE_BYTES, 0xa5)) {
  const descriptor = openSync(path, "r+");
  writeSync(descriptor, bytes, 0, bytes.length, (page - 1) * PAGE_BYTES);
  closeSync(descriptor);
}

/** Overwrites one leaf page of a table or index, in a file that nothing has open. `at` runs from 0 to 1. */
export function damage(path, name, at = 0) {
  const sqlite = new Sqlite(path);
  const leaves = "SELECT pageno FROM dbstat WHERE name = ? AND pagetype = 'leaf' ORDER BY path";
  const pages = sqlite.prepare(leaves).pluck().all(name);
  sqlite.close();
  overwritePage(path, pages[Math.floor(at * (pages.length - 1))]);
}
