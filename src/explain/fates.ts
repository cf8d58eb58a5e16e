// What became of an event or change at each destination. A row that was left out leaves no trace, so the filter is
// tried on it again.

import { setImmediate as giveWay } from "node:timers/promises";
import { and, eq, inArray, or, type SQL } from "drizzle-orm";
import { deliveryById, removedUpTo, scan } from "../db/logs.ts";
import { type DeliveryRow, type DestinationRow, deliveries } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import type { Filter } from "../delivery/destination.ts";
import { destinationRow, type FilterHistory, filterHistories } from "../delivery/destination-state.ts";
import { type Follower, followersOf, whereTask } from "../delivery/fan-out.ts";
import { type FilterPart, type Judge, judgeFor, WHY_LEFT_OUT } from "../delivery/filter.ts";
import { iso } from "../lib/clock.ts";
import { isDamage, messageOf } from "../lib/errors.ts";
import { counted, moment, relative } from "../lib/text.ts";
import type { Entry, Sources } from "./entries.ts";
import type { Fate } from "./schema.ts";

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
  const where = or(from("events"), from("changes"), orElse);
  const range: [number, number] = [after, store.head("deliveries")];
  const ids = await scan(sources, { log: "deliveries", where, range, limit: MAX_DELIVERIES, newestFirst: true });
  return ids.reverse().flatMap((id) => deliveryById(store).get({ id }) ?? []);
}

export function carries({ stream, row_id }: DeliveryRow, { log, id }: Entry): boolean {
  return stream === log && row_id === id;
}

function whyWaiting(store: Store, { destination, due_ms, last_error }: DeliveryRow): string {
  const row = destinationRow(store, destination);
  if (row?.cursor == null) return "the destination has left the settings";
  if (row.disabled) return `the destination is disabled (${row.last_error})`;
  if (due_ms === null) return "an earlier delivery about this record goes first";
  const error = last_error ?? (row.failing_since_ms === null ? null : row.last_error);
  const dueMs = Math.max(due_ms, row.paused_until_ms ?? 0);
  const next =
    dueMs > store.now() ? `next try ${relative(iso(store.timeline.toWall(dueMs)), store.stamp())}` : "in the queue";
  return error ? `${error}, ${next}` : next;
}

export function fateOfDelivery(store: Store, delivery: DeliveryRow): Fate {
  const { id, destination, status, attempts, last_error, finished_at } = delivery;
  const common = { destination, filter: null, delivery_id: id };
  if (status === "pending") return { ...common, outcome: "waiting", text: `waiting: ${whyWaiting(store, delivery)}` };
  const when = `${moment(finished_at ?? "")} UTC`;
  if (status === "dead") {
    const text = `failed at ${when}: ${last_error}. \`listingsd retry delivery ${id}\` sends it again`;
    return { ...common, outcome: "failed", text };
  }
  const tries = attempts > 1 ? `, after ${counted(attempts, "try", "tries")}` : "";
  return { ...common, outcome: "delivered", text: `delivered at ${when}${tries}` };
}

type Reason = Pick<Fate, "outcome" | "text"> & { filter?: FilterPart };

function whyNoDelivery(
  sources: Sources,
  entry: Entry,
  follower: Follower,
  tenure: FilterHistory | undefined,
  judge: Judge,
): Reason {
  const { store, forwarder } = sources;
  const { log, id, at } = entry;
  if (id > follower.cursor) {
    const fault = forwarder.faults().find(({ name }) => name === follower.name)?.fault;
    return {
      outcome: "waiting",
      text: `waiting: ${fault ? `it is held, as ${fault}` : "its filter has yet to see this"}`,
    };
  }
  if (id <= (tenure?.added?.[log] ?? 0)) return { outcome: "not_configured", text: "it was not yet in the settings" };

  const part = judge(id);
  const mayBePruned = at <= (removedUpTo(store, "deliveries") ?? "");
  if (id <= (tenure?.filtered[log] ?? Infinity)) {
    const today = part ? `leave it out, as ${WHY_LEFT_OUT[part]}` : "send it";
    const past = mayBePruned ? "no delivery is still kept" : "not sent";
    return {
      outcome: "unknown",
      text: `${past}, and its settings or the version have changed since. Today's would ${today}`,
    };
  }
  if (part) return { outcome: "left_out", filter: part, text: `left out: ${WHY_LEFT_OUT[part]}` };
  const text = mayBePruned
    ? "its filter wants this, but retention has removed the deliveries of that time"
    : "not sent, though its filter wants this now: it depends on the time or on other records, which have changed";
  return { outcome: "unknown", text };
}

/** Read the destinations first: a cursor read after the deliveries could be past a row that was queued in between. */
interface Routing {
  rows: DestinationRow[];
  sent: DeliveryRow[];
}

/** For each entry, its deliveries, and why each other destination that follows its log has none. */
export async function fatesOf(
  sources: Sources,
  entries: Entry[],
  { rows, sent }: Routing,
): Promise<Map<Entry, Fate[]>> {
  const { store, pulse } = sources;
  const fates = new Map(
    entries.map((entry) => [
      entry,
      sent.filter((each) => carries(each, entry)).map((each) => fateOfDelivery(store, each)),
    ]),
  );
  const tenureOf = filterHistories(store);
  for (const row of rows) {
    const { name } = row;
    const filter: Filter = JSON.parse(row.filter);
    for (const follower of followersOf(row)) {
      let prepared: Judge | undefined;
      const judge: Judge = (id) =>
        pulse.during(whereTask(name), () => {
          prepared ??= judgeFor(store.sqlite, { ...filter, name }, follower.stream);
          return prepared(id);
        });
      for (const [entry, known] of fates) {
        if (entry.log !== follower.stream || known.some(({ destination }) => destination === name)) continue;
        const verdict = unlessWhereFails(() => whyNoDelivery(sources, entry, follower, tenureOf.get(name), judge));
        known.push({ destination: name, filter: null, delivery_id: null, ...verdict });
        await giveWay();
      }
    }
  }
  return fates;
}

function unlessWhereFails(verdict: () => Reason): Reason {
  try {
    return verdict();
  } catch (error) {
    if (isDamage(error)) throw error;
    return { outcome: "unknown", text: `no delivery is kept, and its \`where\` fails now (${messageOf(error)})` };
  }
}
