// What a reader is sent next. Alerts with one cause go as one message, too many alerts as a list, and too many routine
// changes as a summary.

import { isOpen } from "../../alerts/alert-log.ts";
import { ALERT_KINDS, type AlertKindName } from "../../alerts/kinds/index.ts";
import type { ProfileFacts } from "../../alerts/kinds/profile-changes.ts";
import { alertById } from "../../db/logs.ts";
import type { AlertRow, RecentAlerts, TellingRow, Thread } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { MINUTE } from "../../lib/clock.ts";
import { type JsonObject, textOf } from "../../lib/json.ts";
import { alertAsMail } from "../../messages/alert-mail.ts";
import { type AlertItem, describeAlert, leadOf } from "../../messages/alerts.ts";
import { withNotice } from "../../messages/behind.ts";
import { describeSummary, SUMMARY_EXAMPLES } from "../../messages/changes.ts";
import { byImportance, describeList } from "../../messages/lists.ts";
import type { Message } from "../../messages/message.ts";
import type { Freshness } from "../../mirror/behind.ts";
import { type Destination, takesWholeTables } from "../destination.ts";
import { destinationRow } from "../destination-state.ts";
import { isNamedIn, shopById } from "../shops.ts";
import { termsOfTelling } from "../telling/alert-filter.ts";
import { isStillWanted, purposeOf, saysStillOpen } from "../telling/owed.ts";
import { tellingOf, toldOf } from "../telling/tellings.ts";
import { contentOf, requiredContent } from "./contents.ts";
import type { AboutAlerts } from "./page-link.ts";
import { postpone, withdraw } from "./queue.ts";
import { longestWaiting, MOST_IN_A_LIST, sharingMailWith, type Waiting } from "./waiting.ts";

/** With more than this waiting, or this many lately, alerts go as a list. */
const MOST_BY_THEMSELVES = 5;
const LATELY_MS = 10 * MINUTE;
const BETWEEN_LISTS_MS = 5 * MINUTE;

const SUMMARISE_ABOVE = 20;
const MOST_IN_A_SUMMARY = 10_000;

/** One message, and the deliveries that it settles. */
export interface Outgoing {
  deliveries: Waiting[];
  message(): Message;
  about?: AboutAlerts;
  /** What to remember once it is delivered. */
  recent?: RecentAlerts;
}

export interface MessageSources {
  store: Store;
  freshness: Freshness;
  /** All of them, for a message that says who else is told. */
  destinations: Destination[];
}

/** Mail programs hide a repeated id, so a list that has grown needs a new one. */
export function messageIdOf(next: Waiting, deliveries: Waiting[]): string {
  const isAlone = deliveries.length === 1 && deliveries[0]?.id === next.id;
  return isAlone ? next.webhook_id : `${deliveries[0]?.webhook_id}-${deliveries.length}`;
}

/** The message that goes for `next`. Null if the queue was changed instead, and has to be looked at again. */
export function nextMessage(sources: MessageSources, destination: Destination, next: Waiting): Outgoing | null {
  const { store } = sources;
  const known = new Map<string, boolean>();
  function isOwn(shop: string): boolean {
    if (!known.has(shop)) known.set(shop, isNamedIn(destination.locations, shopById(store, shop)));
    return known.get(shop) === true;
  }
  const alone = {
    deliveries: [next],
    message: () => requiredContent(store, next).message(isOwn, destination.timezone),
  };
  if (destination.role === "app") return alone;
  if (next.stream === "alerts") return alertsWith(sources, destination, next);

  const waiting = next.is_routine ? waitingWith(store, destination, next, MOST_IN_A_SUMMARY) : [];
  // What follows an urgent message about the same record stays behind it.
  const urgentSubjects = new Set<string>();
  const routine = waiting.filter(({ is_routine, subject }) => {
    if (!is_routine) urgentSubjects.add(subject);
    return !urgentSubjects.has(subject);
  });
  const deliveries = routine.length > SUMMARISE_ABOVE ? routine : [next];
  const isOfLostShops = (delivery: Waiting): boolean =>
    (delivery.location_id === null ? contentOf(store, delivery)?.shops?.() : [delivery.location_id])?.some(isOwn) ===
    false;
  if (destination.locations && withdrew(store, deliveries.filter(isOfLostShops))) return null;
  if (deliveries.length === 1) return alone;
  const examples = (): Message[] =>
    deliveries.slice(0, SUMMARY_EXAMPLES).flatMap((each) => contentOf(store, each)?.message(isOwn) ?? []);
  return { deliveries, message: () => describeSummary(deliveries, examples()) };
}

function waitingWith(
  store: Store,
  { name, type }: Destination,
  next: Waiting,
  limit: number,
  stream?: "alerts",
): Waiting[] {
  return longestWaiting(store, name, limit, stream, type === "email" ? sharingMailWith(next) : undefined);
}

function withdrew(store: Store, unwanted: Waiting[]): boolean {
  if (unwanted.length > 0) store.write(() => unwanted.map((delivery) => withdraw(store, delivery)));
  return unwanted.length > 0;
}

type Item = AlertItem & { deliveries: Waiting[]; saysStillOpen: boolean };

/** What a reader should know of who else is told. */
function remarkOn(
  { destinations }: MessageSources,
  alert: AlertRow,
  telling: TellingRow | undefined,
): string | undefined {
  if (telling?.is_stand_in)
    return "Nobody else is told of bad reviews at this shop. Give it to someone in the sheet who can be reached.";
  const { was = {}, now = {} } = alert.facts as Partial<ProfileFacts>;
  if (!("storeId" in was)) return undefined;
  const has = ({ locations }: Destination, { storeId }: JsonObject): boolean =>
    isNamedIn(locations, { id: alert.resource_id, store_id: textOf(storeId) });
  const names = destinations.filter((each) => has(each, was) && !has(each, now)).map(({ name }) => name);
  return names.length > 0
    ? `No longer told of this shop, until their locations have its new store id: ${names.join(", ")}`
    : undefined;
}

/** An alert that had closed when the reader was told of it may only have come back. */
function hasGotWorse(alert: AlertRow, telling: TellingRow | undefined): boolean {
  if (!telling?.told_round || telling.told_round >= alert.round) return false;
  return telling.told_ms !== null || !isOpen(alert);
}

/** Puts the alerts about one record together. Null if some are no longer wanted or must wait, and have been taken back. */
function itemsOf(sources: MessageSources, reader: Destination, waiting: Waiting[]): Item[] | null {
  const { store, freshness } = sources;
  let isAwaitingReads: boolean | undefined;
  const items = new Map<string, Item>();
  const unwanted: Waiting[] = [];
  for (const delivery of waiting) {
    const alert = alertById(store).get({ id: delivery.row_id });
    const purpose = purposeOf(delivery);
    const telling = tellingOf(store).get({ destination: reader.name, alert_id: delivery.row_id });
    const terms = alert && termsOfTelling(store, reader, alert, telling);
    const mayWait = terms && purpose !== "history" && saysStillOpen(terms, purpose);
    if (mayWait) isAwaitingReads ??= freshness.shouldWait();
    if (!alert || !isStillWanted(terms, alert, purpose) || (mayWait && isAwaitingReads)) {
      unwanted.push(delivery);
      continue;
    }
    // Each change of a profile is a cause of its own, and a review that is both bad and flagged is one cause.
    const cause = ALERT_KINDS[alert.kind as AlertKindName].closesAtOnce
      ? alert.id
      : `${purpose} ${alert.resource === "review" || alert.kind} ${alert.resource_id} ${alert.facts.site}`;
    const isWorse = purpose === "alert" && hasGotWorse(alert, telling);
    const isEscalation = purpose === "alert" && terms.only_after !== undefined && !isWorse;
    const item = items.get(`${cause}`) ?? {
      alerts: [],
      deliveries: [],
      isReminder: purpose === "reminder",
      isWorse,
      toldAt: telling?.told_at,
      othersTold: isEscalation ? toldOf(store, alert.id).filter((each) => each.destination !== reader.name) : undefined,
      saysStillOpen: saysStillOpen(terms, purpose),
      remark: remarkOn(sources, alert, telling),
    };
    items.set(`${cause}`, item);
    item.alerts.push(alert);
    item.deliveries.push({ ...delivery, round: alert.round });
  }
  return withdrew(store, unwanted) ? null : [...items.values()].sort(byImportance);
}

/** A row of a list has room for one reason, so shops whose reasons or endings differ get a row each. */
function rowsOf({ alerts, deliveries, ...rest }: Item): Item[] {
  const states = alerts.map(({ resource, what, ending }) => (resource === "review" ? "" : `${ending} ${what}`));
  return [...new Set(states)].map((state) => {
    const isAlike = (_: unknown, index: number): boolean => states[index] === state;
    return { alerts: alerts.filter(isAlike), deliveries: deliveries.filter(isAlike), ...rest };
  });
}

/**
 * Builds a mail that follows the one which first told the reader of all these items, if there is one. `build` also gives what
 * the deliveries should remember, in case this mail is the first.
 */
function inThread(
  store: Store,
  next: Waiting,
  items: Item[],
  build: (earlier: Thread | undefined) => { message: Message; thread?: Omit<Thread, "id"> },
): Message {
  const deliveries = items.flatMap((item) => item.deliveries);
  const id = messageIdOf(next, deliveries);
  const [first, ...others] = items.map(
    (item) => tellingOf(store).get({ destination: next.destination, alert_id: leadOf(item).id })?.thread,
  );
  // A mail that is sent again does not follow itself.
  const earlier = first && first.id !== id && others.every((other) => other?.id === first.id) ? first : undefined;
  const { message, thread } = build(earlier);
  for (const delivery of deliveries) delivery.thread = { id, ...thread };
  return { ...message, follows: earlier?.id };
}

function alertsWith(sources: MessageSources, reader: Destination, next: Waiting): Outgoing | null {
  const { store, freshness } = sources;
  const { name, timezone = "UTC" } = reader;
  const isHistory = purposeOf(next) === "history";
  const recent = destinationRow(store, name)?.recent_alerts ?? { toldMs: [], listMs: 0 };
  // What comes while a list is being sent is no part of it.
  const { listed = 0, lastId = Infinity } =
    recent.unfinished && next.id <= recent.unfinished.lastId ? recent.unfinished : {};
  const waiting = waitingWith(store, reader, next, MOST_IN_A_LIST, "alerts").filter(
    (each) => each.id <= lastId && (purposeOf(each) === "history") === isHistory,
  );
  if (!waiting.some(({ id }) => id === next.id)) waiting.push(next);
  const items = itemsOf(sources, reader, waiting);
  if (!items) return null;

  const now = store.now();
  const hasHadMany = recent.toldMs.filter((atMs) => now - atMs < LATELY_MS).length >= MOST_BY_THEMSELVES;
  const isUnderWay = isHistory || listed > 0;
  const isList = isUnderWay || hasHadMany || items.length > MOST_BY_THEMSELVES;
  const untilNextListMs = recent.listMs + BETWEEN_LISTS_MS - now;
  if (isList && !isUnderWay && untilNextListMs > 0) {
    store.write(() => waiting.map((delivery) => postpone(store, delivery, null, untilNextListMs)));
    return null;
  }
  const after = (told: number): RecentAlerts => ({
    toldMs: [...recent.toldMs, ...Array(isHistory ? 0 : told).fill(now)].slice(-MOST_BY_THEMSELVES),
    listMs: isList && !isHistory ? now : recent.listMs,
  });
  const dated = (told: Message, about: Item[]): Message =>
    about.some((item) => item.saysStillOpen) ? withNotice(told, freshness.behind(), store.stamp(), timezone) : told;
  const isMail = reader.type === "email";
  if (!isList || (items.length === 1 && !isUnderWay)) {
    const item = items.find(({ deliveries }) => deliveries.some(({ id }) => id === next.id)) as Item;
    const told = (): Message =>
      isMail
        ? inThread(store, next, [item], (earlier) => alertAsMail(store, item, timezone, earlier))
        : describeAlert(store, item, timezone);
    const lead = leadOf(item);
    const about = item.alerts.every(({ location_id }) => location_id === lead.location_id) ? lead.id : "several";
    return { deliveries: item.deliveries, about, message: () => dated(told(), [item]), recent: after(1) };
  }
  const rows = items.flatMap(rowsOf).sort(byImportance);
  const { message, covers } = describeList(store, rows, {
    timezone,
    isHistory,
    isWhole: takesWholeTables(reader),
    listed,
  });
  const unfinished = { listed: listed + covers, lastId: Math.max(...waiting.map(({ id }) => id)) };
  return {
    deliveries: rows.slice(0, covers).flatMap(({ deliveries }) => deliveries),
    message: () => dated(isMail ? inThread(store, next, rows, () => ({ message })) : message, rows),
    about: "several",
    recent: { ...after(covers), unfinished: covers < rows.length ? unfinished : undefined },
  };
}
