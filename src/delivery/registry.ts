import { hash } from "node:crypto";
import { lastRevision } from "../alerts/alert-log.ts";
import type { DestinationRow } from "../db/schema.ts";
import type { Store, WorkerTools } from "../db/store.ts";
import { channelTo, type Destination, type Filter, takesAlerts, takesOnlyAlerts } from "./destination.ts";
import {
  clearFailures,
  destinationRow,
  destinationRows,
  filterHistories,
  moveAlertCursor,
  moveCursor,
  noteFilter,
  renameDestination,
  renameFilterHistory,
  renew,
  saveResend,
  saveSettings,
  withFingerprint,
} from "./destination-state.ts";
import { choose, fanOut, followerOf, whereTask } from "./routing/fan-out.ts";
import { type Matcher, matcherFor } from "./routing/filter.ts";
import { readdress, restartRetries, waitingFor, withdrawAll } from "./sending/queue.ts";
import { oweLostDeliveries, renameTellings } from "./telling/tellings.ts";

function fingerprintOf(destination: Destination): string {
  return hash("sha256", `${destination.type} ${channelTo(destination).identity}`).slice(0, 6);
}

function filterOf({ stream, match, alerts, locations, where, backfill, refills, isPerson }: Destination): string {
  return JSON.stringify({ stream, match, alerts, locations, where, backfill, refills, isPerson } satisfies Filter);
}

type Heads = Record<Filter["stream"], number> & { alerts?: number };
export type RegistryOptions = WorkerTools & { stuckIn: string | null };

export function streamHeads(store: Store): Heads {
  return {
    events: store.head("events"),
    changes: store.head("changes"),
    problems: store.head("problems"),
    alerts: lastRevision(store),
    none: 0,
  };
}

/**
 * Brings the stored destinations in line with the settings. A new one starts at `heads`, so it gets no history. Those
 * that are `held` for a fault are left as they are. Needs a transaction.
 */
export function register(
  context: RegistryOptions,
  configured: Destination[],
  held: (string | null)[],
  heads: Heads,
): void {
  const { store, log } = context;
  // A destination that has lost its name could be any of them.
  const isHeld = (name: string): boolean => held.includes(name) || held.includes(null);
  // One that is held from its first day starts, once it is mended, from where the streams stood on that day.
  const firstHeld = new Map(store.recall<[string | null, Heads][]>("first_held"));
  // If its fault was a missing or repeated name, it is mended under a new one.
  const misnamed = [...firstHeld].find(
    ([name]) => !held.includes(name) && (name === null || destinationRow(store, name)),
  );
  if (held.length + firstHeld.size > 0)
    store.remember(
      "first_held",
      held.map((name) => [name, firstHeld.get(name) ?? heads]),
    );

  for (const destination of configured) followRename(context, destination, configured, isHeld);

  for (const destination of configured) {
    const { name, stream } = destination;
    const fingerprint = fingerprintOf(destination);
    const row = destinationRow(store, name);
    const changesMode = row && takesOnlyAlerts(JSON.parse(row.filter)) !== takesOnlyAlerts(destination);
    if (row && (row.stream !== stream || changesMode)) closeStream(context, row, heads);
    if (row && row.fingerprint !== fingerprint) forgetFailures(store, name);
    const start = firstHeld.get(name) ?? misnamed?.[1] ?? heads;
    const filter = filterOf(destination);
    if (row?.filter !== filter || row.cursor === null || !filterHistories(store).has(name)) {
      // The new filter also gets the rows that the old one had yet to consider.
      const follower = row?.stream === stream && followerOf(row);
      noteFilter(store, name, { ...start, ...(follower && { [stream]: follower.cursor }) }, { isNew: !row });
    }
    saveSettings(store, { name, fingerprint, stream, filter }, start[stream]);
    moveAlertCursor(store, name, takesAlerts(destination) ? (row?.alert_cursor ?? start.alerts ?? 0) : null);
  }

  oweLostDeliveries(store);

  for (const row of destinationRows(store)) {
    if (isHeld(row.name) || configured.some(({ name }) => name === row.name)) continue;
    if (row.cursor !== null) renew(store, row.name);
    closeStream(context, row, heads);
    // Someone who is taken off the sheet gets nothing more.
    if ((JSON.parse(row.filter) as Filter).isPerson) withdrawAll(store, row.name);
    const waiting = waitingFor(store, row.name);
    if (waiting > 0) log.warn({ waiting }, `deliveries are waiting for "${row.name}", which has left the settings`);
  }
}

/** A new name for a URL that has lost its old one takes over the queue. Of several, the one with the same filter. */
function followRename(
  { store, log }: RegistryOptions,
  destination: Destination,
  configured: Destination[],
  isHeld: (name: string) => boolean,
): void {
  const { name } = destination;
  if (destinationRow(store, name)) return;
  const isKept = (row: DestinationRow): boolean =>
    isHeld(row.name) || configured.some((other) => other.name === row.name && fingerprintOf(other) === row.fingerprint);
  const old = withFingerprint(store, fingerprintOf(destination), filterOf(destination)).find((row) => !isKept(row));
  if (!old) return;
  renameDestination(store, old.name, name);
  readdress(store, old.name, name);
  renameTellings(store, old.name, name);
  renameFilterHistory(store, old.name, name);
  log.info({ from: old.name, to: name }, "a destination was renamed, and keeps its queue");
}

/** A new URL owes nothing to the old one's failures. */
function forgetFailures(store: Store, name: string): void {
  clearFailures(store, name);
  restartRetries(store, name);
  renew(store, name);
}

/** Queues what the old filter was still owed, and stops following its stream, which ends a resend of it too. */
function closeStream(context: RegistryOptions, row: DestinationRow, heads: Heads): void {
  const { store, log } = context;
  const follower = followerOf(row);
  if (follower) {
    const matches = storedMatcher(context, row, follower.stream);
    const head = heads[follower.stream];
    while (follower.cursor < head) {
      const chosen = choose(context, follower, matches, head);
      fanOut(store, follower, chosen);
      follower.cursor = chosen.reached;
    }
  }
  moveCursor(store, row.name, null);
  moveAlertCursor(store, row.name, null);
  if (!row.resend) return;
  saveResend(store, row.name, null);
  log.warn({ queued: row.resend.queued }, `the resend to "${row.name}" is cut short, as it has left that stream`);
}

function storedMatcher(
  { store, stuckIn }: RegistryOptions,
  { name, filter }: DestinationRow,
  stream: Filter["stream"],
): Matcher {
  try {
    if (stuckIn === whereTask(name)) throw new Error("it never ended");
    return matcherFor(store.sqlite, { ...JSON.parse(filter), name }, stream);
  } catch (error) {
    // Nobody will mend a `where` that has left the settings, so each row that it was owed is kept as dead.
    return (id) => {
      if (id === 0) return false;
      throw error;
    };
  }
}
