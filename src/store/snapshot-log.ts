// The one module that writes `snapshots`, apart from retention, which removes old rows.
import { and, eq, inArray } from "drizzle-orm";
import { given, placeholders, prepared } from "./queries.ts";
import { type ChangeRow, type SnapshotRow, snapshots } from "./schema.ts";
import type { Store } from "./store.ts";

export type Snapshot = Omit<SnapshotRow, "id">;

const insert = prepared((db) =>
  db
    .insert(snapshots)
    .values(placeholders(snapshots, "changed_at", "change_id", "type", "resource_id", "location_id", "record"))
    .prepare(),
);
const byId = prepared((db) =>
  db
    .select()
    .from(snapshots)
    .where(eq(snapshots.id, given("id")))
    .prepare(),
);

/** Returns its id. */
export function appendSnapshot(store: Store, snapshot: Snapshot): number {
  return Number(insert(store).run(snapshot).lastInsertRowid);
}

export function snapshotById(store: Store, id: number): SnapshotRow | undefined {
  return byId(store).get({ id });
}

/** The change that filters and destinations take a snapshot for. */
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
