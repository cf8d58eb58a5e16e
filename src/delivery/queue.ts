// Every transition of a delivery. Each write needs a transaction.
import { randomUUID } from "node:crypto";
import type { DeliveryRow } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../support/clock.ts";

/** The Standard Webhooks schedule. */
const RETRY_WAITS_MS = [5 * SECOND, 5 * MINUTE, 30 * MINUTE, 2 * HOUR, 5 * HOUR, 10 * HOUR, 14 * HOUR, 20 * HOUR, DAY];
const GIVE_UP_AFTER_MS = 4 * DAY;
const BATCH = 500;

export type NewDelivery = Pick<
  DeliveryRow,
  "destination" | "stream" | "row_id" | "type" | "location_id" | "subject"
> & { webhook_id?: string | undefined };
type Queued = Pick<DeliveryRow, "id" | "destination" | "subject">;

const PENDING_ON_SUBJECT =
  "FROM deliveries WHERE status = 'pending' AND destination = @destination AND subject = @subject";
/** Ahead of every retry, so that a few payloads which always fail cannot take up the probes of an outage. */
const UNTRIED = 0;
const DUE_UNLESS_BLOCKED = `iif(EXISTS (SELECT 1 ${PENDING_ON_SUBJECT}), NULL, ${UNTRIED})`;

export function enqueue(store: Store, delivery: NewDelivery): Queued {
  const { lastInsertRowid } = store.run(
    `INSERT INTO deliveries (created_at, destination, webhook_id, stream, row_id, type, location_id, subject, status,
                             queued_ms, due_ms)
     VALUES (@stamp, @destination, @webhookId, @stream, @row_id, @type, @location_id, @subject, 'pending',
             @now, ${DUE_UNLESS_BLOCKED})`,
    { ...delivery, webhookId: delivery.webhook_id ?? `msg_${randomUUID()}`, stamp: store.stamp(), now: store.now() },
  );
  store.announce("deliveries");
  return { ...delivery, id: Number(lastInsertRowid) };
}

/** The deliveries that are not waiting for another, soonest first. */
export function soonest(store: Store, destination: string, limit: number): (DeliveryRow & { due_ms: number })[] {
  const sql = "SELECT * FROM deliveries WHERE destination = ? AND due_ms IS NOT NULL ORDER BY due_ms, id LIMIT ?";
  return store.all(sql, destination, limit);
}

/** Ends a delivery, and lets the next one on its subject go. */
export function finish(store: Store, { id, destination, subject }: Queued, error: string | null): void {
  store.run(
    `UPDATE deliveries SET status = iif(@error IS NULL, 'delivered', 'dead'), finished_at = @stamp, due_ms = NULL,
                           last_error = coalesce(@error, last_error)
     WHERE id = @id`,
    { id, error, stamp: store.stamp() },
  );
  const next = `SELECT min(id) ${PENDING_ON_SUBJECT}`;
  store.run(`UPDATE deliveries SET due_ms = ${UNTRIED} WHERE id = (${next}) AND due_ms IS NULL`, {
    destination,
    subject,
  });
}

export function countAttempt(store: Store, { id }: Queued): void {
  store.run("UPDATE deliveries SET attempts = attempts + 1 WHERE id = ?", id);
}

/** Call after `countAttempt`, with the row as it was before. */
export function retryLater(store: Store, delivery: DeliveryRow, error: string): void {
  const waitMs = RETRY_WAITS_MS[delivery.attempts];
  if (waitMs === undefined) finish(store, delivery, error);
  else postpone(store, delivery, error, Math.round(waitMs * (0.9 + 0.2 * Math.random())));
}

/** With no wait, this sends the delivery to the back of the queue, so that the next probe is a different one. */
export function postpone(store: Store, { id }: Queued, error: string, waitMs = 1): void {
  const sql = "UPDATE deliveries SET due_ms = ?, last_error = ? WHERE id = ? AND due_ms IS NOT NULL";
  store.run(sql, store.now() + waitMs, error, id);
}

/** Queues a finished delivery again, under the same webhook-id. */
export function replay(store: Store, { id, destination, subject }: Queued): void {
  store.run(
    `UPDATE deliveries SET status = 'pending', attempts = 0, finished_at = NULL, queued_ms = @now,
                           due_ms = ${DUE_UNLESS_BLOCKED}
     WHERE id = @id AND status <> 'pending'`,
    { id, destination, subject, now: store.now() },
  );
  store.announce("deliveries");
}

/** Brings a destination's retries forward to now. */
export function hurry(store: Store, destination: string): void {
  const sql = "UPDATE deliveries SET due_ms = @now WHERE destination = @destination AND due_ms > @now";
  store.run(sql, { destination, now: store.now() });
}

export function restartRetries(store: Store, destination: string): void {
  const sql = `UPDATE deliveries SET attempts = 0, due_ms = ${UNTRIED} WHERE destination = ? AND due_ms > ${UNTRIED}`;
  store.run(sql, destination);
}

/** Restarts the four days for all that waits for the destination. */
export function renew(store: Store, destination: string): void {
  store.run("UPDATE destinations SET renewed_ms = ? WHERE name = ?", store.now(), destination);
}

/** A worker's step: gives up on one batch of what has waited four days. A disabled or held destination keeps its queue. */
export function expire(store: Store, held: string[]): number {
  const overdue = store.all<DeliveryRow>(
    `SELECT d.* FROM destinations t CROSS JOIN deliveries d ON d.destination = t.name
     WHERE (NOT t.disabled OR t.cursor IS NULL) AND t.renewed_ms <= @cutoff
       AND t.name NOT IN (SELECT value FROM json_each(@held))
       AND d.status = 'pending' AND d.queued_ms <= @cutoff LIMIT ${BATCH}`,
    { cutoff: store.now() - GIVE_UP_AFTER_MS, held: JSON.stringify(held) },
  );
  if (overdue.length === 0) return HOUR;
  store.write(() => {
    for (const delivery of overdue) {
      finish(store, delivery, ["not delivered in four days", delivery.last_error ?? []].flat().join(": "));
    }
    store.announce("deliveries");
  });
  return 0;
}
