// The database's list of forgotten reviews, and how far each one's erasure has come.

import { hash } from "node:crypto";
import { eq } from "drizzle-orm";
import { type Db, perDatabase } from "./queries.ts";
import { type ErasureStage, forgottenReviews, reviews } from "./schema.ts";
import type { Store } from "./store.ts";

/** Kept in memory, as every event and every saved review is checked against it. */
const cachedIds = perDatabase((db) => {
  const rows = db.select({ id: forgottenReviews.id }).from(forgottenReviews).all();
  return new Set(rows.map(({ id }) => id));
});

export function forgottenIn(store: { db: Db }): ReadonlySet<string> {
  return cachedIds(store);
}

/** The same for every letter case, Unicode form and spacing of one name. */
export function foldName(name: string): string {
  // Lower case comes first for ẞ, whose upper case is itself. A Turkish İ leaves its dot behind as a mark of its own.
  const upper = name.normalize("NFKD").toLowerCase().toUpperCase().normalize("NFKD");
  return upper.replaceAll("I\u0307", "I").replace(/\s+/g, " ").trim();
}

/** Two bytes are enough to tell a repeated `forget --author` from a typing mistake, and too few to give a name away. */
export function hintOf(name: string): string {
  return hash("sha256", foldName(name)).slice(0, 4);
}

/** From here on nothing more of these reviews is stored. `author` is the name that they were found by. */
export function rememberForgotten(store: Store, ids: readonly string[], author?: string): void {
  const added = ids.filter((id) => !forgottenIn(store).has(id));
  if (added.length === 0) return;
  store.write(() => {
    for (const id of added) {
      const name = author ?? store.db.select().from(reviews).where(eq(reviews.id, id)).get()?.author_name;
      store.db
        .insert(forgottenReviews)
        .values({ id, forgotten_at: store.stamp(), stage: "remembered", author_hint: name ? hintOf(name) : null })
        .run();
    }
  });
  for (const id of added) cachedIds(store).add(id);
}

export function idsAt({ db }: Store, stage: ErasureStage): string[] {
  const rows = db.select().from(forgottenReviews).where(eq(forgottenReviews.stage, stage)).all();
  return rows.map(({ id }) => id);
}

/** How many forgotten reviews have been scrubbed from the rows. It rises with each erasure. */
export function scrubbedCount(store: Store): number {
  return forgottenIn(store).size - idsAt(store, "remembered").length;
}

/** Needs a transaction. */
export function advance({ db }: Store, from: ErasureStage, to: ErasureStage): void {
  db.update(forgottenReviews).set({ stage: to }).where(eq(forgottenReviews.stage, from)).run();
}
