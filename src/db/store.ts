import { EventEmitter } from "node:events";
import type { Database } from "better-sqlite3";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { type Clock, iso, sleep } from "../lib/clock.ts";
import { codeOf, LOCK_RETRY_MS } from "../lib/errors.ts";
import { inodesOf, realPath } from "../lib/files.ts";
import type { World } from "../lib/http-client.ts";
import type { Logger } from "../lib/log.ts";
import { type Randomness, systemRandomness } from "../lib/random.ts";
import type { Pulse } from "../lib/threads.ts";
import type { Spawn } from "../lib/worker.ts";
import type { RaisedProblems } from "../problems/problems.ts";
import { type Db, given, lookupBy, prepared } from "./queries.ts";
import { type Log, state } from "./schema.ts";
import { type SavedSteadyTime, SteadyTime } from "./steady-time.ts";

/** SQLite's own record of the highest id in each log. It is kept out of the schema, as no migration may create it. */
export const sequences = sqliteTable("sqlite_sequence", { name: text().notNull(), seq: integer().notNull() });

/**
 * What a transaction can announce to the workers. Each destination has a topic, so that only its sender is woken.
 * "routed" is for a resend that waits for the rows before it to be queued.
 */
type Announcement =
  Log | "alert_queue" | "tellings" | "reads" | "routed" | "forgotten" | `due:${string}` | `resumed:${string}`;

const stateValue = lookupBy(state, "key");
const saveState = prepared((db) =>
  db
    .insert(state)
    .values({ key: given("key"), value: given("json") })
    .onConflictDoUpdate({ target: state.key, set: { value: given("json") } }),
);
const sequenceOf = lookupBy(sequences, "name");

/** The open database. It runs transactions, and tells the workers what each one wrote. */
export class Store {
  readonly db: Db;
  /** With links resolved, as SQLite names the files beside it. */
  readonly path: string;
  readonly steadyTime: SteadyTime;
  readonly committed = new EventEmitter<Record<Announcement, []>>().setMaxListeners(0);

  private writingSinceMs: number | null = null;
  private readonly inodes: string;
  private readonly announced = new Set<Announcement>();
  private readonly transaction: <T>(work: () => T) => T;

  constructor(
    readonly sqlite: Database,
    readonly clock: Clock,
    readonly random: Randomness = systemRandomness,
  ) {
    this.db = drizzle(sqlite);
    this.path = realPath(sqlite.name);
    this.steadyTime = new SteadyTime(clock, this.recall<SavedSteadyTime>("timeline"));
    this.inodes = this.inodesNow();
    this.transaction = sqlite.transaction((work: () => unknown) => work()).immediate as typeof this.transaction;
  }

  /** Steady time, for deadlines. It stands still in a transaction, so that what happens together falls due together. */
  now(): number {
    return this.writingSinceMs ?? this.steadyTime.now();
  }

  /** Wall time, for people. */
  stamp(): string {
    return iso(this.clock.now());
  }

  /** One transaction, synced before it returns. Throws at once if another program holds the write lock. */
  write<T>(work: () => T): T {
    const unsavedTime = this.steadyTime.unsaved();
    this.announced.clear();
    const result = this.transaction(() => {
      if (unsavedTime) this.remember("timeline", unsavedTime);
      this.writingSinceMs = this.now();
      try {
        return work();
      } finally {
        this.writingSinceMs = null;
      }
    });
    if (unsavedTime) this.steadyTime.markSaved(unsavedTime);
    for (const topic of [...this.announced]) this.committed.emit(topic);
    return result;
  }

  /** Like `write`, but waits out a lock or a full disk without holding the thread. */
  async writeWhenFree<T>(work: () => T, signal: AbortSignal): Promise<T> {
    for (;;) {
      try {
        return this.write(work);
      } catch (error) {
        if (signal.aborted || !/^SQLITE_(BUSY|FULL|IOERR)/.test(codeOf(error))) throw error;
        await sleep(this.clock, LOCK_RETRY_MS, signal);
      }
    }
  }

  /** Tells listeners of `committed` once the transaction in hand has committed. */
  announce(topic: Announcement): void {
    this.announced.add(topic);
  }

  recall<Value>(key: string): Value | undefined {
    const row = stateValue(this).get({ key });
    return row && JSON.parse(row.value);
  }

  remember(key: string, value: unknown): void {
    saveState(this).run({ key, json: JSON.stringify(value) });
  }

  /** The highest id that the log has given out, whether or not that row is still kept. */
  head(log: Log): number {
    return sequenceOf(this).get({ name: log })?.seq ?? 0;
  }

  /** Whether the files at the database's path are no longer the ones that are open. */
  hasMoved(): boolean {
    return this.inodesNow() !== this.inodes;
  }

  close(): void {
    try {
      // SQLite does not fold the log back into a file that has moved, and would leave it beside the wrong one.
      if (this.hasMoved()) this.sqlite.pragma("wal_checkpoint(TRUNCATE)");
    } finally {
      this.sqlite.close();
    }
  }

  private inodesNow(): string {
    return inodesOf(this.path, `${this.path}-wal`, `${this.path}-shm`);
  }
}

/** What every part of the workers' thread is given. */
export interface WorkerTools {
  store: Store;
  world: World;
  log: Logger;
  pulse: Pulse;
  spawn: Spawn;
  problems: RaisedProblems;
}
