// The database's list of forgotten reviews, and how far each one's erasure has come.

import { eq, isNotNull, sql } from "drizzle-orm";
import { isMark, leadsToForgotten, marksOf } from "../provider/scrub.ts";
import { type Db, exists, perDatabase } from "./queries.ts";
import { type ErasureStage, forgottenReviews, state } from "./schema.ts";
import type { Store } from "./store.ts";

const MARKS = "forgotten_marks";

/** Kept in memory, as every event and every saved review is checked against it. */
const cached = perDatabase((db) => {
  const rows = db.select({ id: forgottenReviews.id }).from(forgottenReviews).all();
  const marks = db.select().from(state).where(eq(state.key, MARKS)).get()?.value ?? "[]";
  return new Set<string>([...rows.map(({ id }) => id), ...JSON.parse(marks)]);
});

/** The ids of the forgotten reviews, and their marks. */
export function forgottenIn(store: { db: Db }): ReadonlySet<string> {
  return cached(store);
}

/** From here on nothing more of these reviews is stored. It takes ids and marks. */
export function rememberForgotten(store: Store, entries: readonly string[]): void {
  const added = entries.filter((entry) => !forgottenIn(store).has(entry));
  if (added.length === 0) return;
  store.write(() => insert(store, added));
  for (const entry of added) cached(store).add(entry);
}

/**
 * Whether a review that has just been read is a forgotten one, under this id or an earlier one. If so, all that it can
 * be known by is remembered. Needs a transaction.
 */
export function recognizeForgotten(store: Store, id: string, review: unknown, locationId?: string | null): boolean {
  const forgotten = cached(store);
  if (forgotten.size === 0 || !(forgotten.has(id) || leadsToForgotten(review, forgotten))) return false;
  const entries = [id, ...marksOf(review, locationId)];
  // The database is asked, and not the list in memory, which keeps what a failed transaction added.
  if (insert(store, entries)) store.announce("forgotten");
  for (const entry of entries) forgotten.add(entry);
  return true;
}

/** Returns whether any was new. */
function insert(store: Store, entries: string[]): boolean {
  const known = store.recall<string[]>(MARKS) ?? [];
  const marks = [...new Set([...known, ...entries.filter(isMark)])];
  let added = marks.length - known.length;
  if (added > 0) store.remember(MARKS, marks);
  for (const id of entries.filter((entry) => !isMark(entry))) {
    const row = { id, forgotten_at: store.stamp(), stage: "remembered" } as const;
    added += store.db.insert(forgottenReviews).values(row).onConflictDoNothing().run().changes;
  }
  return added > 0;
}

/** An earlier version kept part of a hash of each name, which would confirm a guess. The file is then due a rewrite. */
export function dropAuthorHints(store: Store): void {
  const hasHint = isNotNull(forgottenReviews.author_hint);
  if (!exists(store, forgottenReviews, hasHint)) return;
  const stage = sql`iif(${forgottenReviews.stage} = 'remembered', 'remembered', 'scrubbed')`;
  store.write(() => store.db.update(forgottenReviews).set({ author_hint: null, stage }).where(hasHint).run());
}

export function idsAt({ db }: Store, stage: ErasureStage): string[] {
  const rows = db.select().from(forgottenReviews).where(eq(forgottenReviews.stage, stage)).all();
  return rows.map(({ id }) => id);
}

/** A number that rises each time that forgotten reviews are scrubbed from the rows. */
export function scrubbedCount(store: Store): number {
  return forgottenIn(store).size - idsAt(store, "remembered").length;
}

/** Needs a transaction. */
export function advance({ db }: Store, from: ErasureStage, to: ErasureStage): void {
  db.update(forgottenReviews).set({ stage: to }).where(eq(forgottenReviews.stage, from)).run();
}
