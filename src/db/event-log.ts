// The one module that writes `events`, apart from retention, which removes old rows. A webhook that is sent again
// within the duplicate window is counted on its first row, and not stored twice.

import { hash } from "node:crypto";
import { and, desc, eq, gt, lt, lte, sql } from "drizzle-orm";
import { iso } from "../lib/clock.ts";
import { isDamage } from "../lib/errors.ts";
import { type EventSubject, knownType, parseWebhook, type Webhook } from "../provider/events.ts";
import { scrubEvent } from "../provider/scrub.ts";
import { noteForAlerts } from "./alert-queue.ts";
import type { InboxEvent, InboxMarker } from "./files.ts";
import { forgottenIn } from "./forgotten.ts";
import { atMost, given, is, placeholders, prepared } from "./queries.ts";
import { type EventRow, events } from "./schema.ts";
import type { Store } from "./store.ts";
import { tally } from "./tallies.ts";

type IncomingEvent = Omit<InboxEvent, "id"> & { isRefill?: boolean };

const insertEvent = prepared((db) =>
  db
    .insert(events)
    .values(
      placeholders(
        events,
        "received_at",
        "type",
        "location_id",
        "status",
        "digest",
        "body",
        "raw",
        "token",
        "refilled",
      ),
    ),
);
const eventWithToken = prepared((db) =>
  db
    .select({ id: events.id })
    .from(events)
    .where(eq(events.token, given("token"))),
);
const countRepeat = prepared((db) =>
  db
    .update(events)
    .set({ duplicates: sql`${events.duplicates} + 1` })
    .where(eq(events.id, given("id"))),
);
const dispatchThrough = prepared((db) =>
  db
    .update(events)
    .set({ status: "dispatched" })
    .where(and(is(events.status, "pending"), lte(events.id, given("id")))),
);

/** A body can be 1 MiB, so few are in memory at once. */
const bodiesAfter = prepared((db) =>
  db
    .select({ id: events.id, body: events.body, raw: events.raw })
    .from(events)
    .where(gt(events.id, given("id")))
    .orderBy(events.id)
    .limit(atMost(50)),
);

function statusOf({ type }: Webhook): EventRow["status"] {
  if (type === null) return "malformed";
  return knownType(type) ? "pending" : "ignored";
}

/** Marks every pending event up to this one. Needs a transaction. */
export function markDispatched(store: Store, id: number): void {
  dispatchThrough(store).run({ id });
}

/** Scrubs every event about these reviews. Needs a transaction. */
export function scrubEvents(store: Store, reviewIds: ReadonlySet<string>): void {
  const pageAfter = (id?: number) => (id === undefined ? [] : bodiesAfter(store).all({ id }));
  for (let page = pageAfter(0); page.length > 0; page = pageAfter(page.at(-1)?.id)) {
    for (const { id, body, raw } of page) {
      const whole = raw ?? Buffer.from(body ?? "");
      const bytes = scrubEvent(whole, reviewIds);
      if (Buffer.compare(bytes, whole) === 0) continue;
      const kept = raw ? { raw: Buffer.from(bytes) } : { body: Buffer.from(bytes).toString() };
      // The old digest would confirm a guess at the old text.
      store.db
        .update(events)
        .set({ ...kept, digest: hash("sha256", bytes, "base64") })
        .where(eq(events.id, id))
        .run();
    }
  }
}

export class EventLog {
  private window: DuplicateWindow | undefined;

  constructor(
    readonly store: Store,
    private readonly duplicateWindowMs: number,
  ) {}

  marker(): InboxMarker | null {
    return this.store.recall("inbox_marker") ?? null;
  }

  /** The marker is saved in the commit that stores the events, so a crash moves none twice. */
  take(batch: InboxEvent[], movedBefore: number): void {
    const { id, token } = batch.at(-1) as InboxEvent;
    const arrivals = batch.map((event) => ({ ...event, isRefill: event.id <= movedBefore }));
    this.append(arrivals, () => this.store.remember("inbox_marker", { id, token }));
  }

  /** Stores the arrivals that are not here already, and whatever `alongside` writes, in one commit. */
  append(arrivals: readonly IncomingEvent[], alongside?: () => void): void {
    const { store } = this;
    if (!arrivals[0]) return;
    this.window ??= new DuplicateWindow(this.duplicateWindowMs, store, arrivals[0].receivedAt);
    const { window } = this;
    const added = new Map<string, Sighting>();
    store.write(() => {
      let stored = 0;
      for (const arrival of arrivals) {
        const { receivedAt } = arrival;
        const bytes = scrubEvent(arrival.bytes, forgottenIn(store));
        const webhook = parseWebhook(bytes);
        const digest = hash("sha256", bytes, "base64");
        const slot = slotOf(webhook.subject, digest);
        const first = added.get(slot) ?? window.last(slot);
        const known = eventWithToken(store).get(arrival);
        if (known) added.set(slot, { eventId: known.id, digest, receivedAt, isCounted: true });
        else if (!first || !window.repeats(first, digest, receivedAt) || !this.countAsRepeat(first)) {
          added.set(slot, { eventId: this.insert({ ...arrival, bytes }, webhook, digest), digest, receivedAt });
          stored++;
        }
      }
      if (stored > 0) tally(store, "events", stored);
      alongside?.();
      store.announce("events");
    });
    // Only after the commit: a body that failed to be stored must not pass for a repeat when it comes again.
    for (const [slot, sighting] of added) window.add(slot, sighting);
  }

  /** Adds one to the original event's count of duplicates. Returns false if that event has since been deleted. */
  private countAsRepeat({ eventId, isCounted }: Sighting): boolean {
    return isCounted || countRepeat(this.store).run({ id: eventId }).changes > 0;
  }

  private insert({ bytes, receivedAt, token, isRefill }: IncomingEvent, webhook: Webhook, digest: string): number {
    const { lastInsertRowid } = insertEvent(this.store).run({
      received_at: iso(receivedAt),
      type: webhook.type,
      location_id: webhook.subject.locationId,
      status: statusOf(webhook),
      digest,
      body: webhook.text,
      raw: webhook.text === null ? Buffer.from(bytes) : null,
      token,
      refilled: Number(isRefill === true),
    });
    const row_id = Number(lastInsertRowid);
    // Some broken connections change nothing in the mirror, and a read may not show what a recommendation says.
    if (knownType(webhook.type)?.startsWith("connection.") || webhook.subject.recommends !== null)
      noteForAlerts(this.store, { resource: "event", resource_id: "", verb: "created", row_id, cause: "news" });
    return row_id;
  }
}

/** The window remembers at least this many events and at most twice as many, however long it is set to be. */
const GENERATION_SIZE = 25_000;

interface Sighting {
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
    .limit(atMost(1)),
);

/**
 * The key under which the window remembers an event. A listing submission has no timestamp, so in the sequence success,
 * incomplete, success the first and third have the same bytes. Keying submissions by listing makes each replace the one
 * before, so the third is not taken for a repeat.
 */
function slotOf(subject: EventSubject, digest: string): string {
  return subject.listingId ?? digest;
}

/**
 * The digests of recent events, kept in memory to spot repeats. A database index would cost a random page write for
 * each event.
 */
class DuplicateWindow {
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
