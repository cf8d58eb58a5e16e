// The mirrored tables as their readers see them: the documented columns, a page at a time.
import { and, eq, getTableColumns, gt, inArray, isNull, type SQL, sql } from "drizzle-orm";
import type { SQLiteColumn } from "drizzle-orm/sqlite-core";
import type { Db } from "../store/queries.ts";
import { type JsonObject, objectOf, parseJson } from "../support/json.ts";
import type { Shape } from "./shape.ts";

/**
 * Pages follow the order in which rows were first stored. Every index ends with the rowid, so a page is a seek and a
 * short walk, with a location or without.
 */
const ROWID = sql<number>`rowid`;

export interface PageRequest {
  /** From `positionOf`, or 0 for the start. */
  after: number;
  limit: number;
  location?: string | undefined;
}

export function documentedColumns({ table }: Shape): Record<string, SQLiteColumn> {
  const { seen_ms, ...documented } = getTableColumns(table);
  return documented;
}

/** Deleted rows too. */
export function rowById(db: Db, shape: Shape, id: string): JsonObject | undefined {
  const row = db.select(documentedColumns(shape)).from(shape.table).where(eq(shape.id, id)).get();
  return row && withRecordParsed(row);
}

/** Where a row stands in the order of pages. Keep the id between requests, as `VACUUM` may renumber positions. */
export function positionOf(db: Db, shape: Shape, id: string): number | undefined {
  return db.select({ position: ROWID }).from(shape.table).where(eq(shape.id, id)).get()?.position;
}

export function liveRows(db: Db, shape: Shape, { after, limit, location }: PageRequest): JsonObject[] {
  const { table } = shape;
  return db
    .select(documentedColumns(shape))
    .from(table)
    .where(and(gt(ROWID, after), isNull(table.deleted_at), location ? isAt(db, shape, location) : undefined))
    .orderBy(ROWID)
    .limit(limit)
    .all()
    .map(withRecordParsed);
}

function isAt(db: Db, { id, location, links }: Shape, locationId: string): SQL | undefined {
  if (!links?.location) return location && eq(location, locationId);
  const isLinkedHere = and(eq(links.location, locationId), isNull(links.table.deleted_at));
  return inArray(id, db.select({ id: links.id }).from(links.table).where(isLinkedHere));
}

/** People open the database directly, so a stored record may be anything. */
function withRecordParsed(row: JsonObject): JsonObject {
  return { ...row, record: objectOf(parseJson(String(row.record))) };
}
