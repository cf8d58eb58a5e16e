import { or, type SQL, sql } from "drizzle-orm";
import { badReviews } from "./bad-reviews.ts";
import { brokenConnections } from "./broken-connections.ts";
import { failingListings } from "./failing-listings.ts";
import { flaggedReviews } from "./flagged-reviews.ts";
import { profileChanges } from "./profile-changes.ts";
import { refusedPosts } from "./refused-posts.ts";
import { removedReviews } from "./removed-reviews.ts";

/** Every kind of alert, by the name that it has in the settings. A list gives them in this order. */
export const ALERT_KINDS = {
  broken_connections: brokenConnections,
  flagged_reviews: flaggedReviews,
  bad_reviews: badReviews,
  failing_listings: failingListings,
  refused_posts: refusedPosts,
  profile_changes: profileChanges,
  removed_reviews: removedReviews,
};

export type AlertKindName = keyof typeof ALERT_KINDS;

export const ALERT_NAMES = Object.keys(ALERT_KINDS) as [AlertKindName, ...AlertKindName[]];

/** Whether a row of `events` shows one of these kinds. */
export function eventShowsAnyOf(names: readonly AlertKindName[]): SQL {
  return or(...names.map((name) => ALERT_KINDS[name].inEvents)) ?? sql`0`;
}

/** Orders alerts by their kind, with the kind that matters most first. */
export function byKind(a: { kind: string }, b: { kind: string }): number {
  return ALERT_NAMES.indexOf(a.kind as AlertKindName) - ALERT_NAMES.indexOf(b.kind as AlertKindName);
}
