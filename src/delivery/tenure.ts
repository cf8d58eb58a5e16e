// Since when each destination has existed, and has had its present filter. Without that, `explain` would blame today's
// filter for a row that it never saw.
import type { Stream } from "../store/schema.ts";
import type { Store } from "../store/store.ts";

/** A place in each stream: the id of the last row before it. */
type Marks = Record<Stream, number>;

export interface Tenure {
  /** Null for a destination that an earlier version added. */
  added: Marks | null;
  filtered: Marks;
}

export function tenures(store: Store): Map<string, Tenure> {
  return new Map(store.recall<[string, Tenure][]>("tenures"));
}

/** Notes that the destination's present filter applies after `marks`. Needs a transaction. */
export function noteFilter(store: Store, name: string, marks: Marks, { isNew }: { isNew: boolean }): void {
  const all = tenures(store);
  all.set(name, { added: isNew ? marks : (all.get(name)?.added ?? null), filtered: marks });
  store.remember("tenures", [...all]);
}

/** Needs a transaction. */
export function renameTenure(store: Store, from: string, to: string): void {
  const renamed = [...tenures(store)].map(([name, tenure]) => [name === from ? to : name, tenure]);
  store.remember("tenures", renamed);
}
