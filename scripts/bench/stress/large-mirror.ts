import { iso } from "../../../src/lib/clock.ts";
import type { Site } from "../rig.ts";

export const LARGE_MIRROR_REVIEWS = 100_000;
const EVENTS = 10_000;

/**
 * Leaves the site stopped, with that many more reviews, a change for each, and 10,000 events. The reviews are by
 * "Reviewer 0" to "Reviewer 9999" in turn. The simulated provider does not have them.
 */
export async function buildLargeMirror(site: Site, reviews = LARGE_MIRROR_REVIEWS): Promise<void> {
  await (await site.start()).stop();
  const now = iso(Date.now());
  const made = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${reviews}),
    made AS MATERIALIZED (
      SELECT 'large-' || lower(hex(randomblob(15))) AS id, 7001 + i % 4 AS location, 'Reviewer ' || (i % 10000) AS author,
        1 + i % 5 AS rating, 'Visit ' || i || '.' || replace(hex(zeroblob(26)), '00', ' And so on.') AS content,
        strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '-30 days', (-i * 10) || ' minutes') AS date
      FROM n)`;
  site.value(
    `${made}
    INSERT INTO reviews (id, location_id, site, author_name, rating, content, posted_at, responded, synced_at, seen_ms, record)
    SELECT made.id, location, model.site, author, made.rating, made.content, date, 0, ?, ?,
      json_set(model.record, '$.id', made.id, '$.locationId', location, '$.authorName', author, '$.rating', made.rating,
        '$.content', made.content, '$.date', date)
    FROM made, (SELECT site, record FROM reviews ORDER BY responded LIMIT 1) AS model`,
    now,
    Date.now(),
  );
  site.value(
    `INSERT INTO changes (changed_at, type, resource_id, location_id, source, record)
    SELECT ?, 'review.created', id, location_id, 'backfill', record FROM reviews WHERE +id GLOB 'large-*'`,
    now,
  );
  site.fillEvents(EVENTS);
}
