// Copies what can be read of each table, a row at a time.
import type { Database } from "better-sqlite3";
import { quoted, readableRows, readableValues } from "../../lib/damaged-sqlite.ts";
import { parseJson } from "../../lib/json.ts";
import { columnsOf, ifPossible, MIGRATIONS_TABLE } from "./schema.ts";

export interface TableOutcome {
  table: string;
  saved: number;
  /** Null if rows were lost, or may have been, and nothing is left to count them by. */
  lost: number | null;
}

interface Table {
  name: string;
  withoutRowid: number;
}

/** SQLite cannot tell that the end of a long value was overwritten, but these columns of ours then stop being JSON. */
const JSON_COLUMNS = new Set([
  "record",
  "previous",
  "body",
  "state.value",
  "destinations.filter",
  "destinations.rates",
]);

export function copyTables(damaged: Database, fresh: Database, ours: Set<string>): TableOutcome[] {
  const tables = fresh
    .prepare<[string], Table>(
      `SELECT name, wr AS withoutRowid FROM pragma_table_list
       WHERE type IN ('table', 'virtual') AND name NOT GLOB 'sqlite_*' AND name <> ? ORDER BY name`,
    )
    .all(MIGRATIONS_TABLE);
  const outcomes = tables.map((table) => copyTable(damaged, fresh, table, ours.has(table.name)));
  ifPossible(() => copySequences(damaged, fresh));
  return outcomes;
}

function copyTable(damaged: Database, fresh: Database, { name, withoutRowid }: Table, isOurs: boolean): TableOutcome {
  const columns = columnsOf(fresh, name);
  const written = withoutRowid ? columns : ["_rowid_", ...columns];
  const isSound = isOurs ? jsonCheck(name, written) : () => true;
  let [saved, refused, hasGap] = [0, 0, false];

  const reachedEnd = ifPossible(() => {
    // OR ABORT overrides an owner's ON CONFLICT clause, which could drop a row unseen or end the transaction.
    const insert = fresh.prepare(
      `INSERT OR ABORT INTO ${quoted(name)} (${written.map(quoted)}) VALUES (${written.map(() => "?")})`,
    );
    // With no rowid to leap by, a table can be read only as far as its first bad page.
    const rows = withoutRowid
      ? damaged
          .prepare<[], unknown[]>(`SELECT ${columns.map(quoted)} FROM ${quoted(name)}`)
          .raw()
          .safeIntegers()
          .iterate()
      : readableValues(damaged, name, columns, () => (hasGap = true));
    for (const values of rows) {
      if (isSound(values) && ifPossible(() => insert.run(values))) saved++;
      else refused++;
    }
    return true;
  });
  if (reachedEnd && !hasGap) return { table: name, saved, lost: refused };

  // SQLite counts by an index where there is one, and that may have survived.
  const count = `SELECT count(*) FROM ${quoted(name)}`;
  const total = ifPossible(() => damaged.prepare<[], number>(count).pluck().get());
  return { table: name, saved, lost: total !== undefined && total > saved ? total - saved : null };
}

function jsonCheck(table: string, columns: string[]): (values: unknown[]) => boolean {
  const checked = columns.flatMap((column, index) =>
    JSON_COLUMNS.has(column) || JSON_COLUMNS.has(`${table}.${column}`) ? [index] : [],
  );
  const status = columns.indexOf("status");
  const isJson = (value: unknown): boolean => typeof value === "string" && parseJson(value) !== undefined;
  // A malformed event's body never was JSON.
  return (values) => values[status] === "malformed" || checked.every((at) => values[at] === null || isJson(values[at]));
}

/** Copies the highest ids, so that the owner's own AUTOINCREMENT tables give out no id twice. */
function copySequences(damaged: Database, fresh: Database): void {
  const highest = fresh.prepare<[string], number>("SELECT seq FROM sqlite_sequence WHERE name = ?").pluck();
  for (const { name, seq } of readableRows<{ name: string; seq: number }>(damaged, "sqlite_sequence")) {
    if (!Number.isSafeInteger(seq) || seq <= (highest.get(name) ?? 0)) continue;
    fresh.prepare("DELETE FROM sqlite_sequence WHERE name = ?").run(name);
    fresh.prepare("INSERT INTO sqlite_sequence (name, seq) VALUES (?, ?)").run(name, BigInt(seq));
  }
}
