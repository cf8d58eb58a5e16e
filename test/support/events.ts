let serial = 0;

/** A review event that is different every time. */
export function reviewEvent({ id = `review-${++serial}`, location = "7001", content = "Fine." } = {}) {
  const interaction = { id, content, rating: 8, author_name: "Early Riser", source: "maps.google.com" };
  return {
    event: "interaction.review",
    timestamp: "2026-03-02T10:00:00Z",
    location_id: location,
    data: { interaction },
  };
}

export function submissionEvent(status, site = 180) {
  return { event: "listing.submission", status, data: { business_id: 7001, site: { id: site, name: "Bing" } } };
}

export const HANDSHAKE = { event: "endpoint.verification", nonce: "0f1e2d3c", timestamp: "2026-08-25T14:32:10Z" };

export const STORED_IDS = "SELECT body ->> '$.data.interaction.id' FROM events ORDER BY id";
