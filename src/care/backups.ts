import type { Config } from "../config.ts";
import type { RunErrand } from "../errands.ts";
import type { DamageNote } from "../store/damage-note.ts";
import { Recurrence } from "../store/recurrence.ts";
import { copyPath } from "../store/scheduled-backups.ts";
import type { Store } from "../store/store.ts";
import { HOUR } from "../support/clock.ts";
import { codeOf, isLocked, messageOf } from "../support/errors.ts";
import type { Logger } from "../support/log.ts";
import type { Step } from "../support/worker.ts";

const RETRY_MS = HOUR;
export const ERRAND_LIMIT_MS = HOUR;

export interface CareOptions {
  config: Config;
  store: Store;
  log: Logger;
  damage: DamageNote;
  runErrand: RunErrand;
}

/** What this database has put in one folder. */
interface Ledger {
  /**
   * Newest first, and the only files that are ever removed. Going by names alone would let an empty database, started
   * after a card has died, push out the copies that hold the history.
   */
  copies: string[];
  last: { file: string; at: string; bytes: number } | null;
}

/** Makes a verified copy on schedule, and only then removes the oldest. */
export class Backups {
  readonly recurrence: Recurrence;
  /** Why the last attempt failed. Damage is left out, as it is a problem of its own. */
  error: string | null = null;
  hasFailed = false;
  isRunning = false;

  /** Not stored, so that a reload tries again at once. */
  private retryAt = 0;
  private readonly key: string;

  constructor(
    readonly folder: string,
    private readonly options: CareOptions,
  ) {
    const { store, config } = options;
    this.key = `backups in ${folder}`;
    this.recurrence = new Recurrence(store, this.key, config.backup.schedule, config.sweeps.timezone);
  }

  ledger(): Ledger {
    return this.options.store.recall<Ledger>(this.key) ?? { copies: [], last: null };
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
    const limits = { limitMs: ERRAND_LIMIT_MS, signal };
    const save = (ledger: Ledger): Promise<void> => store.writeWhenFree(() => store.remember(this.key, ledger), signal);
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
