// What a review and a reply are, where they come from, and how they are saved.

import { and, desc, eq, isNull, ne, sql } from "drizzle-orm";
import * as z from "zod";
import { forgottenIn, recognizeForgotten } from "../../../db/forgotten.ts";
import { type Db, given, lookupBy, prepared } from "../../../db/queries.ts";
import { fieldOf, type ReviewRow, reviewResponses as replies, reviews } from "../../../db/schema.ts";
import { type JsonObject, objectOf, parseJson, textOf } from "../../../lib/json.ts";
import { type Endpoint, PAGE_SIZE, type QueryParameters } from "../../../provider/client.ts";
import { code, fieldsOf, flag, isoTimeOf, list, number, text, textSuchAs } from "../../../provider/fields.ts";
import { locationIdOf, opaqueIdOf } from "../../../provider/ids.ts";
import { BY_CURSOR } from "../../../provider/paging.ts";
import { scrubReply, scrubReview } from "../../../provider/scrub.ts";
import type { Mirror, Origin, Saved } from "../../records/mirror.ts";
import type { Columns, Parsed, Shape } from "../../records/shape.ts";
import { hasBaseline } from "../../sync/sweep-state.ts";

const schema = z.looseObject({
  source: text,
  authorName: text,
  content: text,
  permalink: text,
  rating: number,
  date: text,
  responded: flag,
  responseCount: number,
  totalResponses: number,
  responses: z.array(z.unknown()).nullish(),
});
const replySchema = z.looseObject({ content: text, authorName: text, date: text });
export type Review = z.infer<typeof schema>;

const forgotten = flag.describe("Added by listingsd once `forget` has erased the name and words");
const knownReplyFields = {
  ...replySchema.shape,
  ...fieldsOf(text, "id respondedWith remarks responseStatus"),
  interactionId: text.describe("The id of its review"),
  interactionStatus: textSuchAs("CREATED COMPLETED CONFIRMED FAILED"),
  respondedBy: number,
  editedResponse: flag,
  forgotten,
};
const knownFields = {
  ...schema.shape,
  ...fieldsOf(text, "id interactionId title notes flaggedReason category type"),
  ...fieldsOf(text, "authorAvatar authorUrl photoUrl photoThumbnailUrl"),
  rating: number.describe("Stars, from 1 to 5"),
  canRespond: flag,
  locationId: code,
  responses: list(z.looseObject(knownReplyFields)).describe("Not kept up to date by changes: replies have their own"),
  forgotten,
};

const upperCase = (value: unknown): string | null => textOf(value)?.toUpperCase() ?? null;
const instant = (value: unknown): unknown => isoTimeOf(value) ?? value;

/** A link to a picture may be signed anew on every read. */
const PICTURES = ["authorAvatar", "photoUrl", "photoThumbnailUrl"];

export const REVIEW: Shape<Review> = {
  name: "review",
  table: reviews,
  id: reviews.id,
  location: reviews.location_id,
  schema,
  knownFields,
  idOf: (item) => opaqueIdOf(item.id),
  // Replies log their own changes.
  quiet: new Set(["responses", ...PICTURES]),
  // The fields in the provider's examples of both the rollup and the read by id.
  shared: new Set(
    "id source content authorName rating date category type responded responseCount canRespond".split(" "),
  ),
  meaning: new Map([["date", instant]]),
  date: (record) => record.date,
  columns: (record): Columns<typeof reviews> => ({
    site: record.source ?? null,
    author_name: record.authorName ?? null,
    rating: record.rating && record.rating >= 1 && record.rating <= 5 ? record.rating : null,
    content: record.content ?? null,
    posted_at: isoTimeOf(record.date),
    responded: Number(record.responded ?? (replyCountOf(record) ?? 0) > 0),
    ...(record.permalink && ({ url: record.permalink } satisfies Columns<typeof reviews>)),
  }),
};

export const REPLY: Shape<z.infer<typeof replySchema>> = {
  name: "review_response",
  table: replies,
  id: replies.id,
  location: replies.location_id,
  parent: { name: "review", column: replies.review_id },
  schema: replySchema,
  knownFields: knownReplyFields,
  quiet: new Set(PICTURES),
  idOf: (item) => opaqueIdOf(item.id),
  meaning: new Map([
    ["date", instant],
    ["interactionStatus", upperCase],
    ["responseStatus", upperCase],
  ]),
  date: (record) => record.date,
  columns: (record): Columns<typeof replies> => ({
    author_name: record.authorName ?? null,
    content: record.content ?? null,
    posted_at: isoTimeOf(record.date),
    status: upperCase(record.interactionStatus ?? record.responseStatus),
  }),
};

/** Every review of the account. */
export const ROLLUP: Endpoint<QueryParameters & { order: "NEWEST_FIRST" | "LAST_RESPONDED" }> = {
  dataKey: "rollupInteractions",
  paging: BY_CURSOR,
  pageSize: PAGE_SIZE,
  spellings: [(order: string) => order, (order: string) => JSON.stringify([order])].map(
    (spell) =>
      ({ order, ...filters }) => ["/rollup_interactions", { tag: "all", sortOrder: spell(order), ...filters }],
  ),
};
export const NEWEST_FIRST = { order: "NEWEST_FIRST" } as const;

export const reviewById = lookupBy(reviews, "id");
export const replyById = lookupBy(replies, "id");

const location = prepared((db) =>
  db
    .select({ id: reviews.location_id })
    .from(reviews)
    .where(eq(reviews.id, given("id"))),
);
const ofReview = eq(replies.review_id, given("id"));
const liveReplies = prepared((db) =>
  db
    .select({ id: replies.id, status: replies.status, posted_at: replies.posted_at })
    .from(replies)
    .where(and(ofReview, isNull(replies.deleted_at))),
);
const placeReplies = prepared((db) =>
  db
    .update(replies)
    .set({ location_id: given("locationId") })
    .where(and(ofReview, sql`${replies.location_id} IS NOT ${given("locationId")}`)),
);

const siteId = fieldOf(reviews.record, "interactionId");
const sameAtSite = prepared((db) =>
  db
    .select()
    .from(reviews)
    .where(and(eq(siteId, given("siteId")), ne(reviews.id, given("id"))))
    .orderBy(desc(reviews.seen_ms)),
);

/** A review can come back under a new `id`. These are its other rows, known by the site's own id, the latest first. */
export function copiesOf(store: { db: Db }, { id, site, location_id, record }: ReviewRow): ReviewRow[] {
  const siteId = textOf(objectOf(parseJson(record)).interactionId);
  const found = siteId?.trim() ? sameAtSite(store).all({ id, siteId }) : [];
  return found.filter((other) => other.site === site && other.location_id === location_id);
}

/** A review's title and text. Empty if it has neither. */
export function wordsOf({ title, content }: JsonObject): string {
  return [...new Set([title, content].flatMap((part) => textOf(part)?.trim() || []))].join("\n");
}

export function locationOfReview(store: { db: Db }, id: string): string | null {
  return location(store).get({ id })?.id ?? null;
}

export function repliesTo(
  store: { db: Db },
  id: string,
): { id: string; status: string | null; posted_at: string | null }[] {
  return liveReplies(store).all({ id });
}

/** How many replies the review says it has, or null if it does not say. */
export function replyCountOf(record: Review): number | null {
  return record.responseCount ?? record.totalResponses ?? record.responses?.length ?? null;
}

export function datesIn(records: Parsed<Review>["records"]): string[] {
  return records.flatMap(({ record }) => isoTimeOf(record.date) ?? []);
}

/**
 * Whether a newest-first list is in fact unsorted. In random order about half of the dates are later than the one
 * before, so a few that are out of place do not count.
 */
export function isUnsorted(dates: string[]): boolean {
  const rises = dates.filter((date, index) => date > (dates[index - 1] ?? date)).length;
  return rises > Math.max(1, dates.length / 4);
}

/** Either walk of the rollup can be the one that backfills, as the other's sweep may be off. */
export function isReviewBackfill(store: { db: Db }): boolean {
  return !hasBaseline(store, "all_reviews") && !hasBaseline(store, "recent_reviews");
}

/** `hints` are for what the record does not say itself, as one read by id may not. */
export function saveReview(
  mirror: Mirror,
  id: string,
  whole: Review,
  origin: Origin,
  hints: { location_id?: string | null; url?: string | null } = {},
): Saved {
  const locationId = locationIdOf(whole.locationId) ?? hints.location_id;
  const isForgotten = recognizeForgotten(mirror.store, id, whole, locationId);
  const answer: Review = isForgotten ? scrubReview(whole) : whole;
  // An absent key keeps the stored replies, unless the count says that there are none.
  const record = !answer.responses && replyCountOf(answer) === 0 ? { ...answer, responses: undefined } : answer;
  const context: Columns<typeof reviews> = {};
  if (locationId) context.location_id = locationId;
  if (hints.url && !isForgotten) context.url = hints.url;
  const saved = mirror.save(REVIEW, id, record, origin, context);
  if (locationId && replyCountOf(answer) !== 0) placeReplies(mirror.store).run({ id, locationId });
  return saved;
}

export function saveReplies(
  mirror: Mirror,
  reviewId: string,
  { records }: Parsed<z.infer<typeof replySchema>>,
  origin: Origin,
): void {
  const isForgotten = forgottenIn(mirror.store).has(reviewId);
  const place: Columns<typeof replies> = { review_id: reviewId, location_id: locationOfReview(mirror.store, reviewId) };
  for (const { id, record } of records)
    mirror.save(REPLY, id, isForgotten ? scrubReply(record) : record, origin, place);
}
