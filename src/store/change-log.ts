// The one module that writes `changes`.
import { lte } from "drizzle-orm";
import { placeholders, prepared } from "./queries.ts";
import { type ChangeRow, changes } from "./schema.ts";
import type { Store } from "./store.ts";

const insert = prepared((db) =>
  db
    .insert(changes)
    .values(placeholders(changes, "changed_at", "type", "resource_id", "location_id", "source", "record", "previous"))
    .prepare(),
);

export function appendChange(store: Store, change: Omit<ChangeRow, "id" | "changed_at">): void {
  insert(store).run({ ...change, changed_at: store.stamp() });
  store.announce("changes");
}

export function deleteChangesThrough({ db }: Store, id: number): void {
  db.delete(changes).where(lte(changes.id, id)).run();
}
