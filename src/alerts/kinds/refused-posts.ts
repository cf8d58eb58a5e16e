// A site has refused a post, or a reply to a review. It stays open while that is only being tried again.

import { and, eq, isNull, sql } from "drizzle-orm";
import { given, lookupBy, prepared } from "../../db/queries.ts";
import { events, postLocations, posts, reviewResponses } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { type JsonObject, objectOf, textOf } from "../../lib/json.ts";
import { capitalised, codeInWords } from "../../lib/text.ts";
import { repliesTo, replyById } from "../../mirror/resources/reviews/records.ts";
import { alertsAbout, closeAlert, type Ending, ifCurrent, isOpen, lastAlertAbout, raise } from "../alert-log.ts";
import { type AlertKind, isRecent, recordIn, type Seen } from "../kind.ts";

const postById = lookupBy(posts, "id");

const shopsOfPost = prepared((db) =>
  db
    .select({ id: postLocations.location_id })
    .from(postLocations)
    .where(and(eq(postLocations.post_id, given("id")), isNull(postLocations.deleted_at))),
);

interface State {
  /** Why its alerts should close, if they should. */
  ending: Ending | null;
  /** Null unless it is refused. */
  what: string | null;
  wasRefused: boolean;
  date: unknown;
  shops: string[];
}

function follow(store: Store, seen: Seen, { ending, what, wasRefused, date, shops }: State): void {
  const kind = "refused_posts";
  const known = alertsAbout(store, kind, seen.resource_id);
  const isNews = seen.isFirstLook ? isRecent(store, date) && known[0]?.ending !== "expired" : !wasRefused;
  if (what !== null && !ending && (isNews || known.some(isOpen))) {
    for (const location_id of shops.length > 0 ? shops : [null]) {
      const current = ifCurrent(store, lastAlertAbout(store, kind, seen.resource_id, location_id));
      if (current?.ending !== "expired")
        raise(store, seen, current, { kind, location_id, what, facts: {}, expires: "lifetime" });
    }
  }
  for (const alert of known) {
    const hasLeftShop = alert.location_id !== null && !shops.includes(alert.location_id);
    if (ending || hasLeftShop) closeAlert(store, alert, ending ?? "removed");
  }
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

function post(store: Store, seen: Seen): void {
  const row = postById(store).get({ id: seen.resource_id });
  const record = recordIn(row);
  const what = refusalOf(record);
  const isGone = row?.deleted_at !== null || row.status === "DELETED" || row.status === "EXPIRED";
  follow(store, seen, {
    ending: isGone ? "removed" : what === null && row.status === "SUCCESS" ? "mended" : null,
    what,
    wasRefused: refusalOf({ ...record, ...seen.previous }) !== null,
    date: record.createdAt,
    shops: shopsOfPost(store)
      .all({ id: seen.resource_id })
      .map(({ id }) => id),
  });
}

const isPublished = ({ status }: { status: string | null }): boolean =>
  status === "COMPLETED" || status === "CONFIRMED";

function reply(store: Store, seen: Seen): void {
  const row = replyById(store).get({ id: seen.resource_id });
  const replies = row ? repliesTo(store, row.review_id) : [];
  // A reply is also mended by a later one to the same review that is published.
  const isMended = ({ posted_at }: (typeof replies)[number]): boolean =>
    replies.some((other) => isPublished(other) && !(posted_at && other.posted_at && other.posted_at < posted_at));
  follow(store, seen, {
    ending: row?.deleted_at !== null ? "removed" : isMended(row) ? "mended" : null,
    what: row?.status === "FAILED" ? "The site refused a reply to a review" : null,
    wasRefused: !("interactionStatus" in seen.previous || "responseStatus" in seen.previous),
    date: row?.posted_at,
    shops: row?.location_id ? [row.location_id] : [],
  });
  for (const { id } of replies.filter(isMended))
    closeAlert(store, alertsAbout(store, "refused_posts", id)[0], "mended");
}

export const refusedPosts: AlertKind = {
  sees: { post, review_response: reply },
  suspects: () => ({
    post: sql`(${posts.record} GLOB '*"ERROR"*' OR ${posts.record} GLOB '*"submissionError":[^n]*')`,
    review_response: eq(reviewResponses.status, "FAILED"),
  }),
  inEvents: sql`${events.type} = 'local_post.rejected'`,
};
