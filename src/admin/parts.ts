import type { Config } from "../config.ts";
import type { Pacer } from "../pacer.ts";
import type { Certificate } from "../receiver/certificate.ts";
import type { Inbox } from "../receiver/inbox.ts";
import type { Rejections } from "../receiver/rejections.ts";
import type { Verification } from "../receiver/verification.ts";
import type { Store } from "../store/store.ts";
import type { Logger } from "../support/log.ts";
import type { Worker } from "../support/worker.ts";
import type { Sync } from "../sync/sync.ts";
import type { Status } from "./status/schema.ts";

/** The running service, as the admin side sees it. */
export interface Parts {
  config: Config;
  store: Store;
  log: Logger;
  inbox: Inbox;
  rejections: Rejections;
  verification: Verification;
  heartbeat: Status["heartbeat"];
  installedAs: string | undefined;
  /** Null when the mirror is off. */
  sync: Sync | null;
  workers: readonly Worker[];
  pacer: Pacer;
  certificate(): Certificate | null;
  /** In steady time. */
  startedMs: number;
  stopping: AbortSignal;
}
