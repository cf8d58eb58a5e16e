// How each kind of alert is worded. A reviewer's words are read from the mirror as the message is sent.

import { evidenceOf, isOpen } from "../alerts/alert-log.ts";
import { isRecent, recordIn } from "../alerts/kind.ts";
import type { BadReviewFacts } from "../alerts/kinds/bad-reviews.ts";
import type { ConnectionFacts } from "../alerts/kinds/broken-connections.ts";
import { type FlaggedReviewFacts, mentions } from "../alerts/kinds/flagged-reviews.ts";
import type { AlertKindName } from "../alerts/kinds/index.ts";
import type { ProfileFacts } from "../alerts/kinds/profile-changes.ts";
import { changeById } from "../db/logs.ts";
import type { AlertRow } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import type { JsonObject } from "../lib/json.ts";
import { counted } from "../lib/text.ts";
import { replyById, wordsOf } from "../mirror/resources/reviews/records.ts";
import { siteOf } from "../provider/connections.ts";
import { isoTimeOf } from "../provider/fields.ts";
import { DASHBOARD } from "../provider/ids.ts";
import { listingStatus, reviewLine } from "./changes.ts";
import { editsOf } from "./edits.ts";
import { reviewFor } from "./lookups.ts";
import { byline, stars, webLink } from "./message.ts";

export interface Wording {
  /** The shop's name follows it. */
  headline: string;
  /** What a mail's subject has in place of the headline, and what it adds after the shop. Neither is a reviewer's. */
  subject?: string;
  gist?: unknown;
  lines: unknown[];
  advice?: string;
  /** A reviewer's text or a reply. It comes last, as it is the part that may be cut. */
  quote?: unknown;
  /** Whose review it is about. */
  author?: unknown;
  link?: unknown;
  linkText?: string;
  /** When a new review was written, which may be days before its alert opened. */
  since?: string | null;
}

interface KindWording {
  one(store: Store, alert: AlertRow, isLate?: boolean): Wording;
  /** For the title of a list. The shops follow it. */
  many(alerts: AlertRow[]): string;
}

const REVIEW_HEADLINES: Record<BadReviewFacts["how"], string> = {
  new: "New bad review",
  lowered: "Review lowered",
  text_added: "Text added to a bad review",
  added_after_answer: "More added to an answered review",
};

export function lastChangeOf(store: Store, alert: AlertRow): number | undefined {
  return evidenceOf(store, alert).findLast(({ stream }) => stream === "changes")?.row_id;
}

/** A salvage may have lost the review's row, and its message can be due before it is read again. */
function reviewOf(store: Store, alert: AlertRow): JsonObject {
  const review = reviewFor(store, alert.resource_id);
  if (Object.keys(review).length > 0) return review;
  return recordIn(changeById(store).get({ id: lastChangeOf(store, alert) }));
}

function linkTo({ permalink, source }: JsonObject, action: string): Pick<Wording, "link" | "linkText"> {
  if (!webLink(permalink)) return { link: DASHBOARD, linkText: `${action} in the Listings dashboard` };
  return { link: permalink, linkText: `${action} on ${source ? siteOf(source) : "the site"}` };
}

export const WORDINGS: Record<AlertKindName, KindWording> = {
  flagged_reviews: {
    one(store, alert) {
      const { rating, words } = alert.facts as FlaggedReviewFacts;
      const review = reviewOf(store, alert);
      return {
        headline: `Review ${mentions(words)}`,
        subject: `${rating ? `${rating}-star review` : "Review"} ${mentions(words)}`,
        lines: [`${rating ? stars(rating) : "No stars"}${byline(review.authorName, review.source)}`],
        quote: wordsOf(review),
        author: review.authorName,
        ...linkTo(review, isOpen(alert) ? "Answer" : "Read it"),
        since: alert.round === 1 && isRecent(store, review.date) ? isoTimeOf(review.date) : null,
      };
    },
    many: ({ length }) => counted(length, "flagged review"),
  },

  bad_reviews: {
    one(store, alert, isLate) {
      const { how, rating, ratingBefore } = alert.facts as BadReviewFacts;
      const review = reviewOf(store, alert);
      const was = how === "lowered" && (ratingBefore ?? 0) > (rating ?? 0) ? ` (was ${stars(ratingBefore)})` : "";
      return {
        headline: isLate && how === "new" ? "Unanswered bad review" : REVIEW_HEADLINES[how],
        subject: rating ? `${was ? "Lowered to a " : ""}${rating}-star review` : "Not recommended",
        lines: [`${rating ? stars(rating) : "Does not recommend"}${byline(review.authorName, review.source)}${was}`],
        quote: wordsOf(review),
        author: review.authorName,
        ...linkTo(review, isOpen(alert) ? "Answer" : "Read it"),
        since: how === "new" ? isoTimeOf(review.date) : null,
      };
    },
    many: ({ length }) => counted(length, "bad review"),
  },

  failing_listings: {
    one: (_, { closed_at, facts: { site, status, issue } }) => ({
      headline: `${site} listing needs attention`,
      gist: issue || listingStatus(status),
      lines: [`Status: ${listingStatus(status)}`, issue],
      advice: "Fix it in the Listings dashboard.",
      link: DASHBOARD,
      ...(closed_at === null && { linkText: "Fix the listing" }),
    }),
    many: ({ length }) => counted(length, "failing listing"),
  },

  broken_connections: {
    one(_, alert) {
      const { headline, detail } = alert.facts as ConnectionFacts;
      const advice = alert.resource === "location" ? "Look into it" : "Reconnect the account";
      return {
        headline,
        gist: detail,
        lines: [detail],
        advice: `${advice} in the Listings dashboard.`,
        link: DASHBOARD,
        ...(isOpen(alert) && { linkText: advice }),
      };
    },
    many: ({ length }) => counted(length, "broken connection"),
  },

  refused_posts: {
    one(store, { resource, resource_id: id, what, closed_at }) {
      if (resource === "post")
        return {
          headline: "Post refused",
          gist: what,
          lines: [what],
          advice: "Mend it in the Listings dashboard.",
          link: DASHBOARD,
          ...(closed_at === null && { linkText: "Mend the post" }),
        };
      const review = reviewFor(store, id);
      return {
        headline: "Reply not published",
        lines: [`In answer to: ${reviewLine(review)}`, "The site did not take this reply. Send it again."],
        quote: replyById(store).get({ id })?.content,
        ...linkTo(review, closed_at === null ? "Answer again" : "Read it"),
      };
    },
    many: ({ length }) => counted(length, "refused post or reply", "refused posts or replies"),
  },

  removed_reviews: {
    one(store, { resource_id }) {
      const review = reviewFor(store, resource_id);
      const written = isoTimeOf(review.date)?.slice(0, 10);
      return {
        headline: "Review removed",
        lines: [reviewLine(review), written && `It was written on ${written}.`],
        quote: wordsOf(review),
        author: review.authorName,
      };
    },
    many: ({ length }) => `${counted(length, "review")} removed`,
  },

  profile_changes: {
    one(_, { what, facts }) {
      const { was, now } = facts as ProfileFacts;
      const lines = editsOf(now, was);
      return { headline: what, gist: lines[0], lines, link: DASHBOARD, linkText: "Check the profile" };
    },
    many: ([first, ...others]) =>
      first && others.every(({ what }) => what === first.what) ? first.what : "The profile changed",
  },
};
