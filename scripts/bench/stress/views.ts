import Sqlite from "better-sqlite3";
import { numeral } from "../../../src/lib/text.ts";
import type { Site } from "../rig.ts";
import { buildLargeMirror } from "./large-mirror.ts";
import { record, timed } from "./measure.ts";

export async function views(site: Site): Promise<void> {
  await buildLargeMirror(site);
  // Half of the reviews get a reply, and all move up to the present so that the last two weeks have their share.
  site.value(`UPDATE reviews SET responded = rowid % 2, posted_at = strftime('%Y-%m-%dT%H:%M:%fZ', posted_at, '30 days')
    WHERE +id GLOB 'large-*'`);
  site.value(`INSERT INTO review_responses (id, review_id, location_id, content, posted_at, status, synced_at, seen_ms, record)
    SELECT hex(randomblob(18)), r.id, r.location_id, model.content, strftime('%Y-%m-%dT%H:%M:%fZ', r.posted_at, '5 minutes'),
      model.status, r.synced_at, r.seen_ms, model.record
    FROM reviews r, (SELECT * FROM review_responses LIMIT 1) AS model WHERE r.responded AND +r.id GLOB 'large-*'`);

  for (const view of ["review_response_times", "weekly_summary", "monthly_ratings"]) {
    const sqlite = new Sqlite(site.database, { readonly: true });
    let rows = 0;
    const tookMs = await timed(async () => (rows = sqlite.prepare(`SELECT * FROM ${view}`).all().length));
    record(`all ${numeral(rows)} rows of ${view}`, tookMs, 1000);
    sqlite.close();
  }
}
