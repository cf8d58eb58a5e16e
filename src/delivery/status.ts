import { z } from "@hono/zod-openapi";
import { and, eq, gt, min } from "drizzle-orm";
import type { Parts } from "../admin/parts.ts";
import { count, text } from "../admin/status/schema.ts";
import type { FaultyEntry } from "../config/config.ts";
import { countOf, is } from "../db/queries.ts";
import { type DestinationRow, deliveries } from "../db/schema.ts";
import { DAY, iso, MINUTE, SECOND, seconds } from "../lib/clock.ts";
import { diagnosis } from "../lib/no-answer.ts";
import { capitalised, counted, duration, shellWord } from "../lib/text.ts";
import { type Problem, problem, warning } from "../problems/problems.ts";
import type { Destination } from "./destination.ts";
import { destinationRows } from "./destination-state.ts";
import { alsoHearsEvents } from "./filter.ts";
import { waitingFor } from "./queue.ts";

export const queueSchema = z.object({
  size: count.describe("Counted up to 100,000"),
  oldest_seconds: count.nullable(),
});

export const destinationSchema = z.object({
  name: z.string(),
  state: z.enum(["ok", "failing", "paused", "disabled", "removed", "held"]),
  waiting: queueSchema,
  dead: count,
  died_last_day: count,
  failing_seconds: count.nullable(),
  delivered_at: text,
  last_error: text,
});

export type QueueStatus = z.infer<typeof queueSchema>;

export type DestinationStatus = z.infer<typeof destinationSchema>;

function stateOf(row: DestinationRow, waiting: number): DestinationStatus["state"] {
  if (row.cursor === null) return "removed";
  if (row.disabled) return "disabled";
  if (waiting === 0 || row.failing_since_ms === null) return "ok";
  return row.failures > 0 ? "paused" : "failing";
}

export function destinationStatuses({ store, config, forwarder }: Parts): DestinationStatus[] {
  const held = forwarder.faults().map(({ name }) => name);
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

const FAILING_GRACE_MS = 5 * MINUTE;

export function* destinationTroubles(destinations: DestinationStatus[], held: FaultyEntry[]): Generator<Problem> {
  for (const { name, fault } of held) {
    yield problem(
      "destination_held",
      `A destination is held, and misses nothing meanwhile: ${fault}.`,
      "Mend that, and run `listingsd reload`.",
      name ?? undefined,
    );
  }
  for (const destination of destinations) yield* troublesOf(destination);
}

/** With the mirror off there are no changes. */
export function* starvedDestinations(configured: Destination[]): Generator<Problem> {
  for (const destination of configured.filter(({ stream }) => stream === "changes")) {
    const gets = alsoHearsEvents(destination) ? "only broken connections" : "nothing";
    yield warning(
      "destination_needs_key",
      `Destination "${destination.name}" will get ${gets}: it follows changes, and there are none without an API key.`,
      'Set provider.key or LISTINGSAPI_KEY to a Read key, or give it stream = "events". Then run `listingsd reload`.',
    );
  }
}

function* troublesOf(destination: DestinationStatus): Generator<Problem> {
  const { name, state, waiting, died_last_day, failing_seconds, last_error } = destination;
  const queued = `${counted(waiting.size, "delivery", "deliveries")} waiting`;
  const { reason, remedy } = diagnosis(last_error ?? "");
  const advice = remedy && `${capitalised(remedy)}. `;
  if (state === "removed" && waiting.size > 0) {
    yield problem(
      "destination_removed",
      `Destination "${name}" has left the settings with ${queued}.`,
      "Put a destination of that name back to have them sent. Otherwise they are marked dead after four days.",
      name,
    );
  } else if (state === "disabled") {
    yield problem(
      "destination_disabled",
      `Destination "${name}" answered that it is gone (${last_error}) and is disabled, with ${queued}.`,
      `Give it a new URL or address and reload, or run \`listingsd retry destination ${shellWord(name)} --enable\`.`,
      name,
    );
  } else if (state !== "removed" && (failing_seconds ?? 0) * SECOND >= FAILING_GRACE_MS) {
    yield problem(
      "destination_failing",
      `Destination "${name}" has been failing for ${duration((failing_seconds ?? 0) * SECOND)} (${reason}), with ${queued}.`,
      `${advice}Repair it and they go out by themselves, or at once with \`listingsd retry destination ${shellWord(name)}\`.`,
      name,
    );
  } else if (state === "failing" || state === "paused") {
    yield warning(
      "destination_failing",
      `Destination "${name}" is failing (${reason}), with ${queued} for up to ${duration((waiting.oldest_seconds ?? 0) * SECOND)}.`,
      `${advice}They go out by themselves once it answers. If it fails for 5 minutes, this becomes a problem.`,
    );
  }
  if (died_last_day > 0 && state !== "removed") {
    yield problem(
      "deliveries_dead",
      `${counted(died_last_day, "delivery", "deliveries")} to "${name}" died in the last day.`,
      "See why with `listingsd deliveries --status dead`, then run `listingsd retry dead --since 1d`.",
      name,
    );
  }
}
