// The one module that writes `changes` and `snapshots`, apart from retention, which removes old rows.

import { and, eq, gte, inArray, isNotNull, like } from "drizzle-orm";
import { DAY, iso } from "../lib/clock.ts";
import { type JsonObject, objectOf, parseJson } from "../lib/json.ts";
import { given, lookupBy, placeholders, prepared } from "./queries.ts";
import { type ChangeRow, changes, type SnapshotRow, snapshots } from "./schema.ts";
import type { Store } from "./store.ts";

const insertChange = prepared((db) =>
  db
    .insert(changes)
    .values(placeholders(changes, "changed_at", "type", "resource_id", "location_id", "source", "record", "previous")),
);

const editsSince = prepared((db) =>
  db
    .select({ previous: changes.previous })
    .from(changes)
    .where(
      and(
        eq(changes.resource_id, given("id")),
        isNotNull(changes.previous),
        eq(changes.type, given("type")),
        gte(changes.changed_at, given("since")),
      ),
    ),
);

/** Returns its id. */
export function appendChange(store: Store, change: Omit<ChangeRow, "id" | "changed_at">): number {
  const { lastInsertRowid } = insertChange(store).run({ ...change, changed_at: store.stamp() });
  store.announce("changes");
  return Number(lastInsertRowid);
}

/** The values that a record's fields have left in the last day: the `previous` of each of its changes. */
export function valuesLeftToday(store: Store, resource: string, id: string): JsonObject[] {
  const edits = editsSince(store).all({ id, type: `${resource}.updated`, since: iso(store.clock.now() - DAY) });
  return edits.map(({ previous }) => objectOf(parseJson(previous ?? "")));
}

type Contents = Pick<ChangeRow, "record" | "previous">;

/** For erasure, which alone may alter a change. Needs a transaction. */
export function rewriteChanges(
  { db }: Store,
  resource: string,
  ids: string[],
  rewrite: (old: Contents) => Contents,
): void {
  const isAbout = and(inArray(changes.resource_id, ids), like(changes.type, `${resource}.%`));
  for (const change of db.select().from(changes).where(isAbout).all())
    db.update(changes).set(rewrite(change)).where(eq(changes.id, change.id)).run();
}

export type Snapshot = Omit<SnapshotRow, "id">;

const insertSnapshot = prepared((db) =>
  db
    .insert(snapshots)
    .values(placeholders(snapshots, "changed_at", "change_id", "type", "resource_id", "location_id", "record")),
);
const findSnapshot = lookupBy(snapshots, "id");

/** Returns its id. */
export function appendSnapshot(store: Store, snapshot: Snapshot): number {
  return Number(insertSnapshot(store).run(snapshot).lastInsertRowid);
}

export function snapshotById(store: Store, id: number): SnapshotRow | undefined {
  return findSnapshot(store).get({ id });
}

/** Presents a snapshot as a change, which is what filters and destinations work on. */
export function asChange({ change_id, ...snapshot }: Snapshot): ChangeRow {
  return { ...snapshot, id: change_id, source: "backfill", previous: null };
}

/** For erasure. Needs a transaction. */
export function rewriteSnapshots(
  { db }: Store,
  resource: string,
  ids: string[],
  rewrite: (record: string) => string,
): void {
  const isAbout = and(inArray(snapshots.resource_id, ids), eq(snapshots.type, `${resource}.created`));
  for (const { id, record } of db.select().from(snapshots).where(isAbout).all())
    db.update(snapshots)
      .set({ record: rewrite(record) })
      .where(eq(snapshots.id, id))
      .run();
}
