// Watches the scratch database of `demo` or `sandbox`. What became of each event and change is worked out in explain/.

import type { Database } from "better-sqlite3";
import { and, eq, gte, isNull, lte, ne, or } from "drizzle-orm";
import { countOf, exists } from "../db/queries.ts";
import { absences, alertQueue, type DeliveryRow, deliveries, events, reads, sweeps } from "../db/schema.ts";
import { Store } from "../db/store.ts";
import type { Destination } from "../delivery/destination.ts";
import { destinationRow } from "../delivery/destination-state.ts";
import { type Entry, entriesIn, type Sources } from "../explain/entries.ts";
import { fatesOf } from "../explain/fates.ts";
import { type FateWithReason, fateOfDelivery } from "../explain/verdicts.ts";
import { iso, SECOND } from "../lib/clock.ts";
import { WORLD } from "../lib/http-client.ts";
import { shorten } from "../lib/text.ts";
import { Pulse } from "../lib/threads.ts";
import type { Narrate } from "./local-service.ts";

const SUMMARY_LENGTH = 120;
const OVERLAP_MS = SECOND;

/** A fate in the shorter form that `sandbox` and `trigger` print. */
export interface Result {
  destination: string;
  /** `queued` has not been tried yet. `waiting` cannot be sent for now. */
  status: "delivered" | "dead" | "waiting" | "queued" | "left out";
  reason?: string | undefined;
}

const STATUSES: Record<FateWithReason["outcome"], Result["status"]> = {
  delivered: "delivered",
  failed: "dead",
  waiting: "waiting",
  left_out: "left out",
  not_configured: "left out",
  unknown: "left out",
};

function asResult({ destination, outcome, reason }: FateWithReason): Result {
  if (outcome === "waiting" && reason === null) return { destination, status: "queued" };
  return { destination, status: STATUSES[outcome], reason: reason ?? undefined };
}

export function resultInWords({ destination, status, reason }: Result): string {
  return `${destination}: ${status}${reason ? `, ${reason}` : ""}`;
}

export function summaryOf({ log, locationId, text }: Entry): string {
  return log === "events" ? `location ${locationId}` : shorten(text, SUMMARY_LENGTH);
}

export class Observer {
  readonly store: Store;
  private readonly sources: Sources;

  /** `destinations` gives those in the settings now, which a reload can change. */
  constructor(
    sqlite: Database,
    readonly destinations: () => Destination[] = () => [],
  ) {
    this.store = new Store(sqlite, WORLD.clock);
    // A sandbox does not start or reload with a faulty destination, so none is ever held.
    const forwarder = {
      faults: () => [],
      get destinations(): Destination[] {
        return destinations();
      },
    };
    this.sources = {
      store: this.store,
      forwarder,
      sync: null,
      freshness: { behind: () => null },
      pulse: new Pulse(),
      stopping: new AbortController().signal,
    };
  }

  /** Whether this many events have come in, and the mirror and the alerts have done all that they and the sweeps led to. */
  isAtRest(eventsSent: number): boolean {
    const { store } = this;
    const isSweeping = or(ne(sweeps.phase, "idle"), eq(sweeps.backfilled, 0), lte(sweeps.wanted_ms, WORLD.clock.now()));
    // One snapshot, or work could slip from a table that is yet to be checked into one that has been.
    return store.db.transaction(
      () =>
        countOf(store, events, ne(events.status, "pending")) >= eventsSent &&
        exists(store, sweeps) &&
        !exists(store, sweeps, isSweeping) &&
        !exists(store, reads, and(eq(reads.misses, 0), eq(reads.failures, 0))) &&
        !exists(store, alertQueue) &&
        !exists(store, absences, eq(absences.state, "confirmed")),
    );
  }

  /** Whether every destination in the settings has its place in the logs, so that what happens next is news to it. */
  hasRegistered(): boolean {
    return this.destinations().every(({ name }) => destinationRow(this.store, name));
  }

  /** Returns a function that gives the events and changes logged since it was last called, or else since now. */
  follow(): () => Promise<Entry[]> {
    const seen = { events: this.store.head("events"), changes: this.store.head("changes") };
    return async () => {
      const entries: Entry[] = [];
      for (const log of ["events", "changes"] as const) {
        const after = seen[log];
        seen[log] = this.store.head(log);
        entries.push(...(await entriesIn(this.sources, log, { after, limit: seen[log] - after })));
      }
      return entries;
    };
  }

  /** Those that are pending, or have finished since this time. Judging all of the backfill's would keep the sandbox busy. */
  deliveries(since: string): (DeliveryRow & { result: Result })[] {
    const isRecent = or(isNull(deliveries.finished_at), gte(deliveries.finished_at, since));
    const rows = this.store.db.select().from(deliveries).where(isRecent).all();
    return rows.map((row) => ({ ...row, result: asResult(fateOfDelivery(this.sources, row)) }));
  }

  /** What each destination that follows an entry's log did with it. */
  async resultsFor(entries: Entry[]): Promise<{ entry: Entry; results: Result[] }[]> {
    const { fates, destinations } = await fatesOf(this.sources, entries);
    const streams = new Map(destinations.map(({ name, stream }) => [name, stream]));
    return [...fates].map(([entry, all]) => {
      // A destination that follows changes also hears a few events. That it skips the others is not worth a line.
      const worthSaying = all.filter(
        (fate) => fate.outcome !== "left_out" || streams.get(fate.destination) === entry.log,
      );
      return { entry, results: worthSaying.map(asResult).sort((a, b) => a.destination.localeCompare(b.destination)) };
    });
  }
}

/** Returns a function that prints the events, changes and deliveries that are new since it was last called. */
export function narrator(observer: Observer, narrate: Narrate): () => Promise<void> {
  const lastOfBackfill = observer.store.head("changes");
  const newEntries = observer.follow();
  const printed = new Set<string>();
  const firstSendings = new Map<string, number>();
  let since = "";

  /** Whether it is of the backfill, and was not asked for with `resend`. */
  function isHistory({ id, destination, stream, row_id }: DeliveryRow): boolean {
    if (stream !== "changes" || row_id > lastOfBackfill) return false;
    const sending = `${destination} ${row_id}`;
    if (!firstSendings.has(sending)) firstSendings.set(sending, id);
    return firstSendings.get(sending) === id;
  }

  function narrateOnce(line: string, attempt = ""): void {
    if (!printed.has(line + attempt)) narrate("delivery", line);
    printed.add(line + attempt);
  }

  return async () => {
    for (const entry of await newEntries())
      narrate(entry.log === "events" ? "event" : "change", `${entry.type} ${entry.id}: ${summaryOf(entry)}`);
    const rows = observer.deliveries(since);
    // A row is stamped a moment before it is committed, so the looks overlap.
    since = iso(WORLD.clock.now() - OVERLAP_MS);
    const unfinished = new Set(
      rows.flatMap((row) => (isHistory(row) && row.status === "pending" ? row.destination : [])),
    );
    for (const row of rows.filter(({ result }) => result.status !== "queued")) {
      const { id, attempts, queued_ms, destination, stream, row_id, type, subject, result } = row;
      const what = stream === "snapshots" ? `state of ${subject}` : `${type} ${row_id}`;
      if (!isHistory(row)) narrateOnce(`${what} → ${resultInWords(result)}`, ` ${id} ${queued_ms} ${attempts}`);
      // The backfill's deliveries share their lines, or they would bury the rest.
      else if (result.status !== "delivered" || !unfinished.has(destination))
        narrateOnce(`history → ${resultInWords(result)}`);
    }
  };
}
