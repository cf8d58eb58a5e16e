import type { SQLiteColumn, SQLiteTable } from "drizzle-orm/sqlite-core";
import type { ZodRawShape, ZodType } from "zod";
import type { Store } from "../store/store.ts";
import { type JsonObject, nestsTooDeeply, objectOf } from "../support/json.ts";
import type { Comparison } from "./compare.ts";

/** Values for some of a table's columns. */
export type Columns<Table extends SQLiteTable> = Partial<Table["$inferInsert"]>;

/** A table that says when a read last showed each record. */
export interface Sightings {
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
