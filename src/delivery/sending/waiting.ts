// What waits in `deliveries`. Only queue.ts changes it.

import { and, between, count, eq, gt, isNotNull, max, ne, type SQL, sql } from "drizzle-orm";
import { atMost, COUNT_LIMIT, counter, given, is, prepared } from "../../db/queries.ts";
import { type DeliveryRow, deliveries, type Sendable, type Thread } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";

/** This bounds the time and memory that a list of alerts takes. A longer queue makes several. */
export const MOST_IN_A_LIST = 2500;

export type Queued = Pick<DeliveryRow, "id" | "destination" | "subject" | "stream" | "row_id" | "type"> & {
  /** For an alert, the round that it was in when its message was built. */
  round?: number;
  /** For an alert, the mail that it went in. */
  thread?: Thread;
  address?: string | null;
};
/** What it takes to describe a delivery and to record its outcome. */
export type Waiting = Queued & Pick<DeliveryRow, "attempts" | "location_id" | "webhook_id" | "is_routine">;
export type Due = Waiting & { due_ms: number };

/** Ahead of every retry, so that a few payloads which always fail cannot take up the probes of an outage. */
export const UNTRIED = 0;

export const WAITING_COLUMNS = {
  id: deliveries.id,
  destination: deliveries.destination,
  subject: deliveries.subject,
  attempts: deliveries.attempts,
  stream: deliveries.stream,
  row_id: deliveries.row_id,
  type: deliveries.type,
  location_id: deliveries.location_id,
  webhook_id: deliveries.webhook_id,
  is_routine: deliveries.is_routine,
  address: deliveries.address,
};
export const IS_PENDING = is(deliveries.status, "pending");
export const IS_KEPT = and(IS_PENDING, isNotNull(deliveries.address));

const soonestDue = prepared((db) =>
  db
    .select({ ...WAITING_COLUMNS, due_ms: sql<number>`${deliveries.due_ms}` })
    .from(deliveries)
    .where(
      and(
        eq(deliveries.destination, given("destination")),
        isNotNull(deliveries.due_ms),
        sql`${deliveries.stream} = coalesce(${given("stream")}, ${deliveries.stream})`,
        // The plus keeps SQLite from compiling this again for each pattern.
        sql`${deliveries.type} GLOB +${given("type")}`,
      ),
    )
    .orderBy(deliveries.due_ms, deliveries.id)
    .limit(atMost(given("limit"))),
);

/** The deliveries that are not waiting for another, soonest first. With a `stream` or a glob of types, only those. */
export function soonest(
  store: Store,
  destination: string,
  limit: number,
  stream: Sendable | null = null,
  type = "*",
): Due[] {
  return soonestDue(store).all({ destination, limit, stream, type });
}

/** A destination's pending deliveries, blocked ones too, in the order that they were queued. */
export function longestWaiting(
  { db }: Store,
  destination: string,
  limit: number,
  stream?: Sendable,
  only?: SQL,
): Waiting[] {
  return db
    .select(WAITING_COLUMNS)
    .from(deliveries)
    .where(and(IS_PENDING, eq(deliveries.destination, destination), stream && eq(deliveries.stream, stream), only))
    .orderBy(deliveries.queued_ms, deliveries.id)
    .limit(limit)
    .all();
}

/** What may share a mail with `next`: it is for the same addresses, and what was refused does not spoil what was not. */
export function sharingMailWith({ address = null, attempts }: Waiting): SQL {
  return sql`${deliveries.address} IS ${address} AND (${deliveries.attempts} > 0) = ${Number(attempts > 0)}`;
}

const failedBefore = prepared((db) =>
  db
    .select({ ...WAITING_COLUMNS, due_ms: sql<number>`${deliveries.due_ms}` })
    .from(deliveries)
    .where(
      and(eq(deliveries.destination, given("destination")), gt(deliveries.due_ms, UNTRIED), gt(deliveries.attempts, 0)),
    )
    .limit(atMost(given("limit"))),
);

/** The deliveries that have failed, and will be tried again. */
export function awaitingRetry(store: Store, destination: string, limit = COUNT_LIMIT): Due[] {
  return failedBefore(store).all({ destination, limit });
}

const countWaiting = counter(deliveries, and(IS_PENDING, eq(deliveries.destination, given("destination"))));

export function waitingFor(store: Store, destination: string): number {
  return countWaiting(store, { destination });
}

/** The rows in this range of the stream that could still be sent or replayed. */
export function unsentRows({ db }: Store, stream: Sendable, firstId: number, lastId: number): Set<number> {
  // Worded as the index deliveries_unsent is, or SQLite would not use it.
  const isUnsent = ne(deliveries.status, "delivered").inlineParams();
  const inRange = and(isUnsent, eq(deliveries.stream, stream), between(deliveries.row_id, firstId, lastId));
  return new Set(
    db
      .selectDistinct({ id: deliveries.row_id })
      .from(deliveries)
      .where(inRange)
      .all()
      .map(({ id }) => id),
  );
}

const keptByAddress = prepared((db) =>
  db
    .select({ destination: deliveries.destination, error: max(deliveries.last_error), size: count() })
    .from(deliveries)
    .where(IS_KEPT)
    .groupBy(deliveries.destination, deliveries.address),
);

/** Each address for which something is kept, and why. */
export function waitingAddresses(store: Store): { destination: string; error: string | null; size: number }[] {
  return keptByAddress(store).all();
}

/** The copies of a row that have yet to reach their addresses. */
export function keptCopies(
  { db }: Store,
  { destination, stream, row_id }: Pick<Queued, "destination" | "stream" | "row_id">,
): DeliveryRow[] {
  const isOfRow = and(
    eq(deliveries.destination, destination),
    eq(deliveries.stream, stream),
    eq(deliveries.row_id, row_id),
  );
  return db.select().from(deliveries).where(and(IS_KEPT, isOfRow)).all();
}
