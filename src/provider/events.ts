// The provider's webhooks: their types, and which records each one is about.

import { isUtf8 } from "node:buffer";
import { isObject, type JsonObject, nestsTooDeeply, objectOf, parseJson, textOf } from "../lib/json.ts";
import { listingId, locationIdOf, opaqueIdOf, siteIdOf } from "./ids.ts";

export const HANDSHAKE = "endpoint.verification";

export const EVENT_TYPES = [
  "listing.submission",
  "profile.created",
  "profile.updated",
  "profile.deleted",
  "connection.location_connected",
  "connection.location_disconnected",
  "connection.reauth_required",
  "connection.listing_inaccessible",
  "connection.google_verification_verified",
  "connection.google_verification_failed",
  "interaction.review",
  "interaction.response",
  "local_post.created",
  "local_post.published",
  "local_post.rejected",
  "local_post.deleted",
  "review_analytics.daily_snapshot",
  "review_analytics.weekly_snapshot",
] as const;

export type EventType = (typeof EVENT_TYPES)[number];
export type EventFamily = "listing" | "profile" | "connection" | "interaction" | "local_post" | "review_analytics";

const KNOWN_TYPES = new Map<string, EventType>([
  ...EVENT_TYPES.map((type) => [type, type] as const),
  ["analytics.daily_snapshot", "review_analytics.daily_snapshot"],
  ["analytics.weekly_snapshot", "review_analytics.weekly_snapshot"],
]);

/** Every event type, including the provider's alternative spellings. */
export const KNOWN_EVENT_NAMES = [...KNOWN_TYPES.keys()];

/** The event's usual name, or null if it is not one that listingsd acts on. */
export function knownType(type: string | null): EventType | null {
  return KNOWN_TYPES.get(type ?? "") ?? null;
}

export function familyOf(type: EventType): EventFamily {
  return type.slice(0, type.indexOf(".")) as EventFamily;
}

/** What an event points at. Nothing else in it is trusted: only a REST read says what is true. */
export interface EventSubject {
  locationId: string | null;
  listingId: string | null;
  reviewId: string | null;
  replyId: string | null;
  /** The link to the record, which a read by id may not give. */
  url: string | null;
  accountId: string | null;
  /** Null unless it is a Facebook recommendation, which has no stars. */
  recommends: boolean | null;
}

export function subjectOf(payload: JsonObject): EventSubject {
  const data = objectOf(payload.data);
  const interaction = objectOf(data.interaction);
  const isSubmission = payload.event === "listing.submission";
  const isReply = payload.event === "interaction.response";
  const locationId = isSubmission
    ? (locationIdOf(data.business_id) ?? locationIdOf(data.location_id) ?? locationIdOf(data.v4_business_id))
    : locationIdOf(payload.location_id);
  const siteId = isSubmission ? siteIdOf(objectOf(data.site).id) : null;
  // A webhook rates from 1 to 10, and gives a recommendation 10 or 2.
  const { category, rating } = interaction;
  const isRecommendation =
    !isReply && /^recommendation$/i.test(textOf(category) ?? "") && typeof rating === "number" && rating >= 1;
  return {
    recommends: isRecommendation ? rating > 4 : null,
    locationId,
    listingId: locationId && siteId && listingId(locationId, siteId),
    reviewId: opaqueIdOf(isReply ? interaction.parent_id : interaction.id),
    replyId: isReply ? opaqueIdOf(interaction.id) : null,
    url: textOf(interaction.permalink),
    accountId: opaqueIdOf(data.connected_account_id),
  };
}

export interface Webhook {
  /** The JSON text, less any byte-order mark. Null if the bytes are not JSON, or nest too deeply to be used. */
  text: string | null;
  /** Null unless the body is an object with an `event` string. */
  type: string | null;
  subject: EventSubject;
}

const utf8 = new TextDecoder();

/** Makes what it can of any bytes, and never throws. */
export function parseWebhook(bytes: Uint8Array): Webhook {
  const text = isUtf8(bytes) ? utf8.decode(bytes) : "";
  const payload = parseJson(text);
  if (payload === undefined || nestsTooDeeply(payload)) return { text: null, type: null, subject: subjectOf({}) };
  if (!isObject(payload) || typeof payload.event !== "string") return { text, type: null, subject: subjectOf({}) };
  return { text, type: payload.event, subject: subjectOf(payload) };
}

/** The challenge, if the body is a handshake. An ordinary event is told apart without being parsed. */
export function nonceOf(bytes: Buffer): string | null {
  if (!bytes.includes(HANDSHAKE)) return null;
  const { event, nonce } = objectOf(parseJson(utf8.decode(bytes)));
  return event === HANDSHAKE ? textOf(nonce) : null;
}
