import { and, eq, gt, min } from "drizzle-orm";
import { destinationRows } from "../../delivery/destination-state.ts";
import { waitingFor } from "../../delivery/queue.ts";
import { countOf, is } from "../../store/queries.ts";
import { type DestinationRow, deliveries } from "../../store/schema.ts";
import { DAY, iso, seconds } from "../../support/clock.ts";
import type { Parts } from "../parts.ts";
import type { DestinationStatus } from "./schema.ts";

function stateOf(row: DestinationRow, waiting: number): DestinationStatus["state"] {
  if (row.cursor === null) return "removed";
  if (row.disabled) return "disabled";
  if (waiting === 0 || row.failing_since_ms === null) return "ok";
  return row.failures > 0 ? "paused" : "failing";
}

export function destinationStatuses({ store, config, forwarder }: Parts): DestinationStatus[] {
  const held = forwarder.held().map(({ name }) => name);
  // One that has lost its name could be any that the settings no longer name.
  const isHeld = (name: string): boolean =>
    held.includes(name) || (held.includes(null) && !config.destination.some((each) => each.name === name));
  const now = store.now();
  const statuses = destinationRows(store).map((row) => {
    const { name, delivered_at, last_error, failing_since_ms } = row;
    const size = waitingFor(store, name);
    const isItsOwn = eq(deliveries.destination, name);
    const isDead = and(is(deliveries.status, "dead"), isItsOwn);
    const oldestMs =
      store.db
        .select({ ms: min(deliveries.queued_ms) })
        .from(deliveries)
        .where(and(is(deliveries.status, "pending"), isItsOwn))
        .get()?.ms ?? null;
    const state = stateOf(row, size);
    return {
      name,
      state: state === "ok" && isHeld(name) ? "held" : state,
      waiting: { size, oldest_seconds: oldestMs === null ? null : seconds(now - oldestMs) },
      dead: countOf(store, deliveries, isDead),
      died_last_day: countOf(store, deliveries, and(isDead, gt(deliveries.finished_at, iso(store.clock.now() - DAY)))),
      failing_seconds: state === "ok" || failing_since_ms === null ? null : seconds(now - failing_since_ms),
      delivered_at,
      last_error,
    };
  });
  return statuses.filter(({ state, waiting, dead }) => state !== "removed" || waiting.size + dead > 0);
}
