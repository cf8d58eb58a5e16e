import { subjectOf } from "../provider/events.ts";
import type { DestinationRow, Stream } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import { messageOf } from "../support/errors.ts";
import { objectOf, parseJson } from "../support/json.ts";
import { type Matcher, TYPE_SQL } from "./filter.ts";
import { enqueue, finish } from "./queue.ts";

const SLICE = 500;
const SLICE_MS = 20;

interface Row {
  id: number;
  type: string;
  location_id: string | null;
}

/** Names the record that a row is about. */
function recordOf(store: Store, stream: Stream, { id, type, location_id }: Row): string {
  const [family] = type.split(".");
  if (stream === "changes") return `${family} ${store.value("SELECT resource_id FROM changes WHERE id = ?", id)}`;
  const body = store.value<string>("SELECT body FROM events WHERE id = ?", id);
  const { reviewId, listingId } = subjectOf(objectOf(parseJson(body ?? "")));
  return `${family} ${reviewId ?? listingId ?? location_id ?? `event ${id}`}`;
}

/**
 * Queues deliveries for one slice of the rows after the cursor, up to the id `through`, and returns the new cursor.
 * Needs a transaction.
 */
export function fanOut(
  store: Store,
  { name: destination, stream, cursor }: DestinationRow,
  matches: Matcher,
  through: number,
): number {
  const deadline = store.clock.monotonic() + SLICE_MS;
  const sql = `SELECT id, ${TYPE_SQL} AS type, location_id FROM ${stream} WHERE id > ? AND id <= ? ORDER BY id LIMIT ${SLICE}`;
  let reached = through;
  for (const row of store.all<Row>(sql, cursor, through)) {
    let failure: string | null = null;
    let isWanted: boolean;
    try {
      isWanted = matches(row.id);
    } catch (error) {
      // It may have been wanted, so it is kept as dead, where it can be seen and replayed.
      isWanted = true;
      failure = `where failed on this row: ${messageOf(error)}`;
    }
    if (isWanted) {
      const { id: row_id, type, location_id } = row;
      const delivery = enqueue(store, {
        destination,
        stream,
        row_id,
        type,
        location_id,
        subject: recordOf(store, stream, row),
      });
      if (failure) finish(store, delivery, failure);
    }
    reached = row.id;
    if (store.clock.monotonic() > deadline) break;
  }
  store.run("UPDATE destinations SET cursor = ? WHERE name = ?", reached, destination);
  return reached;
}
