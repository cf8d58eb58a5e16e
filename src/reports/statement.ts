// Decides whether an owner's SQL may be run. It runs nothing itself.
import type { Database, Statement } from "better-sqlite3";
import { isDamage, isLocked, messageOf, OperatorError } from "../support/errors.ts";

const COMMENTS = /--[^\n]*|\/\*.*?\*\//gs;
const QUERY = /^\s*(explain\s+(query\s+plan\s+)?)?(select|with|values)\b/i;
const ONLY_READS = "it may only read: write one SELECT, and for a pragma use its function, such as pragma_table_info";

export interface Compiled {
  statement: Statement<[], unknown[]>;
  columns: string[];
}

/** Throws an `OperatorError` unless this is one statement that only reads, and has the `oncePer` column. */
export function compile(sqlite: Database, sql: string, oncePer?: string): Compiled {
  // SQLite carries out many pragmas while it compiles them, so they must not get that far.
  if (!QUERY.test(sql.replace(COMMENTS, " "))) throw new OperatorError(ONLY_READS);
  let statement: Compiled["statement"];
  try {
    statement = sqlite.prepare<[], unknown[]>(sql).bind();
  } catch (error) {
    throw blamedOnSql(error);
  }
  if (!statement.readonly) throw new OperatorError(ONLY_READS);
  const columns = distinct(statement.columns().map(({ name }) => name));
  if (oncePer !== undefined && !columns.includes(oncePer))
    throw new OperatorError(`once_per must be one of its columns: ${columns.join(", ")}`);
  return { statement: statement.raw().safeIntegers(), columns };
}

/** A lock or damage is no fault of the query, and is left as it is. */
export function blamedOnSql(error: unknown): unknown {
  if (isLocked(error) || isDamage(error)) return error;
  // SQLite can quote a value here, and a reviewer's words must not end up in a log.
  return new OperatorError(messageOf(error).replace(/(?<=: )'.*/s, "'…'"));
}

/** A join can give two columns one name, and a row as an object would then lose one of them. */
function distinct(names: string[]): string[] {
  const taken = new Set<string>();
  for (const name of names) {
    let free = name;
    for (let number = 2; taken.has(free); number++) free = `${name}_${number}`;
    taken.add(free);
  }
  return [...taken];
}
