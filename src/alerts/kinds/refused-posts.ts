// A site has refused a post, or a reply to a review. It stays open while that is only being tried again.

import { and, eq, isNull, sql } from "drizzle-orm";
import { given, lookupBy, prepared } from "../../db/queries.ts";
import { events, postLocations, posts, reviewResponses } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { type JsonObject, objectOf, textOf } from "../../lib/json.ts";
import { capitalised, codeInWords } from "../../lib/text.ts";
import { alertsAbout, closeAlert, isOpen, keepAlert, openAlert } from "../alert-log.ts";
import { ALERT_LIFETIME_MS, type AlertKind, isRecent, recordIn, type Sighting } from "../kind.ts";

const postById = lookupBy(posts, "id");
const replyById = lookupBy(reviewResponses, "id");
const shopsOfPost = prepared((db) =>
  db
    .select({ id: postLocations.location_id })
    .from(postLocations)
    .where(and(eq(postLocations.post_id, given("id")), isNull(postLocations.deleted_at))),
);

interface State {
  isGone: boolean;
  isPublished: boolean;
  /** Null unless it is refused. */
  what: string | null;
  wasRefused: boolean;
  date: unknown;
  shops: string[];
}

function follow(store: Store, seen: Sighting, { isGone, isPublished, what, wasRefused, date, shops }: State): void {
  const [last] = alertsAbout(store, "refused_posts", seen.resource_id);
  if (isGone) closeAlert(store, last, "removed");
  else if (what === null) closeAlert(store, isPublished ? last : undefined, "mended");
  else if (isOpen(last)) keepAlert(store, last, seen, { what, shops });
  else if (seen.isFirstLook ? isRecent(store, date) && last?.ending !== "expired" : !wasRefused)
    openAlert(store, seen, { kind: "refused_posts", shops, what, facts: {}, lastsMs: ALERT_LIFETIME_MS });
}

/** Null unless the post is refused somewhere. */
function refusalOf({ name, status, publishDetails }: JsonObject): string | null {
  const details = [publishDetails].flat().map(objectOf);
  const refusals = details.filter((detail) => detail.submissionError || detail.status === "ERROR");
  if (refusals.length === 0 && status !== "ERROR") return null;
  const sites = refusals.flatMap(({ site }) => (textOf(site) ? capitalised(codeInWords(String(site))) : []));
  const reasons = new Set(refusals.flatMap(({ submissionError }) => textOf(submissionError) ?? []));
  const post = textOf(name) ? `the post "${name}"` : "a post";
  return `${sites.join(" and ") || "A site"} refused ${post}${reasons.size > 0 ? `: ${[...reasons].join(" ")}` : ""}`;
}

function post(store: Store, seen: Sighting): void {
  const row = postById(store).get({ id: seen.resource_id });
  const record = recordIn(row);
  follow(store, seen, {
    isGone: row?.deleted_at !== null || row.status === "DELETED" || row.status === "EXPIRED",
    isPublished: row?.status === "SUCCESS",
    what: refusalOf(record),
    wasRefused: refusalOf({ ...record, ...seen.previous }) !== null,
    date: record.createdAt,
    shops: shopsOfPost(store)
      .all({ id: seen.resource_id })
      .map(({ id }) => id),
  });
}

function reply(store: Store, seen: Sighting): void {
  const row = replyById(store).get({ id: seen.resource_id });
  follow(store, seen, {
    isGone: row?.deleted_at !== null,
    isPublished: row?.status === "COMPLETED" || row?.status === "CONFIRMED",
    what: row?.status === "FAILED" ? "The site refused a reply to a review" : null,
    wasRefused: !("interactionStatus" in seen.previous || "responseStatus" in seen.previous),
    date: row?.posted_at,
    shops: row?.location_id ? [row.location_id] : [],
  });
}

export const refusedPosts: AlertKind = {
  sees: { post, review_response: reply },
  suspects: () => ({
    post: sql`(${posts.record} GLOB '*"ERROR"*' OR ${posts.record} GLOB '*"submissionError":[^n]*')`,
    review_response: eq(reviewResponses.status, "FAILED"),
  }),
  inEvents: sql`${events.type} = 'local_post.rejected'`,
};
