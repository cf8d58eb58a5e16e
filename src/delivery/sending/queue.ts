// The one module that writes `deliveries`: every transition of a delivery. Each write needs a transaction.

import {
  and,
  eq,
  exists,
  gt,
  inArray,
  isNotNull,
  isNull,
  like,
  lte,
  min,
  ne,
  not,
  or,
  type SQL,
  sql,
} from "drizzle-orm";
import { atMost, COUNT_LIMIT, type Db, given, prepared } from "../../db/queries.ts";
import { type DeliveryRow, deliveries, destinations } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../lib/clock.ts";
import type { Missed } from "../channels/channel.ts";
import { dropUntold, markTold, oweAgain } from "../telling/tellings.ts";
import { IS_KEPT, IS_PENDING, longestWaiting, type Queued, UNTRIED, WAITING_COLUMNS, type Waiting } from "./waiting.ts";

/** The Standard Webhooks schedule. */
const RETRY_WAITS_MS = [5 * SECOND, 5 * MINUTE, 30 * MINUTE, 2 * HOUR, 5 * HOUR, 10 * HOUR, 14 * HOUR, 20 * HOUR, DAY];
const GIVE_UP_AFTER_MS = 4 * DAY;
const BATCH = 500;

export const WHERE_FAILED = "where failed on this row";
export const NOT_BUILT = "the message could not be built";

export type NewDelivery = Pick<
  DeliveryRow,
  "destination" | "stream" | "row_id" | "type" | "location_id" | "subject"
> & { webhook_id?: string | undefined; isRoutine?: boolean; address?: string };

/** Alerts go ahead of reports and routine changes. */
const UNTRIED_ALERT = -1;

const HAS_ID = eq(deliveries.id, given("id"));
const IS_PENDING_ON_SUBJECT = and(
  IS_PENDING,
  eq(deliveries.destination, given("destination")),
  eq(deliveries.subject, given("subject")),
);

function dueUnlessBlocked(db: Db): SQL {
  const earlier = db.select({ id: deliveries.id }).from(deliveries).where(IS_PENDING_ON_SUBJECT);
  return sql`iif(${exists(earlier)}, NULL, iif(${given("stream")} = 'alerts', ${UNTRIED_ALERT}, ${UNTRIED}))`;
}

const insertPending = prepared((db) =>
  db.insert(deliveries).values({
    created_at: given("stamp"),
    destination: given("destination"),
    webhook_id: given("webhook_id"),
    stream: given("stream"),
    row_id: given("row_id"),
    type: given("type"),
    location_id: given("location_id"),
    subject: given("subject"),
    is_routine: given("is_routine"),
    address: given("address"),
    status: "pending",
    queued_ms: given("now"),
    due_ms: dueUnlessBlocked(db),
  }),
);
const setFinished = prepared((db) =>
  db
    .update(deliveries)
    .set({
      status: given("status"),
      finished_at: given("stamp"),
      due_ms: null,
      last_error: sql`coalesce(${given("error")}, ${deliveries.last_error})`,
    })
    .where(HAS_ID),
);
const releaseNext = prepared((db) => {
  const next = db
    .select({ id: min(deliveries.id) })
    .from(deliveries)
    .where(IS_PENDING_ON_SUBJECT);
  return db
    .update(deliveries)
    .set({ due_ms: UNTRIED })
    .where(and(eq(deliveries.id, next), isNull(deliveries.due_ms)));
});
const addAttempt = prepared((db) =>
  db
    .update(deliveries)
    .set({ attempts: sql`${deliveries.attempts} + 1` })
    .where(HAS_ID),
);
const setDue = prepared((db) =>
  db
    .update(deliveries)
    .set({ due_ms: given("dueMs"), last_error: sql`coalesce(${given("error")}, ${deliveries.last_error})` })
    .where(and(HAS_ID, isNotNull(deliveries.due_ms))),
);
const setPendingAgain = prepared((db) =>
  db
    .update(deliveries)
    .set({ status: "pending", attempts: 0, finished_at: null, queued_ms: given("now"), due_ms: dueUnlessBlocked(db) })
    .where(and(HAS_ID, not(IS_PENDING))),
);

export function wakeSender(store: Store, destination: string): void {
  store.announce(`due:${destination}`);
}

export function enqueue(store: Store, delivery: NewDelivery): Queued {
  const webhook_id = delivery.webhook_id ?? `msg_${store.random.uuid()}`;
  const { lastInsertRowid } = insertPending(store).run({
    ...delivery,
    webhook_id,
    address: delivery.address ?? null,
    is_routine: Number(delivery.isRoutine === true),
    stamp: store.stamp(),
    now: store.now(),
  });
  store.announce("deliveries");
  wakeSender(store, delivery.destination);
  return { ...delivery, id: Number(lastInsertRowid) };
}

/** Keeps a delivery for an address that it has missed. The copy has a subject of its own, and so holds up nobody else. */
export function keepFor(store: Store, address: string, delivery: Waiting): void {
  enqueue(store, {
    ...delivery,
    address,
    subject: `${delivery.subject} ${address}`,
    isRoutine: delivery.is_routine === 1,
  });
}

/** Puts off all that is kept for one address. */
export function putOff(store: Store, destination: string, { address, error, waitMs }: Missed): void {
  store.db
    .update(deliveries)
    .set({
      last_error: error,
      due_ms: sql`iif(${deliveries.due_ms} IS NULL, NULL, ${Math.ceil(store.now() + waitMs)})`,
    })
    .where(and(IS_KEPT, eq(deliveries.destination, destination), eq(deliveries.address, address)))
    .run();
}

/** Whether its fate is the destination's telling of an alert. A copy for one address comes after that. */
function isTelling({ stream, address }: Queued): boolean {
  return stream === "alerts" && !address;
}

/** Ends a delivery, and lets the next one on its subject go. If it dies, its alert is owed again after `retryMs`. */
export function finish(store: Store, delivery: Queued, error: string | null, retryMs = DAY): void {
  const { id, destination, subject } = delivery;
  const status = error === null ? "delivered" : "dead";
  setFinished(store).run({ id, status, error, stamp: store.stamp() });
  releaseNext(store).run({ destination, subject });
  if (!isTelling(delivery)) return;
  if (error === null) markTold(store, delivery);
  else oweAgain(store, delivery, retryMs);
}

/** Takes back a delivery that its reader should no longer get. */
export function withdraw(store: Store, delivery: Queued): void {
  store.db.delete(deliveries).where(eq(deliveries.id, delivery.id)).run();
  releaseNext(store).run(delivery);
  if (isTelling(delivery)) oweAgain(store, delivery, 0);
}

/** For erasure. Takes back every report that could still be sent or replayed. It works on a file of any format. */
export function withdrawReports({ db }: Store): Pick<Queued, "destination" | "type" | "row_id">[] {
  return db
    .delete(deliveries)
    .where(and(ne(deliveries.status, "delivered").inlineParams(), eq(deliveries.stream, "reports")))
    .returning({ destination: deliveries.destination, type: deliveries.type, row_id: deliveries.row_id })
    .all();
}

export function withdrawAll(store: Store, destination: string): void {
  for (const delivery of longestWaiting(store, destination, COUNT_LIMIT)) withdraw(store, delivery);
  dropUntold(store, destination);
}

export function countAttempt(store: Store, { id }: Queued): void {
  addAttempt(store).run({ id });
}

/** Call after `countAttempt`, with the row as it was before. When the schedule ends it dies, unless given `thenMs`. */
export function retryLater(store: Store, delivery: Waiting, error: string, thenMs?: number): void {
  const waitMs = RETRY_WAITS_MS[delivery.attempts] ?? thenMs;
  if (waitMs === undefined) finish(store, delivery, error);
  else postpone(store, delivery, error, Math.round(waitMs * (0.9 + 0.2 * store.random.next())));
}

/** With no wait, this sends the delivery to the back of the queue, so that the next probe is a different one. */
export function postpone(store: Store, { id }: Queued, error: string | null, waitMs = 1): void {
  setDue(store).run({ id, dueMs: store.now() + waitMs, error });
}

/** Queues a finished delivery again, under the same webhook-id. */
export function replay(store: Store, delivery: Queued): void {
  const { id, destination, subject, stream } = delivery;
  setPendingAgain(store).run({ id, destination, subject, stream, now: store.now() });
  if (isTelling(delivery)) oweAgain(store, delivery, null);
  wakeSender(store, destination);
}

const setDueNow = prepared((db) =>
  db
    .update(deliveries)
    .set({ due_ms: given("now") })
    .where(and(eq(deliveries.destination, given("destination")), gt(deliveries.due_ms, given("now")))),
);

/** Brings a destination's retries forward to now. */
export function hurry(store: Store, destination: string): void {
  setDueNow(store).run({ destination, now: store.now() });
  wakeSender(store, destination);
}

export function restartRetries(store: Store, destination: string): void {
  store.db
    .update(deliveries)
    .set({ attempts: 0, due_ms: UNTRIED })
    .where(and(eq(deliveries.destination, destination), gt(deliveries.due_ms, UNTRIED)))
    .run();
}

/** Gives a renamed destination its deliveries, finished ones too. */
export function readdress({ db }: Store, from: string, to: string): void {
  db.update(deliveries).set({ destination: to }).where(eq(deliveries.destination, from)).run();
}

/** A delivery holds no copy of what it sends, but SQLite's complaint about an owner's `where` can quote the row. */
export function scrubErrors({ db }: Store, subjects: string[]): void {
  db.update(deliveries)
    .set({ last_error: WHERE_FAILED })
    .where(and(like(deliveries.last_error, `%${WHERE_FAILED}%`), inArray(deliveries.subject, subjects)))
    .run();
}

/** For a salvaged database. A delivery waits for the one before it on its subject, which may have been lost. */
export function releaseBlocked({ db }: Store): void {
  const firstOnEachSubject = db
    .select({ id: min(deliveries.id) })
    .from(deliveries)
    .where(IS_PENDING)
    .groupBy(deliveries.destination, deliveries.subject);
  db.update(deliveries)
    .set({ due_ms: UNTRIED })
    .where(and(isNull(deliveries.due_ms), inArray(deliveries.id, firstOnEachSubject)))
    .run();
}

// A cross join keeps destinations as the outer loop, so that a queue which is kept is never scanned.
const overdueBatch = prepared((db) =>
  db
    .select({ ...WAITING_COLUMNS, last_error: deliveries.last_error })
    .from(destinations)
    .crossJoin(deliveries)
    .where(
      and(
        eq(deliveries.destination, destinations.name),
        or(eq(destinations.disabled, 0), isNull(destinations.cursor)),
        lte(destinations.renewed_ms, given("cutoff")),
        sql`${destinations.name} NOT IN (SELECT value FROM json_each(${given("held")}))`,
        IS_PENDING,
        lte(deliveries.queued_ms, given("cutoff")),
        // Nothing would owe an address its copy again.
        or(isNull(deliveries.address), isNull(destinations.cursor)),
        sql`${deliveries.last_error} GLOB ${`${NOT_BUILT}*`} IS NOT TRUE`,
      ),
    )
    .limit(atMost(BATCH)),
);

/** A worker's step: gives up on one batch of what has waited four days. A disabled or held destination keeps its queue. */
export function expire(store: Store, held: string[]): number {
  // Nothing was tried while the service was stopped, so a long stop must not use up the four days.
  const cutoff = store.steadyTime.runningAgo(GIVE_UP_AFTER_MS);
  const overdue = overdueBatch(store).all({ cutoff, held: JSON.stringify(held) });
  if (overdue.length === 0) return HOUR;
  store.write(() => {
    for (const delivery of overdue) {
      // Nobody refused it, so an alert goes back in the queue at once, to be there when its reader is.
      finish(store, delivery, ["not delivered in four days", delivery.last_error ?? []].flat().join(": "), 0);
      wakeSender(store, delivery.destination);
    }
  });
  return 0;
}
