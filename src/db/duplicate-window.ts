import { desc, lt, sql } from "drizzle-orm";
import { iso } from "../lib/clock.ts";
import { isDamage } from "../lib/errors.ts";
import { type EventSubject, parseWebhook } from "../provider/events.ts";
import { given, prepared } from "./queries.ts";
import { events } from "./schema.ts";
import type { Store } from "./store.ts";

/** The window remembers at least this many events and at most twice as many, however long it is set to be. */
const GENERATION_SIZE = 25_000;

export interface Sighting {
  eventId: number;
  digest: string;
  receivedAt: number;
  /** The event was offered again though the database had it, so its repeats have been counted before. */
  isCounted?: boolean;
}

const eventBefore = prepared((db) =>
  db
    .select({
      id: events.id,
      received_at: events.received_at,
      digest: events.digest,
      body: sql<string | null>`iif(${events.type} = 'listing.submission', ${events.body}, NULL)`,
    })
    .from(events)
    .where(lt(events.id, given("before")))
    .orderBy(desc(events.id))
    .limit(1),
);

/**
 * The key under which the window remembers an event. A listing submission has no timestamp, so in the sequence success,
 * incomplete, success the first and third have the same bytes. Keying submissions by listing makes each replace the one
 * before, so the third is not taken for a repeat.
 */
export function slotOf(subject: EventSubject, digest: string): string {
  return subject.listingId ?? digest;
}

/**
 * The digests of recent events, kept in memory to spot repeats. A database index would cost a random page write for
 * each event.
 */
export class DuplicateWindow {
  private newer = new Map<string, Sighting>();
  private older = new Map<string, Sighting>();

  /** `from` is when the next event to be stored arrived, which is long ago if it has waited in the inbox file. */
  constructor(
    private readonly lengthMs: number,
    store: Store,
    from: number,
  ) {
    const since = iso(from - lengthMs);
    const recent: [string, Sighting][] = [];
    try {
      // Read one at a time from the newest, so that no old page is read and only one large body is in memory.
      for (let before = Number.MAX_SAFE_INTEGER; recent.length < GENERATION_SIZE; ) {
        const event = eventBefore(store).get({ before });
        if (!event || event.received_at < since) break;
        const { id, received_at, body } = event;
        const digest = event.digest ?? "";
        const slot = body === null ? digest : slotOf(parseWebhook(Buffer.from(body)).subject, digest);
        recent.push([slot, { eventId: id, digest, receivedAt: Date.parse(received_at) }]);
        before = id;
      }
    } catch (error) {
      // Storing a repeat is better than storing nothing.
      if (!isDamage(error)) throw error;
    }
    for (const [slot, sighting] of recent.reverse()) this.add(slot, sighting);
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
