import { type Parsed, timeOf } from "../provider/records.ts";
import type { Resource, Source, Verb } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import { tally } from "../store/tallies.ts";
import { DAY } from "../support/clock.ts";
import type { JsonObject } from "../support/json.ts";
import type { Logger } from "../support/log.ts";
import { type Comparison, difference, merge } from "./compare.ts";
import { TABLES } from "./tables.ts";

/** Connecting Google imports years of reviews, which are not news. */
const HISTORY_AFTER_MS = 7 * DAY;
const MAX_REPORTED = 100;

export type Columns = Record<string, string | number | null>;

/** How one kind of record is compared and laid out in its table. */
export interface Shape<R> extends Comparison {
  resource: Resource;
  columns(record: R): Columns;
  /** When it was written, for the kinds that can be old when first seen. */
  date?(record: R): unknown;
}

/** Why a read was made, which decides the `source` of what it finds. */
export interface Origin {
  source: Source;
  /** No earlier read of this family or location was completed. */
  first: boolean;
  /** The source for a record that an event named, or null if none did. */
  named(id: string): Source | null;
}

export interface Saved<R> {
  outcome: "created" | "updated" | "unchanged";
  record: R;
  previous: JsonObject | null;
  locationId: string | null;
}

interface Change {
  resource: Resource;
  verb: Verb;
  id: string;
  locationId: string | null;
  source: Source;
  record: string;
  previous?: JsonObject | null;
}

export interface Unreadable {
  resource: Resource;
  id: string | null;
  reason: string;
  seenMs: number;
}

/** Writes a record and logs its change. The caller holds the transaction, so both happen or neither does. */
export class Mirror {
  /** The records that could not be understood when last read. */
  readonly unreadable = new Map<string, Unreadable>();

  constructor(
    readonly store: Store,
    private readonly log: Logger,
  ) {}

  /** `context` holds the columns that the record itself cannot supply. */
  save<R extends JsonObject>(shape: Shape<R>, id: string, answer: R, origin: Origin, context: Columns = {}): Saved<R> {
    const { resource } = shape;
    const table = TABLES[resource];
    const stored = this.stored(resource, id);
    const before: JsonObject = stored ? JSON.parse(stored.record) : {};
    const record = merge(shape, before, answer) as R;
    const json = JSON.stringify(record);
    const isLive = stored?.deleted_at === null;
    const knownLocation = (context.location_id as string | null | undefined) ?? stored?.location ?? null;
    this.unreadable.delete(`${resource} ${id}`);
    if (isLive && json === stored.record && knownLocation === stored.location) {
      this.markSeen(resource, id, this.store.stamp());
      return { outcome: "unchanged", record, previous: null, locationId: knownLocation };
    }

    // SQLite rewrites the index of any column that is assigned, even to the value it had.
    const revival: Columns = isLive ? {} : { deleted_at: null };
    const row = { ...context, ...shape.columns(record), record: json, synced_at: this.store.stamp(), ...revival };
    const locationId = this.upsert(resource, { [table.id]: id, ...row, seen_ms: this.store.now() });
    this.markSeen(resource, id, row.synced_at);
    const previous = isLive ? difference(shape, before, record) : null;
    if (isLive && !previous) return { outcome: "unchanged", record, previous, locationId };

    const verb = isLive ? "updated" : "created";
    const source = stored ? newsSource(origin, id) : this.sourceOfNew(shape.date?.(record), origin, id);
    this.logChange({ resource, verb, id, locationId, source, record: json, previous });
    return { outcome: verb, record, previous, locationId };
  }

  /** Reports the records of an answer that made no sense. They were there, so they count as seen. */
  noteUnreadable(resource: Resource, { unreadable }: Pick<Parsed<unknown>, "unreadable">): void {
    for (const { id, reason } of unreadable) {
      if (id !== null) this.markSeen(resource, id, null);
      this.unreadable.set(`${resource} ${id}`, { resource, id, reason, seenMs: this.store.now() });
      if (this.unreadable.size > MAX_REPORTED) this.unreadable.delete(this.unreadable.keys().next().value as string);
      this.log.warn({ id, reason }, `skipped a ${resource} record that could not be understood`);
    }
  }

  /** Soft: the row stays, with `deleted_at` set. */
  remove(resource: Resource, id: string, source: Source): void {
    const table = TABLES[resource];
    const stored = this.stored(resource, id);
    if (stored?.deleted_at !== null) return;
    this.store.run(`UPDATE ${table.name} SET deleted_at = ? WHERE ${table.id} = ?`, this.store.stamp(), id);
    this.logChange({ resource, verb: "deleted", id, locationId: stored.location, source, record: stored.record });
  }

  private stored(
    resource: Resource,
    id: string,
  ): { record: string; deleted_at: string | null; location: string | null } | undefined {
    const { name, location, id: idColumn } = TABLES[resource];
    return this.store.get(`SELECT record, deleted_at, ${location} AS location FROM ${name} WHERE ${idColumn} = ?`, id);
  }

  /** Returns the row's location. */
  private upsert(resource: Resource, row: Columns): string | null {
    const table = TABLES[resource];
    const names = Object.keys(row);
    return this.store.value(
      `INSERT INTO ${table.name} (${names.join(", ")}) VALUES (${names.map(() => "?").join(", ")})
       ON CONFLICT DO UPDATE SET ${names.slice(1).map((name) => `${name} = excluded.${name}`)}
       RETURNING ${table.location}`,
      ...Object.values(row),
    );
  }

  private markSeen(resource: Resource, id: string, syncedAt: string | null): void {
    const table = TABLES[resource];
    const update = `UPDATE ${table.name} SET seen_ms = ?, synced_at = coalesce(?, synced_at) WHERE ${table.id} = ?`;
    this.store.run(update, this.store.now(), syncedAt, id);
    // A post is missed one location at a time, so being seen at one says nothing about the others.
    if (resource !== "post") this.store.run("DELETE FROM absences WHERE resource = ? AND id = ?", resource, id);
  }

  private sourceOfNew(date: unknown, origin: Origin, id: string): Source {
    const isOld = Date.parse(timeOf(date) ?? "") < this.store.clock.now() - HISTORY_AFTER_MS;
    return isOld || (origin.first && !origin.named(id)) ? "backfill" : newsSource(origin, id);
  }

  private logChange({ resource, verb, id, locationId, source, record, previous }: Change): void {
    this.store.run(
      `INSERT INTO changes (changed_at, type, resource_id, location_id, source, record, previous)
       VALUES (?, ?, ?, ?, ?, ?, ?)`,
      this.store.stamp(),
      `${resource}.${verb}`,
      id,
      locationId,
      source,
      record,
      previous ? JSON.stringify(previous) : null,
    );
    if (source === "sweep") tally(this.store, resource);
    this.store.announce("changes");
  }
}

function newsSource(origin: Origin, id: string): Source {
  return origin.named(id) ?? origin.source;
}
