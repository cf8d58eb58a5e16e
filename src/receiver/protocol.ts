// All that the two threads say to each other. The receiver knows the workers only through these types.

import type { Status } from "../admin/status/schema.ts";
import type { Settings } from "../config/source.ts";
import type { Remote } from "../support/calls.ts";
import type { Pulse } from "../support/pulse.ts";
import type { Trouble } from "../support/trouble.ts";
import type { Stall } from "../support/worker.ts";

export interface InboxEvent {
  /** Its place in the inbox file. */
  id: number;
  /** Names this one arrival, in both files and in every copy of them. */
  token: string;
  receivedAt: number;
  bytes: Uint8Array;
}

/** The last event that a database took from the inbox file. */
export type Marker = Pick<InboxEvent, "id" | "token">;

/** What the inbox file remembers of the database, so that the workers can tell when it has been swapped. */
export interface DatabaseMemo {
  /** The highest id of each log. */
  heads: Record<string, number>;
  file: string;
  wal: string;
}

export interface Brief {
  settings: Settings;
  /** The running one, whatever the settings now say. */
  database: string;
  memo: DatabaseMemo | null;
  /** The task that kept the last thread from ending, even in an earlier process. */
  stuckIn: string | null;
  /** The reviews that the inbox file knows to be forgotten. */
  forgotten: string[];
  installedAs: string | undefined;
  /** The provider is simulated, so messages are marked as tests, and its answers never lag. */
  isSandbox?: boolean | undefined;
  /** Why the workers have been down, if that has lasted. */
  outage: Trouble | null;
}

/** The main thread's part of the status. */
export interface ReceiverReport {
  uptime_seconds: number;
  receiver: Omit<Status["receiver"], "last_event_at" | "events_by_hour">;
  backlog: Status["queues"]["spill"];
  /** Since when signatures have not matched, or null if they do. */
  secretDoubtedAt: string | null;
  stalls: Stall[];
  troubles: Trouble[];
}

export interface AdminRequest {
  method: string;
  url: string;
  headers: [string, string][];
  body: ArrayBuffer | undefined;
}

export interface AdminResponse {
  status: number;
  headers: [string, string][];
  body: ArrayBuffer;
}

export interface Workers {
  /** Throws if the settings have any fault. It starts nothing. */
  check(brief: Brief): void;
  start(brief: Brief): Marker | null;
  /** Stores the events in one commit. Those up to `movedBefore` have been in a database already. */
  take(events: InboxEvent[], movedBefore: number): void;
  /** Webhooks may have been missed, so the sweeps should look. */
  catchUp(): void;
  status(): Promise<Status>;
  answer(request: AdminRequest): Promise<AdminResponse>;
  stop(): Promise<void>;
}

export interface Host {
  log(line: string): void;
  report(): ReceiverReport;
  /** Keeps the status, for when the workers cannot give one. */
  keepStatus(status: Status): void;
  keepMemo(memo: DatabaseMemo): void;
  /** Something has happened that a person should know of, though it is over. It stays in `status` until a reload. */
  keepIncident(trouble: Trouble): void;
  /** Has the inbox file remember that these reviews are forgotten, and scrub each later event about them. */
  keepForgotten(ids: string[]): void;
  /** Erases their earlier events from the inbox file. */
  purgeInbox(): Promise<void>;
  /** Asks for a new thread in place of this one. */
  giveUp(reason: string): void;
}

export interface Thread {
  workers: Remote<Workers>;
  pulse: Pulse;
  /** Resolves once the thread is gone, which is never if it is stuck inside SQLite. */
  end(): Promise<void>;
}

/** Starts a thread. It calls `onLost` if the thread dies or gets stuck. */
export type Launch = (host: Host, onLost: (error: Error) => void) => Thread;
