// The one module that writes `baselines`. Until a list has been read to its end, what is found in it is history.
import { and, eq } from "drizzle-orm";
import { type Db, given, placeholders, prepared } from "../store/queries.ts";
import { baselines } from "../store/schema.ts";

const select = prepared((db) =>
  db
    .select()
    .from(baselines)
    .where(and(eq(baselines.kind, given("kind")), eq(baselines.key, given("key"))))
    .prepare(),
);
const insert = prepared((db) =>
  db
    .insert(baselines)
    .values(placeholders(baselines, "kind", "key"))
    .onConflictDoNothing()
    .prepare(),
);

export function hasBaseline(store: { db: Db }, kind: string, key = ""): boolean {
  return select(store).get({ kind, key }) !== undefined;
}

export function setBaseline(store: { db: Db }, kind: string, key: string): void {
  insert(store).run({ kind, key });
}

export function clearBaselines({ db }: { db: Db }): void {
  db.delete(baselines).run();
}
