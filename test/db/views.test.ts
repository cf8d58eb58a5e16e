import { expect, it, onTestFinished } from "vitest";
import { openBlank } from "../../src/db/open.ts";
import { DAY, HOUR, iso } from "../../src/lib/clock.ts";

/** Two shops that are open, one that is archived and one that is deleted. The views go by the real clock. */
function mirror() {
  const db = openBlank();
  onTestFinished(() => db.close());
  let made = 0;
  function insert(table, columns) {
    const row = { id: `${table}-${++made}`, synced_at: "", seen_ms: 0, record: "{}", ...columns };
    const names = Object.keys(row);
    db.prepare(`INSERT INTO ${table} (${names}) VALUES (${names.map((name) => `@${name}`)})`).run(row);
    return row.id;
  }
  insert("locations", { id: "1", name: "Harbor", store_id: "KC-1", city: "Portland", archived: 0 });
  insert("locations", { id: "2", name: "Mill", archived: 0 });
  insert("locations", { id: "3", archived: 1 });
  insert("locations", { id: "4", archived: 0, deleted_at: "2026" });
  return {
    review: (at, rating, more = {}) =>
      insert("reviews", { location_id: "1", posted_at: iso(at), rating, responded: 0, ...more }),
    reply: (review_id, at, more = {}) => insert("review_responses", { review_id, posted_at: iso(at), ...more }),
    all: (query) => db.prepare(query).all(),
  };
}

const HARBOR = { location_id: "1", location_name: "Harbor", store_id: "KC-1", city: "Portland" };
const LEFT_OUT = [{ deleted_at: "2026" }, { location_id: "3" }, { location_id: "4" }];

it("gives the hours to each review's first reply that stands", () => {
  const { review, reply, all } = mirror();
  const at = Date.parse("2026-01-31T22:00:00Z");
  const [twice, retried] = [review(at, 1), review(at, 5)];
  reply(twice, at + 30 * HOUR);
  reply(twice, at + 2.5 * HOUR);
  reply(retried, at + HOUR, { status: "FAILED" });
  reply(retried, at + 2 * HOUR, { deleted_at: "2026" });
  reply(retried, at + 2 * DAY);
  review(at, 3);
  for (const more of LEFT_OUT) reply(review(at, 1, more), at + HOUR);
  expect(all("SELECT id, replied_at, hours FROM review_response_times ORDER BY hours")).toEqual([
    { id: twice, replied_at: "2026-02-01T00:30:00.000Z", hours: 2.5 },
    { id: retried, replied_at: "2026-02-02T22:00:00.000Z", hours: 48 },
  ]);
});

it("sets each shop's last seven days beside the seven before", () => {
  const { review, all } = mirror();
  const now = Date.now();
  review(now - HOUR, 5, { responded: 1 });
  review(now - DAY, 2);
  review(now - 2 * DAY, null);
  review(now - 7 * DAY + HOUR, 1);
  review(now - 7 * DAY - HOUR, 3, { responded: 1 });
  review(now - 14 * DAY + HOUR, 2);
  review(now - 14 * DAY - HOUR, 1);
  for (const more of LEFT_OUT) review(now - HOUR, 1, more);
  const [harbor, ...others] = all("SELECT * FROM weekly_summary ORDER BY location_id");
  expect(harbor).toEqual({
    ...HARBOR,
    ...{ reviews: 4, rating: 2.67, bad_reviews: 2, percent_answered: 25 },
    ...{ reviews_before: 2, rating_before: 2.5, bad_reviews_before: 1, percent_answered_before: 50 },
    unanswered: 5,
  });
  expect(others).toMatchObject([
    { location_id: "2", reviews: 0, rating: null, bad_reviews: 0, percent_answered: null, unanswered: 0 },
  ]);
});

it("rates each shop by the month", () => {
  const { review, all } = mirror();
  const february = Date.parse("2026-02-01T00:00:00Z");
  review(february - 1, 4);
  review(february, 1, { responded: 1 });
  review(february + DAY, 4);
  review(february + DAY, null);
  for (const more of LEFT_OUT) review(february, 1, more);
  expect(all("SELECT * FROM monthly_ratings ORDER BY month")).toEqual([
    { ...HARBOR, month: "2026-01", reviews: 1, rating: 4, bad_reviews: 0, percent_answered: 0 },
    { ...HARBOR, month: "2026-02", reviews: 3, rating: 2.5, bad_reviews: 1, percent_answered: 33 },
  ]);
});
