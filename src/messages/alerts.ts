// What a reader is told of an alert. A reviewer's words are read from the mirror as the message is sent.

import { type Ending, evidenceOf, isOpen } from "../alerts/alert-log.ts";
import { isRecent, recordIn } from "../alerts/kind.ts";
import type { BadReviewFacts } from "../alerts/kinds/bad-reviews.ts";
import type { ConnectionFacts } from "../alerts/kinds/broken-connections.ts";
import { type FlaggedReviewFacts, mentions } from "../alerts/kinds/flagged-reviews.ts";
import { ALERT_KINDS, type AlertKindName, byKind } from "../alerts/kinds/index.ts";
import type { ProfileFacts } from "../alerts/kinds/profile-changes.ts";
import { changeById } from "../db/logs.ts";
import { lookupBy } from "../db/queries.ts";
import { type AlertRow, reviewResponses, type TellingRow } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import type { JsonObject } from "../lib/json.ts";
import { localTime } from "../lib/local-time.ts";
import { counted, duration } from "../lib/text.ts";
import { wordsOf } from "../mirror/resources/reviews/records.ts";
import { siteOf } from "../provider/connections.ts";
import { isoTimeOf } from "../provider/fields.ts";
import { DASHBOARD } from "../provider/ids.ts";
import { listingStatus, reviewLine } from "./changes.ts";
import { editsOf } from "./edits.ts";
import { placeOf, reviewFor } from "./lookups.ts";
import { byline, type Message, message, stars, webLink } from "./message.ts";

/** The alerts that one cause has opened at a reader's shops. There is at least one. */
export interface AlertItem {
  alerts: AlertRow[];
  isReminder: boolean;
  /** It has got worse since the reader was told of it. */
  isWorse?: boolean;
  /** When the reader was last told of it. */
  toldAt?: string | null | undefined;
  /** Given if the reader hears only of what has stayed open for a while. */
  othersTold?: TellingRow[] | undefined;
  remark?: string | undefined;
}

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

const replyById = lookupBy(reviewResponses, "id");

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

/** For an alert that closed before it could be sent. */
const ENDINGS: Record<Ending, string | null> = {
  answered: "It has a reply already.",
  unanswerable: "This site takes no reply through the Listings dashboard.",
  raised: "Its rating has since been raised.",
  reworded: "It no longer has a word that is watched for.",
  dismissed: "It has since been dismissed.",
  removed: "It has since been removed.",
  mended: "This has since been put right.",
  expired: "This is no longer being watched.",
  shop_closed: "The shop has since been archived or removed.",
  moved: null,
  at_once: null,
};

export const kindOf = ({ kind }: AlertRow): AlertKindName => kind as AlertKindName;

export const endingInWords = ({ ending }: AlertRow): string | null => (ending ? ENDINGS[ending as Ending] : null);

/** A change of profile can have a headline such as "Archived", which "at" does not follow. */
export function titled(headline: string, alerts: AlertRow[], store: Store): string {
  const shops = shopsOf(alerts);
  const where = shops.length > 1 ? counted(shops.length, "shop") : shops.map((id) => placeOf(store, id)).join();
  const isOfShopItself = alerts.every(({ what, facts }) => what === headline && facts.isOfShopItself);
  return isOfShopItself ? `${headline}: ${where}` : headline + (where && ` at ${where}`);
}

export function shopsOf(alerts: AlertRow[]): string[] {
  return [...new Set(alerts.flatMap(({ location_id }) => location_id ?? []))];
}

/** The one that speaks for the others: the worst of those that are still open. A flagged review speaks for a bad one. */
export function leadOf({ alerts }: AlertItem): AlertRow {
  const rank = (alert: AlertRow): number => (isOpen(alert) ? 10 : 0) + Number(alert.facts.severity ?? 0);
  return alerts.reduce((lead, alert) => ((rank(alert) - rank(lead) || byKind(lead, alert)) > 0 ? alert : lead));
}

/** Empty if the same is true at every shop. Otherwise a line for each thing that is true, with its shops. */
function differencesIn(store: Store, { alerts }: AlertItem): string[] {
  const alike = new Map<string, AlertRow[]>();
  for (const alert of alerts) {
    const words = [alert.what, endingInWords(alert)].filter(Boolean).join(" · ");
    alike.set(words, [...(alike.get(words) ?? []), alert]);
  }
  if (alike.size < 2 || shopsOf(alerts).length < 2) return [];
  return [...alike].map(([words, same]) => `${someShops(store, same, 10)}: ${words}`);
}

/** "Harbor Street; Mill Pond; and 23 more". */
export function someShops(store: Store, alerts: AlertRow[], most: number): string {
  const shops = shopsOf(alerts);
  const places = shops.slice(0, most).map((id) => placeOf(store, id));
  return [...places, ...(shops.length > most ? [`and ${shops.length - most} more`] : [])].join("; ") || "The account";
}

/** "Unanswered for 2 days". */
export function ageInWords(store: Store, alert: AlertRow, { since }: Wording): string {
  const ageMs = since ? store.clock.now() - Date.parse(since) : store.now() - alert.opened_ms;
  return `${alert.resource === "review" ? "Unanswered" : "Open"} for ${duration(ageMs)}`;
}

const MOST_READERS_NAMED = 5;

export function othersInWords(told: TellingRow[], timezone: string): string {
  const named = told.slice(0, MOST_READERS_NAMED).map(({ destination, told_at, reminded_at }) => {
    const reminded = reminded_at ? `, and reminded on ${localTime(reminded_at, timezone)}` : "";
    return `${destination} was told on ${localTime(told_at ?? "", timezone)}${reminded}.`;
  });
  const more = told.length - named.length;
  if (more > 0) named.push(`${counted(more, "other was", "others were")} told too.`);
  return named.join(" ") || "Nobody was told before you.";
}

/** Why the reader hears of it now. Null for plain news. */
function whyNowOf(store: Store, item: AlertItem, wording: Wording, timezone: string): string | null {
  const age = ageInWords(store, leadOf(item), wording);
  const before = item.toldAt ? `on ${localTime(item.toldAt, timezone)}` : "before";
  if (item.isReminder) return `${age}. You were told of this ${before}, and it is still open.`;
  if (item.othersTold) return `${age}. ${othersInWords(item.othersTold, timezone)}`;
  return item.isWorse ? `This has got worse since you were told ${before}.` : null;
}

/** What there is to say of an alert, for a chat and a mail to put each in its own order. */
export interface AlertParts extends Wording {
  title: string;
  when: string;
  whyNow: string | null;
}

export function partsOf(store: Store, item: AlertItem, timezone: string): AlertParts {
  const { alerts, isReminder, othersTold } = item;
  const alert = leadOf(item);
  const wording = WORDINGS[kindOf(alert)].one(store, alert, isReminder || othersTold !== undefined);
  const { headline, lines, advice, since } = wording;
  const word = ALERT_KINDS[kindOf(alert)].closesAtOnce ? "Seen" : "Since";
  const differences = differencesIn(store, item);
  const places = shopsOf(alerts).length > 1 && `Locations: ${someShops(store, alerts, 25)}`;
  return {
    ...wording,
    title: titled(isReminder ? `Reminder: ${headline}` : headline, alerts, store),
    lines: differences.length > 0 ? [...differences, advice] : [...lines, advice, places],
    when: `${since ? "Written" : word} ${localTime(since ?? alert.opened_at, timezone)}`,
    whyNow: whyNowOf(store, item, wording, timezone),
  };
}

export function describeAlert(store: Store, item: AlertItem, timezone: string): Message {
  const { title, lines, when, whyNow, quote, link } = partsOf(store, item, timezone);
  const alert = leadOf(item);
  return message(title, [...lines, when, whyNow, endingInWords(alert), item.remark, quote], link, isOpen(alert));
}
