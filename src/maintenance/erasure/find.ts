// Which reviews a `forget` means. The logs and the inbox file are searched too: they hold earlier names, what has only
// just arrived, and all there is with the mirror off.

import { and, eq, like, or, type SQL, sql } from "drizzle-orm";
import type { SQLiteColumn } from "drizzle-orm/sqlite-core";
import type { InboxEvent } from "../../db/files.ts";
import { forgottenIn } from "../../db/forgotten.ts";
import { among, exists } from "../../db/queries.ts";
import { changes, events, reviewResponses, reviews } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { OperatorError } from "../../lib/errors.ts";
import { type JsonObject, objectOf, parseJson } from "../../lib/json.ts";
import { parseWebhook } from "../../provider/events.ts";
import { opaqueIdOf } from "../../provider/ids.ts";
import { isMark, marksOf, siteMarkOf } from "../../provider/scrub.ts";

export class NothingToForget extends OperatorError {}

/** People open the database directly, so a column may hold anything. */
function field(json: SQLiteColumn, path: string): SQL {
  return sql`iif(json_valid(${json}), CAST(${json} ->> ${path} AS TEXT), NULL)`;
}

export const inEvent = (name: string): SQL => field(events.body, `$.data.interaction.${name}`);

/** The same for every letter case and Unicode form of a text. */
export function foldCase(text: string): string {
  // Lower case comes first for ẞ, whose upper case is itself. A Turkish İ leaves its dot behind as a mark of its own.
  return text.normalize("NFKD").toLowerCase().toUpperCase().normalize("NFKD").replaceAll("I\u0307", "I");
}

/** Case, accents, spaces and punctuation make no difference. */
function testForName(wanted: string): (name: unknown) => boolean {
  if (!/[\p{L}\p{N}]/u.test(wanted)) return (name) => typeof name === "string" && name.trim() === wanted;
  const { compare } = new Intl.Collator("en", { sensitivity: "base", ignorePunctuation: true });
  // These are typed as apostrophes, but Unicode does not count them as punctuation.
  const fold = (name: string): string => foldCase(name.replace(/[`´ʻʼ]/g, ""));
  const folded = fold(wanted);
  return (name) => typeof name === "string" && compare(fold(name), folded) === 0;
}

export interface Wanted {
  review?: string | undefined;
  author?: string | undefined;
}

/** A review, as one record or webhook shows it. */
interface Sighting {
  id: string;
  locationId: string | null;
  fields: JsonObject;
}

function sightingIn(bytes: Uint8Array): Sighting | null {
  const { text, type, subject } = parseWebhook(bytes);
  if (!type?.startsWith("interaction.") || !subject.reviewId) return null;
  // A reply shows that its review exists, but its fields are its own.
  const fields = type === "interaction.review" && objectOf(objectOf(parseJson(text ?? "")).data).interaction;
  return { id: subject.reviewId, locationId: subject.locationId, fields: objectOf(fields) };
}

export async function searchInbox(
  eventsAfter: (id: number) => Promise<InboxEvent[]>,
  { review, author }: Wanted,
): Promise<Sighting[]> {
  const isAuthor = author === undefined ? () => false : testForName(author);
  const found: Sighting[] = [];
  for (let batch = await eventsAfter(0); batch.length > 0; batch = await eventsAfter(batch.at(-1)?.id ?? 0)) {
    const sightings = batch.flatMap(({ bytes }) => sightingIn(bytes) ?? []);
    found.push(...sightings.filter(({ id, fields }) => id === review || isAuthor(fields.author_name)));
  }
  return found;
}

/** The reviews' ids, which are none if nothing matches, and the marks that they can be known by. */
export function reviewsMeant(
  store: Store,
  { review = "", author }: Wanted,
  inInbox: Sighting[],
): { ids: string[]; marks: string[] } {
  const stored = author === undefined ? reviewWithId(store, review) : reviewsBy(store, author);
  const named = [...new Set([...stored, ...inInbox.map(({ id }) => id)])];
  if (named.length === 0) return { ids: [], marks: [] };
  const sightings = [...inInbox, ...sightingsOf(store, named)];
  const ids = [...new Set([...named, ...underOtherIds(store, sightings)])];
  return { ids, marks: [...new Set(sightings.flatMap(({ fields, locationId }) => marksOf(fields, locationId)))] };
}

export function nothingToForget({ review, author }: Wanted): NothingToForget {
  return new NothingToForget(
    author === undefined
      ? `no review has the id ${review}: check it, or use --author`
      : "no review has that author, or has it any more: give the whole name as the review shows it, or use --review",
  );
}

function reviewWithId(store: Store, id: string): string[] {
  const reply = store.db.select().from(reviewResponses).where(eq(reviewResponses.id, id)).get();
  if (reply) throw new NothingToForget(`${id} is a reply: to erase it, forget its review, ${reply.review_id}`);
  const isKnown =
    (forgottenIn(store).has(id) && !isMark(id)) ||
    exists(store, reviews, eq(reviews.id, id)) ||
    exists(store, events, and(eq(events.type, "interaction.review"), eq(inEvent("id"), id))) ||
    exists(store, events, eq(inEvent("parent_id"), id));
  return isKnown ? [id] : [];
}

function reviewsBy({ db, sqlite }: Store, author: string): string[] {
  const matches = testForName(author);
  sqlite.function("is_author", (name: unknown) => Number(matches(name)));
  const isAuthor = (name: SQL | SQLiteColumn): SQL => sql`is_author(${name})`;
  const isAuthorIn = (json: SQLiteColumn): SQL => isAuthor(field(json, "$.authorName"));
  return [
    db.select({ id: reviews.id }).from(reviews).where(isAuthor(reviews.author_name)),
    db
      .select({ id: changes.resource_id })
      .from(changes)
      .where(and(like(changes.type, "review.%"), or(isAuthorIn(changes.previous), isAuthorIn(changes.record)))),
    db
      .select({ id: inEvent("id") })
      .from(events)
      .where(and(eq(events.type, "interaction.review"), isAuthor(inEvent("author_name")))),
  ].flatMap((query) => query.all().flatMap(({ id }) => opaqueIdOf(id) ?? []));
}

function sightingsOf({ db }: Store, ids: string[]): Sighting[] {
  const mirrored = db.select().from(reviews).where(among(reviews.id, ids)).all();
  const received = db
    .select({ body: events.body })
    .from(events)
    .where(among(inEvent("id"), ids))
    .all();
  return [
    ...mirrored.map(({ id, location_id, record }) => ({
      id,
      locationId: location_id,
      fields: objectOf(parseJson(record)),
    })),
    ...received.flatMap(({ body }) => sightingIn(Buffer.from(body ?? "")) ?? []),
  ];
}

/** The provider may have given the same review of the site another id. */
function underOtherIds({ db }: Store, sightings: Sighting[]): string[] {
  const withMark = sightings.filter(({ fields }) => siteMarkOf(fields));
  if (withMark.length === 0) return [];
  const marks = new Set(withMark.map(({ fields }) => siteMarkOf(fields)));
  const siteIds = withMark.map(({ fields }) => String(fields.interactionId));
  const alike = db
    .select()
    .from(reviews)
    .where(among(field(reviews.record, "$.interactionId"), siteIds))
    .all();
  return alike.filter(({ record }) => marks.has(siteMarkOf(parseJson(record)))).map(({ id }) => id);
}
