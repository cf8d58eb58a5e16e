// All that the two threads say to each other. The receiver knows the workers only through these types.

import type { AdminRequest, AdminResponse } from "../admin/port.ts";
import type { ReceiverReport, Status } from "../admin/status/schema.ts";
import type { Settings } from "../config/settings-file.ts";
import type { InboxEvent, InboxMarker, LastKnownDatabase } from "../db/files.ts";
import type { PageAnswer, PageRequest } from "../inbox/page-gate.ts";
import type { Pulse, Remote } from "../lib/threads.ts";
import type { Problem } from "../problems/problems.ts";

export interface StartOptions {
  settings: Settings;
  /** The database that is in use. A changed `database` setting takes effect only at a restart. */
  database: string;
  /** What signs the links to people's pages. Null if there are none. */
  linkKey: string | null;
  lastKnown: LastKnownDatabase | null;
  /** The task that kept the last thread from ending, even in an earlier process. */
  stuckIn: string | null;
  /** The reviews that the inbox file knows to be forgotten. */
  forgotten: string[];
  installedAs: string | undefined;
  /** The provider is simulated, so messages are marked as tests, and its answers never lag. */
  isSandbox?: boolean | undefined;
  /** Why the workers have been down, if that has lasted. */
  outage: Problem | null;
}

export interface Workers {
  /** Throws if the settings have any fault. It starts nothing. */
  check(startOptions: StartOptions): void;
  start(startOptions: StartOptions): Promise<InboxMarker | null>;
  /** Stores the events in one commit. Those up to `movedBefore` have been in a database already. */
  take(events: InboxEvent[], movedBefore: number): void;
  /** Webhooks may have been missed, so the sweeps should look. */
  catchUp(): void;
  status(): Promise<Status>;
  answer(request: AdminRequest): Promise<AdminResponse>;
  /** Null for someone who is not in the sheet. */
  buildPage(request: PageRequest): Promise<PageAnswer | null>;
  /** `readerGraceMs` is how long to wait for a message that is on its way to a person. */
  stop(readerGraceMs?: number): Promise<void>;
  /** Whether there is such a message. */
  isTelling(): boolean;
}

export interface MainThread {
  log(line: string): void;
  report(): ReceiverReport;
  /** Keeps the status, for when the workers cannot give one. */
  keepStatus(status: Status): void;
  keepLastKnown(lastKnown: LastKnownDatabase): void;
  /** Something has happened that a person should know of, though it is over. It stays in `status` until a reload. */
  keepIncident(incident: Problem): void;
  /** A batch of the inbox file's events that follow this id. */
  eventsAfter(id: number): InboxEvent[];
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
  /** Whether it is slow to end only because a message is on its way to a person. */
  isFinishing?(): boolean;
}

/** Starts a thread. It calls `onLost` if the thread dies or gets stuck. */
export type Launch = (mainThread: MainThread, onLost: (error: Error) => void) => Thread;
