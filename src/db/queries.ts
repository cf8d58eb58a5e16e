// Helpers for writing queries in drizzle.

import { count, type SQL, sql } from "drizzle-orm";
import type { BetterSQLite3Database } from "drizzle-orm/better-sqlite3";
import type { SQLiteColumn, SQLiteTable } from "drizzle-orm/sqlite-core";

export type Db = BetterSQLite3Database;

/** Counting stops here, so that `status` stays quick however long a queue is. */
export const COUNT_LIMIT = 100_000;

/** A query that is prepared on first use, once for each open database. */
export function prepared<Query>(prepare: (db: Db) => Query): (store: { db: Db }) => Query {
  const queries = new WeakMap<Db, Query>();
  return ({ db }) => {
    const query = queries.get(db) ?? prepare(db);
    queries.set(db, query);
    return query;
  };
}

/** A value that a prepared query is given each time it runs. */
export function given(name: string): SQL {
  return sql`${sql.placeholder(name)}`;
}

/** One such value for each of these columns of the table, under the column's own name. */
export function placeholders<Table extends SQLiteTable, Name extends keyof Table["$inferInsert"] & string>(
  _table: Table,
  ...names: Name[]
): Record<Name, SQL> {
  return Object.fromEntries(names.map((name) => [name, given(name)])) as Record<Name, SQL>;
}

/** Like `eq`, with the value written into the SQL. Only then can SQLite use a partial index on that value. */
export function is<Column extends SQLiteColumn>(column: Column, value: Column["_"]["data"]): SQL {
  return sql`${column} = ${sql`${value}`.inlineParams()}`;
}

/** How many rows match, up to `COUNT_LIMIT`. */
export function countOf({ db }: { db: Db }, table: SQLiteTable, where?: SQL): number {
  const rows = db.select({ one: sql`1` }).from(table).where(where).limit(COUNT_LIMIT).as("capped");
  return db.select({ count: count() }).from(rows).get()?.count ?? 0;
}

export function exists({ db }: { db: Db }, table: SQLiteTable, where?: SQL): boolean {
  return db.select({ one: sql`1` }).from(table).where(where).limit(1).get() !== undefined;
}
