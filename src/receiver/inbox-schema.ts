import Sqlite, { type Database } from "better-sqlite3";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS inbox (
    id INTEGER PRIMARY KEY, token TEXT NOT NULL, received_ms INTEGER NOT NULL, bytes BLOB NOT NULL
  );
  CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, json TEXT NOT NULL);`;

export const INSERT_EVENT = "INSERT OR IGNORE INTO inbox (id, token, received_ms, bytes) VALUES (?, ?, ?, ?)";

/** The rows of `notes`. The forgotten reviews have their own, as the other is rewritten each time that events are moved. */
export const NOTE_ROWS = { general: 1, forgotten: 2 };
export const SAVE_NOTE = "INSERT OR REPLACE INTO notes (id, json) VALUES (?, ?)";

export function openInbox(path: string): Database {
  const sqlite = new Sqlite(path, { timeout: 0 });
  try {
    sqlite.pragma("locking_mode = EXCLUSIVE");
    // Setting this writes, and the service must be able to start on a full disk.
    if (sqlite.pragma("page_count", { simple: true }) === 0) sqlite.pragma("auto_vacuum = INCREMENTAL");
    sqlite.pragma("journal_mode = WAL");
    // The driver's default under WAL does not sync each commit, and a 200 promises that it was synced.
    sqlite.pragma("synchronous = FULL");
    sqlite.pragma(`journal_size_limit = ${8 * 1024 * 1024}`);
    sqlite.pragma("cache_size = -4000");
    return sqlite.exec(`BEGIN EXCLUSIVE; ${SCHEMA} COMMIT`);
  } catch (error) {
    sqlite.close();
    throw error;
  }
}

export function saveForgotten(sqlite: Database, ids: ReadonlySet<string>, unpurged: readonly string[]): void {
  sqlite.prepare(SAVE_NOTE).run(NOTE_ROWS.forgotten, JSON.stringify({ ids: [...ids], unpurged }));
}
