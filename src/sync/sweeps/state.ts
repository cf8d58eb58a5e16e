// A run goes idle, walking (pages of a list), queueing (reads by id or by location), reading (until they are done).
import { SWEEP_NAMES, type SweepName, type SweepRow } from "../../store/schema.ts";
import type { Store } from "../../store/store.ts";

export type Sweeps = Record<SweepName, SweepRow>;

export function createSweeps(store: Store): void {
  for (const name of SWEEP_NAMES) store.run("INSERT OR IGNORE INTO sweeps (name) VALUES (?)", name);
}

export function loadSweeps(store: Store): Sweeps {
  return Object.fromEntries(store.all<SweepRow>("SELECT * FROM sweeps").map((row) => [row.name, row])) as Sweeps;
}

export function updateSweep(store: Store, name: SweepName, fields: Partial<SweepRow>): void {
  const assignments = Object.keys(fields).map((field) => `${field} = @${field}`);
  store.run(`UPDATE sweeps SET ${assignments.join(", ")} WHERE name = @name`, { ...fields, name });
}

/** Whether the sweep has been through its whole family once, so that what it finds now is news. */
export function isBackfilled(store: Store, name: SweepName): boolean {
  return store.value("SELECT backfilled FROM sweeps WHERE name = ?", name) === 1;
}

/** Either review sweep can be the one that backfills, as the other may be off. */
export function isReviewBackfill(store: Store): boolean {
  return !isBackfilled(store, "reviews_full") && !isBackfilled(store, "reviews");
}
