import { hash } from "node:crypto";
import type { Logger } from "../log.ts";
import type { DestinationRow, Stream } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import type { Destination, Filter } from "./destination.ts";
import { fanOut } from "./fan-out.ts";
import { type Matcher, matcherFor } from "./filter.ts";

function fingerprintOf({ type, url }: Destination): string {
  return hash("sha256", `${type} ${url}`).slice(0, 6);
}

function filterOf({ stream, match, where, backfill }: Destination): string {
  return JSON.stringify({ stream, match, where, backfill } satisfies Filter);
}

export function destinationRow(store: Store, name: string): DestinationRow | undefined {
  return store.get("SELECT * FROM destinations WHERE name = ?", name);
}

export function waitingFor(store: Store, name: string): number {
  return store.count("deliveries WHERE status = 'pending' AND destination = ?", name);
}

/**
 * Brings the stored destinations in line with the settings. A new one starts at `heads`, so it gets no history.
 * Needs a transaction.
 */
export function register(store: Store, configured: Destination[], heads: Record<Stream, number>, log: Logger): void {
  const stored = store.all<DestinationRow>("SELECT * FROM destinations");
  const unclaimed = stored.filter((row) => !configured.some(({ name }) => name === row.name));

  for (const destination of configured) {
    const { name, stream } = destination;
    const [fingerprint, filter] = [fingerprintOf(destination), filterOf(destination)];
    const row = stored.find((row) => row.name === name) ?? claimRenamed(unclaimed, fingerprint, filter);
    if (row && row.name !== name) {
      store.run("UPDATE destinations SET name = ? WHERE name = ?", name, row.name);
      store.run("UPDATE deliveries SET destination = ? WHERE destination = ?", name, row.name);
      log.info({ from: row.name, to: name }, "a destination was renamed, and keeps its queue");
    }
    if (row && row.stream !== stream) closeStream(store, { ...row, name }, heads);
    store.run(
      `INSERT INTO destinations (name, fingerprint, stream, filter, cursor) VALUES (@name, @fingerprint, @stream, @filter, @head)
       ON CONFLICT DO UPDATE SET stream = @stream, filter = @filter, cursor = coalesce(cursor, @head),
         -- A new URL owes nothing to the old one's failures.
         disabled = disabled AND fingerprint = @fingerprint,
         paused_until_ms = iif(fingerprint = @fingerprint, paused_until_ms, NULL),
         fingerprint = @fingerprint`,
      { name, fingerprint, stream, filter, head: heads[stream] },
    );
  }

  for (const row of unclaimed) {
    closeStream(store, row, heads);
    const waiting = waitingFor(store, row.name);
    if (waiting > 0) log.warn({ waiting }, `deliveries are waiting for "${row.name}", which has left the settings`);
  }
}

/** The same URL under a new name. Of several, the one with the same filter. */
function claimRenamed(unclaimed: DestinationRow[], fingerprint: string, filter: string): DestinationRow | undefined {
  const sameUrl = unclaimed.filter((row) => row.fingerprint === fingerprint);
  const row = sameUrl.find((row) => row.filter === filter) ?? sameUrl[0];
  if (row) unclaimed.splice(unclaimed.indexOf(row), 1);
  return row;
}

/** Queues what the old filter was still owed, and stops following its stream. */
function closeStream(store: Store, row: DestinationRow, heads: Record<Stream, number>): void {
  let matcher: Matcher | undefined;
  // Prepared on first use, so that a `where` which no longer compiles fails row by row like any other.
  const matches: Matcher = (id) => {
    matcher ??= matcherFor(store.sqlite, JSON.parse(row.filter));
    return matcher(id);
  };
  const head = heads[row.stream];
  let { cursor } = row;
  while (cursor !== null && cursor < head) cursor = fanOut(store, { ...row, cursor }, matches, head);
  store.run("UPDATE destinations SET cursor = NULL WHERE name = ?", row.name);
}
