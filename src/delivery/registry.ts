// Brings the stored destinations in line with the settings, at each load.

import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { DestinationRow } from "../db/schema.ts";
import type { Store, WorkerTools } from "../db/store.ts";
import { channelTo, type Destination, type Filter, takesAlerts, takesOnlyAlerts } from "./destination.ts";
import {
  clearFailures,
  destinationRow,
  destinationRows,
  moveCursor,
  renew,
  saveSettings,
  startCatchingUp,
  updateDestination,
} from "./destination-state.ts";
import { choose, fanOut, followerOf, whereTask } from "./routing/fan-out.ts";
import { type Matcher, matcherFor } from "./routing/filter.ts";
import { hurry, readdress, restartRetries, withdrawAll } from "./sending/queue.ts";
import { waitingFor } from "./sending/waiting.ts";
import { tellingsWrittenUntil } from "./telling/teller.ts";
import { oweListsOfOpen, renameTellings } from "./telling/tellings.ts";

function fingerprintOf(destination: Destination): string {
  return hash("sha256", `${destination.type} ${channelTo(destination).identity}`).slice(0, 6);
}

/** It names each key that it stores, because a destination also holds secrets. */
function filterOf(destination: Destination): string {
  const { role, stream, match, where, backfill, isPerson, rows } = destination;
  const { alerts, locations, only_after, remind_after } = destination;
  const terms = { alerts, locations, only_after, remind_after };
  return JSON.stringify({ role, stream, match, where, backfill, isPerson, rows, ...terms } satisfies Filter);
}

const isSameFilter = (a: string, b: string): boolean => isDeepStrictEqual(JSON.parse(a), JSON.parse(b));

/** Where each stream stood. For `alerts` it is a time. */
type Heads = Record<Filter["stream"] | "alerts", number>;
type RegistryOptions = WorkerTools & { stuckIn: string | null; standIns: Destination[] };

export function streamHeads(store: Store): Heads {
  return {
    events: store.head("events"),
    changes: store.head("changes"),
    problems: store.head("problems"),
    alerts: store.now(),
    none: 0,
  };
}

/** A new destination starts at `heads`. Those that are `held` for a fault keep their place. Needs a transaction. */
export function register(
  context: RegistryOptions,
  configured: Destination[],
  held: (string | null)[],
  heads: Heads,
): void {
  const { store, log } = context;
  const fingerprints = new Map(configured.map((each) => [each.name, fingerprintOf(each)]));
  const heldNames = new Set(held);
  // A destination that has lost its name could be any that the settings no longer name.
  const isHeld = (name: string): boolean => heldNames.has(name) || (heldNames.has(null) && !fingerprints.has(name));
  // One that is held from its first day starts, once it is mended, from where the streams stood on that day.
  const firstHeld = new Map(store.recall<[string | null, Heads][]>("first_held"));
  // If its fault was a missing or repeated name, it is mended under a new one.
  const misnamed = [...firstHeld].find(
    ([name]) => !heldNames.has(name) && (name === null || destinationRow(store, name)),
  );
  if (held.length + firstHeld.size > 0)
    store.remember(
      "first_held",
      held.map((name) => [name, firstHeld.get(name) ?? heads]),
    );

  const unclaimed = destinationRows(store).filter(
    ({ name, fingerprint }) => !isHeld(name) && fingerprints.get(name) !== fingerprint,
  );
  for (const each of configured) followRename(context, each, fingerprints.get(each.name), unclaimed);

  const areListsOwed = store.recall("lists_owed") === true;
  if (areListsOwed) {
    oweListsOfOpen(store);
    store.remember("lists_owed", false);
  }
  const writtenUntilMs = Math.min(heads.alerts, tellingsWrittenUntil(store));

  let mayHaveFreedShops = false;
  for (const destination of configured) {
    const { name, stream } = destination;
    const [fingerprint = "", filter] = [fingerprints.get(name), filterOf(destination)];
    const row = destinationRow(store, name);
    const changesMode = row && takesOnlyAlerts(JSON.parse(row.filter)) !== takesOnlyAlerts(destination);
    const isNewFilter = !row || row.cursor === null || !isSameFilter(row.filter, filter);
    mayHaveFreedShops ||= isNewFilter;
    // The new filter also gets the rows that the old one had yet to consider.
    const follower = row?.stream === stream && followerOf(row);
    if (row && (row.stream !== stream || changesMode)) closeStream(context, row, heads);
    if (row && row.fingerprint !== fingerprint) forgetFailures(store, name);
    if (row && (destination.type === "email" || destination.type === "ntfy")) {
      // What their servers refuse is often a login or an address, which may have been mended.
      if (row.paused_until_ms !== null) updateDestination(store, name, { paused_until_ms: null });
      hurry(store, name);
    }
    const start = firstHeld.get(name) ?? misnamed?.[1] ?? heads;
    if (isNewFilter || !row.filter_history || row.fingerprint !== fingerprint) {
      const filtered = { ...start, ...(follower && { [stream]: follower.cursor }) };
      const filter_history = (!isNewFilter && row.filter_history) || {
        added: row ? (row.filter_history?.added ?? null) : filtered,
        filtered,
      };
      saveSettings(store, { name, fingerprint, stream, filter, filter_history }, start[stream]);
    }
    const tookAlerts = row !== undefined && row.alerts_since_ms !== null;
    if (!takesAlerts(destination)) {
      if (tookAlerts) updateDestination(store, name, { alerts_since_ms: null, is_catching_up: 0 });
    } else if (isNewFilter || areListsOwed || !tookAlerts)
      startCatchingUp(store, name, tookAlerts ? writtenUntilMs : start.alerts);
  }

  for (const row of destinationRows(store).filter(({ name }) => !fingerprints.has(name))) {
    if (isHeld(row.name)) {
      if (row.alerts_since_ms !== null) startCatchingUp(store, row.name, writtenUntilMs);
      continue;
    }
    if (row.cursor !== null) {
      mayHaveFreedShops = true;
      renew(store, row.name);
      closeStream(context, row, heads);
      updateDestination(store, row.name, { alerts_since_ms: null, is_catching_up: 0 });
      // Someone who is taken off the sheet gets nothing more.
      if ((JSON.parse(row.filter) as Filter).isPerson) withdrawAll(store, row.name);
    }
    const waiting = waitingFor(store, row.name);
    if (waiting > 0) log.warn({ waiting }, `deliveries are waiting for "${row.name}", which has left the settings`);
  }
  // What is open at a shop that has lost its readers is now owed to those who stand in for them.
  if (mayHaveFreedShops) for (const { name } of context.standIns) startCatchingUp(store, name, writtenUntilMs);
}

/** A new name for a URL that has lost its old one takes over the queue. Of several, the one with the same filter. */
function followRename(
  { store, log }: RegistryOptions,
  destination: Destination,
  fingerprint: string | undefined,
  unclaimed: DestinationRow[],
): void {
  const { name, isPerson } = destination;
  // A person's name is their address, so two people with one fingerprint are a coincidence.
  const alike = unclaimed.filter(
    (row) => row.fingerprint === fingerprint && !(isPerson && JSON.parse(row.filter).isPerson),
  );
  const old = alike.find((row) => isSameFilter(row.filter, filterOf(destination))) ?? alike[0];
  if (!old || destinationRow(store, name)) return;
  unclaimed.splice(unclaimed.indexOf(old), 1);
  updateDestination(store, old.name, { name });
  readdress(store, old.name, name);
  renameTellings(store, old.name, name);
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
  if (!row.resend) return;
  updateDestination(store, row.name, { resend: null });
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
