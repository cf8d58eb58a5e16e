import { randomBytes } from "node:crypto";
import Sqlite, { type Database, type Statement } from "better-sqlite3";
import { type InboxEvent, inboxPathOf, type LastKnownDatabase } from "../db/files.ts";
import { type Clock, DAY } from "../lib/clock.ts";
import { openDamaged, readableRows } from "../lib/damaged-sqlite.ts";
import { isDamage, isLocked, messageOf, OperatorError } from "../lib/errors.ts";
import { inodesOf } from "../lib/files.ts";
import { objectOf, parseJson } from "../lib/json.ts";
import { replaceFile, type StagedFile } from "../lib/replace-file.ts";
import { type Problem, problem, warning } from "../problems/problems.ts";
import { scrubEvent } from "../provider/scrub.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS inbox (
    id INTEGER PRIMARY KEY, token TEXT NOT NULL, received_ms INTEGER NOT NULL, bytes BLOB NOT NULL
  );
  CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, json TEXT NOT NULL);`;

export const INSERT_EVENT = "INSERT OR IGNORE INTO inbox (id, token, received_ms, bytes) VALUES (?, ?, ?, ?)";

/**
 * The rows of `notes`. Forgotten reviews have a row of their own, because the general row is rewritten each time that
 * events are moved.
 */
const NOTE_ROWS = { general: 1, forgotten: 2 };
const SAVE_NOTE = "INSERT OR REPLACE INTO notes (id, json) VALUES (?, ?)";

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

function saveForgotten(sqlite: Database, ids: ReadonlySet<string>, unpurged: readonly string[]): void {
  sqlite.prepare(SAVE_NOTE).run(NOTE_ROWS.forgotten, JSON.stringify({ ids: [...ids], unpurged }));
}

/** Moved events are kept this long, unless the file is over this size. What is not yet moved is always kept. */
const KEEP_MS = 2 * DAY;
const MAX_FILE_BYTES = 100e6;
const PRUNE_ROWS = 4000;
const PRUNE_BYTES = 16e6;
const BATCH = { events: 1000, bytes: 4 * 1024 * 1024 };

export type Arrival = Pick<InboxEvent, "receivedAt" | "bytes">;

/** What the receiver remembers across restarts. */
export interface Notes {
  /** The last event that any database has taken. */
  movedThrough: number;
  /** The database as it was when last in use. */
  memo: LastKnownDatabase | null;
  handshakeAt: string | null;
  /** Since when signatures have not matched, and a fingerprint of the secret that they did not match. */
  doubt: { since: string; secret: string } | null;
  /** What has happened that a person should know of. It stays until a reload. */
  incidents: Problem[];
  /** The task that kept the last workers' thread from ending. */
  stuckIn: string | null;
}

/** The service is running, or a command is at work on its files. */
export class InboxInUse extends OperatorError {}

/**
 * The small SQLite file that every event is written to first. It is held exclusively for as long as the service runs,
 * which keeps other programs out of it and makes it the lock against a second service.
 */
export class InboxFile {
  readonly path: string;
  notes: Notes = { movedThrough: 0, memo: null, handshakeAt: null, doubt: null, incidents: [], stuckIn: null };
  lastId = 0;
  /** The ids of the forgotten reviews. They are here as well as in the database, so that they outlast a restore. */
  forgotten: ReadonlySet<string> = new Set();

  /** The forgotten reviews whose earlier events may still be in the file. */
  private unpurged: string[] = [];
  private sqlite: Database | undefined;
  private inodes = "";
  private readonly statements = new Map<string, Statement>();
  /**
   * Makes this run's tokens unique. It starts with the time, so that the database's index of tokens grows at one end.
   */
  private readonly tokenPrefix: string;

  constructor(
    databasePath: string,
    private readonly clock: Clock,
    private readonly onRebuilt: (incident: Problem) => void = () => {},
  ) {
    this.path = inboxPathOf(databasePath);
    this.tokenPrefix = `${clock.now().toString(36)}${randomBytes(6).toString("hex")}-`;
    try {
      this.use(() => this.load());
    } catch (error) {
      this.close();
      throw new (isLocked(error) ? InboxInUse : OperatorError)(
        isLocked(error)
          ? `another listingsd is already using ${databasePath}: stop it first, or give this one its own database`
          : `cannot use the database ${databasePath}, as ${this.path} cannot be written (${messageOf(error)}): ` +
              "check that the folder exists and has room, and that this user may write to it; or set database (LISTINGSD_DB)",
      );
    }
  }

  /** One commit, synced before it returns. What an event says of a forgotten review never reaches the disk. */
  add(arrivals: readonly Arrival[]): void {
    this.lastId = this.use((sqlite) => {
      const insert = this.prepared(INSERT_EVENT);
      let id = this.lastId;
      sqlite.transaction(() => {
        for (const { receivedAt, bytes } of arrivals)
          insert.run(++id, this.tokenPrefix + id, receivedAt, scrubEvent(bytes, this.forgotten));
      })();
      return id;
    });
  }

  /** A batch of the events after this id: at least one, if there is any. */
  after(id: number, limit = BATCH.events): InboxEvent[] {
    return this.use(() => {
      const select = this.prepared("SELECT id, token, received_ms, bytes FROM inbox WHERE id > ? ORDER BY id LIMIT ?");
      const found: InboxEvent[] = [];
      let room = BATCH.bytes;
      for (const row of select.raw().iterate(id, limit)) {
        const [id, token, receivedAt, bytes] = row as [number, string, number, Buffer];
        found.push({ id, token, receivedAt, bytes });
        room -= bytes.length;
        if (room <= 0) break;
      }
      return found;
    });
  }

  /** Notes are not synced, and a failure to save them is passed over: no webhook should wait or fail for one. */
  note(changes: Partial<Notes>): void {
    this.notes = { ...this.notes, ...changes };
    try {
      this.unsynced(() => this.prepared(SAVE_NOTE).run(NOTE_ROWS.general, JSON.stringify(this.notes)));
    } catch {}
  }

  /** Each added incident replaces any earlier one that has the same code. */
  noteIncidents(added: readonly Problem[]): void {
    const byCode = new Map([...this.notes.incidents, ...added].map((incident) => [incident.code, incident]));
    this.note({ incidents: [...byCode.values()] });
  }

  /** Synced before it returns. */
  forget(ids: readonly string[]): void {
    const added = ids.filter((id) => !this.forgotten.has(id));
    if (added.length === 0) return;
    const [forgotten, unpurged] = [new Set([...this.forgotten, ...added]), [...this.unpurged, ...added]];
    this.use((sqlite) => saveForgotten(sqlite, forgotten, unpurged));
    [this.forgotten, this.unpurged] = [forgotten, unpurged];
  }

  hasUnpurged(): boolean {
    return this.unpurged.length > 0;
  }

  /** Puts a copy in this file's place. It must hold every event, with nothing of the `purged` reviews. */
  replaceWith(staged: StagedFile, copy: Database, purged: ReadonlySet<string>): void {
    const unpurged = this.unpurged.filter((id) => !purged.has(id));
    copy.prepare(SAVE_NOTE).run(NOTE_ROWS.general, JSON.stringify(this.notes));
    saveForgotten(copy, this.forgotten, unpurged);
    // Closing would empty the write-ahead log too, but would not report a failure to do so.
    for (const sqlite of [copy, this.sqlite]) sqlite?.pragma("wal_checkpoint(TRUNCATE)");
    copy.close();
    this.close();
    staged.putInPlace();
    this.unpurged = unpurged;
    this.open();
  }

  /** Removes a batch of the events up to `movedId` that are too old, or for which there is no room. Returns how many. */
  prune(movedId: number): number {
    return this.unsynced((sqlite) => {
      const pragma = (name: string): number => this.prepared(`PRAGMA ${name}`).pluck().get() as number;
      const pageBytes = pragma("page_size");
      const excess = (pragma("page_count") - pragma("freelist_count")) * pageBytes - MAX_FILE_BYTES;
      const oldest = this.prepared("SELECT id, length(bytes) FROM inbox WHERE id <= ? ORDER BY id").raw();
      let [crowdedOut, freed] = [0, 0];
      for (const [id, size] of oldest.iterate(movedId) as Iterable<[number, number]>) {
        if (freed >= Math.min(excess, PRUNE_BYTES)) break;
        [crowdedOut, freed] = [id, freed + size];
      }
      const { changes } = this.prepared(
        `DELETE FROM inbox WHERE id <= ? AND (received_ms < ? OR id <= ?) AND id < (SELECT min(id) FROM inbox) + ${PRUNE_ROWS}`,
      ).run(movedId, this.clock.now() - KEEP_MS, crowdedOut);
      // Some free pages are left for new events.
      if (pragma("freelist_count") * pageBytes > MAX_FILE_BYTES / 10)
        sqlite.exec(`PRAGMA incremental_vacuum(${PRUNE_ROWS})`);
      return changes;
    });
  }

  /** Throws unless there is room for a good many events. */
  probe(): void {
    this.use((sqlite) =>
      sqlite.exec("CREATE TABLE IF NOT EXISTS ballast AS SELECT randomblob(256 * 1024); DROP TABLE ballast"),
    );
  }

  close(): void {
    this.sqlite?.close();
    this.sqlite = undefined;
    this.statements.clear();
  }

  private load(): void {
    const select = this.prepared("SELECT json FROM notes WHERE id = ?").pluck();
    const saved = (row: number): object => objectOf(parseJson((select.get(row) as string | undefined) ?? ""));
    Object.assign(this.notes, saved(NOTE_ROWS.general));
    const { ids = [], unpurged = [] }: { ids?: string[]; unpurged?: string[] } = saved(NOTE_ROWS.forgotten);
    [this.forgotten, this.unpurged] = [new Set(ids), unpurged];
    const highest = this.prepared("SELECT coalesce(max(id), 0) FROM inbox").pluck().get() as number;
    this.lastId = Math.max(highest, this.notes.movedThrough);
  }

  /** Runs the work on a sound file at the right path, first making a new one if need be. */
  private use<Result>(work: (sqlite: Database) => Result): Result {
    try {
      if (this.sqlite && this.inodes !== inodesOf(this.path, `${this.path}-wal`)) this.rebuild(undefined);
      return work(this.sqlite ?? this.open());
    } catch (error) {
      if (!isDamage(error)) throw error;
      this.rebuild(`${this.path}.damaged-${this.clock.now()}`);
      return work(this.open());
    }
  }

  private unsynced<Result>(work: (sqlite: Database) => Result): Result {
    return this.use((sqlite) => {
      sqlite.exec("PRAGMA synchronous = NORMAL");
      try {
        return work(sqlite);
      } finally {
        sqlite.exec("PRAGMA synchronous = FULL");
      }
    });
  }

  private open(): Database {
    this.sqlite = openInbox(this.path);
    this.inodes = inodesOf(this.path, `${this.path}-wal`);
    return this.sqlite;
  }

  /** The new file is complete before it takes the old one's place, so a crash here loses nothing more. */
  private rebuild(setAsideAs: string | undefined): void {
    const copyAndClose = (staged: string): number => {
      const count = this.copyInto(staged);
      this.close();
      return count;
    };
    const eventsKept = replaceFile(this.path, copyAndClose, { keepAs: setAsideAs });
    this.onRebuilt(
      setAsideAs ? problem("inbox_damaged", "inbox", setAsideAs, eventsKept) : warning("inbox_replaced", eventsKept),
    );
  }

  /** Returns the number of events that could be read. */
  private copyInto(path: string): number {
    const fresh = openInbox(path);
    try {
      const [insert, saveNote] = [fresh.prepare(INSERT_EVENT), fresh.prepare(SAVE_NOTE)];
      let count = 0;
      fresh.exec("BEGIN");
      try {
        this.sqlite ??= openDamaged(this.path);
        for (const row of readableRows<object>(this.sqlite, "inbox")) count += insert.run(Object.values(row)).changes;
        for (const note of readableRows<object>(this.sqlite, "notes")) saveNote.run(Object.values(note));
      } catch (error) {
        if (!isDamage(error) && !/no such table/.test(messageOf(error))) throw error;
      }
      if (this.lastId > 0) saveNote.run(NOTE_ROWS.general, JSON.stringify(this.notes));
      if (this.forgotten.size > 0) saveForgotten(fresh, this.forgotten, this.unpurged);
      fresh.exec("COMMIT");
      return count;
    } finally {
      fresh.close();
    }
  }

  private prepared(sql: string): Statement {
    const statement = this.statements.get(sql) ?? (this.sqlite as Database).prepare(sql);
    this.statements.set(sql, statement);
    return statement;
  }
}
