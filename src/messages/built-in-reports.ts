// How the built-in reports read. A mail has the dates, the total, what needs attention and then a table of shops. A chat gets
// only the total and the worst of what is open.

import { byWhom } from "../alerts/dismissal.ts";
import { type Figures, percentAnswered, ratingOf } from "../figures/reviews.ts";
import { capitalised, counted, numeral, printable, shorten } from "../lib/text.ts";
import { siteOf } from "../provider/connections.ts";
import { DASHBOARD } from "../provider/ids.ts";
import { type Block, type Message, message, webLink } from "./message.ts";
import { PLAIN_LINK } from "./reports.ts";

/** Something that is open, or was dismissed. */
export interface Attention {
  shop: string;
  what: string;
  days: number;
  link: string;
  review?: { words: string; site: unknown };
  dismissedBy?: string;
}

export interface PeriodFigures {
  name: string;
  figures: Figures;
  before: Figures;
  medianHours: number | null;
}

/** A list that may have been cut. */
interface Some<Item> {
  first: Item[];
  count: number;
}

interface PeriodDigest {
  name: string;
  unit: "week" | "month";
  total: PeriodFigures;
  /** Of any age. It is 0 if an open alert stands for each. */
  unansweredBad: number;
  shops: Some<PeriodFigures>;
}

export interface Digest {
  /** `isKnown` is false while the mirror is behind. */
  open: Some<Attention> & { isKnown: boolean };
  /** Since the period began, or in the last 7 days. */
  dismissed: Some<Attention>;
  period?: PeriodDigest;
}

const NONE = "–";
const QUOTED_LENGTH = 140;
/** How much of what is open a message lists. A report of figures leaves room for those. */
const LISTED = { mail: 15, chat: 3, chatOfOpen: 6 };

function timeInWords(hours: number): string {
  if (hours < 1) return counted(Math.max(1, Math.round(hours * 60)), "minute");
  return hours < 48 ? counted(Math.round(hours), "hour") : counted(Math.round(hours / 24), "day");
}

/** "12 new reviews, rated 4.3 ★". It says how many have stars if some have none. */
function reviewsInWords(figures: Figures, adjective = ""): string {
  const { reviews, rated } = figures;
  const rating = ratingOf(figures);
  if (reviews === 0) return `no ${adjective}reviews`;
  const which = rated < reviews ? ` by the ${numeral(rated)} with stars` : "";
  return counted(reviews, `${adjective}review`) + (rating === null ? "" : `, rated ${rating.toFixed(1)} ★${which}`);
}

function shareInWords(figures: Figures): string {
  const { reviews, answered } = figures;
  if (reviews === 1) return answered === 1 ? "It has" : "It has not";
  if (answered === 0 || answered === reviews) return answered === 0 ? "None has" : "All have";
  return `${numeral(answered)} (${percentAnswered(figures)}%) ${answered === 1 ? "has" : "have"}`;
}

function totalInWords({ unit, total, shops, unansweredBad }: PeriodDigest): string[] {
  const { figures, before, medianHours } = total;
  const { reviews, answered, bad } = figures;
  const who = shops.count === 1 ? shops.first[0]?.name : `Your ${counted(shops.count, "shop")}`;
  const badOnes = bad > 0 && `${numeral(bad)} ${bad === 1 ? "was" : "were"} bad.`;
  const speed = medianHours === null ? "" : `, ${answered > 1 ? "typically " : ""}after ${timeInWords(medianHours)}`;
  return [
    [
      `${who} had ${reviewsInWords(figures, "new ")}.`,
      badOnes,
      reviews > 0 && `${shareInWords(figures)} been answered${speed}.`,
    ]
      .filter(Boolean)
      .join(" "),
    `The ${unit} before: ${reviewsInWords(before)}.`,
    ...(unansweredBad > 0
      ? [
          `Counting those that are no longer watched, ${counted(unansweredBad, "bad review has", "bad reviews have")} no answer.`,
        ]
      : []),
  ];
}

function shopTable({ unit, shops }: PeriodDigest): Block[] {
  const rating = (figures: Figures): string => ratingOf(figures)?.toFixed(1) ?? NONE;
  const rows = shops.first.map(({ name, figures, before, medianHours }) => [
    name,
    numeral(figures.reviews),
    rating(figures) + (figures.rated > 0 && figures.rated < figures.reviews ? ` (${numeral(figures.rated)})` : ""),
    rating(before) + (before.rated > 0 ? ` (${numeral(before.rated)})` : ""),
    figures.reviews > 0 ? `${percentAnswered(figures)}%` : NONE,
    medianHours === null
      ? NONE
      : timeInWords(medianHours)
          .replace(/ minutes?/, " min")
          .replace(/ hours?/, " h"),
  ]);
  const cut =
    shops.count > rows.length
      ? ` These are the first ${rows.length} of ${numeral(shops.count)} shops, and the attached file has them all.`
      : "";
  return [
    {
      heading: "By shop",
      columns: ["Shop", "New reviews", "Rating", `${capitalised(unit)} before`, "Answered", "Time to answer"],
      rows,
    },
    { paragraphs: [`A number in brackets is how many ratings there were. The time to answer is the median.${cut}`] },
  ];
}

const ageInWords = ({ days }: Attention): string => (days === 0 ? "under a day" : counted(days, "day"));

function itemsOf(shown: Attention[], period: PeriodDigest | undefined): Extract<Block, { items: unknown }>["items"] {
  return shown.map((each) => ({
    text: printable(period?.shops.count === 1 ? each.what : `${each.shop}: ${each.what}`),
    detail: [
      each.review?.words && `“${shorten(printable(each.review.words), QUOTED_LENGTH)}”`,
      each.dismissedBy ? `Dismissed ${byWhom(each.dismissedBy)}.` : `Open for ${ageInWords(each)}.`,
    ]
      .filter(Boolean)
      .join(" "),
    link: webLink(each.link),
    linkText: each.review && each.link !== DASHBOARD ? `Answer on ${siteOf(each.review.site)}` : "Open the dashboard",
  }));
}

function dismissedBlocks({ dismissed: { first, count }, period }: Digest): Block[] {
  if (count === 0) return [];
  return [
    { heading: `Dismissed (${numeral(count)})`, items: itemsOf(first, period) },
    ...(count > first.length ? [{ paragraphs: [`And ${numeral(count - first.length)} more.`] }] : []),
  ];
}

/** A chat has room only for how many there were, and whose doing that was. */
function dismissedLines({ dismissed: { first, count } }: Digest): string[] {
  const who = [...new Set(first.map(({ dismissedBy = "" }) => byWhom(dismissedBy)))].join(", ");
  return count > 0 ? [shorten(`${numeral(count)} dismissed, ${who}.`, 200, Buffer.byteLength)] : [];
}

function attentionBlocks({ open, period }: Digest): Block[] {
  const heading = period ? "Needs attention" : undefined;
  if (open.count === 0) return [{ ...(heading && { heading }), paragraphs: [nothingInWords(open.isKnown)] }];
  const items = itemsOf(open.first.slice(0, period ? LISTED.mail : undefined), period);
  const more = open.count - items.length;
  const where = period ? "counts them by shop" : "has them all";
  return [
    { ...(heading && { heading: `${heading} (${numeral(open.count)})` }), items },
    ...(more > 0 ? [{ paragraphs: [`And ${numeral(more)} more. The attached file ${where}.`] }] : []),
  ];
}

function nothingInWords(isKnown: boolean): string {
  return isKnown ? "Nothing is open." : "No alert is known, but there may be some that have not been seen.";
}

function attentionLines({ open, period }: Digest): string[] {
  if (open.count === 0) return [nothingInWords(open.isKnown)];
  const shown = open.first.slice(0, period ? LISTED.chat : LISTED.chatOfOpen);
  const lines = shown.flatMap((each) => {
    const quote = !period && each.review?.words ? ` "${shorten(each.review.words, 60, Buffer.byteLength)}"` : "";
    const line = `• ${shorten(`${each.shop}: ${each.what}`, 160, Buffer.byteLength)}${quote} (${ageInWords(each)})`;
    return [
      printable(line),
      ...(each.review && PLAIN_LINK.test(each.link) && each.link.length < 140 ? [each.link] : []),
    ];
  });
  return [...lines, ...(open.count > shown.length ? [`… and ${numeral(open.count - shown.length)} more open`] : [])];
}

/** `table` is the file to attach, which a few sentences about one shop do not need. */
export function describeDigest(title: string, digest: Digest, table: Message["table"]): Message {
  const { open, period } = digest;
  const total = period && period.shops.count > 0 ? totalInWords(period) : [];
  const isOfSeveral = period !== undefined && period.shops.count > 1;
  const lines = [...attentionLines(digest), ...dismissedLines(digest)];
  const state =
    open.count > 0 ? `${counted(open.count, "thing needs", "things need")} attention.` : nothingInWords(open.isKnown);
  const needsFile = isOfSeveral || open.count > (period ? LISTED.mail : open.first.length);
  return {
    ...message(period ? `${title}, ${period.name}` : title, [...total, ...lines]),
    links: lines.filter((line) => PLAIN_LINK.test(line)),
    preview: [state, total[0]].filter(Boolean).join(" "),
    blocks: [
      ...(total.length > 0 ? [{ paragraphs: total.map(printable) }] : []),
      ...attentionBlocks(digest),
      ...dismissedBlocks(digest),
      ...(isOfSeveral ? shopTable(period) : []),
    ],
    ...(table && needsFile && { table }),
  };
}
