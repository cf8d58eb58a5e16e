// What is left of a forgotten review. Only the fields listed here stay, so one that the provider adds cannot keep a name.

import { hash } from "node:crypto";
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

/**
 * A list of what is forgotten holds reviews' ids, and marks by which a review is known when its id is not given. A mark
 * has a space in it, which no id has.
 */
export function isMark(entry: string): boolean {
  return entry.includes(" ");
}

/** Stays the same if the provider gives the review a new id. The site's own id could lead to the reviewer, so it is hashed. */
export function siteMarkOf(review: unknown): string | null {
  const { source, interactionId } = objectOf(review);
  if (typeof interactionId !== "string" || !interactionId.trim()) return null;
  return `site ${hash("sha256", `${source} ${interactionId}`).slice(0, 16)}`;
}

const shopMarkOf = (locationId: string): string => `shop ${locationId}`;

export function marksOf(review: unknown, locationId: string | null | undefined): string[] {
  return [siteMarkOf(review), locationId && shopMarkOf(locationId)].flatMap((mark) => mark || []);
}

/** Whether its `interactionId` leads to a forgotten review, whatever its own id is. */
export function leadsToForgotten(interaction: unknown, forgotten: ReadonlySet<string>): boolean {
  const entries = [siteMarkOf(interaction), opaqueIdOf(objectOf(interaction).interactionId)];
  return entries.some((entry) => entry !== null && forgotten.has(entry));
}

/** What to keep of a webhook's body. If it is about no forgotten review, that is the very same bytes. */
export function scrubEvent(bytes: Uint8Array, forgotten: ReadonlySet<string>): Uint8Array {
  if (forgotten.size === 0) return bytes;
  const { text, type, subject } = parseWebhook(bytes);
  const known = knownType(type);
  if (known && familyOf(known) !== "interaction") return bytes;
  const payload = objectOf(parseJson(text ?? ""));
  const { interaction } = objectOf(payload.data);

  function isAboutForgotten(): boolean {
    if (leadsToForgotten(interaction, forgotten)) return true;
    if (known && subject.reviewId) return forgotten.has(subject.reviewId);
    if (mentions(bytes, forgotten)) return true;
    // A reply that names no review may answer any of its shop's, and often greets the reviewer by name.
    return known === "interaction.response" && (!subject.locationId || forgotten.has(shopMarkOf(subject.locationId)));
  }
  if (!isAboutForgotten()) return bytes;
  if (text === null) return Buffer.from("forgotten");
  const data = { interaction: { ...only(INTERACTION_FIELDS, interaction), ...MARK } };
  return Buffer.from(JSON.stringify({ ...only(ENVELOPE_FIELDS, payload), data }));
}

/** A body that is cut short, or of an unknown type, may name the review anywhere. */
function mentions(bytes: Uint8Array, ids: ReadonlySet<string>): boolean {
  const pieces = Buffer.from(bytes).toString("latin1").split('"');
  return pieces.some((piece) => ids.has(opaqueIdOf(piece) ?? ""));
}
