import { hash } from "node:crypto";
import { and, eq, gt, lte, sql } from "drizzle-orm";
import { appendSnapshot, type Snapshot } from "../../db/change-log.ts";
import { LOG_TABLES } from "../../db/logs.ts";
import { given, perDatabase, prepared } from "../../db/queries.ts";
import { changes, type DestinationRow, events, type Stream } from "../../db/schema.ts";
import type { Store, WorkerTools } from "../../db/store.ts";
import { MINUTE } from "../../lib/clock.ts";
import { isDamage, isLocked, messageOf } from "../../lib/errors.ts";
import { objectOf, parseJson } from "../../lib/json.ts";
import type { Pulse } from "../../lib/threads.ts";
import { isUrgentEvent } from "../../messages/lookups.ts";
import { subjectOf } from "../../provider/events.ts";
import { type Destination, takesOnlyAlerts } from "../destination.ts";
import { moveCursor } from "../destination-state.ts";
import { enqueue, finish, type NewDelivery, WHERE_FAILED } from "../sending/queue.ts";
import type { Shop } from "../shops.ts";
import { hasAnyOf, type Matcher, shopsOfRow, typeIn, whereFault } from "./filter.ts";

const BATCH = 500;

interface Row {
  id: number;
  type: string;
  location_id: string | null;
  /** Looked up when it is first needed. */
  shops?: Shop[] | undefined;
}

const rowsAfter = perDatabase((db) => {
  const prepare = (stream: Stream) => {
    const table = LOG_TABLES[stream];
    const location_id = "location_id" in table ? table.location_id : sql<null>`NULL`;
    return db
      .select({ id: table.id, type: typeIn(stream), location_id })
      .from(table)
      .where(and(gt(table.id, given("cursor")), lte(table.id, given("through"))))
      .orderBy(table.id)
      .limit(BATCH)
      .prepare();
  };
  return { events: prepare("events"), changes: prepare("changes"), problems: prepare("problems") };
});
const resourceOfChange = prepared((db) =>
  db
    .select({ id: changes.resource_id })
    .from(changes)
    .where(eq(changes.id, given("id"))),
);
const bodyAndToken = prepared((db) =>
  db
    .select({ body: events.body, token: events.token })
    .from(events)
    .where(eq(events.id, given("id"))),
);

/** A destination, and the last row of its stream that it has considered. */
export interface Follower {
  name: string;
  stream: Stream;
  cursor: number;

  /** The rows after this id must wait, because a resend goes ahead of them. */
  waitsAfter?: number | undefined;
}

/** Null for a destination that follows no stream, or takes only alerts. */
export function followerOf({ name, stream, cursor, filter, resend }: DestinationRow): Follower | null {
  if (stream === "none" || cursor === null || takesOnlyAlerts(JSON.parse(filter))) return null;
  return { name, stream, cursor, waitsAfter: resend?.heads[stream] };
}

/** With a destination for each shop nearly every row is another shop's, so those that stand together share one look. */
export type Batches = Map<string, Row[]>;

/** The rows of one batch that a destination wants, and the last row that was considered. */
export interface Chosen {
  rows: (Row & { failure: string | null })[];
  reached: number;
}

/**
 * Tries the filter on one batch of the rows after the cursor, up to the id `through`. It writes nothing, so that an
 * owner's slow `where` need not hold the write lock. Throws if the filter fails whatever the row.
 */
export function choose(
  { store, pulse }: { store: Store; pulse: Pulse },
  { name, stream, cursor, locations }: Follower & Pick<Destination, "locations">,
  matches: Matcher,
  through: number,
  batches: Batches = new Map(),
): Chosen {
  const key = `${stream} ${cursor} ${through}`;
  const batch: Row[] = batches.get(key) ?? rowsAfter(store)[stream].all({ cursor, through });
  batches.set(key, batch);
  const reached = batch[BATCH - 1]?.id ?? through;
  const task = whereTask(name);
  const rows = batch.flatMap((row): Chosen["rows"] => {
    if (locations) row.shops ??= shopsOfRow(store, stream, row.id);
    if (locations && !hasAnyOf({ locations }, row.shops)) return [];
    try {
      return pulse.during(task, () => matches(row.id)) ? [{ ...row, failure: null }] : [];
    } catch (error) {
      // No row has this id, so a filter that fails on it too is broken, as when a table that it uses has gone.
      matches(0);
      // It may have been wanted, so it is kept as dead, where it can be seen and replayed.
      return [{ ...row, failure: whereFailure(error) }];
    }
  });
  return { rows, reached };
}

/** What the thread is said to be doing while it tries a destination's filter. */
export function whereTask(name: string): string {
  return `the where of destination "${name}"`;
}

export const RETRY_WHERE_MS = MINUTE;

/** Runs work that tries a destination's filter. If its `where` cannot be run, this gives null, and notes why in `faults`. */
export function unlessWhereFails<Result>(
  { pulse, log }: WorkerTools,
  faults: Map<string, string>,
  destination: Destination,
  work: () => Result,
): Result | null {
  faults.delete(destination.name);
  try {
    return pulse.during(whereTask(destination.name), work);
  } catch (error) {
    if (isDamage(error) || isLocked(error)) throw error;
    const fault = whereFault(destination, error);
    faults.set(destination.name, fault);
    log.error(`${fault}. It is held until that is mended`);
    return null;
  }
}

/** The error of a delivery that is dead because `where` failed on its row. */
export function whereFailure(error: unknown): string {
  return `${WHERE_FAILED}: ${messageOf(error)}`;
}

/** Queues the chosen rows, and moves the cursor past them. Needs a transaction. */
export function fanOut(store: Store, follower: Follower, { rows, reached }: Chosen): void {
  queueRows(store, follower, rows);
  moveCursor(store, follower.name, reached);
}

/** Needs a transaction. A row that `isResent` gets a new `webhook-id`, or its reader would take it for a repeat. */
export function queueRows(
  store: Store,
  follower: Pick<Follower, "name" | "stream">,
  rows: Chosen["rows"],
  { isResent = false } = {},
): void {
  const { name: destination, stream } = follower;
  for (const row of rows) {
    const { id: row_id, type, location_id, failure } = row;
    const { subject, webhook_id } = identify(store, destination, stream, row);
    const isRoutine = stream === "changes" || (stream === "events" && !isUrgentEvent(store, row_id));
    const queued = { destination, stream, row_id, type, location_id, subject, isRoutine };
    const delivery = enqueue(store, isResent ? queued : { ...queued, webhook_id });
    if (failure) finish(store, delivery, failure);
  }
}

/** Needs a transaction. */
export function queueSnapshot(store: Store, destination: string, snapshot: Snapshot, failure?: string): void {
  const { type, location_id, resource_id } = snapshot;
  const row_id = appendSnapshot(store, snapshot);
  // With the subject that the record's changes have, those wait behind it.
  const subject = `${type.split(".")[0]} ${resource_id}`;
  const delivery = enqueue(store, {
    destination,
    stream: "snapshots",
    row_id,
    type,
    location_id,
    subject,
    isRoutine: true,
  });
  if (failure) finish(store, delivery, failure);
}

/** Names the record that a row is about. An event also fixes its `webhook-id`, which is then the same after a refill. */
function identify(
  store: Store,
  destination: string,
  stream: Stream,
  { id, type, location_id }: Row,
): Pick<NewDelivery, "subject" | "webhook_id"> {
  const [family] = type.split(".");
  // Problems are few, and are read as one story.
  if (stream === "problems") return { subject: "problems" };
  if (stream === "changes") return { subject: `${family} ${resourceOfChange(store).get({ id })?.id}` };
  const event = bodyAndToken(store).get({ id });
  const { reviewId, listingId } = subjectOf(objectOf(parseJson(event?.body ?? "")));
  return {
    subject: `${family} ${reviewId ?? listingId ?? location_id ?? `event ${id}`}`,
    webhook_id: event?.token ? `msg_${hash("sha256", `${event.token} ${destination}`).slice(0, 32)}` : undefined,
  };
}
