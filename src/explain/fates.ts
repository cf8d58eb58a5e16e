// What became of an event or change at each destination. A row that was left out leaves no trace, so the filter is
// tried on it again.

import { setImmediate as giveWay } from "node:timers/promises";
import { and, eq, inArray, lt, or, type SQL, sql } from "drizzle-orm";
import { deliveryById, removedUpTo, scan } from "../db/logs.ts";
import { type DeliveryRow, type DestinationRow, deliveries } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import type { Filter } from "../delivery/destination.ts";
import { destinationRow, destinationRows, type FilterHistory, filterHistories } from "../delivery/destination-state.ts";
import { type Follower, followerOf, whereTask } from "../delivery/fan-out.ts";
import { type FilterPart, type Judge, judgeFor, WHY_LEFT_OUT } from "../delivery/filter.ts";
import { iso } from "../lib/clock.ts";
import { isDamage, messageOf } from "../lib/errors.ts";
import { counted, moment, relative } from "../lib/text.ts";
import type { Entry, Sources } from "./entries.ts";
import type { Fate } from "./schema.ts";

export const MAX_DELIVERIES = 5000;

export interface FateWithReason extends Fate {
  /** Why it has not arrived, with no times or advice. Null if it has, or if it is only waiting for its turn. */
  reason: string | null;
}

type Verdict = Pick<FateWithReason, "outcome" | "reason" | "text"> & { filter?: FilterPart };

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
  const where = or(from("events"), from("changes"), orElse);
  const range: [number, number] = [after, store.head("deliveries")];
  const ids = await scan(sources, { log: "deliveries", where, range, limit: MAX_DELIVERIES, newestFirst: true });
  return ids.reverse().flatMap((id) => deliveryById(store).get({ id }) ?? []);
}

export function carries({ stream, row_id }: DeliveryRow, { log, id }: Entry): boolean {
  return stream === log && row_id === id;
}

/** The last error of an earlier delivery about the same record, which has to be sent before this one. */
function errorAhead({ db }: Store, { id, destination, subject }: DeliveryRow): string | null {
  const isAhead = and(eq(deliveries.destination, destination), eq(deliveries.subject, subject), lt(deliveries.id, id));
  // The status is written out, because SQLite uses the partial index only for a literal.
  const first = db.select().from(deliveries).where(and(isAhead, sql`status = 'pending'`)).orderBy(deliveries.id).get();
  return first?.last_error ?? null;
}

/** `detail` is the reason, with anything more that `explain` says. */
function waiting(reason: string | null, detail = reason): Verdict {
  return { outcome: "waiting", reason, text: `waiting: ${detail}` };
}

function whyPending(store: Store, delivery: DeliveryRow): Verdict {
  const { destination, due_ms, last_error } = delivery;
  const row = destinationRow(store, destination);
  if (row?.cursor == null) return waiting("the destination has left the settings");
  if (row.disabled) return waiting(`the destination is disabled (${row.last_error})`);
  const error = last_error ?? (row.failing_since_ms === null ? null : row.last_error);
  if (due_ms === null) {
    const behind = "an earlier delivery about this record goes first";
    return waiting(error ?? (errorAhead(store, delivery) && behind), behind);
  }
  const dueMs = Math.max(due_ms, row.paused_until_ms ?? 0);
  const next =
    dueMs > store.now() ? `next try ${relative(iso(store.steadyTime.toWall(dueMs)), store.stamp())}` : "in the queue";
  return waiting(error, error ? `${error}, ${next}` : next);
}

function unknown(text: string): Verdict {
  return { outcome: "unknown", reason: text, text };
}

export function fateOfDelivery(store: Store, delivery: DeliveryRow): FateWithReason {
  const { id, destination, status, attempts, last_error, finished_at } = delivery;
  const common = { destination, filter: null, delivery_id: id };
  if (status === "pending") return { ...common, ...whyPending(store, delivery) };
  const when = `${moment(finished_at ?? "")} UTC`;
  if (status === "dead") {
    const text = `failed at ${when}: ${last_error}. \`listingsd retry delivery ${id}\` sends it again`;
    return { ...common, outcome: "failed", reason: last_error, text };
  }
  const tries = attempts > 1 ? `, after ${counted(attempts, "try", "tries")}` : "";
  return { ...common, outcome: "delivered", reason: null, text: `delivered at ${when}${tries}` };
}

function whyNoDelivery(
  sources: Sources,
  entry: Entry,
  follower: Follower,
  history: FilterHistory | undefined,
  judge: Judge,
): Verdict {
  const { store, forwarder } = sources;
  const { log, id, at } = entry;
  if (id > follower.cursor) {
    const fault = forwarder.faults().find(({ name }) => name === follower.name)?.fault;
    return fault ? waiting(`it is held, as ${fault}`) : waiting(null, "its filter has yet to see this");
  }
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
  if (part)
    return { outcome: "left_out", filter: part, reason: WHY_LEFT_OUT[part], text: `left out: ${WHY_LEFT_OUT[part]}` };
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
      sent.filter((each) => carries(each, entry)).map((each) => fateOfDelivery(store, each)),
    ]),
  );
  const histories = filterHistories(store);
  for (const row of destinations) {
    const { name } = row;
    const filter: Filter = JSON.parse(row.filter);
    for (const follower of [followerOf(row) ?? []].flat()) {
      let prepared: Judge | undefined;
      const judge: Judge = (id) =>
        pulse.during(whereTask(name), () => {
          prepared ??= judgeFor(store.sqlite, { ...filter, name }, follower.stream);
          return prepared(id);
        });
      for (const [entry, known] of fates) {
        if (entry.log !== follower.stream || known.some(({ destination }) => destination === name)) continue;
        const verdict = orWhereFailure(() => whyNoDelivery(sources, entry, follower, histories.get(name), judge));
        known.push({ destination: name, filter: null, delivery_id: null, ...verdict });
        await giveWay();
      }
    }
  }
  return { fates, destinations, sent };
}

function orWhereFailure(verdict: () => Verdict): Verdict {
  try {
    return verdict();
  } catch (error) {
    if (isDamage(error)) throw error;
    return unknown(`no delivery is kept, and its \`where\` fails now (${messageOf(error)})`);
  }
}
