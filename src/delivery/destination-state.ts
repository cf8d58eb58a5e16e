// The one module that writes `destinations`. Each write needs a transaction.

import { desc, eq, sql } from "drizzle-orm";
import type { SQLiteUpdateSetSource } from "drizzle-orm/sqlite-core";
import { firstRowAwaitingAlerts } from "../db/alert-queue.ts";
import { given, prepared } from "../db/queries.ts";
import { type DestinationRow, destinations, type RecentAlerts, type Resend, type Stream } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { takesOnlyAlerts } from "./destination.ts";

type StoredSettings = Pick<DestinationRow, "name" | "fingerprint" | "stream" | "filter">;

const IS_NAMED = eq(destinations.name, given("name"));

const byName = prepared((db) => db.select().from(destinations).where(IS_NAMED));
const setCursor = prepared((db) =>
  db
    .update(destinations)
    .set({ cursor: given("cursor") })
    .where(IS_NAMED),
);
const setAlertCursor = prepared((db) =>
  db
    .update(destinations)
    .set({ alert_cursor: given("alert_cursor") })
    .where(IS_NAMED),
);
const setHealth = prepared((db) =>
  db
    .update(destinations)
    .set({
      disabled: given("disabled"),
      failures: given("failures"),
      failing_since_ms: given("failing_since_ms"),
      paused_until_ms: given("paused_until_ms"),
      rates: given("rates"),
      last_error: given("last_error"),
      delivered_at: given("delivered_at"),
    })
    .where(IS_NAMED),
);

function update({ db }: Store, name: string, values: SQLiteUpdateSetSource<typeof destinations>): void {
  db.update(destinations).set(values).where(eq(destinations.name, name)).run();
}

export function destinationRow(store: Store, name: string): DestinationRow | undefined {
  return byName(store).get({ name });
}

export function destinationRows({ db }: Store): DestinationRow[] {
  return db.select().from(destinations).orderBy(destinations.name).all();
}

/** The destinations with this fingerprint. Those that also have this filter come first. */
export function withFingerprint({ db }: Store, fingerprint: string, filter: string): DestinationRow[] {
  return db
    .select()
    .from(destinations)
    .where(eq(destinations.fingerprint, fingerprint))
    .orderBy(desc(eq(destinations.filter, filter)))
    .all();
}

/** The first row of the stream that the alerts or some destination have yet to consider, or infinity. */
export function firstUnconsideredRow(store: Store, stream: Stream): number {
  const following = destinationRows(store).filter(
    (row) => row.stream === stream && !takesOnlyAlerts(JSON.parse(row.filter)),
  );
  const forAlerts = stream === "problems" ? Infinity : firstRowAwaitingAlerts(store, stream);
  return Math.min(forAlerts, ...following.map(({ cursor }) => (cursor ?? Infinity) + 1));
}

/** Stores a destination's settings. It starts after `head`, unless it is already following its stream. */
export function saveSettings({ db }: Store, { name, fingerprint, stream, filter }: StoredSettings, head: number): void {
  db.insert(destinations)
    .values({ name, fingerprint, stream, filter, cursor: head })
    .onConflictDoUpdate({
      target: destinations.name,
      set: { fingerprint, stream, filter, cursor: sql`coalesce(${destinations.cursor}, ${head})` },
    })
    .run();
}

/** With null, the destination stops following its stream. */
export function moveCursor(store: Store, name: string, cursor: number | null): void {
  setCursor(store).run({ name, cursor });
}

/** With null, the destination stops taking alerts. */
export function moveAlertCursor(store: Store, name: string, alert_cursor: number | null): void {
  setAlertCursor(store).run({ name, alert_cursor });
}

export function saveRecentAlerts(store: Store, name: string, recent_alerts: RecentAlerts): void {
  update(store, name, { recent_alerts });
}

/** Stores what attempts have shown: failures, pauses, rates and the last success. */
export function saveHealth(store: Store, row: DestinationRow): void {
  setHealth(store).run(row);
}

/** With null, the resend is over. */
export function saveResend(store: Store, name: string, resend: Resend | null): void {
  update(store, name, { resend });
}

export function clearFailures(store: Store, name: string): void {
  update(store, name, { disabled: 0, failures: 0, failing_since_ms: null, paused_until_ms: null, last_error: null });
}

/** Lets a disabled or paused destination send again. */
export function resume(store: Store, name: string): void {
  update(store, name, { disabled: 0, paused_until_ms: null });
  store.announce(`resumed:${name}`);
}

/** Restarts the four days for all that waits for the destination. */
export function renew(store: Store, name: string): void {
  update(store, name, { renewed_ms: store.now() });
}

export function renameDestination(store: Store, from: string, to: string): void {
  update(store, from, { name: to });
}

// Since when each destination has existed, and has had its present filter. Without that, `explain` would blame today's
// filter for a row that it never saw.

/** A place in each stream: the id of the last row before it. */
type Marks = Record<Stream, number>;

export interface FilterHistory {
  /** Null for a destination that an earlier version added. */
  added: Marks | null;
  filtered: Marks;
}

export function filterHistories(store: Store): Map<string, FilterHistory> {
  return new Map(store.recall<[string, FilterHistory][]>("tenures"));
}

/** Notes that the destination's present filter applies after `marks`. Needs a transaction. */
export function noteFilter(store: Store, name: string, marks: Marks, { isNew }: { isNew: boolean }): void {
  const all = filterHistories(store);
  all.set(name, { added: isNew ? marks : (all.get(name)?.added ?? null), filtered: marks });
  store.remember("tenures", [...all]);
}

/** Needs a transaction. */
export function renameFilterHistory(store: Store, from: string, to: string): void {
  const renamed = [...filterHistories(store)].map(([name, history]) => [name === from ? to : name, history]);
  store.remember("tenures", renamed);
}
