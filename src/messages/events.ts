import type { EventRow } from "../db/schema.ts";
import { type JsonObject, objectOf, parseJson, textOf } from "../lib/json.ts";
import { capitalised, counted, shorten } from "../lib/text.ts";
import { wordsOf } from "../mirror/resources/reviews/records.ts";
import { siteOf } from "../provider/connections.ts";
import { type EventFamily, type EventType, familyOf, knownType } from "../provider/events.ts";
import { DASHBOARD } from "../provider/ids.ts";
import { byline, type Message, message, stars, words } from "./message.ts";

interface EventFacts {
  type: EventType;
  /** The part of the type after the dot, in words. */
  what: string;
  payload: JsonObject;
  data: JsonObject;
  /** " at <location>", or nothing. */
  at: string;
  isAlert: boolean;
}

const CONNECTION_NEWS: Partial<Record<EventType, string>> = {
  "connection.location_connected": "connected",
  "connection.location_disconnected": "disconnected",
  "connection.reauth_required": "needs signing in again",
  "connection.listing_inaccessible": "listing cannot be reached",
  "connection.google_verification_verified": "verification passed",
  "connection.google_verification_failed": "verification failed",
};
const CONNECTION_ADVICE: Partial<Record<EventType, string>> = {
  "connection.location_disconnected": "If that was not meant, connect it again",
  "connection.reauth_required": "Reconnect the account",
  "connection.listing_inaccessible": "Check the account's access",
  "connection.google_verification_failed": "Look into it",
};
const EDITED_BY = new Map([
  ["user", "This was done by hand."],
  ["api", "This was done by a program."],
  ["bulk_edit", "This was part of a bulk edit."],
]);

/** An event's fields are not validated, so only a scalar is shown. */
function scalar(value: unknown, fallback = "unknown"): string {
  return typeof value === "string" || typeof value === "number" ? String(value) : fallback;
}

const DESCRIBE: Record<EventFamily, (story: EventFacts) => Message> = {
  listing({ payload, data, at, isAlert }) {
    const listing = `${scalar(objectOf(data.site).name, "Directory")} listing`;
    if (isAlert) {
      const lines = [payload.error_message, "Fix it in the Listings dashboard."];
      return message(`${listing} needs attention${at}`, lines, DASHBOARD, true);
    }
    const news = payload.status === "success" ? "is live" : `submission ${words(scalar(payload.status, "changed"))}`;
    return message(`${listing} ${news}${at}`, [payload.error_message], payload.live_link);
  },
  profile({ type, what, data, at }) {
    const fields = [data.changed_fields].flat().flatMap((field) => (textOf(field) ? words(field) : []));
    const lines = [fields.length > 0 && `Changed: ${fields.join(", ")}`, EDITED_BY.get(scalar(data.source))];
    return message(`Profile ${type === "profile.deleted" ? "archived" : what}${at}`, lines);
  },
  connection({ type, data, at, isAlert }) {
    const platform = siteOf(scalar(data.platform, "account"));
    const [news, advice] = [CONNECTION_NEWS[type], CONNECTION_ADVICE[type]];
    if (isAlert)
      return message(
        `${platform} ${news}${at}`,
        [data.reason, `${advice} in the Listings dashboard.`],
        DASHBOARD,
        true,
      );
    if (data.failure_type !== "transient") return message(`${platform} ${news}${at}`, [data.reason]);
    const lines = ["Its status could not be fetched this time. That does not mean that it was refused.", data.reason];
    return message(`${platform} verification could not be checked${at}`, lines);
  },
  interaction({ type, data, at, isAlert }) {
    const { rating, author_name, source, title, content, permalink } = objectOf(data.interaction);
    const who = byline(author_name, source);
    if (type === "interaction.response") return message(`Reply${at}`, [who && `Written${who}`, content], permalink);
    // A webhook rates from 1 to 10.
    const outOfFive = typeof rating === "number" ? Math.ceil(rating / 2) : null;
    return message(
      `${isAlert ? "Bad review" : "Review"}${at}`,
      [stars(outOfFive) + who, wordsOf({ title, content })],
      permalink ?? (isAlert && DASHBOARD),
      isAlert,
    );
  },
  local_post: ({ what, at, isAlert }) =>
    message(`Post ${what}${at}`, [isAlert && "See why in the Listings dashboard."], isAlert && DASHBOARD, isAlert),
  review_analytics({ type, data, at }) {
    const { period, new_reviews_in_period: added, total_reviews: total } = data;
    // An average is of one period alone, and is given as 0 if that period had no review.
    const average = (value: unknown): string | false => typeof value === "number" && value > 0 && value.toFixed(2);
    const [now, before] = [average(data.average_rating), average(data.previous_average_rating)];
    const [title, earlier] = type.includes("daily")
      ? ["The day's", "the day before"]
      : ["The week's", "the week before"];
    const news = typeof added === "number" && (added > 0 ? counted(added, "new review") : "No new reviews");
    return message(`${title} reviews${at}`, [
      news && `${news}${textOf(period) ? ` (${period})` : ""}`,
      now && `Average rating: ${now}${before ? ` (${before} ${earlier})` : ""}`,
      typeof total === "number" && `${counted(total, "review")} in all`,
    ]);
  },
};

export function describeEvent(event: EventRow, place: string | undefined, isAlert: boolean): Message {
  const payload = objectOf(parseJson(event.body ?? ""));
  const data = objectOf(payload.data);
  const at = place ? ` at ${place}` : "";
  const type = knownType(event.type);
  if (type) return DESCRIBE[familyOf(type)]({ type, what: words(type.split(".")[1]), payload, data, at, isAlert });
  if (event.type === null) return message("A webhook that could not be read", [`It is kept as event ${event.id}.`]);

  const scalars = Object.entries(data).filter(([, value]) => scalar(value, ""));
  const lines = scalars.slice(0, 10).map(([field, value]) => `${capitalised(words(field))}: ${scalar(value)}`);
  return message(`${capitalised(words(shorten(event.type, 80)))}${at}`, lines);
}
