import { isDeepStrictEqual } from "node:util";
import { noteForAlerts } from "../../db/alert-queue.ts";
import { appendChange, valuesLeftToday } from "../../db/change-log.ts";
import type { AlertNote, Source, Verb } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { tally } from "../../db/tallies.ts";
import { DAY } from "../../lib/clock.ts";
import { isObject, type JsonObject, objectOf, parseJson, textOf } from "../../lib/json.ts";
import type { Logger } from "../../lib/log.ts";
import { isoTimeOf } from "../../provider/fields.ts";
import { clearAbsence } from "./absences.ts";
import { type Row, type Rows, rowsOf } from "./rows.ts";
import { type Comparison, difference, merge, type Parsed, parse, type Shape } from "./shape.ts";

/**
 * A new record that is older than this counts as history and not as news: connecting Google imports years of records.
 */
const HISTORY_AFTER_MS = 7 * DAY;
const MAX_REPORTED = 100;

/** Why a read was made, which decides the `source` of what it finds. */
export interface Origin {
  source: Source;
  /** No earlier read of this family or location was completed. */
  first: boolean;
  /** The source for a record that an event named, or null if none did. */
  named(id: string): Source | null;
}

export interface Saved {
  outcome: "created" | "updated" | "unchanged";
  /** The old values of the fields that changed. */
  previous: JsonObject | null;
}

interface Unreadable {
  resource: string;
  id: string | null;
  reason: string;
  seenMs: number;
}

/** Writes a record and logs its change. The caller holds the transaction, so both happen or neither does. */
export class Mirror {
  /** The records that could not be understood when last read. */
  readonly unreadable = new Map<string, Unreadable>();

  readonly restless = new RestlessFields();

  private readonly rows = new Map<Shape, Rows>();

  constructor(
    readonly store: Store,
    readonly shapes: readonly Shape[],
    /** The fields whose changes the settings say to ignore, as `<resource>.<field>`. */
    private readonly ignoredFields: readonly string[],
    private readonly log: Logger,
  ) {}

  /**
   * Parses an answer's items, and reports those that make no sense. Those still count as seen, so they are not deleted.
   */
  understand<R extends JsonObject>(shape: Shape<R>, items: readonly unknown[], key?: string): Parsed<R> {
    const { name: resource } = shape;
    const parsed = parse(shape, items, key);
    for (const { id, reason } of parsed.unreadable) {
      if (id !== null) this.markSeen(shape, id, null);
      this.unreadable.set(`${resource} ${id}`, { resource, id, reason, seenMs: this.store.now() });
      if (this.unreadable.size > MAX_REPORTED) this.unreadable.delete(this.unreadable.keys().next().value as string);
      this.log.warn({ id, reason }, `skipped a ${resource} record that could not be understood`);
    }
    return parsed;
  }

  /** Whether the record has ever been mirrored. */
  knows(shape: Shape, id: string): boolean {
    return this.rowsOf(shape).get(id) !== undefined;
  }

  /** `context` holds the columns that the record itself cannot supply. */
  save<R extends JsonObject>(shape: Shape<R>, id: string, answer: R, origin: Origin, context: JsonObject = {}): Saved {
    const { store } = this;
    const stored = this.rowsOf(shape).get(id);
    // People open the database directly, so a stored record may be anything.
    const before = stored && parseJson(stored.record);
    const record = merge(shape, isObject(before) ? before : {}, answer) as R;
    const wanted = Object.assign({}, context, shape.columns(record, id), {
      record: JSON.stringify(record),
      deleted_at: null,
    });
    const syncedAt = store.stamp();
    const changed = stored ? Object.entries(wanted).filter(([column, value]) => stored[column] !== value) : [];
    this.unreadable.delete(`${shape.name} ${id}`);
    if (stored) this.markSeen(shape, id, syncedAt);
    // Nearly every record that a sweep reads is as it was.
    if (stored?.deleted_at === null && changed.length === 0) {
      this.restless.note(shape.name, id, answer, [], store.now());
      return { outcome: "unchanged", previous: null };
    }

    const row: Row = Object.assign({}, stored, wanted, {
      [shape.id.name]: id,
      synced_at: syncedAt,
      seen_ms: store.now(),
    });
    if (stored) this.rowsOf(shape).update(id, Object.fromEntries(changed));
    else this.rowsOf(shape).insert(row);

    const isFirstRead = stored?.deleted_at !== null && origin.first && !origin.named(id);
    const note = (verb: Verb, row_id: number | null): void =>
      noteForAlerts(store, {
        resource: shape.name,
        resource_id: id,
        verb,
        row_id,
        cause: isFirstRead ? "history" : "news",
      });

    if (stored?.deleted_at !== null) {
      const isHistory = isFirstRead || this.isOld(shape.date?.(record));
      note(
        "created",
        this.logChange(shape, "created", row, isHistory ? "backfill" : (origin.named(id) ?? origin.source), null),
      );
      return { outcome: "created", previous: null };
    }
    const previous = isObject(before) ? difference(this.comparisonOf(shape), before, record) : null;
    const source = (previous && origin.named(id)) ?? origin.source;
    const unexplained = source === "sweep" && !shape.isAlwaysMoving ? Object.keys(previous ?? {}) : [];
    this.restless.note(shape.name, id, answer, unexplained, store.now());
    note("updated", previous && this.logChange(shape, "updated", row, source, previous));
    return { outcome: previous ? "updated" : "unchanged", previous };
  }

  /** Marks the record as deleted. The row stays, with `deleted_at` set. */
  remove(shape: Shape, id: string, source: Source, cause: AlertNote["cause"]): void {
    const stored = this.rowsOf(shape).get(id);
    if (stored?.deleted_at !== null) return;
    this.rowsOf(shape).update(id, { deleted_at: this.store.stamp() });
    const record = isObject(parseJson(stored.record)) ? stored.record : "{}";
    const row_id = this.logChange(shape, "deleted", { ...stored, record }, source, null);
    noteForAlerts(this.store, { resource: shape.name, resource_id: id, verb: "deleted", row_id, cause });
  }

  /**
   * A list can lag behind a read by id, and then shows values that the record has just left. This gives the list's answer
   * with the stored values in their place, or null if it shows none. A read by id has to settle which is true.
   */
  withoutLag<R extends JsonObject>(shape: Shape<R>, id: string, answer: R): R | null {
    const left = valuesLeftToday(this.store, shape.name, id);
    if (left.length === 0) return null;
    const stored = objectOf(parseJson(this.rowsOf(shape).get(id)?.record ?? ""));
    const differing = Object.keys(difference(shape, stored, merge(shape, stored, answer)) ?? {});
    const lagging = differing.filter(
      (field) =>
        shape.shared?.has(field) &&
        left.some((old) => field in old && isDeepStrictEqual(old[field], answer[field] ?? null)),
    );
    return lagging.length > 0
      ? { ...answer, ...Object.fromEntries(lagging.map((field) => [field, stored[field]])) }
      : null;
  }

  private comparisonOf(shape: Shape): Comparison {
    const prefix = `${shape.name}.`;
    const ignored = this.ignoredFields.filter((field) => field.startsWith(prefix));
    return {
      ...shape,
      quiet: new Set([...(shape.quiet ?? []), ...ignored.map((field) => field.slice(prefix.length))]),
    };
  }

  private rowsOf(shape: Shape): Rows {
    const rows = this.rows.get(shape) ?? rowsOf(this.store.db, shape);
    this.rows.set(shape, rows);
    return rows;
  }

  private markSeen(shape: Shape, id: string, syncedAt: string | null): void {
    this.rowsOf(shape).markSeen({ id, seenMs: this.store.now(), syncedAt });
    // Being seen at one of its locations says nothing about the others.
    if (!shape.links) clearAbsence(this.store, shape, id);
  }

  private isOld(date: unknown): boolean {
    return Date.parse(isoTimeOf(date) ?? "") < this.store.clock.now() - HISTORY_AFTER_MS;
  }

  private logChange(shape: Shape, verb: Verb, row: Row, source: Source, previous: JsonObject | null): number {
    const { store } = this;
    if (source === "sweep") tally(store, shape.name);
    return appendChange(store, {
      type: `${shape.name}.${verb}`,
      resource_id: String(row[shape.id.name]),
      location_id: textOf(shape.location && row[shape.location.name]),
      source,
      record: row.record,
      previous: previous && JSON.stringify(previous),
    });
  }
}

/** A field is restless once it has changed in this many reads in a row of one record, with no event to say why. */
const RESTLESS_AFTER = 4;
const MAX_WATCHED = 1000;

/** Finds the fields that have a new value on every read, such as a signed link. */
class RestlessFields {
  /** For the records that changed when last read: how many reads in a row changed each field. */
  private readonly streaks = new Map<string, Map<string, number>>();
  private readonly lastSeenMs = new Map<string, number>();

  /** Call on every read of a record, with the fields that it found changed. */
  note(resource: string, id: string, answer: JsonObject, changed: string[], nowMs: number): void {
    const record = `${resource} ${id}`;
    const before = this.streaks.get(record);
    if (!before && changed.length === 0) return;
    this.streaks.delete(record);
    // A field that only the record's other endpoint returns keeps its streak.
    const streaks = new Map([...(before ?? [])].filter(([field]) => !Object.hasOwn(answer, field)));
    for (const field of changed) {
      const streak = (before?.get(field) ?? 0) + 1;
      streaks.set(field, streak);
      if (streak >= RESTLESS_AFTER) this.lastSeenMs.set(`${resource}.${field}`, nowMs);
    }
    // When the list is full, the records on it keep their place. Otherwise a long walk would push each out before its
    // next read.
    if (streaks.size > 0 && this.streaks.size < MAX_WATCHED) this.streaks.set(record, streaks);
  }

  /** Those that were restless in the last day, as `<resource>.<field>`. */
  fields(nowMs: number): string[] {
    return [...this.lastSeenMs].filter(([, seenMs]) => nowMs - seenMs < DAY).map(([field]) => field);
  }
}
