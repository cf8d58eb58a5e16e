// Webhook bodies, as the provider builds them.

import { iso } from "../../lib/clock.ts";
import type { JsonObject } from "../../lib/json.ts";
import { type EventFamily, type EventType, familyOf, HANDSHAKE } from "../../provider/events.ts";
import { encodeId } from "../../provider/ids.ts";
import { ACCOUNT_ID, newReply, newReview, SITES, type SimReply, type SimReview, type Site } from "./bakery.ts";
import type { Random } from "./random.ts";

export type Payload = JsonObject & { event: string };

const toTheSecond = (now: number): string => iso(now).replace(/\.\d+/, "");

export function envelope(event: EventType, now: number, location: number, data: JsonObject = {}): Payload {
  return { event, timestamp: toTheSecond(now), account_id: ACCOUNT_ID, location_id: String(location), data };
}

export function submission(location: number, site: Site, error: string | null, link: string | null): Payload {
  const encoded = encodeId("Location", location);
  return {
    event: "listing.submission",
    ...(error ? { status: "incomplete", error_message: error } : { status: "success", live_link: link }),
    data: { business_id: location, v4_business_id: encoded, location_id: encoded, site },
  };
}

export function interaction(now: number, review: SimReview, reply?: SimReply): Payload {
  const { id, content, authorName, date } = reply ?? review;
  return envelope(reply ? "interaction.response" : "interaction.review", now, review.locationId, {
    interaction: {
      id,
      type: reply ? "Response" : "Review",
      content,
      rating: reply ? null : review.rating * 2,
      author_name: authorName,
      author_avatar: null,
      date,
      source: review.source,
      parent_id: reply ? review.id : null,
      title: null,
      permalink: review.permalink,
      category: "Review",
    },
  });
}

export function handshake(now: number, random: Random): Payload & { nonce: string } {
  return { event: HANDSHAKE, nonce: random.uuid().replaceAll("-", ""), timestamp: toTheSecond(now) };
}

/** A believable event of any type, about records that exist nowhere. */
export function sample(type: EventType, now: number, location: number, random: Random): Payload {
  const review = newReview(random, location, iso(now), 1);
  const reply = newReply(random.uuid(), "We are sorry. The next one is on us.", iso(now));
  const isVerification = type.includes("verification");
  const samples: Record<EventFamily, () => Payload> = {
    listing: () => submission(location, SITES[2], null, `https://${SITES[2].url}/${location}`),
    profile: () =>
      envelope(type, now, location, {
        source: "user",
        ...(type === "profile.updated" && { changed_fields: ["phone"] }),
      }),
    connection: () =>
      envelope(type, now, location, {
        platform: "google",
        connected_account_id: isVerification ? null : random.uuid(),
        ...(type.endsWith("failed") && { failure_type: "rejected" }),
        ...(/required|inaccessible|failed/.test(type) && { reason: "Google no longer accepts this sign-in." }),
      }),
    interaction: () => interaction(now, review, type === "interaction.response" ? reply : undefined),
    // Their data is not documented, so none is made up.
    local_post: () => envelope(type, now, location),
    review_analytics: () =>
      envelope(type, now, location, {
        period: iso(now).slice(0, 10),
        granularity: type.includes("daily") ? "daily" : "weekly",
        total_reviews: 212,
        new_reviews_in_period: 3,
        average_rating: 4.31,
        previous_average_rating: 4.35,
      }),
  };
  return samples[familyOf(type)]();
}
