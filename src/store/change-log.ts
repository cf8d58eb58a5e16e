// The one module that writes `changes`, apart from retention, which removes old rows.
import { and, eq, inArray, like } from "drizzle-orm";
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
