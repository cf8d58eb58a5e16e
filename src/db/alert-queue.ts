// How the mirror and the event log tell the alerts what to look at. Each write needs a transaction.

import { lte, min, sql } from "drizzle-orm";
import { atMost, given, placeholders, prepared } from "./queries.ts";
import { type AlertNote, alertQueue } from "./schema.ts";
import type { Store } from "./store.ts";

const insert = prepared((db) =>
  db.insert(alertQueue).values(placeholders(alertQueue, "resource", "resource_id", "verb", "row_id", "cause")),
);
const oldest = prepared((db) =>
  db
    .select()
    .from(alertQueue)
    .orderBy(alertQueue.id)
    .limit(atMost(given("limit"))),
);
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

/** Why every alert is to be checked against the mirror: an upgrade, a shop that has reopened, or rows that were lost. */
export type Staleness = "history" | "news" | "recovered";

export function stalenessOfAlerts(store: Store): Staleness | null {
  return store.recall("alerts_stale") ?? null;
}

export function markAlertsStale(store: Store, why: Staleness | null): void {
  store.remember("alerts_stale", why);
}

/** For a database that has lost rows. Its alerts are checked against the mirror, and each reader gets a list of them. */
export function markRecovered(store: Store): void {
  markAlertsStale(store, "recovered");
  store.remember("lists_owed", true);
}
