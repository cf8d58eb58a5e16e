import { randomUUID } from "node:crypto";
import { existsSync, realpathSync } from "node:fs";
import Sqlite, { type Database } from "better-sqlite3";
import { isLocked, OperatorError } from "../support/errors.ts";
import { explained } from "./identity.ts";

const BATCH = 500;

export interface Spilled {
  /** Random, so that it means the same thing even if this file is replaced. */
  token: string;
  receivedAt: number;
  bytes: Buffer;
}

/**
 * A second, small database that takes events while the first cannot. It is held exclusively for as long as the
 * service runs, which keeps other programs out of it and makes it the lock against a second service.
 */
export class Spill {
  readonly path: string;
  /** How many events are waiting here. */
  size: number;

  private readonly sqlite: Database;

  constructor(databasePath: string) {
    this.path = `${existsSync(databasePath) ? realpathSync(databasePath) : databasePath}.spill`;
    let sqlite: Database | undefined;
    try {
      sqlite = new Sqlite(this.path, { timeout: 0 });
      sqlite.pragma("locking_mode = EXCLUSIVE");
      // Setting this writes, and the service must be able to start on a full disk.
      if (sqlite.pragma("page_count", { simple: true }) === 0) sqlite.pragma("auto_vacuum = FULL");
      sqlite.pragma("journal_mode = WAL");
      sqlite.pragma("synchronous = FULL");
      sqlite.pragma(`journal_size_limit = ${4 * 1024 * 1024}`);
      sqlite.exec(`
        BEGIN EXCLUSIVE;
        CREATE TABLE IF NOT EXISTS spilled (
          id INTEGER PRIMARY KEY, token TEXT NOT NULL, received_ms INTEGER NOT NULL, bytes BLOB NOT NULL
        );
        COMMIT`);
      this.size = sqlite.prepare("SELECT count(*) FROM spilled").pluck().get() as number;
      this.sqlite = sqlite;
    } catch (error) {
      sqlite?.close();
      if (!isLocked(error)) throw explained(databasePath, error);
      throw new OperatorError(
        `another listingsd is already using ${databasePath}: stop it first, or give this one its own database`,
      );
    }
  }

  add(arrivals: readonly Omit<Spilled, "token">[]): void {
    const insert = this.sqlite.prepare("INSERT INTO spilled (token, received_ms, bytes) VALUES (?, ?, ?)");
    this.sqlite.transaction(() => {
      for (const { receivedAt, bytes } of arrivals) insert.run(randomUUID(), receivedAt, bytes);
    })();
    this.size += arrivals.length;
  }

  /** A batch of the oldest events: at least one if there is any, and no more once they fill `maxBytes`. */
  oldest(maxBytes: number): Spilled[] {
    const select = this.sqlite.prepare<[number], Spilled>(
      "SELECT token, received_ms AS receivedAt, bytes FROM spilled ORDER BY id LIMIT ?",
    );
    const found: Spilled[] = [];
    let room = maxBytes;
    for (const spilled of select.iterate(BATCH)) {
      found.push(spilled);
      room -= spilled.bytes.length;
      if (room <= 0) break;
    }
    return found;
  }

  /** Removes the batch that ends with this token. Does nothing if it is already gone. */
  removeThrough(token: string): void {
    const remove = `DELETE FROM spilled WHERE id <= (
      SELECT id FROM (SELECT id, token FROM spilled ORDER BY id LIMIT ${BATCH}) WHERE token = ?)`;
    this.size -= this.sqlite.prepare(remove).run(token).changes;
  }

  /** Throws unless there is room for a good many events. */
  probe(): void {
    this.sqlite.exec("CREATE TABLE IF NOT EXISTS ballast AS SELECT randomblob(256 * 1024); DROP TABLE ballast");
  }

  close(): void {
    this.sqlite.close();
  }
}
