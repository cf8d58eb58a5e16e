// What a person is sent next. Too many alerts go as a list, and too many routine changes as a summary.

import { alertById } from "../../db/logs.ts";
import type { RecentAlerts } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { MINUTE } from "../../lib/clock.ts";
import { numeral, shorten } from "../../lib/text.ts";
import { type AlertItem, byImportance, describeAlert, describeList } from "../../messages/alerts.ts";
import { countedChanges } from "../../messages/changes.ts";
import { type Message, message, words } from "../../messages/message.ts";
import { type Destination, takesOnlyAlerts, takesWholeTables } from "../destination.ts";
import { destinationRow } from "../destination-state.ts";
import { AlertFilter } from "../telling/alert-filter.ts";
import { isStillOwed } from "../telling/teller.ts";
import { occasionOf } from "../telling/tellings.ts";
import { contentOf, requiredContent } from "./contents.ts";
import { longestWaiting, postpone, type Waiting, waitingFor, withdraw } from "./queue.ts";

/** With more than this waiting, or this many lately, alerts go as a list. */
const MOST_BY_THEMSELVES = 5;
const LATELY_MS = 10 * MINUTE;
const BETWEEN_LISTS_MS = 5 * MINUTE;

const SUMMARISE_ABOVE = 20;
const EXAMPLES = 10;
const ROUTINE_STREAMS = ["changes", "events", "snapshots"];

/** This bounds the memory that a list or a summary takes. A longer queue makes several. */
const MAX_BUNDLED = 10_000;

/** One message, and the deliveries that it settles. */
export interface Bundle {
  deliveries: Waiting[];
  message(): Message;
  /** What to remember once it is delivered. */
  recent?: RecentAlerts;
}

export function alone(store: Store, delivery: Waiting): Bundle {
  return { deliveries: [delivery], message: () => requiredContent(store, delivery).message() };
}

export class Reader {
  private readonly filter: AlertFilter;

  constructor(
    private readonly store: Store,
    private readonly destination: Destination,
  ) {
    this.filter = new AlertFilter(store, destination);
  }

  /** The message that goes for `next`. Null if the queue was changed instead, and has to be looked at again. */
  bundleFor(next: Waiting): Bundle | null {
    if (next.stream === "alerts") return this.alertsWith(next);
    const { store, destination } = this;
    const mayBeSummarised = !takesOnlyAlerts(destination) && waitingFor(store, destination.name) > SUMMARISE_ABOVE;
    const waiting =
      mayBeSummarised && this.isRoutine(next) ? longestWaiting(store, destination.name, MAX_BUNDLED) : [next];
    if (this.withdrew(waiting.filter((delivery) => this.isOfLostShop(delivery)))) return null;

    // What follows an urgent item about the same record stays behind it.
    const urgentSubjects = new Set<string>();
    const routine = (waiting.length > SUMMARISE_ABOVE ? waiting : []).filter((delivery) => {
      if (!urgentSubjects.has(delivery.subject) && this.isRoutine(delivery)) return true;
      urgentSubjects.add(delivery.subject);
      return false;
    });
    if (routine.length > SUMMARISE_ABOVE) return { deliveries: routine, message: () => summarise(store, routine) };
    return alone(store, next);
  }

  private isRoutine(delivery: Waiting): boolean {
    try {
      return ROUTINE_STREAMS.includes(delivery.stream) && !contentOf(this.store, delivery)?.message().urgent;
    } catch {
      // It fails by itself when its turn comes, and holds up no summary.
      return false;
    }
  }

  private isOfLostShop({ stream, location_id }: Waiting): boolean {
    return stream !== "alerts" && location_id !== null && this.filter.ownShops([location_id]).length === 0;
  }

  private withdrew(unwanted: Waiting[]): boolean {
    if (unwanted.length > 0) this.store.write(() => unwanted.map((delivery) => withdraw(this.store, delivery)));
    return unwanted.length > 0;
  }

  /** Undefined if the reader should no longer get it. */
  private itemOf(delivery: Waiting): (AlertItem & { delivery: Waiting }) | undefined {
    const alert = alertById(this.store).get({ id: delivery.row_id });
    const occasion = occasionOf(delivery);
    if (!alert || !isStillOwed(this.destination, this.filter, alert, occasion)) return undefined;
    return { delivery, alert, shops: this.filter.ownShops(alert.shops), isReminder: occasion === "reminder" };
  }

  private alertsWith(next: Waiting): Bundle | null {
    const { store, destination } = this;
    const { name, timezone = "UTC" } = destination;
    const isHistory = occasionOf(next) === "history";
    const recent = destinationRow(store, name)?.recent_alerts ?? { toldMs: [], listMs: 0 };
    // What comes while a list is being sent is no part of it.
    const { listed = 0, lastId = Infinity } =
      recent.unfinished && next.id <= recent.unfinished.lastId ? recent.unfinished : {};
    const waiting = longestWaiting(store, name, MAX_BUNDLED, "alerts").filter(
      (each) => each.id <= lastId && (occasionOf(each) === "history") === isHistory,
    );
    if (!waiting.some(({ id }) => id === next.id)) waiting.push(next);
    const found = waiting.map((delivery) => this.itemOf(delivery));
    if (this.withdrew(waiting.filter((_, index) => !found[index]))) return null;

    const items = found.filter((item) => item !== undefined).sort(byImportance);
    const now = store.now();

    const withTold = (count: number): number[] =>
      [...recent.toldMs, ...Array(isHistory ? 0 : Math.min(count, MOST_BY_THEMSELVES)).fill(now)].slice(
        -MOST_BY_THEMSELVES,
      );
    const hasHadMany = recent.toldMs.filter((atMs) => now - atMs < LATELY_MS).length >= MOST_BY_THEMSELVES;
    const isList = isHistory || listed > 0 || hasHadMany || items.length > MOST_BY_THEMSELVES;

    const untilNextListMs = recent.listMs + BETWEEN_LISTS_MS - now;
    if (isList && !isHistory && listed === 0 && untilNextListMs > 0) {
      store.write(() => waiting.map((delivery) => postpone(store, delivery, null, untilNextListMs)));
      return null;
    }
    const listMs = isList && !isHistory ? now : recent.listMs;
    if (!isList || (items.length === 1 && !isHistory && listed === 0)) {
      const item = items.find(({ delivery }) => delivery.id === next.id) as AlertItem;
      const message = (): Message => describeAlert(store, item, timezone);
      return { deliveries: [next], message, recent: { toldMs: withTold(1), listMs } };
    }
    const { message, covers } = describeList(store, items, {
      timezone,
      isHistory,
      isWhole: takesWholeTables(destination),
      listed,
    });
    const unfinished = { listed: listed + covers, lastId: Math.max(...waiting.map(({ id }) => id)) };
    return {
      deliveries: items.slice(0, covers).map(({ delivery }) => delivery),
      message: () => message,
      recent: { toldMs: withTold(covers), listMs, unfinished: covers < items.length ? unfinished : undefined },
    };
  }
}

/** Counts by type, then a line for each of the first few. */
function summarise(store: Store, deliveries: Waiting[]): Message {
  const counts = new Map<string, number>();
  for (const { type } of deliveries) counts.set(type, (counts.get(type) ?? 0) + 1);
  const examples = deliveries.slice(0, EXAMPLES).flatMap((delivery) => {
    const example = contentOf(store, delivery)?.message();
    return example ? shorten([example.title, ...example.lines].join(" · "), 200) : [];
  });
  return message(`${numeral(deliveries.length)} routine updates`, [
    "Alerts are not among them: those come in messages of their own.",
    ...[...counts].map(([type, count]) =>
      deliveries[0]?.stream !== "events"
        ? countedChanges(count, type)
        : `${numeral(count)} × ${shorten(words(type), 60)}`,
    ),
    `The first ${examples.length}:`,
    ...examples,
  ]);
}
