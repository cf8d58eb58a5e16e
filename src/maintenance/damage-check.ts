import Sqlite from "better-sqlite3";
import { Schedule } from "../db/schedule.ts";
import { HOUR, iso } from "../lib/clock.ts";
import { damageIn } from "../lib/damaged-sqlite.ts";
import type { Step } from "../lib/worker.ts";
import { JOB_LIMIT_MS, type MaintenanceOptions } from "./backups.ts";

/** The first fault in the file, or null. */
export function lookForDamage(database: string): string | null {
  const sqlite = new Sqlite(database, { readonly: true, timeout: 250 });
  try {
    return damageIn(sqlite);
  } finally {
    sqlite.close();
  }
}

const NIGHTLY = "10 2 * * *";
/** A new or newly upgraded service has a backfill or a catch-up to do first. */
const FIRST_AFTER_MS = HOUR;

/** Reads every page daily, to find damage that no query has met while the backups from before it are still kept. */
export class DamageCheck {
  private readonly recurrence: Schedule;
  private readonly firstAt: number;
  /** Known damage is looked at again at each start, in case the file was mended in place. */
  private isWanted: boolean;

  constructor(private readonly options: MaintenanceOptions) {
    const { store, config, damage } = options;
    this.recurrence = new Schedule(store, "inspection", NIGHTLY, config.sweeps.timezone);
    this.firstAt = store.now() + FIRST_AFTER_MS;
    this.isWanted = damage.trouble() !== null;
  }

  checkedAt(): string | null {
    const atMs = this.recurrence.lastRunAt();
    return atMs === undefined ? null : iso(this.options.store.timeline.toWall(atMs));
  }

  readonly step: Step = async (signal) => {
    const { store, log, damage, runErrand } = this.options;
    const waitMs = this.isWanted ? 0 : this.waitMs();
    if (waitMs > 0) return waitMs;

    const detail = await runErrand("lookForDamage", [store.path], { limitMs: JOB_LIMIT_MS, signal });
    this.isWanted = false;
    if (detail === null) damage.clear();
    else log.error(damage.raise(detail).problem);
    try {
      await store.writeWhenFree(() => this.recurrence.markRun(), signal);
    } catch (error) {
      // Throwing would have the whole file read again within seconds.
      if (!damage.meet(error)) throw error;
      return HOUR;
    }
    return 0;
  };

  private waitMs(): number {
    const { recurrence } = this;
    return recurrence.lastRunAt() === undefined ? this.firstAt - this.options.store.now() : recurrence.waitMs();
  }
}
