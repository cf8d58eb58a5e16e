// What a reader is told of many alerts at once.

import { isOpen } from "../alerts/alert-log.ts";
import { byKind } from "../alerts/kinds/index.ts";
import type { Cell } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { textOf } from "../lib/json.ts";
import { localTime } from "../lib/local-time.ts";
import { counted, numeral } from "../lib/text.ts";
import { type AlertItem, endingInWords, kindOf, leadOf, someShops, titled, WORDINGS } from "./alerts.ts";
import { type Message, message, webLink } from "./message.ts";
import { PLAIN_LINK, rowInLines, splitForChat } from "./reports.ts";

const COLUMNS = ["shop", "what", "when", "link"];

/** How many alerts a list shows. The others are counted. */
const MAX_LISTED = 50;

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

function rowOf(store: Store, item: AlertItem, timezone: string): Cell[] {
  const alert = leadOf(item);
  const { lines, quote, link, since } = WORDINGS[kindOf(alert)].one(store, alert);
  const gist = [
    item.isReminder && "Reminder",
    alert.what,
    ...(alert.kind === "profile_changes" ? lines : []),
    endingInWords(alert),
    item.remark,
    textOf(quote)?.trim() && `"${quote}"`,
  ];
  return [
    someShops(store, item.alerts, 3),
    gist.filter(Boolean).join(" · "),
    localTime(since ?? alert.opened_at, timezone),
    webLink(link),
  ];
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
  const rows = listable.map((item) => rowOf(store, item, timezone));
  const [shown = []] = isWhole ? [rows.slice(0, MAX_LISTED)] : splitForChat({ columns: COLUMNS, rows });
  const lastShown = listable[shown.length - 1];
  const covers = !isWhole && lastShown && shown.length < listable.length ? items.indexOf(lastShown) + 1 : items.length;

  const lines = shown.flatMap((row) => rowInLines(COLUMNS, row));
  const shownItems = new Set(listable.slice(0, shown.length));
  const unshown = items.slice(0, covers).filter((item) => !shownItems.has(item));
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
        items.some((item) => isOpen(leadOf(item))),
      ),
      links: lines.filter((line) => PLAIN_LINK.test(line)),
      ...(isWhole && { table: { columns: COLUMNS, rows, filename: `alerts-${store.stamp().slice(0, 10)}.csv` } }),
    },
    covers,
  };
}
