// Limits a query to some shops without changing its text. On the query's own connection, a temporary view with a table's
// name hides that table. `main.reviews` still gives every shop, for a report that means to show the whole chain.

import type { Database } from "better-sqlite3";
import { getTableName, isTable } from "drizzle-orm";
import * as schema from "../db/schema.ts";
import { quoted } from "../lib/damaged-sqlite.ts";

const SHOWN = "(SELECT id FROM temp.listingsd_shown)";

const OWN_POSTS = `(SELECT post_id FROM main.post_locations WHERE location_id IN ${SHOWN} AND deleted_at IS NULL)`;
const OWN_ACCOUNTS = `(SELECT record ->> 'connectedAccountId' FROM main.listings WHERE location_id IN ${SHOWN} AND deleted_at IS NULL)`;

/** The rows to show of our tables that do not simply go by `location_id`. */
const CONDITIONS: Record<string, string> = {
  locations: `id IN ${SHOWN}`,
  posts: `location_id IN ${SHOWN} OR id IN ${OWN_POSTS}`,
  connected_accounts: `id IN ${OWN_ACCOUNTS}`,
  changes: `location_id IN ${SHOWN} OR location_id IS NULL AND (
    type GLOB 'post.*' AND resource_id IN ${OWN_POSTS} OR type GLOB 'connected_account.*' AND resource_id IN ${OWN_ACCOUNTS})`,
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
export function hideShops(sqlite: Database): (shops: string[]) => void {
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
    const condition = conditionFor(name, columnsOf.all(name));
    if (condition)
      sqlite.exec(`CREATE TEMP VIEW ${quoted(name)} AS SELECT * FROM main.${quoted(name)} WHERE ${condition}`);
  }
  // A stored view always reads the stored tables, so each is made again.
  for (const view of entries.filter(({ type }) => type === "view"))
    sqlite.exec(view.sql.replace(/^CREATE VIEW/i, "CREATE TEMP VIEW"));

  const show = sqlite.prepare("INSERT INTO temp.listingsd_shown SELECT value FROM json_each(?)");
  return (shops) => {
    sqlite.exec("DELETE FROM temp.listingsd_shown");
    show.run(JSON.stringify(shops));
  };
}
