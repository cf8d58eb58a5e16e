import { z } from "@hono/zod-openapi";
import { and, eq, gt, min } from "drizzle-orm";
import { deliveryById } from "../db/logs.ts";
import { counter, given, is, prepared } from "../db/queries.ts";
import { type DestinationRow, deliveries } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { DAY, iso, MINUTE, SECOND, seconds } from "../lib/clock.ts";
import type { FaultyEntry } from "../lib/setting-values.ts";
import { type Problem, problem, warning } from "../problems/problems.ts";
import type { Destination } from "./destination.ts";
import { destinationRows } from "./destination-state.ts";
import type { Line, Outage } from "./sending/line.ts";
import { awaitingRetry, waitingAddresses, waitingFor } from "./sending/waiting.ts";

export const queueSchema = z.object({
  size: z.int().describe("Counted up to 100,000"),
  oldest_seconds: z.int().nullable(),
});

export const destinationSchema = z.object({
  name: z.string(),
  state: z.enum(["ok", "failing", "paused", "disabled", "removed", "held"]),
  waiting: queueSchema,
  dead: z.int(),
  died_last_day: z.int(),
  failing_seconds: z.int().nullable(),
  delivered_at: z.string().nullable(),
  last_error: z.string().nullable(),
});

export type QueueStatus = z.infer<typeof queueSchema>;

export type DestinationStatus = z.infer<typeof destinationSchema>;

function stateOf(store: Store, row: DestinationRow, waiting: number): DestinationStatus["state"] {
  if (row.cursor === null) return "removed";
  if (row.disabled) return "disabled";
  if (waiting === 0) return "ok";
  if (row.failing_since_ms === null) return awaitingRetry(store, row.name, 1).length > 0 ? "failing" : "ok";
  return row.failures > 0 ? "paused" : "failing";
}

const isItsOwn = eq(deliveries.destination, given("name"));
const isDead = and(is(deliveries.status, "dead"), isItsOwn);
const countDead = counter(deliveries, isDead);
const countDeadSince = counter(deliveries, and(isDead, gt(deliveries.finished_at, given("since"))));
const firstQueued = prepared((db) =>
  db
    .select({ ms: min(deliveries.queued_ms) })
    .from(deliveries)
    .where(and(is(deliveries.status, "pending"), isItsOwn)),
);

export function destinationStatuses(
  store: Store,
  configured: Destination[],
  faults: FaultyEntry[],
): DestinationStatus[] {
  const held = faults.map(({ name }) => name);
  // One that has lost its name could be any that the settings no longer name.
  const isHeld = (name: string): boolean =>
    held.includes(name) || (held.includes(null) && !configured.some((each) => each.name === name));
  const now = store.now();
  const statuses = destinationRows(store).map((row) => {
    const { name, delivered_at, last_error, failing_since_ms } = row;
    const size = waitingFor(store, name);
    const oldestMs = firstQueued(store).get({ name })?.ms ?? null;
    const state = stateOf(store, row, size);
    return {
      name,
      state: state !== "removed" && isHeld(name) ? "held" : state,
      waiting: { size, oldest_seconds: oldestMs === null ? null : seconds(now - oldestMs) },
      dead: countDead(store, { name }),
      died_last_day: countDeadSince(store, { name, since: iso(store.clock.now() - DAY) }),
      failing_seconds: state === "ok" || failing_since_ms === null ? null : seconds(now - failing_since_ms),
      delivered_at,
      last_error,
    };
  });
  return statuses.filter(({ state, waiting, dead }) => state !== "removed" || waiting.size + dead > 0);
}

/** The status of a destination that waits for a failing server, or null if it does not. */
export function duringOutage(
  status: DestinationStatus,
  outage: Outage | null | undefined,
  now: number,
): DestinationStatus | null {
  if (!outage || status.waiting.size === 0 || status.state === "disabled") return null;
  return { ...status, state: "paused", last_error: outage.error, failing_seconds: seconds(now - outage.sinceMs) };
}

const FAILING_GRACE_MS = 5 * MINUTE;

function isLasting(failingSeconds: number | null): boolean {
  return (failingSeconds ?? 0) * SECOND >= FAILING_GRACE_MS;
}

/** Each destination's own problems, and one for each failing server, however many destinations wait for it. */
export function* deliveryProblems(
  store: Store,
  statuses: DestinationStatus[],
  lines: Map<string, Line>,
): Generator<Problem> {
  const now = store.now();
  for (const status of statuses) {
    const stalledSeconds = duringOutage(status, lines.get(status.name)?.outage, now)?.failing_seconds ?? -1;
    // Its server's problem stands for its own, unless that would make a warning of a problem.
    const isCovered = stalledSeconds >= 0 && (isLasting(stalledSeconds) || !isLasting(status.failing_seconds));
    yield* destinationProblems(store, status, isCovered);
  }
  for (const { destination, error, size } of waitingAddresses(store))
    yield warning("recipient_refused", destination, error ?? "", size);
  for (const line of new Set(lines.values())) {
    const { server = "", outage } = line;
    const stalled = statuses.filter((status) => lines.get(status.name) === line && duringOutage(status, outage, now));
    if (!outage || !stalled[0]) continue;
    const waiting = stalled.reduce((sum, status) => sum + status.waiting.size, 0);
    const forMs = now - outage.sinceMs;
    const facts = [stalled[0].name, outage.error, waiting, forMs, { server, destinations: stalled.length }] as const;
    yield forMs >= FAILING_GRACE_MS
      ? problem("destination_failing", ...facts)
      : warning("destination_failing", ...facts);
  }
}

function* destinationProblems(store: Store, destination: DestinationStatus, isCovered: boolean): Generator<Problem> {
  const { name, state, waiting, died_last_day } = destination;
  const [retry] = state === "failing" ? awaitingRetry(store, name, 1) : [];
  const error = (retry && deliveryById(store).get({ id: retry.id })?.last_error) ?? destination.last_error ?? "";
  const failingMs = (destination.failing_seconds ?? 0) * SECOND;
  if (state === "removed") {
    if (waiting.size > 0) yield problem("destination_removed", name, waiting.size);
    return;
  }
  if (state === "disabled") yield problem("destination_disabled", name, error, waiting.size);
  else if (!isCovered && (isLasting(destination.failing_seconds) || state === "failing" || state === "paused")) {
    const why = retry ? `delivery ${retry.id}: ${error}` : error;
    yield isLasting(destination.failing_seconds)
      ? problem("destination_failing", name, why, waiting.size, failingMs)
      : warning("destination_failing", name, why, waiting.size, (waiting.oldest_seconds ?? 0) * SECOND);
  }
  if (died_last_day > 0) yield problem("deliveries_dead", name, died_last_day);
}
