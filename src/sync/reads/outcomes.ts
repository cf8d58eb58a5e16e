import { confirm } from "../../mirror/absences.ts";
import type { Origin } from "../../mirror/mirror.ts";
import type { Page, ProviderClient } from "../../provider/client.ts";
import type { ProviderError } from "../../provider/failures.ts";
import type { ReadRow } from "../../store/schema.ts";
import type { Apply, Context } from "../job.ts";
import { namedIn, sourceOf } from "../read-queue.ts";

export type Batch = [ReadRow, ...ReadRow[]];

/** Makes one request for the reads, which are all of one kind. */
export type Reader = (context: Context, client: ProviderClient, batch: Batch) => Promise<Apply>;

export function originOf(read: ReadRow, first: boolean): Origin {
  const source = sourceOf(read);
  const isNamed = (id: string): boolean => (read.by_event === 1 && id === read.key) || namedIn(read).includes(id);
  return { source, first, named: (id) => (isNamed(id) ? source : null) };
}

/** Whether an event named a record that the mirror has still never held. */
export function lacksNamed({ store }: Context, read: ReadRow, table: string): boolean {
  return namedIn(read).some((id) => store.count(`${table} WHERE id = ?`, id) === 0);
}

export function missed({ queue, log }: Context, read: ReadRow, lookAgainMs: number | null = null): void {
  if (queue.miss(read, lookAgainMs)) return;
  log.warn({ kind: read.kind, key: read.key }, "an event named a record that REST does not show: left to the sweeps");
}

/** A read by id had no such location or review. */
export function lacked(context: Context, read: ReadRow): void {
  const isConfirmed = confirm(context.store, read.kind === "location" ? "location" : "review", read.key);
  if (read.by_event && !isConfirmed) missed(context, read);
  else context.queue.finish(read);
}

export function failed(context: Context, batch: ReadRow[], error: ProviderError, isOwnFault: boolean): void {
  const { queue, log } = context;
  const isById = batch[0]?.kind === "location" || batch[0]?.kind === "review";
  // With a bad id in each half, a batch that has been split looks like an outage.
  const mayHoldBadId = isOwnFault || (error.kind === "server" && batch[0]?.batch_limit !== null);
  if (isById && mayHoldBadId && batch.length > 1) {
    // "Not found" is about some of the ids, and only a read of one alone says which.
    const isWorthSplitting = error.kind === "not_found" || queue.maySplit();
    queue.regroup(batch, isWorthSplitting ? Math.ceil(batch.length / 2) : null);
    if (isWorthSplitting) return;
  }
  for (const read of batch) {
    if (isById && error.kind === "not_found") lacked(context, read);
    else if (queue.fail(read, error.message, isOwnFault)) {
      log.warn({ kind: read.kind, key: read.key, reason: error.message }, "parked a read that keeps failing");
    }
  }
}

/** Settles the reads of a batch by id that the answer held no good record for. */
export function settleUnanswered(context: Context, batch: Batch, page: Page<unknown>): void {
  const answered = new Set(page.records.map(({ id }) => id));
  const unreadable = new Set(page.unreadable.map(({ id }) => id));
  const unanswered = batch.filter(({ key }) => !answered.has(key));
  // A record without an id could be any of them.
  const mayBeThere = ({ key }: ReadRow): boolean => unreadable.has(key) || unreadable.has(null);

  for (const read of unanswered.filter(mayBeThere)) context.queue.finish(read);
  const absent = unanswered.filter((read) => !mayBeThere(read));
  if (page.error) failed(context, absent, page.error, true);
  else for (const read of absent) lacked(context, read);
}
