// What a reader is told of many alerts at once.

import { isOpen } from "../alerts/alert-log.ts";
import { byKind } from "../alerts/kinds/index.ts";
import type { Cell } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { textOf } from "../lib/json.ts";
import { localTime } from "../lib/local-time.ts";
import { counted, numeral } from "../lib/text.ts";
import { WORDINGS } from "./alert-kinds.ts";
import {
  type AlertItem,
  ageInWords,
  endingInWords,
  kindOf,
  leadOf,
  othersInWords,
  someShops,
  titled,
} from "./alerts.ts";
import { type Block, type Message, message, oneLine, sentences, webLink } from "./message.ts";
import { PLAIN_LINK, rowInLines, splitForChat } from "./reports.ts";

const COLUMNS = ["shop", "what", "when", "link"];

/** How many alerts a list shows. The others are counted. */
const MAX_LISTED = 50;
const LONGEST_QUOTE = 300;

/** What matters most comes first: news before reminders, then by kind, then what is still open, then the oldest. */
export function byImportance(one: AlertItem, other: AlertItem): number {
  const [a, b] = [leadOf(one), leadOf(other)];
  return (
    Number(one.isReminder) - Number(other.isReminder) ||
    byKind(a, b) ||
    Number(isOpen(b)) - Number(isOpen(a)) ||
    a.id - b.id
  );
}

/** What a list says of one item. */
interface Entry {
  shops: string;
  what: string[];
  notes: string[];
  quote: string;
  /** Who else has been told. */
  others: string[];
  when: string;
  link: string | null;
  linkText: string | undefined;
}

function entryOf(store: Store, item: AlertItem, timezone: string): Entry {
  const alert = leadOf(item);
  const wording = WORDINGS[kindOf(alert)].one(store, alert);
  const { lines, quote, link, linkText, since } = wording;
  const { isReminder, isWorse, othersTold, remark } = item;
  return {
    shops: someShops(store, item.alerts, 3),
    what: sentences(
      isReminder && "Reminder",
      isWorse && "Got worse",
      othersTold && ageInWords(store, alert, wording),
      alert.what,
    ),
    notes: sentences(...(alert.kind === "profile_changes" ? lines : []), endingInWords(alert), remark),
    others: sentences(othersTold && othersInWords(othersTold, timezone)),
    quote: textOf(quote)?.trim() ? `"${quote}"` : "",
    when: localTime(since ?? alert.opened_at, timezone),
    link: webLink(link),
    linkText,
  };
}

/** A chat cuts a long cell short, so what matters least comes last. */
function rowOf({ shops, what, notes, quote, others, when, link }: Entry): Cell[] {
  return [shops, sentences(...what, ...notes, quote, ...others).join(" · "), when, link];
}

/** The shop with what matters most comes first. */
function blocksByShop(entries: Entry[]): Block[] {
  return [...new Set(entries.map(({ shops }) => shops))].map((heading) => ({
    heading,
    items: entries
      .filter(({ shops }) => shops === heading)
      .map(({ what, notes, quote, others, when, link, linkText }) => ({
        text: sentences(what.join(" · "), oneLine(quote, LONGEST_QUOTE)).join(": "),
        detail: [when, ...notes, ...others].join("\n"),
        link,
        ...(linkText && { linkText }),
      })),
  }));
}

function previewOf(entries: Entry[]): string {
  const gistOf = ({ shops, what, quote }: Entry): string =>
    sentences(shops, what.join(" · "), oneLine(quote, 60)).join(": ");
  return entries.slice(0, 3).map(gistOf).join(" · ");
}

/** "30 bad reviews at Harbor Street", for each kind among the items. They are in order of importance. */
function countsByKind(store: Store, items: AlertItem[]): string[] {
  return [...new Set(items.map((item) => kindOf(leadOf(item))))].map((kind) => {
    const ofKind = items.filter((item) => leadOf(item).kind === kind);
    return titled(
      WORDINGS[kind].many(ofKind.map(leadOf)),
      ofKind.flatMap(({ alerts }) => alerts),
      store,
    );
  });
}

/** "30 bad reviews at Harbor Street, and 2 more alerts". */
function listTitle(store: Store, items: AlertItem[]): string {
  const [first] = items as [AlertItem];
  const leading = items.filter(
    (item) => leadOf(item).kind === leadOf(first).kind && item.isReminder === first.isReminder,
  );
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
    .filter((item) => isWhole || !leadOf(item).facts.wasHeld)
    .slice(0, isWhole ? undefined : MAX_LISTED - listed);
  const entries = listable.map((item) => entryOf(store, item, timezone));
  const rows = entries.map(rowOf);
  const [shown = []] = isWhole ? [rows.slice(0, MAX_LISTED)] : splitForChat({ columns: COLUMNS, rows });
  const lastShown = listable[shown.length - 1];
  const covers = !isWhole && lastShown && shown.length < listable.length ? items.indexOf(lastShown) + 1 : items.length;

  const lines = shown.flatMap((row) => rowInLines(COLUMNS, row));
  const shownItems = new Set(listable.slice(0, shown.length));
  const unshown = items.slice(0, covers).filter((item) => !shownItems.has(item));
  const rest =
    unshown.length > 0 ? [`… and ${numeral(unshown.length)} more: ${countsByKind(store, unshown).join("; ")}`] : [];
  lines.push(...(shown.length === 0 ? ["They went at once, and their deletion has been allowed."] : rest));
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
        items.some((item) => isOpen(leadOf(item))),
      ),
      links: lines.filter((line) => PLAIN_LINK.test(line)),
      ...(isWhole && {
        preview: previewOf(entries),
        blocks: [...blocksByShop(entries.slice(0, MAX_LISTED)), ...rest.map((line) => ({ paragraphs: [line] }))],
        table: { columns: COLUMNS, rows, filename: `alerts-${store.stamp().slice(0, 10)}.csv` },
      }),
    },
    covers,
  };
}
