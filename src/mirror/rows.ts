// The queries that every mirrored table has in common.
import { eq, getTableColumns, sql } from "drizzle-orm";
import { type Db, given, placeholders } from "../store/queries.ts";
import type { JsonObject } from "../support/json.ts";
import type { Shape } from "./shape.ts";

export type Row = JsonObject & { record: string; deleted_at: string | null };

export interface Rows {
  get(id: string): Row | undefined;
  /** A column that is left out becomes null. */
  insert(row: Row): void;
  update(id: string, columns: JsonObject): void;
  /** With no time of syncing, the last one stays. */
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
  const updates = new Map<string, { run(values: JsonObject): unknown }>();
  function update(id: string, columns: JsonObject): void {
    const assigned = Object.keys(columns);
    const query =
      updates.get(assigned.join()) ??
      db
        .update(table)
        .set(placeholders(table, ...assigned))
        .where(eq(idColumn, given("rowId")))
        .prepare();
    updates.set(assigned.join(), query);
    query.run({ ...columns, rowId: id });
  }
  const markSeen = db
    .update(table)
    .set({ seen_ms: given("seenMs"), synced_at: sql`coalesce(${given("syncedAt")}, ${table.synced_at})` })
    .where(isThis)
    .prepare();
  return {
    get: (id) => select.get({ id }) as Row | undefined,
    insert: (row) => void insert.run(Object.assign({}, blank, row)),
    update,
    markSeen: (values) => void markSeen.run(values),
  };
}
