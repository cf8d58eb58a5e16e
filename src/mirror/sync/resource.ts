// What a resource tells the read engine about itself, and the helpers with which its reads end.

import type { Db } from "../../db/queries.ts";
import type { ReadRow, Source } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import type { Logger } from "../../lib/log.ts";
import type { Problem, RaisedProblems } from "../../problems/problems.ts";
import type { ProviderClient, ProviderPage } from "../../provider/client.ts";
import type { EventFamily, EventSubject, EventType } from "../../provider/events.ts";
import type { ProviderError } from "../../provider/failures.ts";
import type { Mirror, Origin } from "../records/mirror.ts";
import type { Shape } from "../records/shape.ts";
import type { Budget, Priority } from "./budget.ts";
import { type Ask, namedIn, type ReadQueue, sourceOf } from "./read-queue.ts";

export interface ReadContext {
  /** How long the provider may take to show a change. Only a read that much later can confirm an absence. */
  secondLookMs: number;
  store: Store;
  mirror: Mirror;
  queue: ReadQueue;
  budget: Budget;
  problems: RaisedProblems;
  log: Logger;
  /** The sweeps of every resource. */
  sweeps: readonly Sweep[];
}

/** The reads that share one request. They are all of one kind. */
export type Batch = [ReadRow, ...ReadRow[]];

/** Whether a read's key is worth reading. No sweep asks about one that is `unknown`. */
export type Standing = "active" | "inactive" | "unknown";

/** Most are made by `pagedRead` or `readById`. */
export interface ReadKind {
  name: string;
  /** How many reads may share a request. */
  batchSize: number;
  /** About how many requests one read takes, if that is not one. */
  requests?: number;
  /** Set when its keys are records of another resource. */
  standing?(store: Store, key: string): Standing;
  request(client: ProviderClient, batch: Batch): Promise<ProviderPage>;
  /** Runs in a transaction, and again if that could not commit. */
  apply(context: ReadContext, batch: Batch, page: ProviderPage): void;
  /** `isOwnFault` is false in an outage, which must use up no attempt. */
  fail(context: ReadContext, batch: Batch, error: ProviderError, isOwnFault: boolean): void;
}

/** A sweep asks for reads on a schedule, and waits for them. */
export interface Sweep {
  /** Also its key under `[sweeps]` in the settings. */
  name: string;
  /** The default cron pattern. */
  pattern: string;
  priority: Priority;
  kind: ReadKind;
  /** What to read. Without it, the sweep is one walk of the whole account. */
  keys?(store: Store): string[];
  /** The sweep whose first run this one waits for. */
  after?: string;
  /** If the named sweep is off, this one is off too, unless the settings give it a pattern. */
  offWith?: string;
  /** Whether it runs whenever events could have been missed. */
  catchesUp: boolean;
  /** What `reconcile` calls it, if it reads the whole of a family. */
  family?: string;
  /** About how many requests a run takes, given how many records of a kind the account has. */
  cost(sizeOf: (shapeName: string) => number): number;
}

/** A read that an event calls for. If the event gave no id, the key is null and the resource's first sweep runs. */
type Wanted = Pick<Ask, "named"> & { kind: ReadKind; key: string | null; needsSecondLook?: boolean };

/** How to tell which account a key is for. */
export interface Identity {
  /** One request that any good key may make. */
  request(client: ProviderClient): Promise<ProviderPage>;
  /** Whether the mirror holds no account yet. */
  isBlank(store: { db: Db }): boolean;
  /** Whether the answer is from the account that is mirrored. */
  recognises(store: { db: Db }, page: ProviderPage): boolean;
}

export interface Resource {
  shapes: Shape[];
  reads: ReadKind[];
  sweeps: Sweep[];
  /** The reads for each family of events that touches it. `any` is for every event. */
  events: { [Family in EventFamily | "any"]?: (subject: EventSubject, type: EventType, store: Store) => Wanted[] };
}

/** `otherKinds` are reads by id. If an event has one of them waiting, it has named that record too. */
export function originOf({ queue }: ReadContext, read: ReadRow, first: boolean, otherKinds: string[] = []): Origin {
  const source = sourceOf(read);
  const own = new Set(read.by_event ? [read.key, ...namedIn(read)] : []);
  function named(id: string): Source | null {
    if (own.has(id)) return source;
    const other = otherKinds.map((kind) => queue.find(kind, id)).find((waiting) => waiting?.by_event);
    return other ? sourceOf(other) : null;
  }
  return { source, first, named };
}

export function missed({ queue, log }: ReadContext, read: ReadRow, lookAgainMs: number | null = null): void {
  if (queue.miss(read, lookAgainMs)) return;
  log.warn({ kind: read.kind, key: read.key }, "an event named a record that REST does not show: left to the sweeps");
}

/** Finishes the read, unless an event named a record of this shape that the mirror has still never held. */
export function conclude(context: ReadContext, read: ReadRow, shape: Shape, lookAgainMs: number | null): void {
  if (namedIn(read).every((id) => context.mirror.knows(shape, id))) context.queue.finish(read, lookAgainMs);
  else missed(context, read, lookAgainMs);
}

/** Returns whether the read is now parked. */
export function failed({ queue, log }: ReadContext, read: ReadRow, reason: string, isOwnFault: boolean): boolean {
  const isParked = queue.fail(read, reason, isOwnFault);
  if (isParked) log.warn({ kind: read.kind, key: read.key, reason }, "parked a read that keeps failing");
  return isParked;
}

/**
 * Warns of provider behaviour that is being worked around. The warning stays until that has not been seen for `forMs`.
 */
export function warnOf({ problems, log }: ReadContext, oddity: Problem, forMs: number): void {
  if (!problems.has(oddity.code, oddity.about)) log.warn(oddity.problem);
  problems.raise(oddity, forMs);
}
