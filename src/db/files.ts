// The database and the files around it: their names, whose they are, the room that they take, and what the inbox file
// and the database know of each other. The main thread uses this too, so it must not import drizzle.

import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join, parse } from "node:path";
import Sqlite, { type Database } from "better-sqlite3";
import type { JobLimits } from "../lib/child-process.ts";
import { DAY, iso } from "../lib/clock.ts";
import { codeOf, OperatorError } from "../lib/errors.ts";
import { realPath, sizeOf, useAndClose } from "../lib/files.ts";
import { freeBytesIn } from "../lib/room.ts";
import { type Problem, problem } from "../problems/problems.ts";

export interface InboxEvent {
  /** Its place in the inbox file. */
  id: number;
  /** A unique name for this arrival, which is the same in the inbox file, the database and every copy of them. */
  token: string;
  receivedAt: number;
  bytes: Uint8Array;
}

/** The last event that a database took from the inbox file. */
export type InboxMarker = Pick<InboxEvent, "id" | "token">;

/** What the inbox file remembers of the database, so that the workers can tell when it has been swapped. */
export interface LastKnownDatabase {
  /** The highest id of each log. */
  heads: Record<string, number>;
  file: string;
  wal: string;
}

export function inboxPathOf(databasePath: string): string {
  return `${realPath(databasePath)}.inbox`;
}

/** "lstd", in the file's header. */
export const APPLICATION_ID = 0x6c737464;

export function notOurs(path: string): OperatorError {
  return new OperatorError(`${path} is not a listingsd database and was left untouched: name another file`);
}

export function isOursOrEmpty(sqlite: Database): boolean {
  const application = sqlite.pragma("application_id", { simple: true });
  return application === APPLICATION_ID || (application === 0 && !sqlite.prepare("SELECT 1 FROM sqlite_schema").get());
}

/** Refuses a file that is not ours to write, before anything is created beside it. Any other fault is passed over. */
export function refuseForeign(path: string): void {
  // A spill file from an earlier version shows that the path is right, even if the database's header has been damaged.
  if (!existsSync(path) || existsSync(`${path}.spill`)) return;

  let isForeign: boolean;
  try {
    isForeign = !useAndClose(new Sqlite(path, { readonly: true, timeout: 0 }), isOursOrEmpty);
  } catch (error) {
    isForeign = codeOf(error) === "SQLITE_NOTADB";
  }
  if (isForeign) throw notOurs(path);
}

// Scheduled backups have names of one form, by which the service tells them from other files in their folder.

const STAMP = /^\d{8}T\d{6}Z\.db$/;

function prefixOf(database: string): string {
  return `${parse(database).name}-`;
}

/** For `listingsd.db`, a name such as `listingsd-20260715T024000Z.db`. */
export function copyPath(folder: string, database: string, unixMs: number): string {
  return join(folder, `${prefixOf(database)}${iso(unixMs).replace(/[-:]|\.\d+/g, "")}.db`);
}

/** The paths of our own copies, newest first. There are none in a folder that is unset or cannot be read. */
export function copiesIn(folder: string | undefined, database: string): string[] {
  if (!folder) return [];
  const prefix = prefixOf(database);
  try {
    return readdirSync(folder, { withFileTypes: true })
      .filter((entry) => entry.isFile() && entry.name.startsWith(prefix) && STAMP.test(entry.name.slice(prefix.length)))
      .map(({ name }) => join(folder, name))
      .sort()
      .reverse();
  } catch {
    return [];
  }
}

const LIVE_SUFFIXES = [".inbox", ".inbox-wal", ".token", ".link-key", ".fault"];

/** What upgrades, restores and repairs have left beside the database. Each is named after it. */
export function copiesBeside(database: string): string[] {
  const [folder, name] = [dirname(database), basename(database)];
  return readdirSync(folder)
    .filter((file) => file.startsWith(`${name}.`) && !LIVE_SUFFIXES.includes(file.slice(name.length)))
    .sort()
    .map((file) => join(folder, file));
}

// The room that the database takes, and the room that is left beside it.

const LOW_DISK_BYTES = 100e6;
const LARGE_WAL_BYTES = 250e6;

export function diskUse(database: string): { database_bytes: number; wal_bytes: number; free_bytes: number } {
  const free_bytes = freeBytesIn(dirname(database));
  return { database_bytes: sizeOf(database), wal_bytes: sizeOf(`${database}-wal`), free_bytes };
}

export function* diskProblems(database: string): Generator<Problem> {
  const { free_bytes, wal_bytes } = diskUse(database);
  if (free_bytes < LOW_DISK_BYTES) yield problem("disk_low", free_bytes);
  if (wal_bytes > LARGE_WAL_BYTES) yield problem("wal_large", wal_bytes);
}

/** The size of a copy, which leaves out the free pages. */
export function bytesInUse(sqlite: Database): number {
  const pragma = (name: string): number => Number(sqlite.pragma(name, { simple: true }));
  return (pragma("page_count") - pragma("freelist_count")) * pragma("page_size");
}

/** For a job that writes about as much as the database holds. One that someone waits for needs no tight limit on time. */
export function writingBeside(database: string): JobLimits {
  const folder = dirname(realPath(database));
  return { limitMs: DAY, writesIn: existsSync(folder) ? folder : undefined };
}
