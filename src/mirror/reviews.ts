import { locationIdOf } from "../provider/ids.ts";
import { parseReplies, type Reply, type Review, replyCountOf, timeOf } from "../provider/records.ts";
import type { Store } from "../store/store.ts";
import { textOf } from "../support/json.ts";
import type { Mirror, Origin, Saved, Shape } from "./mirror.ts";

const upperCase = (value: unknown): string | null => textOf(value)?.toUpperCase() ?? null;
const instant = (value: unknown): unknown => timeOf(value) ?? value;

const REVIEW: Shape<Review> = {
  resource: "review",
  // Replies log their own changes.
  quiet: new Set(["responses"]),
  // The fields in the provider's examples of both the rollup and the read by id.
  shared: new Set(
    "id source content authorName rating date category type responded responseCount canRespond".split(" "),
  ),
  meaning: new Map([["date", instant]]),
  date: (record) => record.date,
  columns: (record) => ({
    site: record.source ?? null,
    author_name: record.authorName ?? null,
    rating: record.rating && record.rating >= 1 && record.rating <= 5 ? record.rating : null,
    content: record.content ?? null,
    posted_at: timeOf(record.date),
    responded: Number(record.responded ?? (replyCountOf(record) ?? 0) > 0),
    ...(record.permalink && { url: record.permalink }),
  }),
};

const REPLY: Shape<Reply> = {
  resource: "review_response",
  meaning: new Map([
    ["date", instant],
    ["interactionStatus", upperCase],
    ["responseStatus", upperCase],
  ]),
  date: (record) => record.date,
  columns: (record) => ({
    author_name: record.authorName ?? null,
    content: record.content ?? null,
    posted_at: timeOf(record.date),
    status: upperCase(record.interactionStatus ?? record.responseStatus),
  }),
};

/** `hints` are for what the record does not say itself, as one read by id may not. */
export function saveReview(
  mirror: Mirror,
  id: string,
  answer: Review,
  origin: Origin,
  hints: { location_id: string | null; url?: string | null },
): Saved<Review> {
  const { store } = mirror;
  const locationId = locationIdOf(answer.locationId) ?? hints.location_id;
  // An absent key keeps the stored replies, unless the count says that there are none.
  const record = !answer.responses && replyCountOf(answer) === 0 ? { ...answer, responses: undefined } : answer;
  const context = { ...(locationId && { location_id: locationId }), ...(hints.url && { url: hints.url }) };
  const saved = mirror.save(REVIEW, id, record, origin, context);
  if (locationId && replyCountOf(answer) !== 0) {
    const place = "UPDATE review_responses SET location_id = ? WHERE review_id = ? AND location_id IS NOT ?";
    store.run(place, locationId, id, locationId);
  }
  return saved;
}

/** Saves the replies of a review that was read by id. Returns whether they are known to be all of them. */
export function saveReplies(mirror: Mirror, reviewId: string, answer: Review, origin: Origin): boolean {
  const replies = parseReplies(answer.responses ?? []);
  const context = { review_id: reviewId, location_id: locationOfReview(mirror.store, reviewId) };
  mirror.noteUnreadable("review_response", replies);
  for (const { id, record } of replies.records) mirror.save(REPLY, id, record, origin, context);
  const isListed = Array.isArray(answer.responses) || !(replyCountOf(answer) ?? answer.responded);
  return isListed && replies.unreadable.every(({ id }) => id !== null);
}

export function locationOfReview(store: Store, reviewId: string): string | null {
  return store.value("SELECT location_id FROM reviews WHERE id = ?", reviewId);
}

export function repliesTo(store: Store, reviewId: string): { id: string; posted_at: string | null }[] {
  return store.all("SELECT id, posted_at FROM review_responses WHERE review_id = ? AND deleted_at IS NULL", reviewId);
}
