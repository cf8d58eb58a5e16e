// What a reader is told of an alert of any kind: at which shops, since when, and why they hear of it now.

import { type Ending, isOpen } from "../alerts/alert-log.ts";
import { ALERT_KINDS, type AlertKindName, byKind } from "../alerts/kinds/index.ts";
import type { AlertRow, TellingRow } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { localTime } from "../lib/local-time.ts";
import { counted, duration } from "../lib/text.ts";
import { WORDINGS, type Wording } from "./alert-kinds.ts";
import { placeOf } from "./lookups.ts";
import { type Message, message } from "./message.ts";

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
