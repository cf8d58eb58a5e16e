// What became of an event or change at each destination. A row that was left out leaves no trace, so the filter is
// tried on it again.

import { setImmediate as giveWay } from "node:timers/promises";
import { and, eq, inArray, or, type SQL } from "drizzle-orm";
import { firstRowAwaitingAlerts } from "../db/alert-queue.ts";
import { alertById, deliveryById, removedUpTo, scan } from "../db/logs.ts";
import { type DeliveryRow, type DestinationRow, deliveries, type FilterHistory } from "../db/schema.ts";
import type { Filter } from "../delivery/destination.ts";
import { destinationRows } from "../delivery/destination-state.ts";
import { type Follower, followerOf, whereTask } from "../delivery/routing/fan-out.ts";
import { type Judge, judgeFor, WHY_LEFT_OUT } from "../delivery/routing/filter.ts";
import { purposeOf } from "../delivery/telling/owed.ts";
import { fateOfAlert } from "./alert-fates.ts";
import type { Entry, Sources } from "./entries.ts";
import { toldFirst } from "./schema.ts";
import {
  type FateWithReason,
  fateAt,
  fateOfDelivery,
  leftOut,
  notYetConsidered,
  orWhereFailure,
  unknown,
  type Verdict,
} from "./verdicts.ts";

export const MAX_DELIVERIES = 5000;

/** The deliveries of these entries, and any that meet `orElse`, oldest first. */
export async function deliveriesOf(
  sources: Sources,
  entries: Entry[],
  after = 0,
  orElse?: SQL,
): Promise<DeliveryRow[]> {
  const { store } = sources;
  const from = (stream: Entry["log"]): SQL | undefined => {
    const ids = entries.filter(({ log }) => log === stream).map(({ id }) => id);
    return and(eq(deliveries.stream, stream), inArray(deliveries.row_id, ids));
  };
  const alertIds = entries.flatMap((entry) => entry.alertIds);
  const asAlerts = and(eq(deliveries.stream, "alerts"), inArray(deliveries.row_id, alertIds));
  const where = or(from("events"), from("changes"), asAlerts, orElse);
  const range: [number, number] = [after, store.head("deliveries")];
  const ids = await scan(sources, { log: "deliveries", where, range, limit: MAX_DELIVERIES, newestFirst: true });
  return ids.reverse().flatMap((id) => deliveryById(store).get({ id }) ?? []);
}

/** People get an entry that opened an alert as that alert. */
export function carries(delivery: DeliveryRow, { log, id, alertIds }: Entry): boolean {
  const { stream, row_id } = delivery;
  if (stream === "alerts") return alertIds.includes(row_id) && purposeOf(delivery) !== "reminder";
  return stream === log && row_id === id;
}

/** For a destination that takes alerts. Undefined if the entry opened none, and its fate there is that of any other row. */
function fateAsAlert(sources: Sources, { log, id, alertIds }: Entry, row: DestinationRow): FateWithReason | undefined {
  const { store } = sources;
  const opened = alertIds.flatMap((alertId) => alertById(store).get({ id: alertId }) ?? []);
  if (opened.length > 0) return opened.map((alert) => fateOfAlert(sources, alert, row)).sort(toldFirst)[0];
  if (log !== "changes" || followerOf(row)) return undefined;
  const isEarly = id >= firstRowAwaitingAlerts(store, log);
  return fateAt(row.name, isEarly ? notYetConsidered(sources, row.name) : leftOut("alerts"));
}

function whyNoDelivery(
  sources: Sources,
  entry: Entry,
  follower: Follower,
  history: FilterHistory | null,
  judge: Judge,
): Verdict {
  const { store } = sources;
  const { log, id, at } = entry;
  if (id > follower.cursor) return notYetConsidered(sources, follower.name);
  if (id <= (history?.added?.[log] ?? 0)) {
    const text = "it was not yet in the settings";
    return { outcome: "not_configured", reason: text, text };
  }

  const part = judge(id);
  const mayBePruned = at <= (removedUpTo(store, "deliveries") ?? "");
  if (id <= (history?.filtered[log] ?? Infinity)) {
    const today = part ? `leave it out, as ${WHY_LEFT_OUT[part]}` : "send it";
    const past = mayBePruned ? "no delivery is still kept" : "not sent";
    return unknown(`${past}, and its settings or the version have changed since. Today's would ${today}`);
  }
  if (part) return leftOut(part);
  const text = mayBePruned
    ? "its filter wants this, but retention has removed the deliveries of that time"
    : "not sent, though its filter wants this now: it depends on the time or on other records, which have changed";
  return unknown(text);
}

interface Fates {
  /** For each entry, its deliveries, and why each other destination that follows its log has none. */
  fates: Map<Entry, FateWithReason[]>;
  destinations: DestinationRow[];
  /** The entries' deliveries, and any that meet `orElse`. */
  sent: DeliveryRow[];
}

export async function fatesOf(sources: Sources, entries: Entry[], orElse?: SQL): Promise<Fates> {
  const { store, pulse } = sources;
  // The destinations are read first: a cursor read after the deliveries could be past a row that was queued in between.
  const destinations = destinationRows(store);
  const sent = await deliveriesOf(sources, entries, 0, orElse);
  const fates = new Map(
    entries.map((entry) => [
      entry,
      sent.filter((each) => carries(each, entry)).map((each) => fateOfDelivery(sources, each)),
    ]),
  );
  for (const row of destinations) {
    const { name } = row;
    const filter: Filter = JSON.parse(row.filter);
    const follower = followerOf(row);
    let prepared: Judge | undefined;
    const judge: Judge = (id) =>
      pulse.during(whereTask(name), () => {
        prepared ??= judgeFor(store.sqlite, { ...filter, name });
        return prepared(id);
      });
    for (const [entry, known] of fates) {
      if (known.some(({ destination }) => destination === name)) continue;
      const asAlert = row.alerts_since_ms !== null && fateAsAlert(sources, entry, row);
      if (asAlert) known.push(asAlert);
      else if (entry.log === follower?.stream) {
        const verdict = orWhereFailure(() => whyNoDelivery(sources, entry, follower, row.filter_history, judge));
        known.push(fateAt(name, verdict));
      }
      await giveWay();
    }
  }
  return { fates, destinations, sent };
}
