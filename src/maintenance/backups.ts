// The `backup` command's copy, and the scheduled backups.

import { existsSync, rmSync, statSync } from "node:fs";
import { dirname } from "node:path";
import * as z from "zod";
import type { DamageNote } from "../db/damage-note.ts";
import { copyPath, writingBeside } from "../db/files.ts";
import { stampAfter } from "../db/logs.ts";
import { copyDatabase, openExisting } from "../db/open.ts";
import { Schedule } from "../db/schedule.ts";
import type { Store, WorkerTools } from "../db/store.ts";
import type { RunJob } from "../lib/child-process.ts";
import { DAY, HOUR, iso } from "../lib/clock.ts";
import { NEVER, Ticks } from "../lib/cron.ts";
import { codeOf, isDamage, isLocked, messageOf, OperatorError } from "../lib/errors.ts";
import * as value from "../lib/setting-values.ts";
import { cronPattern } from "../lib/setting-values.ts";
import { relative } from "../lib/text.ts";
import type { WorkerStep } from "../lib/worker.ts";
import { type Problem, problem, warning } from "../problems/problems.ts";

const RETRY_MS = HOUR;
const OVERDUE_MS = 2 * HOUR;

/** With less history than this, someone is still setting up and has little to lose. */
const WORTH_A_BACKUP_MS = 7 * DAY;

export const JOB_LIMIT_MS = HOUR;

export const backupSettings = value.table({
  folder: value.text.optional(),
  schedule: cronPattern.default("40 2 * * *"),
  keep: value.count.default(7),
});

export const backupSchema = z.object({
  folder: z.string(),
  last: z.object({ file: z.string(), at: z.string(), bytes: z.int() }).nullable().describe("The last good copy"),
  next_at: z.string().nullable(),
  error: z.string().nullable(),
});

type BackupSettings = z.output<typeof backupSettings>;

export interface MaintenanceOptions extends WorkerTools {
  /** As the settings name it, which may be by a link. */
  database: string;
  timezone: string;
  damage: DamageNote;
  runJob: RunJob;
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

/** Without a folder no backups are made, which is worth a warning once there is something to lose. */
export function startBackups(settings: BackupSettings, options: MaintenanceOptions): Backups | null {
  const { store, damage, problems, spawn } = options;
  const backups = settings.folder ? new Backups(settings.folder, settings, options) : null;
  if (backups) spawn("backup", backups.step);
  if (settings.schedule === "off") return backups;
  problems.watch(() => {
    if (backups) return backups.problems();
    return damage.orElse(() => holdsOldHistory(store), false) ? [warning("no_backup", null, null)] : [];
  });
  return backups;
}

/** Makes a verified copy on schedule, and only then removes the oldest. */
export class Backups {
  private readonly schedule: Schedule;
  /** Why the last attempt failed. Damage is left out, as it is a problem of its own. */
  private error: string | null = null;
  private hasFailed = false;
  private isRunning = false;
  /** In steady time. It is not stored, so that a reload tries again at once. */
  private retryAt = 0;
  private readonly key: string;

  constructor(
    private readonly folder: string,
    private readonly settings: BackupSettings,
    private readonly options: MaintenanceOptions,
  ) {
    this.key = `backups in ${folder}`;
    this.schedule = new Schedule(options.store, this.key, new Ticks(settings.schedule, options.timezone));
  }

  status(): z.infer<typeof backupSchema> {
    const { folder, error } = this;
    const nextAt = Math.max(this.schedule.dueAt(), this.options.store.steadyTime.toWall(this.retryAt));
    return { folder, last: this.made().last, next_at: nextAt === NEVER ? null : iso(nextAt), error };
  }

  *problems(): Generator<Problem> {
    const { store } = this.options;
    const { last } = this.made();
    const isOverdue = !this.isRunning && store.clock.now() - this.schedule.dueAt() > OVERDUE_MS;
    if (this.error) yield problem("backup_failed", this.folder, this.error);
    if (last ? isOverdue : this.hasFailed)
      yield warning("no_backup", this.folder, last && relative(last.at, store.stamp()));
  }

  private made(): CopiesMade {
    return this.options.store.recall<CopiesMade>(this.key) ?? { copies: [], last: null };
  }

  readonly step: WorkerStep = async (signal) => {
    const { store, log, damage } = this.options;
    const waitMs = Math.max(this.schedule.waitMs(), this.retryAt - store.now());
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
    const { store, database, log, runJob } = this.options;
    const startedAt = store.clock.now();
    const limits = { limitMs: JOB_LIMIT_MS, signal };
    const save = (made: CopiesMade): Promise<void> => store.writeWhenFree(() => store.remember(this.key, made), signal);
    const before = this.made();
    const file = copyPath(this.folder, database, startedAt);
    const earlier = before.copies.filter((copy) => copy !== file);

    // The file is recorded before it is made, so that one left behind by a kill is known to be ours.
    store.write(() => store.remember(this.key, { ...before, copies: [file, ...earlier] }));
    const copying = { ...writingBeside(store.path), ...limits, replaces: file };
    const { bytes, found } = await runJob(addCopy, [store.path, file, before.copies], copying).catch(async (error) => {
      const wasCutShort = codeOf(error).startsWith("JOB_");
      if (!wasCutShort) await save(before);
      throw error;
    });
    const copies = [...new Set([file, ...found])];
    const last = { file, at: store.stamp(), bytes };
    await store.writeWhenFree(() => {
      store.remember(this.key, { copies, last });
      this.schedule.markServed(startedAt);
    }, signal);
    log.info({ file, bytes }, "made a backup");

    const { keep } = this.settings;
    if (copies.length <= keep) return;
    await runJob(removeFiles, [copies.slice(keep)], limits);
    await save({ copies: copies.slice(0, keep), last });
  }
}

/** Copies one snapshot of the database, while the service goes on writing. */
export function backUp(databasePath: string, backupPath: string): void {
  const source = openExisting(databasePath, "database");
  try {
    copyDatabase(source, backupPath);
  } catch (error) {
    if (isDamage(error) || error instanceof OperatorError) throw error;
    throw new OperatorError(
      `cannot copy ${databasePath} to ${backupPath} (${messageOf(error)}): ` +
        "check that the folder exists, is writable and has room",
    );
  } finally {
    source.close();
  }
}

// The backup folder may be a drive that hangs, so only these two jobs touch it, each in a child process.

/** Makes a verified copy at `path`. `earlier` are the copies that were begun before. Returns those that are there. */
export function addCopy(database: string, path: string, earlier: string[]): { bytes: number; found: string[] } {
  const folder = dirname(path);
  // The folder is not created. If it is on a drive that is not mounted, the backups would land on the database's own
  // disk.
  if (!existsSync(folder)) throw new OperatorError(`there is no folder ${folder}`);
  backUp(database, path);
  return { bytes: statSync(path).size, found: earlier.filter((copy) => existsSync(copy)) };
}

export function removeFiles(paths: string[]): void {
  for (const path of paths) rmSync(path, { force: true });
}

function holdsOldHistory(store: Store): boolean {
  const before = iso(store.steadyTime.stampedBefore(WORTH_A_BACKUP_MS));
  const firsts = [stampAfter(store, "events", 0), stampAfter(store, "changes", 0)];
  return firsts.some((at) => at !== undefined && at < before);
}
