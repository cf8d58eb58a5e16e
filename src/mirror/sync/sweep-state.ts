// The one module that writes `sweeps` and `baselines`.

import { eq } from "drizzle-orm";
import { type Db, given, lookupBy, placeholders, prepared, preparedWrite } from "../../db/queries.ts";
import { baselines, type SweepRow, sweeps } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import type { Position } from "../../provider/paging.ts";

const all = prepared((db) => db.select().from(sweeps));
const upsert = preparedWrite(sweeps, (db, assigned) => {
  const row = { name: given("name"), ...assigned };
  return db.insert(sweeps).values(row).onConflictDoUpdate({ target: sweeps.name, set: row });
});
const update = preparedWrite(sweeps, (db, assigned) =>
  db
    .update(sweeps)
    .set(assigned)
    .where(eq(sweeps.name, given("name"))),
);

export function loadSweeps(store: Store): Partial<Record<string, SweepRow>> {
  const rows = all(store).all();
  return Object.fromEntries(rows.map((row) => [row.name, row]));
}

/** Creates the row if this is the sweep's first mention. */
export function updateSweep(store: Store, name: string, fields: Partial<SweepRow> = {}): void {
  upsert(store, fields, { name });
}

/** Records how far the sweep's walk has come. */
export function notePage(store: Store, name: string, pages: number, { total, seen }: Position): void {
  const expected_pages = total && seen ? Math.max(pages, Math.ceil((total * pages) / seen)) : null;
  update(store, { pages, expected_pages }, { name });
}

/** Makes every sweep due now, for a mirror that is out of date. */
export function wantEverySweep(store: Store): void {
  store.db.update(sweeps).set({ wanted_ms: 0, phase: "idle" }).run();
}

/** Each sweep's next run is then its first. */
export function forgetSweeps(store: Store): void {
  store.db.delete(sweeps).run();
}

// A list gets a baseline once it has been read to its end. Until then, what is found in it is history and not news.

const findBaseline = lookupBy(baselines, "kind", "key");
const insertBaseline = prepared((db) =>
  db
    .insert(baselines)
    .values(placeholders(baselines, "kind", "key"))
    .onConflictDoNothing(),
);

export function hasBaseline(store: { db: Db }, kind: string, key = ""): boolean {
  return findBaseline(store).get({ kind, key }) !== undefined;
}

export function setBaseline(store: { db: Db }, kind: string, key: string): void {
  insertBaseline(store).run({ kind, key });
}

export function clearBaselines({ db }: { db: Db }): void {
  db.delete(baselines).run();
}
