// Reads the scratch database: what has happened, and what each destination made of it.

import { and, eq, gt, lte, max, ne, or } from "drizzle-orm";
import { parseConfig } from "../config/config.ts";
import { countOf, exists } from "../db/queries.ts";
import { absences, changes, type DeliveryRow, deliveries, events, reads, sweeps } from "../db/schema.ts";
import { Store } from "../db/store.ts";
import { requiredContent } from "../delivery/contents.ts";
import { destinationRow } from "../delivery/destination-state.ts";
import { judgeFor, WHY_LEFT_OUT } from "../delivery/filter.ts";
import { messageOf } from "../lib/errors.ts";
import { WORLD } from "../lib/http-client.ts";
import { shorten } from "../lib/text.ts";
import type { LocalService, Narrate } from "./local-service.ts";

const TABLES = { events, changes };
type Stream = keyof typeof TABLES;

/** The last id of each log. */
export type Heads = Record<Stream, number>;

/** An event or a change. */
export interface Entry {
  stream: Stream;
  id: number;
  type: string;
  resource_id?: string;
  summary: string;
}

export interface Result {
  destination: string;
  /** `queued` has not been tried yet. `waiting` cannot be sent for now. */
  status: "delivered" | "dead" | "waiting" | "queued" | "left out";
  reason?: string | undefined;
}

export function resultInWords({ destination, status, reason }: Result): string {
  return `${destination}: ${status}${reason ? `, ${reason}` : ""}`;
}

export class Observer {
  private readonly store: Store;
  private readonly service: LocalService["service"];

  constructor({ sqlite, service }: LocalService) {
    this.store = new Store(sqlite, WORLD.clock);
    this.service = service;
  }

  heads(): Heads {
    const headOf = (table: (typeof TABLES)[Stream]): number =>
      this.store.db
        .select({ id: max(table.id) })
        .from(table)
        .get()?.id ?? 0;
    return { events: headOf(events), changes: headOf(changes) };
  }

  /** Whether this many events have come in, and the mirror has done all that they and the sweeps asked of it. */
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
        !exists(store, absences, eq(absences.state, "confirmed")),
    );
  }

  entriesAfter(heads: Heads): Entry[] {
    const { store } = this;
    const newEvents = store.db.select().from(events).where(gt(events.id, heads.events)).all();
    const newChanges = store.db.select().from(changes).where(gt(changes.id, heads.changes)).all();
    return [
      ...newEvents.map(({ id, type, location_id }): Entry => {
        return { stream: "events", id, type: type ?? "malformed", summary: `location ${location_id}` };
      }),
      ...newChanges.map(({ id, type, resource_id }): Entry => {
        const { title, lines } = requiredContent(store, { stream: "changes", row_id: id, type }).message();
        return { stream: "changes", id, type, resource_id, summary: shorten([title, ...lines].join(" · "), 120) };
      }),
    ];
  }

  deliveries(): DeliveryRow[] {
    return this.store.db.select().from(deliveries).all();
  }

  resultOf({ destination, status, last_error, due_ms }: DeliveryRow): Result {
    if (status === "delivered") return { destination, status };
    if (status === "dead") return { destination, status, reason: last_error ?? undefined };
    const row = destinationRow(this.store, destination);
    const isDown = row && (row.disabled || row.failures > 0);
    const reason =
      last_error ?? (isDown ? row.last_error : null) ?? (due_ms === null ? this.blockage(destination) : null);
    return reason ? { destination, status: "waiting", reason } : { destination, status: "queued" };
  }

  /** What each destination that follows the entry's stream did with it. */
  resultsOf({ stream, id }: Entry): Result[] {
    const { db, sqlite } = this.store;
    const sent = db
      .select()
      .from(deliveries)
      .where(and(eq(deliveries.stream, stream), eq(deliveries.row_id, id)))
      .all();
    return parseConfig(this.service.settings).destination.flatMap((filter): Result | [] => {
      const destination = filter.name;
      const delivery = sent.find((each) => each.destination === destination);
      if (delivery) return this.resultOf(delivery);
      try {
        const part = judgeFor(sqlite, filter, stream)(id);
        // One that follows changes hears a few events too, and passing over the others is no news.
        if (part === "stream" || (part && stream !== filter.stream)) return [];
        return part
          ? { destination, status: "left out", reason: WHY_LEFT_OUT[part] }
          : { destination, status: "queued" };
      } catch (error) {
        return { destination, status: "waiting", reason: `\`where\` fails: ${messageOf(error)}` };
      }
    });
  }

  /** Deliveries about one record go in order, so one that has failed holds up the next. */
  private blockage(destination: string): string | null {
    const hasFailed = and(
      eq(deliveries.destination, destination),
      eq(deliveries.status, "pending"),
      gt(deliveries.attempts, 0),
    );
    return exists(this.store, deliveries, hasFailed) ? "behind an earlier delivery about this record" : null;
  }
}

/** Returns a function that tells what is new since it was last called. What the ledger holds now is history. */
export function narrator(ledger: Observer, narrate: Narrate): () => void {
  const history = ledger.heads();
  const seen = { ...history };
  const told = new Set<string>();

  return () => {
    for (const { stream, id, type, summary } of ledger.entriesAfter(seen)) {
      seen[stream] = id;
      narrate(stream === "events" ? "event" : "change", `${type} ${id}: ${summary}`);
    }
    const queued = new Set<string>();
    for (const delivery of ledger.deliveries()) {
      const { id, attempts, destination, stream, row_id, type, subject } = delivery;
      const result = ledger.resultOf(delivery);
      const sending = `${destination} ${stream} ${row_id}`;
      const isResent = queued.has(sending);
      queued.add(sending);
      const isHistory = stream === "changes" && row_id <= history.changes && !isResent;
      const what = stream === "snapshots" ? `state of ${subject}` : `${type} ${row_id}`;
      // The history is told as one thing, or it would bury the rest.
      const line = `${isHistory ? "history" : what} → ${resultInWords(result)}`;
      const telling = isHistory ? line : `${line} ${id} ${attempts}`;
      if (result.status === "queued" || told.has(telling)) continue;
      told.add(telling);
      narrate("delivery", line);
    }
  };
}
