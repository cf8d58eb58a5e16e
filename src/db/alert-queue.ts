// How the mirror and the event log tell the alerts what to look at. Each write needs a transaction.

import { lte, min, sql } from "drizzle-orm";
import { given, placeholders, prepared } from "./queries.ts";
import { type AlertNote, alertQueue } from "./schema.ts";
import type { Store } from "./store.ts";

const insert = prepared((db) =>
  db
    .insert(alertQueue)
    .values(placeholders(alertQueue, "resource", "resource_id", "verb", "row_id", "cause", "seen_before_ms")),
);
const oldest = prepared((db) => db.select().from(alertQueue).orderBy(alertQueue.id).limit(sql.placeholder("limit")));
const removeThrough = prepared((db) => db.delete(alertQueue).where(lte(alertQueue.id, given("id"))));
const firstRow = prepared((db) =>
  db
    .select({ id: min(alertQueue.row_id) })
    .from(alertQueue)
    .where(sql`(${alertQueue.resource} = 'event') = (${given("stream")} = 'events')`),
);

export function noteForAlerts(store: Store, note: Omit<AlertNote, "id">): void {
  insert(store).run(note);
  store.announce("alert_queue");
}

export function oldestNotes(store: Store, limit: number): AlertNote[] {
  return oldest(store).all({ limit });
}

export function dropNotesThrough(store: Store, id: number): void {
  removeThrough(store).run({ id });
}

/** The first change or event that the alerts have yet to take into account, or infinity. */
export function firstRowAwaitingAlerts(store: Store, stream: "changes" | "events"): number {
  return firstRow(store).get({ stream })?.id ?? Number.POSITIVE_INFINITY;
}

/** For a database that has lost rows. Every alert is worked out again, and what is read back is no history. */
export function markRecovered(store: Store): void {
  store.remember("alerts_stale", "news");
  store.remember("rereading", true);
}
