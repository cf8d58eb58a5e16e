// Which reviews a `forget` means. The logs are searched too: they hold earlier names, and all there is with the mirror off.

import { and, eq, like, type SQL, sql } from "drizzle-orm";
import type { SQLiteColumn } from "drizzle-orm/sqlite-core";
import { foldName, forgottenIn, hintOf } from "../../db/forgotten.ts";
import { exists } from "../../db/queries.ts";
import { changes, events, forgottenReviews, reviewResponses, reviews } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { OperatorError } from "../../lib/errors.ts";
import { opaqueIdOf } from "../../provider/ids.ts";

export class NothingToForget extends OperatorError {}

/** People open the database directly, so a column may hold anything. */
function field(json: SQLiteColumn, path: string): SQL {
  return sql`iif(json_valid(${json}), CAST(${json} ->> ${path} AS TEXT), NULL)`;
}

export const inEvent = (name: string): SQL => field(events.body, `$.data.interaction.${name}`);

export function reviewWithId(store: Store, id: string): string[] {
  const reply = store.db.select().from(reviewResponses).where(eq(reviewResponses.id, id)).get();
  if (reply) throw new NothingToForget(`${id} is a reply: to erase it, forget its review, ${reply.review_id}`);
  const isKnown =
    forgottenIn(store).has(id) ||
    exists(store, reviews, eq(reviews.id, id)) ||
    exists(store, events, and(eq(events.type, "interaction.review"), eq(inEvent("id"), id))) ||
    exists(store, events, eq(inEvent("parent_id"), id));
  if (isKnown) return [id];
  throw new NothingToForget(`no review has the id ${id}: check it, or use --author`);
}

export function reviewsBy({ db, sqlite }: Store, author: string): string[] {
  const wanted = foldName(author);
  sqlite.function("is_author", (name: unknown) => Number(typeof name === "string" && foldName(name) === wanted));
  const isAuthor = (name: SQL | SQLiteColumn): SQL => sql`is_author(${name})`;
  const found = [
    db.select({ id: reviews.id }).from(reviews).where(isAuthor(reviews.author_name)),
    db
      .select({ id: changes.resource_id })
      .from(changes)
      .where(and(like(changes.type, "review.%"), isAuthor(field(changes.previous, "$.authorName")))),
    db
      .select({ id: inEvent("id") })
      .from(events)
      .where(and(eq(events.type, "interaction.review"), isAuthor(inEvent("author_name")))),
    db
      .select({ id: forgottenReviews.id })
      .from(forgottenReviews)
      .where(eq(forgottenReviews.author_hint, hintOf(author))),
  ].flatMap((query) => query.all().flatMap(({ id }) => opaqueIdOf(id) ?? []));
  if (found.length > 0) return [...new Set(found)];
  throw new NothingToForget("no review has that author: give the whole name as the review shows it, or use --review");
}
