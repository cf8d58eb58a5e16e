import { VERSION } from "../../lib/version.ts";
import { type Problem, type Situation, verdictOf } from "../../problems/problems.ts";
import type { ReceiverReport, Status } from "./schema.ts";

const NO_QUEUE = { size: 0, oldest_seconds: null };

/** The workers' part of the status before they have ever given one. */
const UNKNOWN = {
  name: "listingsd",
  timezone: "UTC",
  behind_since: null,
  behind_because: null,
  alerts: {},
  receiver: { last_event_at: null, last_handshake_at: null, events_by_hour: [] },
  queues: { spill: NO_QUEUE, events: NO_QUEUE, reads: NO_QUEUE, deliveries: NO_QUEUE },
  mirror: null,
  destinations: [],
  reports: [],
  heartbeat: null,
  backup: null,
  storage: { database_bytes: 0, wal_bytes: 0, free_bytes: 0, sqlite_version: "", checked_at: null },
};

/** False if the workers' part is made of placeholders, which must not be shown as facts. */
export function hasWorkersFigures({ storage }: Status): boolean {
  return storage.sqlite_version !== UNKNOWN.storage.sqlite_version;
}

export interface StandIn {
  last: Status | null;
  report: ReceiverReport;
  /** Why the workers gave no status. */
  cause: Problem;
  now: string;
  situation: Situation;
}

/** The status for when the workers cannot give one: the receiver's figures as they are, and the rest as last known. */
export function standInStatus({ last, report, cause, now, situation }: StandIn): Status {
  const known = last ?? UNKNOWN;
  const last_handshake_at = report.receiver.last_handshake_at ?? known.receiver.last_handshake_at;
  const others = report.problems.filter(({ code }) => !code.startsWith("workers_"));
  return {
    ...known,
    ...verdictOf([cause, ...others], situation),
    version: VERSION,
    now,
    uptime_seconds: report.uptime_seconds,
    receiver: { ...known.receiver, ...report.receiver, last_handshake_at },
    queues: { ...known.queues, spill: report.backlog },
  };
}
