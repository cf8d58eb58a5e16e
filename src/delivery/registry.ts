import { hash } from "node:crypto";
import type { DestinationRow, Stream } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import type { Logger } from "../support/log.ts";
import type { Destination, Filter } from "./destination.ts";
import { fanOut } from "./fan-out.ts";
import { type Matcher, matcherFor } from "./filter.ts";
import { renew, restartRetries } from "./queue.ts";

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
  for (const destination of configured) followRename(store, destination, configured, log);

  for (const destination of configured) {
    const { name, stream } = destination;
    const fingerprint = fingerprintOf(destination);
    const row = destinationRow(store, name);
    if (row && row.stream !== stream) closeStream(store, row, heads);
    if (row && row.fingerprint !== fingerprint) forgetFailures(store, name);
    store.run(
      `INSERT INTO destinations (name, fingerprint, stream, filter, cursor) VALUES (@name, @fingerprint, @stream, @filter, @head)
       ON CONFLICT DO UPDATE SET fingerprint = @fingerprint, stream = @stream, filter = @filter, cursor = coalesce(cursor, @head)`,
      { name, fingerprint, stream, filter: filterOf(destination), head: heads[stream] },
    );
  }

  for (const row of store.all<DestinationRow>("SELECT * FROM destinations")) {
    if (configured.some(({ name }) => name === row.name)) continue;
    if (row.cursor !== null) renew(store, row.name);
    closeStream(store, row, heads);
    const waiting = waitingFor(store, row.name);
    if (waiting > 0) log.warn({ waiting }, `deliveries are waiting for "${row.name}", which has left the settings`);
  }
}

/** A new name for a URL that has lost its old one takes over the queue. Of several, the one with the same filter. */
function followRename(store: Store, destination: Destination, configured: Destination[], log: Logger): void {
  const { name } = destination;
  if (destinationRow(store, name)) return;
  const isKept = (row: DestinationRow): boolean =>
    configured.some((other) => other.name === row.name && fingerprintOf(other) === row.fingerprint);
  const sameUrl = "SELECT * FROM destinations WHERE fingerprint = ? ORDER BY filter = ? DESC";
  const old = store
    .all<DestinationRow>(sameUrl, fingerprintOf(destination), filterOf(destination))
    .find((row) => !isKept(row));
  if (!old) return;
  store.run("UPDATE destinations SET name = ? WHERE name = ?", name, old.name);
  store.run("UPDATE deliveries SET destination = ? WHERE destination = ?", name, old.name);
  log.info({ from: old.name, to: name }, "a destination was renamed, and keeps its queue");
}

/** A new URL owes nothing to the old one's failures. */
function forgetFailures(store: Store, name: string): void {
  store.run(
    `UPDATE destinations SET disabled = 0, failures = 0, failing_since_ms = NULL, paused_until_ms = NULL, last_error = NULL
     WHERE name = ?`,
    name,
  );
  restartRetries(store, name);
  renew(store, name);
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
