import { existsSync, rmSync, statSync } from "node:fs";
import { dirname } from "node:path";
import type { Database } from "better-sqlite3";
import type { Parts } from "../admin/parts.ts";
import type { Facts } from "../admin/status/schema.ts";
import type { Config } from "../config/config.ts";
import type { DamageNote } from "../db/damage-note.ts";
import { copyPath } from "../db/files.ts";
import { openExisting } from "../db/open.ts";
import { Schedule } from "../db/schedule.ts";
import { changes, events } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import type { RunJob } from "../lib/child-process.ts";
import { DAY, HOUR, iso } from "../lib/clock.ts";
import { DamagedFile, damageIn } from "../lib/damaged-sqlite.ts";
import { codeOf, isDamage, isLocked, messageOf, OperatorError } from "../lib/errors.ts";
import type { Logger } from "../lib/log.ts";
import { putInPlace } from "../lib/replace-file.ts";
import { relative } from "../lib/text.ts";
import type { Step } from "../lib/worker.ts";
import { type Problem, problem, warning } from "../problems/problems.ts";

const RETRY_MS = HOUR;
export const JOB_LIMIT_MS = HOUR;

export interface MaintenanceOptions {
  config: Config;
  store: Store;
  log: Logger;
  damage: DamageNote;
  runErrand: RunJob;
}

/** What this database has put in one folder. */
interface CopiesMade {
  /**
   * Newest first, and the only files that are ever removed. Going by names alone would let an empty database, started
   * after a card has died, push out the copies that hold the history.
   */
  copies: string[];
  last: { file: string; at: string; bytes: number } | null;
}

/** Makes a verified copy on schedule, and only then removes the oldest. */
export class Backups {
  readonly recurrence: Schedule;
  /** Why the last attempt failed. Damage is left out, as it is a problem of its own. */
  error: string | null = null;
  hasFailed = false;
  isRunning = false;

  /** Not stored, so that a reload tries again at once. */
  private retryAt = 0;
  private readonly key: string;

  constructor(
    readonly folder: string,
    private readonly options: MaintenanceOptions,
  ) {
    const { store, config } = options;
    this.key = `backups in ${folder}`;
    this.recurrence = new Schedule(store, this.key, config.backup.schedule, config.sweeps.timezone);
  }

  ledger(): CopiesMade {
    return this.options.store.recall<CopiesMade>(this.key) ?? { copies: [], last: null };
  }

  /** In steady time. */
  nextAt(): number {
    return Math.max(this.recurrence.dueAt(), this.retryAt);
  }

  readonly step: Step = async (signal) => {
    const { store, log, damage } = this.options;
    const waitMs = this.nextAt() - store.now();
    if (waitMs > 0) return waitMs;
    this.isRunning = true;
    try {
      await this.run(signal);
      this.error = null;
      this.hasFailed = false;
    } catch (error) {
      if (signal.aborted || isLocked(error)) throw error;
      this.error = damage.meet(error) ? null : messageOf(error);
      this.hasFailed = true;
      this.retryAt = store.now() + RETRY_MS;
      log.error({ reason: messageOf(error) }, "the scheduled backup failed");
    } finally {
      this.isRunning = false;
    }
    return 0;
  };

  private async run(signal: AbortSignal): Promise<void> {
    const { store, config, log, runErrand } = this.options;
    const limits = { limitMs: JOB_LIMIT_MS, signal };
    const save = (ledger: CopiesMade): Promise<void> =>
      store.writeWhenFree(() => store.remember(this.key, ledger), signal);
    const before = this.ledger();
    const file = copyPath(this.folder, config.database, store.clock.now());
    const earlier = before.copies.filter((copy) => copy !== file);

    // Listed first, so that whatever a kill leaves behind is known to be ours.
    store.write(() => store.remember(this.key, { ...before, copies: [file, ...earlier] }));
    const { bytes, found } = await runErrand("addCopy", [store.path, file, before.copies], limits).catch(
      async (error) => {
        const wasCutShort = codeOf(error).startsWith("ERRAND_");
        if (!wasCutShort) await save(before);
        throw error;
      },
    );
    const copies = [...new Set([file, ...found])];
    const last = { file, at: store.stamp(), bytes };
    await store.writeWhenFree(() => {
      store.remember(this.key, { copies, last });
      this.recurrence.markRun();
    }, signal);
    log.info({ file, bytes }, "made a backup");

    const { keep } = config.backup;
    if (copies.length <= keep) return;
    await runErrand("removeFiles", [copies.slice(keep)], limits);
    await save({ copies: copies.slice(0, keep), last });
  }
}

/** Puts one snapshot of an open database at `target`, while others go on writing to it. */
export function putCopyInPlace(source: Database, target: string): void {
  try {
    putInPlace(target, (staged) => source.prepare("VACUUM INTO ?").run(staged));
  } catch (error) {
    if (!isDamage(error) && !codeOf(error).startsWith("SQLITE_CONSTRAINT")) throw error;
    const finding = damageIn(source);
    // With a sound source, the fault lies in the disk that took the copy.
    throw finding ? new DamagedFile(finding) : new Error("the copy was damaged as it was written");
  }
}

/** Copies one snapshot of the database, while the service goes on writing. */
export function backUp(databasePath: string, backupPath: string): void {
  const source = openExisting(databasePath, "database");
  try {
    putCopyInPlace(source, backupPath);
  } catch (error) {
    if (isDamage(error)) throw error;
    throw new OperatorError(
      `cannot copy ${databasePath} to ${backupPath} (${messageOf(error)}): ` +
        "check that the folder exists, is writable and has room",
    );
  } finally {
    source.close();
  }
}

/** Makes a verified copy at `path`. `earlier` are the copies that were begun before. Returns those that are there. */
export function addCopy(database: string, path: string, earlier: string[]): { bytes: number; found: string[] } {
  const folder = dirname(path);
  // It is not created, because an unmounted drive would then be replaced by a folder on the database's own disk.
  if (!existsSync(folder)) throw new OperatorError(`there is no folder ${folder}`);
  backUp(database, path);
  return { bytes: statSync(path).size, found: earlier.filter((copy) => existsSync(copy)) };
}

export function removeFiles(paths: string[]): void {
  for (const path of paths) rmSync(path, { force: true });
}

/** With less history than this, someone is still setting up and has little to lose. */
const WORTH_A_BACKUP_MS = 7 * DAY;
const OVERDUE_MS = 2 * HOUR;

export function backupStatus({ backups, store }: Parts): Facts["backup"] {
  if (!backups) return null;
  const nextAt = backups.nextAt();
  return {
    folder: backups.folder,
    last: backups.ledger().last,
    next_at: Number.isFinite(nextAt) ? iso(store.timeline.toWall(nextAt)) : null,
    error: backups.error,
  };
}

function holdsOldHistory({ db, timeline }: Store): boolean {
  const before = iso(timeline.stampedBefore(WORTH_A_BACKUP_MS));
  const firsts = [
    db.select({ at: events.received_at }).from(events).orderBy(events.id).limit(1).get(),
    db.select({ at: changes.changed_at }).from(changes).orderBy(changes.id).limit(1).get(),
  ];
  return firsts.some((first) => first && first.at < before);
}

export function* backupTroubles({ backup, now }: Facts, { backups, config, store, damage }: Parts): Generator<Problem> {
  if (config.backup.schedule === "off") return;
  if (!backup || !backups) {
    if (!damage.orElse(() => holdsOldHistory(store), false)) return;
    yield warning(
      "no_backup",
      "No backups are being made, and the provider cannot replay the history that the database holds.",
      'Set backup.folder to a folder on another disk. Under systemd, run `listingsd install` and restart what it names; otherwise run `listingsd reload`. If you make backups another way, set backup.schedule to "off".',
    );
    return;
  }

  const { folder, last, error } = backup;
  if (error) {
    yield problem(
      "backup_failed",
      `The backup to ${folder} failed: ${error}.`,
      "See that the folder is there, has room, and that the service may write to it. Then `listingsd reload` tries again now. Under systemd, a new folder needs `listingsd install` and a restart.",
    );
  }
  const isOverdue = !backups.isRunning && store.now() - backups.recurrence.dueAt() > OVERDUE_MS;
  if (last ? isOverdue : backups.hasFailed) {
    yield warning(
      "no_backup",
      last ? `The last good backup was made ${relative(last.at, now)}.` : `No good backup has been made in ${folder}.`,
      "Mend the problem that `listingsd status` lists. Meanwhile `listingsd backup FILE` makes a copy elsewhere.",
    );
  }
}
