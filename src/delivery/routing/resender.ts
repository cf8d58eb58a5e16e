// Queues a resend in batches, so that other work goes on meanwhile and a restart takes it up where it was.

import { EventEmitter } from "node:events";
import { and, gt, isNull, sql } from "drizzle-orm";
import { asChange, type Snapshot } from "../../db/change-log.ts";
import type { DestinationRow, Leg, Resend, Stream } from "../../db/schema.ts";
import type { WorkerTools } from "../../db/store.ts";
import { isDamage, isLocked } from "../../lib/errors.ts";
import { IDLE, type Worker } from "../../lib/worker.ts";
import type { Shape } from "../../mirror/records/shape.ts";
import { SHAPES } from "../../mirror/resources/index.ts";
import type { Destination } from "../destination.ts";
import { destinationRows, updateDestination } from "../destination-state.ts";
import { streamHeads } from "../registry.ts";
import { wakeSender } from "../sending/queue.ts";
import {
  choose,
  followerOf,
  queueRows,
  queueSnapshot,
  RETRY_WHERE_MS,
  unlessWhereFails,
  whereFailure,
  whereTask,
} from "./fan-out.ts";
import { matcherFor, unloggedMatcher } from "./filter.ts";

const BATCH = 500;

/** What one batch found. `queue` needs a transaction. */
interface Batch {
  count: number;
  queue(): void;
  /** Null once the leg is done. */
  rest: Leg | null;
}

export const STATE_LEGS: Leg[] = SHAPES.map(({ name }) => ({ resource: name, after: "" }));

export class Resender {
  /** Gives how many were queued, under the destination's name. */
  readonly finished = new EventEmitter<Record<`queued:${string}`, [number]>>();
  /** Why a destination's `where` cannot be run, by its name. Its resend waits, and the others go on. */
  readonly whereFaults = new Map<string, string>();

  private readonly worker: Worker;

  constructor(
    private readonly destinations: Destination[],
    private readonly options: WorkerTools,
  ) {
    this.worker = options.spawn("resend", () => this.step());
    options.store.committed.on("routed", () => this.worker.wake());
  }

  begin(name: string, legs: Leg[]): void {
    const { store } = this.options;
    store.write(() => updateDestination(store, name, { resend: { heads: streamHeads(store), legs, queued: 0 } }));
    this.worker.wake();
  }

  private step(): number {
    const rests = destinationRows(this.options.store).map((row) => {
      const destination = row.resend && this.destinations.find(({ name }) => name === row.name);
      return destination && row.resend ? this.advance(destination, row, row.resend) : IDLE;
    });
    return Math.min(...rests, IDLE);
  }

  /** Returns how long to rest. */
  private advance(destination: Destination, row: DestinationRow, resend: Resend): number {
    const { store } = this.options;
    const { name } = destination;
    // What came before the resend is queued before it. The router says when it has moved on.
    const follower = followerOf(row);
    if (follower && follower.cursor < resend.heads[follower.stream]) return IDLE;

    const [leg, ...later] = resend.legs;
    if (!leg) {
      store.write(() => {
        updateDestination(store, name, { resend: null });
        wakeSender(store, name);
        // The router has held back what came meanwhile.
        if (follower) store.announce(follower.stream);
      });
      this.finished.emit(`queued:${name}`, resend.queued);
      return IDLE;
    }
    const batch = unlessWhereFails(this.options, this.whereFaults, destination, () =>
      "stream" in leg ? this.rowsAfter(destination, leg, resend) : this.recordsAfter(destination, leg, resend),
    );
    if (!batch) return RETRY_WHERE_MS;
    const { count, queue, rest } = batch;
    store.write(() => {
      queue();
      updateDestination(store, name, {
        resend: { ...resend, legs: rest ? [rest, ...later] : later, queued: resend.queued + count },
      });
    });
    return 0;
  }

  private rowsAfter(
    destination: Destination,
    { stream, after }: { stream: Stream; after: number },
    { heads }: Resend,
  ): Batch {
    const { store } = this.options;
    const follower = { name: destination.name, stream, cursor: after };
    const { rows, reached } = choose(
      this.options,
      follower,
      matcherFor(store.sqlite, { ...destination, isResent: true }, stream),
      heads[stream],
    );
    return {
      count: rows.length,
      queue: () => queueRows(store, follower, rows, { isResent: true }),
      rest: reached < heads[stream] ? { stream, after: reached } : null,
    };
  }

  private recordsAfter(
    destination: Destination,
    { resource, after }: { resource: string; after: string },
    { heads }: Resend,
  ): Batch {
    const { store, pulse } = this.options;
    const { name } = destination;
    const { table, id, location } = SHAPES.find((shape) => shape.name === resource) as Shape;
    const records = store.db
      .select({
        resource_id: sql<string>`${id}`,
        location_id: sql<string | null>`${location ?? null}`,
        record: sql<string>`${table.record}`,
      })
      .from(table)
      // People open the database directly, so a stored record may be anything. Its next read mends it.
      .where(and(gt(id, after), isNull(table.deleted_at), sql`json_valid(${table.record})`))
      .orderBy(id)
      .limit(BATCH)
      .all();
    const matches = unloggedMatcher(store.sqlite, { ...destination, backfill: true, isResent: true });
    const common = { changed_at: store.stamp(), change_id: heads.changes, type: `${resource}.created` };
    const chosen = records.flatMap((record): { snapshot: Snapshot; failure?: string }[] => {
      const snapshot = { ...common, ...record };
      try {
        return pulse.during(whereTask(name), () => matches(asChange(snapshot))) ? [{ snapshot }] : [];
      } catch (error) {
        if (isDamage(error) || isLocked(error)) throw error;
        return [{ snapshot, failure: whereFailure(error) }];
      }
    });
    function queue(): void {
      for (const { snapshot, failure } of chosen) queueSnapshot(store, name, snapshot, failure);
    }
    const last = records[BATCH - 1];
    return { count: chosen.length, queue, rest: last ? { resource, after: last.resource_id } : null };
  }
}
