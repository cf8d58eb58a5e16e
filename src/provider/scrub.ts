// What is left of a forgotten review. Only the fields listed here stay, so one that the provider adds cannot keep a name.
import { type JsonObject, objectOf, parseJson } from "../lib/json.ts";
import { familyOf, knownType, parseWebhook } from "./events.ts";
import { opaqueIdOf } from "./ids.ts";

const COMMON = ["id", "date", "source", "type", "category", "rating"];
const REVIEW_FIELDS = [...COMMON, "locationId", "responded", "canRespond", "responseCount", "totalResponses"];
/**
 * A reply's `interactionId` is its review's id, and is kept. A review's is the review site's own id, which could
 * identify the reviewer.
 */
const REPLY_FIELDS = [...COMMON, "interactionId", "interactionStatus", "responseStatus", "editedResponse"];
const ENVELOPE_FIELDS = ["event", "timestamp", "account_id", "agency_account_id", "location_id"];
const INTERACTION_FIELDS = [...COMMON, "parent_id", "interaction_status"];

/** Tells a consumer why the rest is missing. */
const MARK = { forgotten: true };

/** An object in the place of a plain value could hold anything, so it goes too. */
function only(fields: readonly string[], value: unknown): JsonObject {
  const isPlain = (member: unknown): boolean => member === null || typeof member !== "object";
  return Object.fromEntries(
    Object.entries(objectOf(value)).filter(([name, member]) => fields.includes(name) && isPlain(member)),
  );
}

export function scrubReply(reply: unknown): JsonObject {
  return { ...only(REPLY_FIELDS, reply), ...MARK };
}

export function scrubReview(review: unknown): JsonObject {
  const { responses } = objectOf(review);
  const replies = Array.isArray(responses) && { responses: responses.map(scrubReply) };
  return { ...only(REVIEW_FIELDS, review), ...replies, ...MARK };
}

/** For a change's `previous`, which names only the fields that changed. */
export function scrubPrevious(previous: unknown): JsonObject {
  return only(
    [...REVIEW_FIELDS, ...Object.keys(MARK), "interactionStatus", "responseStatus", "editedResponse"],
    previous,
  );
}

/** What to keep of a webhook's body. If it is about no forgotten review, that is the very same bytes. */
export function scrubEvent(bytes: Uint8Array, forgotten: ReadonlySet<string>): Uint8Array {
  if (forgotten.size === 0) return bytes;
  const { text, type, subject } = parseWebhook(bytes);
  const known = knownType(type);
  if (known && familyOf(known) !== "interaction") return bytes;
  const isAbout = known && subject.reviewId ? forgotten.has(subject.reviewId) : mentions(bytes, forgotten);
  if (!isAbout) return bytes;
  if (text === null) return Buffer.from("forgotten");
  const payload = objectOf(parseJson(text));
  const interaction = { ...only(INTERACTION_FIELDS, objectOf(payload.data).interaction), ...MARK };
  return Buffer.from(JSON.stringify({ ...only(ENVELOPE_FIELDS, payload), data: { interaction } }));
}

/** A body that is cut short, or of an unknown type, may name the review anywhere. */
function mentions(bytes: Uint8Array, ids: ReadonlySet<string>): boolean {
  const pieces = Buffer.from(bytes).toString("latin1").split('"');
  return pieces.some((piece) => ids.has(opaqueIdOf(piece) ?? ""));
}
