// The one module that writes `destinations`. Each write needs a transaction.

import { and, eq, sql } from "drizzle-orm";
import type { SQLiteUpdateSetSource } from "drizzle-orm/sqlite-core";
import { firstRowAwaitingAlerts } from "../db/alert-queue.ts";
import { among, given, placeholders, prepared } from "../db/queries.ts";
import { type DestinationRow, destinations, type Stream } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { takesOnlyAlerts } from "./destination.ts";

type StoredSettings = Pick<DestinationRow, "name" | "fingerprint" | "stream" | "filter" | "filter_history">;

const IS_NAMED = eq(destinations.name, given("name"));

const byName = prepared((db) => db.select().from(destinations).where(IS_NAMED));
const setCursor = prepared((db) =>
  db
    .update(destinations)
    .set({ cursor: given("cursor") })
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

export function updateDestination(
  { db }: Store,
  name: string,
  values: SQLiteUpdateSetSource<typeof destinations>,
): void {
  db.update(destinations).set(values).where(eq(destinations.name, name)).run();
}

export function destinationRow(store: Store, name: string): DestinationRow | undefined {
  return byName(store).get({ name });
}

const everyRow = prepared((db) => db.select().from(destinations).orderBy(destinations.name));

/** All of them, unless `names` are given. */
export function destinationRows(store: Store, names?: string[]): DestinationRow[] {
  if (!names) return everyRow(store).all();
  return store.db.select().from(destinations).where(among(destinations.name, names)).orderBy(destinations.name).all();
}

/** The first row of the stream that the alerts or some destination have yet to consider, or infinity. */
export function firstUnconsideredRow(store: Store, stream: Stream): number {
  const following = destinationRows(store).filter(
    (row) => row.stream === stream && !takesOnlyAlerts(JSON.parse(row.filter)),
  );
  const forAlerts = stream === "problems" ? Infinity : firstRowAwaitingAlerts(store, stream);
  return Math.min(forAlerts, ...following.map(({ cursor }) => (cursor ?? Infinity) + 1));
}

const setSettings = prepared((db) => {
  const settings = placeholders(destinations, "name", "fingerprint", "stream", "filter", "filter_history");
  return db
    .insert(destinations)
    .values({ ...settings, cursor: given("head") })
    .onConflictDoUpdate({
      target: destinations.name,
      set: { ...settings, cursor: sql`coalesce(${destinations.cursor}, ${given("head")})` },
    });
});

/** Stores a destination's settings. It starts after `head`, unless it is already following its stream. */
export function saveSettings(store: Store, settings: StoredSettings, head: number): void {
  setSettings(store).run({ ...settings, filter_history: JSON.stringify(settings.filter_history), head });
}

/** With null, the destination stops following its stream. */
export function moveCursor(store: Store, name: string, cursor: number | null): void {
  setCursor(store).run({ name, cursor });
}

const setCatchingUp = prepared((db) =>
  db
    .update(destinations)
    .set({
      is_catching_up: 1,
      alerts_since_ms: sql`max(coalesce(${destinations.alerts_since_ms}, 0), ${given("sinceMs")})`,
    })
    .where(and(IS_NAMED, eq(destinations.is_catching_up, 0))),
);

/** What opens or gets worse from `sinceMs` on is news to it. One that is catching up already keeps its earlier time. */
export function startCatchingUp(store: Store, name: string, sinceMs: number): void {
  setCatchingUp(store).run({ name, sinceMs });
}

export function endCatchingUp({ db }: Store, names: string[]): void {
  db.update(destinations).set({ is_catching_up: 0 }).where(among(destinations.name, names)).run();
}

/** Stores what attempts have shown: failures, pauses, rates and the last success. */
export function saveHealth(store: Store, row: DestinationRow): void {
  setHealth(store).run(row);
}

export function clearFailures(store: Store, name: string): void {
  updateDestination(store, name, {
    disabled: 0,
    failures: 0,
    failing_since_ms: null,
    paused_until_ms: null,
    last_error: null,
  });
}

/** Lets a disabled or paused destination send again. */
export function resume(store: Store, name: string): void {
  updateDestination(store, name, { disabled: 0, paused_until_ms: null });
  store.announce(`resumed:${name}`);
}

/** Restarts the four days for all that waits for the destination. */
export function renew(store: Store, name: string): void {
  updateDestination(store, name, { renewed_ms: store.now() });
}
