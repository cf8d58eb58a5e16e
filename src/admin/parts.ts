import type { Config } from "../config.ts";
import type { Certificate } from "../inbox/certificate.ts";
import type { Inbox } from "../inbox/inbox.ts";
import type { Rejections } from "../inbox/rejections.ts";
import type { Verification } from "../inbox/verification.ts";
import type { Logger } from "../log.ts";
import type { Pacer } from "../pacer.ts";
import type { Store } from "../store/store.ts";
import type { Sync } from "../sync/sync.ts";
import type { Worker } from "../worker.ts";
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
