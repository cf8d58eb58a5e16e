import type { Backups } from "../care/backups.ts";
import type { Inspection } from "../care/inspection.ts";
import type { Config } from "../config.ts";
import type { Forwarder } from "../delivery/forwarder.ts";
import type { Eraser } from "../erasure/eraser.ts";
import type { Host } from "../receiver/protocol.ts";
import type { Reporter } from "../reports/reporter.ts";
import type { Fit } from "../resources/fit.ts";
import type { DamageNote } from "../store/damage-note.ts";
import type { Store } from "../store/store.ts";
import type { Remote } from "../support/calls.ts";
import type { Logger } from "../support/log.ts";
import type { Pulse } from "../support/pulse.ts";
import type { Worker } from "../support/worker.ts";
import type { Sync } from "../sync/sync.ts";
import type { Status } from "./status/schema.ts";

/** The running service, as the admin side sees it. */
export interface Parts {
  config: Config;
  store: Store;
  log: Logger;
  pulse: Pulse;
  /** The main thread. */
  host: Remote<Host>;
  heartbeat: Status["heartbeat"];
  installedAs: string | undefined;
  /** Null when the mirror is off. */
  sync: Sync | null;
  /** Whether the schedules fit the budget. */
  fit(): Fit;
  forwarder: Forwarder;
  reporter: Reporter;
  damage: DamageNote;
  /** Null without a folder. */
  backups: Backups | null;
  inspection: Inspection;
  /** For when damage keeps a new one from being worked out. */
  lastStatus: Status | null;
  eraser: Eraser;
  workers: readonly Worker[];
  stopping: AbortSignal;
}
