// Limits a query to some shops without changing its text. On the query's own connection, a temporary view with a table's
// name hides that table. `main.reviews` still gives every shop, for a report that means to show the whole chain.

import type { Database } from "better-sqlite3";
import { getTableName, isTable, sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/better-sqlite3";
import * as schema from "../db/schema.ts";
import { isNamedIn } from "../delivery/shops.ts";
import { quoted } from "../lib/damaged-sqlite.ts";

const SHOWN = "(SELECT id FROM temp.listingsd_shown)";

const OWN_POSTS = `(SELECT post_id FROM main.post_locations WHERE location_id IN ${SHOWN} AND deleted_at IS NULL)`;
const OWN_ACCOUNTS = `(SELECT record ->> 'connectedAccountId' FROM main.listings WHERE location_id IN ${SHOWN} AND deleted_at IS NULL)`;
const OWN_SHOPS_OF_ALERT = `FROM json_each(shops) WHERE value IN ${SHOWN}`;

/** The rows to show of our tables that do not simply go by `location_id`. */
const CONDITIONS: Record<string, string> = {
  locations: `id IN ${SHOWN}`,
  posts: `location_id IN ${SHOWN} OR id IN ${OWN_POSTS}`,
  connected_accounts: `id IN ${OWN_ACCOUNTS}`,
  alerts: `EXISTS (SELECT 1 ${OWN_SHOPS_OF_ALERT})`,
  changes: `location_id IN ${SHOWN} OR location_id IS NULL AND (
    type GLOB 'post.*' AND resource_id IN ${OWN_POSTS} OR type GLOB 'connected_account.*' AND resource_id IN ${OWN_ACCOUNTS})`,
};

/** An alert that touches several shops names only those that are shown. */
const ALERT_COLUMNS: Record<string, string> = {
  shops: `(SELECT json_group_array(value) ${OWN_SHOPS_OF_ALERT})`,
  location_id: `(SELECT iif(count(*) = 1, min(value), NULL) ${OWN_SHOPS_OF_ALERT})`,
};

const OUR_TABLES = new Set<string>(Object.values(schema).flatMap((each) => (isTable(each) ? getTableName(each) : [])));

/** Null for a table that stays whole. */
function conditionFor(table: string, columns: string[]): string | null {
  const hasLocation = columns.some((name) => name.toLowerCase() === "location_id");
  if (OUR_TABLES.has(table)) return CONDITIONS[table] ?? (hasLocation ? `location_id IN ${SHOWN}` : "0");
  // The owner's own column may hold numbers.
  return hasLocation ? `CAST(location_id AS TEXT) IN ${SHOWN}` : null;
}

/** Hides every shop on this connection, and returns the means to show some. */
export function hideShops(sqlite: Database): (values: string[]) => void {
  sqlite.exec("CREATE TEMP TABLE listingsd_shown (id TEXT PRIMARY KEY)");
  const entries = sqlite
    .prepare<[], { type: string; name: string; sql: string }>(
      "SELECT type, name, sql FROM main.sqlite_schema WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'",
    )
    .all();
  const columnsOf = sqlite
    .prepare<[string], string>("SELECT name FROM pragma_table_xinfo(?, 'main') WHERE hidden <> 1")
    .pluck();
  for (const { name } of entries.filter(({ type }) => type === "table")) {
    const columns = columnsOf.all(name);
    const condition = conditionFor(name, columns);
    const shown = columns.map(
      (column) => `${(name === "alerts" && ALERT_COLUMNS[column]) || quoted(column)} AS ${quoted(column)}`,
    );
    if (condition)
      sqlite.exec(`CREATE TEMP VIEW ${quoted(name)} AS SELECT ${shown} FROM main.${quoted(name)} WHERE ${condition}`);
  }
  // A stored view always reads the stored tables, so each is made again.
  for (const view of entries.filter(({ type }) => type === "view"))
    sqlite.exec(view.sql.replace(/^CREATE VIEW/i, "CREATE TEMP VIEW"));

  const db = drizzle(sqlite);
  return (values) => {
    db.run(sql`DELETE FROM temp.listingsd_shown`);
    db.run(sql`INSERT INTO temp.listingsd_shown SELECT id FROM main.locations WHERE ${isNamedIn(values)}`);
  };
}
