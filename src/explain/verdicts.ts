// The words for what became of something at one destination, and for how a delivery stands.

import { and, eq, lt, sql } from "drizzle-orm";
import { type DeliveryRow, deliveries } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { quietForMs } from "../delivery/destination.ts";
import { destinationRow } from "../delivery/destination-state.ts";
import { type FilterPart, WHY_LEFT_OUT } from "../delivery/routing/filter.ts";
import { keptCopies } from "../delivery/sending/waiting.ts";
import { iso } from "../lib/clock.ts";
import { isDamage, messageOf } from "../lib/errors.ts";
import { counted, moment, relative } from "../lib/text.ts";
import type { Sources } from "./entries.ts";
import type { Fate } from "./schema.ts";

export interface FateWithReason extends Fate {
  /** Why it has not arrived, with no times or advice. Null if it has, or if it is only waiting for its turn. */
  reason: string | null;
}

export type Verdict = Pick<FateWithReason, "outcome" | "reason" | "text"> & { filter?: FilterPart };

export function fateAt(destination: string, verdict: Verdict): FateWithReason {
  return { destination, filter: null, delivery_id: null, ...verdict };
}

/** The API leaves out `reason`, which `text` includes. */
export function published({ reason, ...fate }: FateWithReason): Fate {
  return fate;
}

export function leftOut(filter: FilterPart, reason = WHY_LEFT_OUT[filter]): Verdict {
  return { outcome: "left_out", filter, reason, text: `left out: ${reason}` };
}

/** Undefined unless a fault in the settings holds it. A fault with no name holds all who are missing from them. */
export function heldBack({ forwarder }: Sources, destination: string): Verdict | undefined {
  const isMissing = !forwarder.destinations.some(({ name }) => name === destination);
  const held = forwarder.faults().find(({ name }) => name === destination || (name === null && isMissing));
  return held && waiting(`it is held, as ${held.fault}`);
}

export function notYetConsidered(sources: Sources, destination: string): Verdict {
  return heldBack(sources, destination) ?? waiting(null, "its filter has yet to see this");
}

export const HAS_LEFT = "the destination has left the settings";
export const OUTSIDE_HOURS = "it is outside its `hours`";

export function isOutsideHours({ store, forwarder }: Sources, name: string): boolean {
  return forwarder.destinations.some((each) => each.name === name && quietForMs(each, store.clock) > 0);
}

export function fromNow(store: Store, dueMs: number): string {
  return relative(iso(store.steadyTime.toWall(dueMs)), store.stamp());
}

/** The last error of an earlier delivery about the same record, which has to be sent before this one. */
function errorAhead({ db }: Store, { id, destination, subject }: DeliveryRow): string | null {
  const isAhead = and(eq(deliveries.destination, destination), eq(deliveries.subject, subject), lt(deliveries.id, id));
  // The status is written out, because SQLite uses the partial index only for a literal.
  const first = db.select().from(deliveries).where(and(isAhead, sql`status = 'pending'`)).orderBy(deliveries.id).get();
  return first?.last_error ?? null;
}

/** `detail` is the reason, with anything more that `explain` says. */
export function waiting(reason: string | null, detail = reason): Verdict {
  return { outcome: "waiting", reason, text: `waiting: ${detail}` };
}

function whyPending(sources: Sources, delivery: DeliveryRow): Verdict {
  const { store } = sources;
  const { destination, stream, due_ms, last_error } = delivery;
  const row = destinationRow(store, destination);
  if (row?.cursor == null) return waiting(HAS_LEFT);
  const held = heldBack(sources, destination);
  if (held) return held;
  if (row.disabled) return waiting(`the destination is disabled (${row.last_error})`);
  if (stream !== "reports" && isOutsideHours(sources, destination)) return waiting(OUTSIDE_HOURS);
  const error = last_error ?? (row.failing_since_ms === null ? null : row.last_error);
  if (due_ms === null) {
    const behind = "an earlier delivery about this record goes first";
    return waiting(error ?? (errorAhead(store, delivery) && behind), behind);
  }
  if (stream === "alerts" && !error && due_ms > store.now()) {
    const reason = "it has had many alerts lately, so this goes in its next list";
    return waiting(reason, `${reason}, ${fromNow(store, due_ms)}`);
  }
  const dueMs = Math.max(due_ms, row.paused_until_ms ?? 0);
  const next = dueMs > store.now() ? `next try ${fromNow(store, dueMs)}` : "in the queue";
  return waiting(error, error ? `${error}, ${next}` : next);
}

export function unknown(text: string): Verdict {
  return { outcome: "unknown", reason: text, text };
}

/** A mail that has reached only some of a destination's addresses is still waiting, and says for whom. */
export function unlessMissed(
  sources: Sources,
  row: Pick<DeliveryRow, "stream" | "row_id">,
  fate: FateWithReason,
): FateWithReason {
  const copies = keptCopies(sources.store, { ...row, destination: fate.destination });
  if (copies.length === 0) return fate;
  const reason = `not yet to ${[...new Set(copies.map(({ address }) => address))].join(", ")}`;
  const why = copies.map((copy) => whyPending(sources, copy).text).join("; ");
  return { ...fate, outcome: "waiting", reason, text: `${fate.text}, but ${reason}, ${why}` };
}

export function fateOfDelivery(sources: Sources, delivery: DeliveryRow): FateWithReason {
  const { id, destination, status, attempts, last_error, finished_at } = delivery;
  const common = { destination, filter: null, delivery_id: id };
  if (status === "pending") return { ...common, ...whyPending(sources, delivery) };
  const when = `${moment(finished_at ?? "")} UTC`;
  if (status === "dead") {
    const text = `failed at ${when}: ${last_error}. \`listingsd retry delivery ${id}\` sends it again`;
    return { ...common, outcome: "failed", reason: last_error, text };
  }
  const tries = attempts > 1 ? `, after ${counted(attempts, "try", "tries")}` : "";
  return unlessMissed(sources, delivery, {
    ...common,
    outcome: "delivered",
    reason: null,
    text: `delivered at ${when}${tries}`,
  });
}

export function orWhereFailure(verdict: () => Verdict): Verdict {
  try {
    return verdict();
  } catch (error) {
    if (isDamage(error)) throw error;
    return unknown(`no delivery is kept, and its \`where\` fails now (${messageOf(error)})`);
  }
}
