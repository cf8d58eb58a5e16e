import { hash } from "node:crypto";
import { knownType, type Webhook } from "../provider/events.ts";
import { iso } from "../support/clock.ts";
import { DuplicateWindow, type Sighting, slotOf } from "./duplicate-window.ts";
import type { EventRow } from "./schema.ts";
import type { Store } from "./store.ts";
import { tally } from "./tallies.ts";

export interface Arrival {
  bytes: Buffer;
  webhook: Webhook;
  receivedAt: number;
}

function statusOf({ type }: Webhook): EventRow["status"] {
  if (type === null) return "malformed";
  return knownType(type) ? "pending" : "ignored";
}

/** Writes the `events` table. */
export class EventLog {
  private readonly window: DuplicateWindow;

  constructor(
    readonly store: Store,
    duplicateWindowMs: number,
    oldestSpilledAt: number | null,
  ) {
    this.window = new DuplicateWindow(duplicateWindowMs, store, oldestSpilledAt ?? store.clock.now());
  }

  /** Stores the arrivals, and whatever `alongside` writes, in one commit. */
  append(arrivals: readonly Arrival[], alongside?: () => void): void {
    const added = new Map<string, Sighting>();
    this.store.write(() => {
      let stored = 0;
      for (const arrival of arrivals) {
        const { bytes, webhook, receivedAt } = arrival;
        const digest = hash("sha256", bytes, "base64");
        const slot = slotOf(webhook.subject, digest);
        const first = added.get(slot) ?? this.window.last(slot);
        if (first && this.window.repeats(first, digest, receivedAt) && this.countRepeat(first.eventId)) continue;
        added.set(slot, { eventId: this.insert(arrival, digest), digest, receivedAt });
        stored++;
      }
      if (stored > 0) tally(this.store, "events", stored);
      alongside?.();
      this.store.announce("events");
    });
    // Only after the commit: a body that failed to be stored must not pass for a repeat when it comes again.
    for (const [slot, sighting] of added) this.window.add(slot, sighting);
  }

  /** False if the first row has been deleted since. */
  private countRepeat(eventId: number): boolean {
    return this.store.run("UPDATE events SET duplicates = duplicates + 1 WHERE id = ?", eventId).changes > 0;
  }

  private insert({ bytes, webhook, receivedAt }: Arrival, digest: string): number {
    const { lastInsertRowid } = this.store.run(
      "INSERT INTO events (received_at, type, location_id, status, digest, body, raw) VALUES (?, ?, ?, ?, ?, ?, ?)",
      iso(receivedAt),
      webhook.type,
      webhook.subject.locationId,
      statusOf(webhook),
      digest,
      webhook.text,
      webhook.text === null ? bytes : null,
    );
    return Number(lastInsertRowid);
  }
}
