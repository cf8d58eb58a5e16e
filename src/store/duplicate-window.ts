import { parseWebhook, type Subject } from "../provider/events.ts";
import { iso } from "../support/clock.ts";
import type { EventRow } from "./schema.ts";
import type { Store } from "./store.ts";

/** The window remembers at least this many events and at most twice as many, however long it is set to be. */
const GENERATION_SIZE = 25_000;

export interface Sighting {
  eventId: number;
  digest: string;
  receivedAt: number;
}

/**
 * A submission has no timestamp, so success, incomplete, success are three events of which two have the same bytes.
 * Filing submissions by listing makes each replace the last.
 */
export function slotOf(subject: Subject, digest: string): string {
  return subject.listingId ?? digest;
}

/** The recent events by their bytes. An index would do the same at the cost of a random page write for each. */
export class DuplicateWindow {
  private newer = new Map<string, Sighting>();
  private older = new Map<string, Sighting>();

  /** `from` is when the next event to be stored arrived, which is long ago if it was spilled. */
  constructor(
    private readonly lengthMs: number,
    store: Store,
    from: number,
  ) {
    type Recent = Pick<EventRow, "id" | "received_at" | "digest" | "body">;
    const recent = store.all<Recent>(
      `SELECT id, received_at, digest, iif(type = 'listing.submission', body, NULL) AS body
       FROM events WHERE id > ? AND received_at >= ? ORDER BY id`,
      (store.value<number>("SELECT max(id) FROM events") ?? 0) - GENERATION_SIZE,
      iso(from - lengthMs),
    );
    for (const { id, received_at, digest, body } of recent) {
      if (digest === null) continue;
      const slot = body === null ? digest : slotOf(parseWebhook(Buffer.from(body)).subject, digest);
      this.add(slot, { eventId: id, digest, receivedAt: Date.parse(received_at) });
    }
  }

  last(slot: string): Sighting | undefined {
    return this.newer.get(slot) ?? this.older.get(slot);
  }

  repeats(first: Sighting, digest: string, receivedAt: number): boolean {
    return first.digest === digest && Math.abs(receivedAt - first.receivedAt) < this.lengthMs;
  }

  add(slot: string, sighting: Sighting): void {
    if (this.newer.size >= GENERATION_SIZE) [this.older, this.newer] = [this.newer, new Map()];
    this.newer.set(slot, sighting);
  }
}
