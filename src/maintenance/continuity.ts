// Keeps ids rising, and consumers informed, when the database is not the one that was last in use.
import { renameSync, statSync } from "node:fs";
import { eq, sql } from "drizzle-orm";
import { markRecovered } from "../db/alert-queue.ts";
import type { LastKnownDatabase } from "../db/files.ts";
import { LOGS } from "../db/schema.ts";
import { type Store, sequences } from "../db/store.ts";
import { realPath } from "../lib/files.ts";
import { wantEverySweep } from "../mirror/sync/sweep-state.ts";
import { type Problem, problem } from "../problems/problems.ts";

const ID_LEAP = 1_000_000_000;

/** The inode and its birth time. The inode's number alone may be given to another file once the first is gone. */
function identityOf(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats ? `${stats.ino} ${stats.birthtimeMs}` : "";
}

export function describeDatabase(store: Store): LastKnownDatabase {
  const heads = Object.fromEntries(LOGS.map((log) => [log, store.head(log)]));
  return { heads, file: identityOf(store.path), wal: identityOf(`${store.path}-wal`) };
}

/** SQLite would apply the old database's log to the file that has taken its place, and so ruin it. */
export function setAsideForeignWal(database: string, lastKnown: LastKnownDatabase | null, now: number): void {
  const path = realPath(database);
  const wal = `${path}-wal`;
  const inodeIn = (identity: string): string | undefined => identity.split(" ")[0];
  if (!lastKnown?.wal) return;
  const isSameLog = identityOf(wal) === lastKnown.wal;
  const isSameDatabase = inodeIn(identityOf(path)) === inodeIn(lastKnown.file);
  if (isSameLog && !isSameDatabase && statSync(wal).size > 0) renameSync(wal, `${path}.replaced-${now}-wal`);
}

/** If the database lacks rows that were once given out, its ids leap ahead, and this returns the problem to raise. */
export function leapIfBehind(store: Store, lastKnown: LastKnownDatabase | null): Problem | null {
  if (!lastKnown || LOGS.every((log) => store.head(log) >= (lastKnown.heads[log] ?? 0))) return null;
  leapAhead(store, Math.max(...Object.values(lastKnown.heads)));
  return problem("database_replaced", "is new, or older than the one last used");
}

/**
 * Moves the ids of a database that has lost history far ahead, so that none is given out twice. They start well beyond
 * `highestSeen`, the highest that consumers are known to have seen, and beyond the time in milliseconds in case they
 * have seen more. Every sweep becomes due, as the mirror is out of date.
 */
export function leapAhead(store: Store, highestSeen: number): void {
  const highest = Math.max(highestSeen, ...LOGS.map((log) => store.head(log)));
  const resumesAfter = Math.max(store.clock.now(), highest + ID_LEAP);
  store.write(() => {
    for (const log of LOGS) {
      store.db.delete(sequences).where(eq(sequences.name, log)).run();
      // The column has no type, so a plain number would be stored as a float.
      store.db
        .insert(sequences)
        .values({ name: log, seq: sql`${BigInt(resumesAfter)}` })
        .run();
    }
    store.remember("history_resumes_after", resumesAfter);
    wantEverySweep(store);
    markRecovered(store);
  });
}
