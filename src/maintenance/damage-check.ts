import Sqlite from "better-sqlite3";
import { Schedule } from "../db/schedule.ts";
import { HOUR } from "../lib/clock.ts";
import { Ticks } from "../lib/cron.ts";
import { damageIn } from "../lib/damaged-sqlite.ts";
import { isLocked, messageOf } from "../lib/errors.ts";
import { useAndClose } from "../lib/files.ts";
import { problem } from "../problems/problems.ts";
import { JOB_LIMIT_MS, type MaintenanceOptions } from "./backups.ts";

/** The first fault in the file, or null. */
export function lookForDamage(database: string): string | null {
  return useAndClose(new Sqlite(database, { readonly: true, timeout: 250 }), damageIn);
}

const NIGHTLY = "10 2 * * *";
/** A new or newly upgraded service has a backfill or a catch-up to do first. */
const FIRST_AFTER_MS = HOUR;

const WORKER = "damage check";

/** Reads every page daily, to find damage that no query has met while the backups from before it are still kept. */
export class DamageCheck {
  private readonly schedule: Schedule;
  private readonly firstAt: number;
  /** Known damage is looked at again at each start, in case the file was mended in place. */
  private isWanted: boolean;

  constructor(private readonly options: MaintenanceOptions) {
    const { store, timezone, damage, spawn } = options;
    this.schedule = new Schedule(store, "inspection", new Ticks(NIGHTLY, timezone));
    this.firstAt = store.now() + FIRST_AFTER_MS;
    this.isWanted = damage.problem() !== null;
    spawn(WORKER, (signal) => this.step(signal));
  }

  checkedAt(): string | null {
    return this.options.store.recall("damage_checked_at") ?? null;
  }

  private async step(signal: AbortSignal): Promise<number> {
    const { store, damage } = this.options;
    const waitMs = this.schedule.hasRun ? this.schedule.waitMs() : this.firstAt - store.now();
    if (waitMs > 0 && !this.isWanted) return waitMs;

    const startedAt = store.clock.now();
    const hasFinished = await this.check(signal);
    this.isWanted = false;
    try {
      await store.writeWhenFree(() => {
        this.schedule.markServed(startedAt);
        if (hasFinished) store.remember("damage_checked_at", store.stamp());
      }, signal);
    } catch (error) {
      // Throwing would have the whole file read again within seconds.
      if (!damage.meet(error)) throw error;
      return HOUR;
    }
    return 0;
  }

  /** A check that cannot finish is reported, and waits for its next tick: starting over would keep the disk busy for good. */
  private async check(signal: AbortSignal): Promise<boolean> {
    const { store, log, damage, problems, runJob } = this.options;
    try {
      const detail = await runJob(lookForDamage, [store.path], { limitMs: JOB_LIMIT_MS, signal });
      if (detail === null) damage.clear();
      else log.error(damage.raise(detail).problem);
      problems.clear("worker_failing", WORKER);
      return true;
    } catch (error) {
      if (signal.aborted || isLocked(error)) throw error;
      log.error({ reason: messageOf(error) }, "the damage check did not finish");
      problems.raise(problem("worker_failing", WORKER, messageOf(error), "nightly"));
      return false;
    }
  }
}
