import type { ReadRow } from "../../db/schema.ts";
import type { JsonObject } from "../../lib/json.ts";
import { type Endpoint, MAX_IDS, type ProviderPage } from "../../provider/client.ts";
import type { ProviderError } from "../../provider/failures.ts";
import { confirm } from "../records/absences.ts";
import type { Origin } from "../records/mirror.ts";
import type { Shape } from "../records/shape.ts";
import { failed, missed, originOf, type ReadContext, type ReadKind } from "./resource.ts";

/**
 * If a failing batch has been halved this many times and no half has worked, the endpoint is at fault and not an id.
 */
const MAX_FRUITLESS_SPLITS = 12;

interface ByIdSpec<R extends JsonObject> {
  name: string;
  shape: Shape<R>;
  endpoint: Endpoint<string[]>;
  /** Saves one record, and finishes its read. */
  save(context: ReadContext, read: ReadRow, record: R, origin: Origin, page: ProviderPage): void;
}

/** A read of one record. Many share a request, and a request that fails is halved until the bad id is alone. */
export function readById<R extends JsonObject>({ name, shape, endpoint, save }: ByIdSpec<R>): ReadKind {
  const fruitlessSplits = new WeakMap<ReadContext, number>();

  function lacked(context: ReadContext, read: ReadRow): void {
    const isConfirmed = confirm(context.store, shape.name, read.key);
    fruitlessSplits.delete(context);
    if (read.by_event && !isConfirmed) missed(context, read);
    else context.queue.finish(read);
  }

  function fail(context: ReadContext, batch: ReadRow[], error: ProviderError, isOwnFault: boolean): void {
    // Two halves that each hold a bad id fail one after the other, which looks like an outage. So a batch that has been
    // split once is split again whatever the failure looks like.
    const mayHoldBadId = isOwnFault || (["server", "timeout"].includes(error.kind) && batch[0]?.batch_limit !== null);
    if (mayHoldBadId && batch.length > 1) {
      const splits = (fruitlessSplits.get(context) ?? 0) + 1;
      fruitlessSplits.set(context, splits);
      // "Not found" is about some of the ids, and only a read of one alone says which.
      const isWorthSplitting = error.kind === "not_found" || splits <= MAX_FRUITLESS_SPLITS;
      context.queue.regroup(batch, isWorthSplitting ? Math.ceil(batch.length / 2) : null);
      if (isWorthSplitting) return;
    }
    for (const read of batch) {
      if (error.kind === "not_found") lacked(context, read);
      else failed(context, read, error.message, isOwnFault);
    }
  }

  function apply(context: ReadContext, batch: ReadRow[], page: ProviderPage): void {
    const { records, unreadable } = context.mirror.understand(shape, page.items);
    const answers = new Map(records.map(({ id, record }) => [id, record]));
    const absent: ReadRow[] = [];
    if (records.length > 0) fruitlessSplits.delete(context);
    for (const read of batch.map((each) => context.queue.refreshed(each))) {
      const record = answers.get(read.key);
      if (record) save(context, read, record, originOf(context, read, read.backfill === 1), page);
      // A record without an id could be any of them.
      else if (unreadable.some(({ id }) => id === read.key || id === null)) context.queue.finish(read);
      else absent.push(read);
    }
    if (page.error) fail(context, absent, page.error, true);
    else for (const read of absent) lacked(context, read);
  }

  const keysOf = (batch: ReadRow[]): string[] => batch.map(({ key }) => key);
  const request: ReadKind["request"] = (client, batch) => client.page(endpoint, keysOf(batch));
  return { name, batchSize: MAX_IDS, requests: 1 / MAX_IDS, request, apply, fail };
}
