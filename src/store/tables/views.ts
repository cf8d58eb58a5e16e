import { sql } from "drizzle-orm";
import { sqliteView } from "drizzle-orm/sqlite-core";

export const unansweredReviews = sqliteView("unanswered_reviews", {}).as(sql`
  SELECT r.id, r.location_id, l.name AS location_name, r.site, r.author_name, r.rating, r.content, r.posted_at, r.url
  FROM reviews r LEFT JOIN locations l ON l.id = r.location_id
  WHERE r.deleted_at IS NULL AND NOT r.responded AND l.deleted_at IS NULL AND l.archived IS NOT 1`);

export const listingProblems = sqliteView("listing_problems", {}).as(sql`
  SELECT s.location_id, l.name AS location_name, s.site_id, s.site_name, s.sync_status, s.issue, s.url
  FROM listings s LEFT JOIN locations l ON l.id = s.location_id
  WHERE s.deleted_at IS NULL AND l.deleted_at IS NULL AND l.archived IS NOT 1
    AND (s.action_required OR upper(s.sync_status) IN ('REQUIRING_ACTION', 'FAILED', 'CANNOT_SUBMIT'))`);

export const connectionProblems = sqliteView("connection_problems", {}).as(sql`
  SELECT id, type, email, status, issue
  FROM connected_accounts
  WHERE deleted_at IS NULL
    AND (issue IS NOT NULL OR upper(status) IN ('DISCONNECTED', 'NOTCONNECTED', 'CONNECTIVITY_ISSUE', 'CONNECTIONISSUE'))`);
