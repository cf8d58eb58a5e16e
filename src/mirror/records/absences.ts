// The one module that writes `absences`, the records that may have been deleted. An absence is "suspected" when one
// read lacks the record, and "confirmed" when a second does. Seeing the record again clears it.

import { and, count, eq, inArray, isNull, lt, type SQL, sql } from "drizzle-orm";
import { given, is, placeholders, prepared } from "../../db/queries.ts";
import { type AbsenceRow, absences, type Source } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { SECOND } from "../../lib/clock.ts";
import { type Shape, sightingsOf } from "./shape.ts";

/** Outlasts the provider's 60-second debounce, and the lag of its search index. */
export const SECOND_LOOK_MS = 65 * SECOND;
const SLICE = 200;

const ofRecord = and(eq(absences.resource, given("resource")), eq(absences.id, given("id")));
const atLocation = sql`${absences.location_id} = coalesce(${given("location_id")}, ${absences.location_id})`;
const clear = prepared((db) => db.delete(absences).where(and(ofRecord, atLocation)));
const suspect = prepared((db) =>
  db
    .insert(absences)
    .values({ ...placeholders(absences, "resource", "id", "location_id", "source", "since_ms"), state: "suspected" })
    .onConflictDoUpdate({ target: [absences.resource, absences.id, absences.location_id], set: { id: given("id") } })
    .returning(),
);
const confirmSuspected = prepared((db) =>
  db
    .update(absences)
    .set({ state: sql`iif(${eq(absences.state, "suspected")}, 'confirmed', ${absences.state})` })
    .where(and(ofRecord, atLocation)),
);
const heldByResource = prepared((db) =>
  db
    .select({ resource: absences.resource, count: count() })
    .from(absences)
    .where(is(absences.state, "held"))
    .groupBy(absences.resource),
);
const firstToSettle = prepared((db) =>
  db
    .select()
    .from(absences)
    .where(inArray(absences.state, ["allowed", "confirmed"]).inlineParams()),
);

/** A query for the live records that `among` picks out, and that no read has shown since `startedMs`. */
export function unseen(shape: Shape, among?: SQL): Suspecting {
  const { table, id, location } = sightingsOf(shape);
  const query = prepared((db) =>
    db
      .select({ id, location_id: location && location !== id ? sql`coalesce(${location}, '')` : sql`''` })
      .from(table)
      .where(and(among, isNull(table.deleted_at), lt(table.seen_ms, given("startedMs")))),
  );
  return (store, values, source) =>
    query(store)
      .all(values)
      .map((row) => suspect(store).get({ ...row, resource: shape.name, source, since_ms: store.now() }));
}

/** Suspects the records that a complete read should have shown, and returns their absences. */
type Suspecting = (
  store: Store,
  values: { startedMs: number } & Record<string, unknown>,
  source: Source,
) => AbsenceRow[];

/**
 * Confirms an absence, because a second read lacks the record too. One that is held for the operator stays held.
 * Returns false if no earlier read had lacked the record.
 */
export function confirm(store: Store, resource: string, id: string, locationId: string | null = null): boolean {
  return confirmSuspected(store).run({ resource, id, location_id: locationId }).changes > 0;
}

/** Confirms what an earlier read lacked too. Returns when to read again to be sure of the rest, or null. */
export function confirmBySecondLook(
  { store, secondLookMs }: { store: Store; secondLookMs: number },
  missing: AbsenceRow[],
  startedMs: number,
): number | null {
  let lookAgainMs: number | null = null;
  for (const { resource, id, location_id, state, since_ms } of missing) {
    const sureMs = since_ms + secondLookMs;
    if (sureMs <= startedMs) confirm(store, resource, id, location_id);
    else if (state === "suspected") lookAgainMs = Math.max(lookAgainMs ?? 0, sureMs);
  }
  return lookAgainMs;
}

export function clearAbsence(store: Store, { name }: Shape, id: string, locationId: string | null = null): void {
  clear(store).run({ resource: name, id, location_id: locationId });
}

export function nextToSettle(store: Store): AbsenceRow | undefined {
  return firstToSettle(store).get();
}

function sliceLike(store: Store, { state, resource, location_id }: AbsenceRow): SQL {
  const isAlike = and(
    eq(absences.state, state),
    eq(absences.resource, resource),
    eq(absences.location_id, location_id),
  );
  return inArray(sql`rowid`, store.db.select({ rowid: sql`rowid` }).from(absences).where(isAlike).limit(SLICE));
}

/** Holds a slice of the absences that have this one's state, resource and location. */
export function holdLike(store: Store, absence: AbsenceRow): void {
  store.db.update(absences).set({ state: "held" }).where(sliceLike(store, absence)).run();
}

/** Removes and returns a slice of the absences that have this one's state, resource and location. */
export function takeLike(store: Store, absence: AbsenceRow): AbsenceRow[] {
  return store.db.delete(absences).where(sliceLike(store, absence)).returning().all();
}

export function heldDeletions(store: Store): { resource: string; count: number }[] {
  return heldByResource(store).all();
}

/** Releases the held deletions, and returns how many. */
export function allowHeldDeletions(store: Store): number {
  store.announce("reads");
  return store.db.update(absences).set({ state: "allowed" }).where(eq(absences.state, "held")).run().changes;
}

/** Has every live record of these shapes deleted, as history and not as news. Returns how many there are. */
export function allowDeletingAll(store: Store, shapes: readonly Shape[]): number {
  store.db.delete(absences).run();
  const count = shapes.reduce(
    (sum, shape) => sum + unseen(shape)(store, { startedMs: Infinity }, "backfill").length,
    0,
  );
  store.db.update(absences).set({ state: "allowed" }).run();
  return count;
}
