// Limits a query to some shops without changing its text. On the query's own connection, a temporary view with a table's
// name hides that table. `main.reviews` still gives every shop, for a report that means to show the whole chain.

import type { Database } from "better-sqlite3";
import { getTableName, isTable } from "drizzle-orm";
import * as schema from "../db/schema.ts";
import { quoted } from "../lib/damaged-sqlite.ts";
import { messageOf } from "../lib/errors.ts";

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

/** None for a virtual table whose module we lack. No query can read that, so there is nothing to hide. */
function columnsOf(sqlite: Database, table: string): string[] {
  const names = sqlite.prepare<[string], string>(
    "SELECT lower(name) FROM pragma_table_xinfo(?, 'main') WHERE hidden <> 1",
  );
  try {
    return names.pluck().all(table);
  } catch (error) {
    if (messageOf(error).startsWith("no such module")) return [];
    throw error;
  }
}

/** Null for a table that stays whole. */
function conditionFor(table: string, columns: string[]): string | null {
  const hasLocation = columns.includes("location_id");
  if (OUR_TABLES.has(table)) return CONDITIONS[table] ?? (hasLocation ? `location_id IN ${SHOWN}` : "0");
  // The owner's own column may hold numbers.
  return hasLocation ? `CAST(location_id AS TEXT) IN ${SHOWN}` : null;
}

/** The names by which the query asks for a row's number. */
export function rowidsIn(sql: string): string[] {
  return [...new Set(sql.toLowerCase().match(/\b(rowid|_rowid_|oid)\b/g))];
}

/**
 * Hides every shop on this connection, and returns the means to show some. A view has no rowid, so each gets `rowids` as
 * columns.
 */
export function hideShops(sqlite: Database, rowids: string[]): (shops: string[]) => void {
  sqlite.exec("CREATE TEMP TABLE listingsd_shown (id TEXT PRIMARY KEY)");
  const entries = sqlite
    .prepare<[], { type: string; name: string; sql: string }>(
      "SELECT type, name, sql FROM main.sqlite_schema WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'",
    )
    .all();
  const withoutRowid = sqlite.prepare("SELECT name FROM pragma_table_list WHERE wr").pluck().all();
  for (const { name } of entries.filter(({ type }) => type === "table")) {
    const columns = columnsOf(sqlite, name);
    const condition = conditionFor(name, columns);
    if (!condition) continue;
    const added = withoutRowid.includes(name) ? [] : rowids.filter((rowid) => !columns.includes(rowid));
    const selected = ["*", ...added.map((rowid) => `${rowid} AS ${rowid}`)].join(", ");
    sqlite.exec(`CREATE TEMP VIEW ${quoted(name)} AS SELECT ${selected} FROM main.${quoted(name)} WHERE ${condition}`);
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
