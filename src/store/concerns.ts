// What needs a person. The views apply these to the mirror's columns, and alerts and messages to a change or an event.
import { type SQL, sql } from "drizzle-orm";

/** One or two stars. A recommendation has no stars, and may come with a rating of 0. */
export function isBadReview(stars: SQL): SQL {
  return sql`${stars} BETWEEN 1 AND 2`;
}

export function isFailingListing(status: SQL, actionRequired: SQL): SQL {
  return sql`(${actionRequired} OR upper(${status}) IN ('REQUIRING_ACTION', 'FAILED', 'CANNOT_SUBMIT'))`;
}

export function isBrokenConnection(status: SQL, issue: SQL): SQL {
  return sql`(${issue} IS NOT NULL OR upper(${status}) IN ('DISCONNECTED', 'NOTCONNECTED', 'CONNECTIVITY_ISSUE', 'CONNECTIONISSUE'))`;
}
