// Describes a kind of record, and parses and compares records by that description.

import { isDeepStrictEqual } from "node:util";
import type { SQLiteColumn, SQLiteTable } from "drizzle-orm/sqlite-core";
import type { ZodRawShape, ZodType } from "zod";
import type { Store } from "../../db/store.ts";
import { isObject, type JsonObject, nestsTooDeeply, objectOf } from "../../lib/json.ts";

/** Values for some of a table's columns. */
export type Columns<Table extends SQLiteTable> = Partial<Table["$inferInsert"]>;

/** A table that says when a read last showed each record. */
interface Sightings {
  table: SQLiteTable & Record<"synced_at" | "deleted_at" | "seen_ms", SQLiteColumn>;
  id: SQLiteColumn;
  /** The column that gives a change its `location_id`. */
  location?: SQLiteColumn;
}

/** How one kind of record is recognised, compared and laid out in its table. */
export interface Shape<R extends JsonObject = JsonObject> extends Comparison, Sightings {
  /** The first part of its changes' `type`. */
  name: string;
  table: Sightings["table"] & { record: SQLiteColumn };
  /** The fields that listingsd reads. A record that does not fit is not stored. */
  schema: ZodType<R>;
  /** Every field that the provider documents, for the OpenAPI document. No record is checked against these. */
  knownFields: ZodRawShape;
  /** `key` is that of the read which returned the item. */
  idOf(item: JsonObject, key: string): string | null;
  columns(record: R, id: string): JsonObject;
  /** Set if it is meant to differ from one read to the next. */
  isAlwaysMoving?: true;
  /** When it was written, for the kinds that can be old when first seen. */
  date?(record: R): unknown;
  /** For a record that is only ever read through another, and so is deleted with it. */
  parent?: {
    name: string;
    /** In the table of its sightings. */
    column: SQLiteColumn;
    /** The parents' deletion is held if most of these records would go with them. */
    canHold?: true;
  };
  /** For a record that several locations list, and that is missed at one of them at a time. */
  links?: Sightings & {
    /** Ends one link. Returns whether the record should go too. */
    unlink(store: Store, id: string, locationId: string): boolean;
  };
}

export function sightingsOf(shape: Shape): Sightings {
  return shape.links ?? shape;
}

export interface Parsed<R> {
  records: { id: string; record: R }[];
  /** Records that were there but made no sense. They still count as seen. */
  unreadable: { id: string | null; reason: string }[];
}

function faultIn({ schema }: Shape, item: unknown): string | null {
  if (nestsTooDeeply(item)) return "it is nested too deeply";
  const issue = schema.safeParse(item).error?.issues[0];
  return issue ? `${issue.path.join(".")}: ${issue.message}` : null;
}

/** Each record is kept exactly as it came. */
export function parse<R extends JsonObject>(shape: Shape<R>, items: readonly unknown[], key = ""): Parsed<R> {
  const parsed: Parsed<R> = { records: [], unreadable: [] };
  for (const item of items) {
    // A read by id may hold a null in the place of an id that it does not know.
    if (item === null) continue;
    const id = shape.idOf(objectOf(item), key);
    const reason = id === null ? "it has no usable id" : faultIn(shape, item);
    if (reason !== null) parsed.unreadable.push({ id, reason });
    else if (id !== null) parsed.records.push({ id, record: item as R });
  }
  return parsed;
}

/** How to tell two versions of one kind of record apart. */
export interface Comparison {
  /** Counters and bookkeeping, at any depth: stored, but never a change. */
  quiet?: ReadonlySet<string>;
  /** For a record that two endpoints describe differently, the fields that both return. */
  shared?: ReadonlySet<string>;
  /** For a field that can be spelt several ways, what it means. */
  meaning?: ReadonlyMap<string, (value: unknown) => unknown>;
}

/** The record to store. An answer replaces the last, except for fields that its endpoint may simply not return. */
export function merge({ shared }: Comparison, stored: JsonObject, answer: JsonObject): JsonObject {
  if (!shared) return answer;
  const merged = { ...stored, ...answer };
  for (const field of shared) if (!Object.hasOwn(answer, field)) delete merged[field];
  return merged;
}

/** The old values of the fields that changed, or null if none did. */
export function difference(comparison: Comparison, before: JsonObject, after: JsonObject): JsonObject | null {
  const { quiet, shared, meaning } = comparison;

  function essence(value: unknown): unknown {
    if (Array.isArray(value)) return value.map(essence);
    if (!isObject(value)) return value ?? null;
    const members = Object.entries(value).filter(([key, member]) => member !== null && !quiet?.has(key));
    return Object.fromEntries(members.map(([key, member]) => [key, essence(member)]));
  }

  function changed(field: string): boolean {
    if (quiet?.has(field) || before[field] === after[field]) return false;
    const isFirstSeen = shared && !shared.has(field) && !Object.hasOwn(before, field);
    if (isFirstSeen) return false;
    const read = meaning?.get(field) ?? essence;
    return !isDeepStrictEqual(read(before[field] ?? null), read(after[field] ?? null));
  }

  const fields = [...new Set([...Object.keys(before), ...Object.keys(after)])].filter(changed);
  return fields.length > 0 ? Object.fromEntries(fields.map((field) => [field, before[field] ?? null])) : null;
}
