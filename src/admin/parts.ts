import type { Config } from "../config/config.ts";
import type { DamageNote } from "../db/damage-note.ts";
import type { Store } from "../db/store.ts";
import type { Forwarder } from "../delivery/forwarder.ts";
import type { Logger } from "../lib/log.ts";
import type { Pulse, Remote } from "../lib/threads.ts";
import type { Worker } from "../lib/worker.ts";
import type { Backups } from "../maintenance/backups.ts";
import type { DamageCheck } from "../maintenance/damage-check.ts";
import type { Eraser } from "../maintenance/erasure/eraser.ts";
import type { Fit } from "../mirror/sweep-cost.ts";
import type { Sync } from "../mirror/sync/sync.ts";
import type { ReportScheduler } from "../reports/scheduler.ts";
import type { MainThread } from "../service/protocol.ts";
import type { Status } from "./status/schema.ts";

/** The running service, as the admin side sees it. */
export interface Parts {
  config: Config;
  store: Store;
  log: Logger;
  pulse: Pulse;
  /** The main thread. */
  host: Remote<MainThread>;
  heartbeat: Status["heartbeat"];
  installedAs: string | undefined;
  /** Null when the mirror is off. */
  sync: Sync | null;
  /** Whether the schedules fit the budget. */
  fit(): Fit;
  forwarder: Forwarder;
  reporter: ReportScheduler;
  damage: DamageNote;
  /** Null without a folder. */
  backups: Backups | null;
  inspection: DamageCheck;
  /** For when damage keeps a new one from being worked out. */
  lastStatus: Status | null;
  eraser: Eraser;
  workers: readonly Worker[];
  stopping: AbortSignal;
}
