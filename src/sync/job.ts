import type { Mirror } from "../mirror/mirror.ts";
import type { ProviderClient } from "../provider/client.ts";
import type { ProviderError } from "../provider/failures.ts";
import type { Store } from "../store/store.ts";
import type { Logger } from "../support/log.ts";
import type { ReadQueue } from "./read-queue.ts";

export interface Context {
  store: Store;
  mirror: Mirror;
  queue: ReadQueue;
  log: Logger;
}

/** Writes an answer to the database. It is run inside a transaction, and again if that could not commit. */
export type Apply = () => void;

/** One request: a batch of reads, or a page of a walk. */
export interface Job {
  /** When it last failed, or null if it has not. */
  failedMs: number | null;
  /** Runs in the transaction that pays for the request. */
  begin?(): void;
  request(client: ProviderClient): Promise<Apply>;
  /** `isOwnFault` is false in an outage, which must use up no attempt. */
  fail(error: ProviderError, isOwnFault: boolean): void;
}

/** A job that could be next. */
export interface Candidate {
  name: string;
  priority: number;
  dueMs: number;
  /** Null if the job turned out to need no request. */
  take(): Job | null;
}
