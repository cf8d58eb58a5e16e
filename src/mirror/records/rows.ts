// The queries that every mirrored table has in common.

import { and, eq, getTableColumns, gt, inArray, isNull, type SQL, sql } from "drizzle-orm";
import type { SQLiteColumn } from "drizzle-orm/sqlite-core";
import { type Db, given, placeholders, preparedWrite } from "../../db/queries.ts";
import { type JsonObject, objectOf, parseJson } from "../../lib/json.ts";
import type { Shape } from "./shape.ts";

export type Row = JsonObject & { record: string; deleted_at: string | null; seen_ms: number };

export interface Rows {
  get(id: string): Row | undefined;
  /** A column that is left out becomes null. */
  insert(row: Row): void;
  update(id: string, columns: JsonObject): void;
  /** If `syncedAt` is null, the row keeps the `synced_at` that it has. */
  markSeen(values: { id: string; seenMs: number; syncedAt: string | null }): void;
}

export function rowsOf(db: Db, { table, id: idColumn }: Shape): Rows {
  const names = Object.keys(getTableColumns(table));
  const blank = Object.fromEntries(names.map((name) => [name, null]));
  const isThis = eq(idColumn, given("id"));
  const select = db.select().from(table).where(isThis).prepare();
  const insert = db
    .insert(table)
    .values(placeholders(table, ...names))
    .prepare();
  // SQLite rewrites the index of any column that is assigned, even to the value it had, so each set has its own query.
  const update = preparedWrite(table, (_, assigned) =>
    db
      .update(table)
      .set(assigned)
      .where(eq(idColumn, given("rowId"))),
  );
  const markSeen = db
    .update(table)
    .set({ seen_ms: given("seenMs"), synced_at: sql`coalesce(${given("syncedAt")}, ${table.synced_at})` })
    .where(isThis)
    .prepare();
  return {
    get: (id) => select.get({ id }) as Row | undefined,
    insert: (row) => void insert.run(Object.assign({}, blank, row)),
    update: (id, columns) => update({ db }, columns, { rowId: id }),
    markSeen: (values) => void markSeen.run(values),
  };
}

// The rest of this file serves the admin API, which gives only the documented columns, a page at a time.

/**
 * Pages follow the order in which rows were first stored. Every index ends with the rowid, so a page is a seek and a
 * short walk, with a location or without.
 */
const ROWID = sql<number>`rowid`;

interface PageRequest {
  /** From `positionOf`, or 0 for the start. */
  after: number;
  limit: number;
  location?: string | undefined;
}

export function documentedColumns({ table }: Shape): Record<string, SQLiteColumn> {
  const { seen_ms, ...documented } = getTableColumns(table);
  return documented;
}

/** A payload has the record beside them, and when it was last read is no part of a change. */
export function payloadColumns(shape: Shape): Record<string, SQLiteColumn> {
  const { record, synced_at, ...columns } = documentedColumns(shape);
  return columns;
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
