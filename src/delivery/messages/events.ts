import { type EventFamily, type EventType, familyOf, knownType } from "../../provider/events.ts";
import type { EventRow } from "../../store/schema.ts";
import { type JsonObject, objectOf, parseJson, textOf } from "../../support/json.ts";
import { shorten } from "../../support/text.ts";
import { type Message, message, sentence, stars, words } from "./message.ts";

interface Facts {
  type: EventType;
  /** The part of the type after the dot, in words. */
  what: string;
  payload: JsonObject;
  data: JsonObject;
  /** " at <location>", or nothing. */
  at: string;
}

const CONNECTION_NEWS: Partial<Record<EventType, { news: string; advice?: string }>> = {
  "connection.location_connected": { news: "connected" },
  "connection.location_disconnected": { news: "disconnected", advice: "If that was not meant, connect it again" },
  "connection.reauth_required": { news: "needs signing in again", advice: "Reconnect the account" },
  "connection.listing_inaccessible": { news: "listing cannot be reached", advice: "Check the account's access" },
  "connection.google_verification_verified": { news: "verification passed" },
  "connection.google_verification_failed": { news: "verification failed", advice: "Start the verification again" },
};

/** An event's fields are not validated, so only a scalar is shown. */
function scalar(value: unknown, fallback = "unknown"): string {
  return typeof value === "string" || typeof value === "number" ? String(value) : fallback;
}

const DESCRIBE: Record<EventFamily, (facts: Facts) => Message> = {
  listing({ payload, data, at }) {
    const title = `${scalar(objectOf(data.site).name, "Directory")} listing${at}: ${scalar(payload.status)}`;
    return message(title, [payload.error_message], payload.live_link, payload.status !== "success");
  },
  profile({ type, what, data, at }) {
    const fields = [data.changed_fields].flat().flatMap((field) => (textOf(field) ? words(field) : []));
    const lines = [fields.length > 0 && `Changed: ${fields.join(", ")}`, `Made by: ${words(scalar(data.source))}`];
    return message(`Profile ${type === "profile.deleted" ? "archived" : what}${at}`, lines);
  },
  connection({ type, data, at }) {
    const { news, advice } = CONNECTION_NEWS[type] ?? {};
    const lines = [data.reason, advice && `${advice} in the Listings dashboard.`];
    return message(`${sentence(scalar(data.platform, "account"))} ${news}${at}`, lines, null, advice !== undefined);
  },
  interaction({ type, data, at }) {
    const { rating, author_name, source, content, permalink } = objectOf(data.interaction);
    const who = `by ${scalar(author_name, "someone")} on ${scalar(source, "an unknown site")}`;
    if (type === "interaction.response") return message(`Reply${at}`, [sentence(who), content], permalink);
    // A webhook rates from 1 to 10.
    const outOfFive = typeof rating === "number" ? Math.ceil(rating / 2) : null;
    return message(
      `Review${at}`,
      [`${stars(outOfFive)} ${who}`, content],
      permalink,
      outOfFive !== null && outOfFive <= 2,
    );
  },
  local_post({ type, what, at }) {
    const isRejected = type === "local_post.rejected";
    return message(`Post ${what}${at}`, [isRejected && "See why in the Listings dashboard."], null, isRejected);
  },
  review_analytics({ what, data, at }) {
    const average = (value: unknown): string => (typeof value === "number" ? value.toFixed(2) : "unknown");
    return message(`${sentence(what)} of reviews${at}`, [
      `${scalar(data.new_reviews_in_period)} new for ${scalar(data.period)}, ${scalar(data.total_reviews)} in all`,
      `Average rating: ${average(data.previous_average_rating)} → ${average(data.average_rating)}`,
    ]);
  },
};

export function describeEvent(event: EventRow, place: string): Message {
  const payload = objectOf(parseJson(event.body ?? ""));
  const data = objectOf(payload.data);
  const at = place ? ` at ${place}` : "";
  const type = knownType(event.type);
  if (type) return DESCRIBE[familyOf(type)]({ type, what: words(type.split(".")[1]), payload, data, at });
  if (event.type === null) return message("A webhook that could not be read", [`It is kept as event ${event.id}.`]);

  const scalars = Object.entries(data).filter(([, value]) => scalar(value, ""));
  const lines = scalars.slice(0, 10).map(([field, value]) => `${sentence(words(field))}: ${scalar(value)}`);
  return message(`${sentence(words(shorten(event.type, 80)))}${at}`, lines);
}
