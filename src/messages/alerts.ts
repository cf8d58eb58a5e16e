// What a reader is told of one alert, and of many. A reviewer's words are read from the mirror as the message is sent.

import { type Ending, isOpen } from "../alerts/alert-log.ts";
import type { BadReviewFacts } from "../alerts/kinds/bad-reviews.ts";
import type { ConnectionFacts } from "../alerts/kinds/broken-connections.ts";
import { ALERT_KINDS, type AlertKindName, byKind } from "../alerts/kinds/index.ts";
import type { ProfileFacts } from "../alerts/kinds/profile-changes.ts";
import { lookupBy } from "../db/queries.ts";
import { type AlertRow, type Cell, reviewResponses } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { textOf } from "../lib/json.ts";
import { localTime } from "../lib/local-time.ts";
import { counted, numeral } from "../lib/text.ts";
import { isoTimeOf } from "../provider/fields.ts";
import { DASHBOARD } from "../provider/ids.ts";
import { listingStatus, placesLine, reviewLine } from "./changes.ts";
import { editsOf } from "./edits.ts";
import { placeOf, reviewFor } from "./lookups.ts";
import { type Message, message, stars, webLink } from "./message.ts";
import { PLAIN_LINK, rowInLines, splitForChat } from "./reports.ts";

/** One alert, as one reader is to hear of it. */
export interface AlertItem {
  alert: AlertRow;
  /** Those of its shops that are the reader's. */
  shops: string[];
  isReminder: boolean;
}

interface Wording {
  /** The shop's name follows it. */
  headline: string;
  lines: unknown[];
  /** A reviewer's text or a reply. It comes last, as it is the part that may be cut. */
  quote?: unknown;
  link?: unknown;
  /** When a new review was written, which may be days before its alert opened. */
  since?: string | null;
}

interface KindWording {
  one(store: Store, alert: AlertRow): Wording;
  /** For the title of a list. The shops follow it. */
  many(alerts: AlertRow[]): string;
}

const REVIEW_HEADLINES = { new: "New bad review", lowered: "Review lowered", text_added: "Text added to a bad review" };

const replyById = lookupBy(reviewResponses, "id");

const WORDINGS: Record<AlertKindName, KindWording> = {
  bad_reviews: {
    one(store, alert) {
      const { how, rating, ratingBefore } = alert.facts as BadReviewFacts;
      const review = reviewFor(store, alert.resource_id);
      const was = how === "lowered" ? ` (was ${stars(ratingBefore)})` : "";
      return {
        headline: REVIEW_HEADLINES[how],
        lines: [reviewLine({ ...review, rating }) + was],
        quote: review.content,
        link: review.permalink ?? DASHBOARD,
        since: how === "new" ? isoTimeOf(review.date) : null,
      };
    },
    many: ({ length }) => counted(length, "bad review"),
  },

  failing_listings: {
    one: (_, { facts: { site, status, issue } }) => ({
      headline: `${site} listing needs attention`,
      lines: [`Status: ${listingStatus(status)}`, issue, "Fix it in the Listings dashboard."],
      link: DASHBOARD,
    }),
    many: ({ length }) => counted(length, "failing listing"),
  },

  broken_connections: {
    one(_, alert) {
      const { headline, detail } = alert.facts as ConnectionFacts;
      const advice = alert.resource === "location" ? "Look into it" : "Reconnect the account";
      return { headline, lines: [detail, `${advice} in the Listings dashboard.`], link: DASHBOARD };
    },
    many: ({ length }) => counted(length, "broken connection"),
  },

  refused_posts: {
    one(store, { resource, resource_id: id, what }) {
      if (resource === "post")
        return { headline: "Post refused", lines: [what, "Mend it in the Listings dashboard."], link: DASHBOARD };
      const review = reviewFor(store, id);
      return {
        headline: "Reply not published",
        lines: [`In answer to: ${reviewLine(review)}`, "The site did not take this reply. Send it again."],
        quote: replyById(store).get({ id })?.content,
        link: review.permalink ?? DASHBOARD,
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
        quote: review.content,
      };
    },
    many: ({ length }) => `${counted(length, "review")} removed`,
  },

  profile_changes: {
    one(_, { what, facts }) {
      const { was, now } = facts as ProfileFacts;
      return { headline: what, lines: editsOf(now, was), link: DASHBOARD };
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
  removed: "It has since been removed.",
  mended: "This has since been put right.",
  expired: "This is no longer being watched.",
  shop_closed: "The shop has since been archived or removed.",
  superseded: "There is newer word of this.",
  at_once: null,
};

const kindOf = ({ kind }: AlertRow): AlertKindName => kind as AlertKindName;

const endingInWords = ({ ending }: AlertRow): string | null => (ending ? ENDINGS[ending as Ending] : null);

/** A change of profile can have a headline such as "Archived", which "at" does not follow. */
function titled(headline: string, where: string): string {
  const isOfShopItself = /^(Archived|Reactivated|Marked|Removed from)/.test(headline);
  return isOfShopItself ? `${headline}: ${where}` : headline + (where && ` at ${where}`);
}

function shopsInWords(store: Store, shops: string[]): string {
  return shops.length > 1 ? counted(shops.length, "shop") : shops.map((id) => placeOf(store, id)).join();
}

export function describeAlert(store: Store, { alert, shops, isReminder }: AlertItem, timezone: string): Message {
  const { headline, lines, quote, link, since } = WORDINGS[kindOf(alert)].one(store, alert);
  const title = titled(
    isReminder ? `Reminder: ${headline.replace(/^New bad/, "Unanswered bad")}` : headline,
    shopsInWords(store, shops),
  );
  const word = ALERT_KINDS[kindOf(alert)].closesAtOnce ? "Seen" : "Since";
  const when = `${since ? "Written" : word} ${localTime(since ?? alert.opened_at, timezone)}`;
  const places = placesLine({ places: shops.map((id) => placeOf(store, id)) });
  const state = isReminder ? "You were told of this before, and it is still open." : endingInWords(alert);
  return message(title, [...lines, places, when, state, quote], link, isOpen(alert));
}

// Lists

const COLUMNS = ["shop", "what", "when", "link"];

/** How many alerts a list shows. The others are counted. */
const MAX_LISTED = 50;

/** What matters most comes first: news before reminders, then by kind, then what is still open, then the oldest. */
export function byImportance({ alert: a, isReminder }: AlertItem, { alert: b, ...other }: AlertItem): number {
  return (
    Number(isReminder) - Number(other.isReminder) ||
    byKind(a, b) ||
    Number(isOpen(b)) - Number(isOpen(a)) ||
    a.id - b.id
  );
}

function rowOf(store: Store, { alert, shops, isReminder }: AlertItem, timezone: string): Cell[] {
  const { lines, quote, link, since } = WORDINGS[kindOf(alert)].one(store, alert);
  const edits = alert.kind === "profile_changes" ? lines : [];
  const gist = [
    isReminder && "Reminder",
    alert.what,
    ...edits,
    endingInWords(alert),
    textOf(quote)?.trim() && `"${quote}"`,
  ];
  const places = shops.slice(0, 3).map((id) => placeOf(store, id));
  return [
    `${places.join("; ")}${shops.length > places.length ? `; and ${shops.length - places.length} more` : ""}` ||
      "The account",
    gist.filter(Boolean).join(" · "),
    localTime(since ?? alert.opened_at, timezone),
    webLink(link),
  ];
}

/** "30 bad reviews at Harbor Street", for each kind among the items. They are in order of importance. */
function countsByKind(store: Store, items: AlertItem[]): string[] {
  return [...new Set(items.map(({ alert }) => kindOf(alert)))].map((kind) => {
    const ofKind = items.filter(({ alert }) => alert.kind === kind);
    const shops = [...new Set(ofKind.flatMap((item) => item.shops))];
    return titled(WORDINGS[kind].many(ofKind.map(({ alert }) => alert)), shopsInWords(store, shops));
  });
}

/** "30 bad reviews at Harbor Street, and 2 more alerts". */
function listTitle(store: Store, items: AlertItem[]): string {
  const [first] = items as [AlertItem];
  const leading = items.filter((item) => item.alert.kind === first.alert.kind && item.isReminder === first.isReminder);
  const [title = ""] = countsByKind(store, leading);
  const others = items.length - leading.length;
  return others > 0 ? `${title}, and ${counted(others, "more alert")}` : title;
}

export interface ListOptions {
  timezone: string;
  /** They were open before the reader could be told of them. */
  isHistory: boolean;
  /** The destination can carry every row in one message. */
  isWhole: boolean;
  /** How many alerts the earlier messages of this list have shown. */
  listed: number;
}

/** One message of a list, and how many of the items, from the first on, it accounts for. */
export function describeList(
  store: Store,
  items: AlertItem[],
  options: ListOptions,
): { message: Message; covers: number } {
  const { timezone, isHistory, isWhole, listed } = options;
  // Deletions that the operator has allowed are only counted.
  const listable = items
    .filter(({ alert }) => isWhole || !alert.facts.wasHeld)
    .slice(0, isWhole ? undefined : MAX_LISTED - listed);
  const rows = listable.map((item) => rowOf(store, item, timezone));
  const [shown = []] = isWhole ? [rows.slice(0, MAX_LISTED)] : splitForChat({ columns: COLUMNS, rows });
  const lastShown = listable[shown.length - 1];
  const covers = !isWhole && lastShown && shown.length < listable.length ? items.indexOf(lastShown) + 1 : items.length;

  const lines = shown.flatMap((row) => rowInLines(COLUMNS, row));
  const unshown = items.slice(0, covers).filter((item) => !listable.slice(0, shown.length).includes(item));
  if (shown.length === 0) lines.push("They went at once, and their deletion has been allowed.");
  else if (unshown.length > 0)
    lines.push(`… and ${numeral(unshown.length)} more: ${countsByKind(store, unshown).join("; ")}`);
  const prefixes = [isHistory && "Still open", items.every(({ isReminder }) => isReminder) && "Reminder"];
  const title =
    listed > 0
      ? `Continued: ${listed + 1} to ${numeral(listed + covers)} of ${numeral(listed + items.length)}`
      : [...prefixes.filter(Boolean), listTitle(store, items)].join(": ");
  return {
    message: {
      ...message(
        title,
        lines,
        null,
        items.some(({ alert }) => isOpen(alert)),
      ),
      links: lines.filter((line) => PLAIN_LINK.test(line)),
      ...(isWhole && { table: { columns: COLUMNS, rows, filename: `alerts-${store.stamp().slice(0, 10)}.csv` } }),
    },
    covers,
  };
}
