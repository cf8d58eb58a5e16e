// Helpers for writing queries in drizzle.

import { and, count, eq, getTableColumns, type Placeholder, type SQL, sql } from "drizzle-orm";
import type { BetterSQLite3Database } from "drizzle-orm/better-sqlite3";
import type { SQLiteColumn, SQLiteTable } from "drizzle-orm/sqlite-core";

export type Db = BetterSQLite3Database;

/** Counting stops here, so that `status` stays quick however long a queue is. */
export const COUNT_LIMIT = 100_000;

/** A value that is made on first use, once for each open database. */
export function perDatabase<Value>(make: (db: Db) => Value): (store: { db: Db }) => Value {
  const values = new WeakMap<Db, Value>();
  return ({ db }) => {
    const value = values.get(db) ?? make(db);
    values.set(db, value);
    return value;
  };
}

/** A query that is prepared on first use, once for each open database. */
export function prepared<Query>(build: (db: Db) => { prepare(): Query }): (store: { db: Db }) => Query {
  return perDatabase((db) => build(db).prepare());
}

/** A prepared query for the row whose named columns have the values that `get` is given. */
export function lookupBy<Table extends SQLiteTable>(
  table: Table,
  ...names: (keyof Table["$inferSelect"] & string)[]
): (store: { db: Db }) => { get(values: Record<string, unknown>): Table["$inferSelect"] | undefined } {
  const columns: Record<string, SQLiteColumn> = getTableColumns(table);
  const matches = and(...names.map((name) => eq(columns[name] as SQLiteColumn, given(name))));
  return prepared((db) => db.select().from<SQLiteTable>(table).where(matches));
}

/** A value that a prepared query is given each time it runs. */
export function given(name: string): SQL {
  return sql`${sql.placeholder(name)}`;
}

/** For `limit` in a prepared query. If that is a bare parameter, SQLite compiles the query again each time it runs. */
export function atMost(rows: number | SQL): Placeholder {
  return sql`+${rows}` as unknown as Placeholder;
}

/** One such value for each of these columns of the table, under the column's own name. */
export function placeholders<Table extends SQLiteTable, Name extends keyof Table["$inferInsert"] & string>(
  _table: Table,
  ...names: Name[]
): Record<Name, SQL> {
  return Object.fromEntries(names.map((name) => [name, given(name)])) as Record<Name, SQL>;
}

type Write = { run(values: Record<string, unknown>): unknown };

/**
 * Like `prepared`, for a write that assigns other columns from one call to the next. It is prepared once for each set
 * of columns. `fields` are the values to assign, and `values` are any others that the query is given.
 */
export function preparedWrite<Table extends SQLiteTable>(
  table: Table,
  build: (db: Db, assigned: Record<string, SQL>) => { prepare(): Write },
): (store: { db: Db }, fields: Partial<Table["$inferSelect"]>, values: Record<string, unknown>) => void {
  const writes = perDatabase(() => new Map<string, Write>());
  return (store, fields, values) => {
    const names = Object.keys(fields).filter((name) => fields[name] !== undefined);
    const key = names.join();
    const write = writes(store).get(key) ?? build(store.db, placeholders(table, ...names)).prepare();
    writes(store).set(key, write);
    write.run({ ...fields, ...values });
  };
}

/** Like `eq`, with the value written into the SQL. Only then can SQLite use a partial index on that value. */
export function is<Column extends SQLiteColumn>(column: Column, value: Column["_"]["data"]): SQL {
  return sql`${column} = ${sql`${value}`.inlineParams()}`;
}

type Counter = (store: { db: Db }, values?: Record<string, unknown>) => number;

/** Like `countOf`, for a count that is taken often. It is prepared once, and `values` are those that `where` is given. */
export function counter(table: SQLiteTable, where?: SQL): Counter {
  const query = prepared((db) => {
    const rows = db.select({ one: sql`1` }).from(table).where(where).limit(atMost(COUNT_LIMIT)).as("capped");
    return db.select({ count: count() }).from(rows);
  });
  return (store, values) => query(store).get(values)?.count ?? 0;
}

/** How many rows match, up to `COUNT_LIMIT`. */
export function countOf(store: { db: Db }, table: SQLiteTable, where?: SQL): number {
  return counter(table, where)(store);
}

export function exists({ db }: { db: Db }, table: SQLiteTable, where?: SQL): boolean {
  return db.select({ one: sql`1` }).from(table).where(where).limit(1).get() !== undefined;
}

/** Like `inArray`, with no limit on the number of values. */
export function among(column: SQL | SQLiteColumn, values: readonly string[]): SQL {
  return sql`${column} IN (SELECT value FROM json_each(${JSON.stringify(values)}))`;
}
