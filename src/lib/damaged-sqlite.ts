// Finds damage in an SQLite file, and reads what is left of one.
import Sqlite, { type Database } from "better-sqlite3";
import { isDamage, messageOf } from "./errors.ts";
import { useAndClose } from "./files.ts";

/** Each leap over damage is longer than the last by this fraction, so that little between two bad pages is missed. */
const LEAP_GROWTH_DIVISOR = 10n;
const LOWEST_ROWID = -(2n ** 63n);
const HIGHEST_ROWID = 2n ** 63n - 1n;

/** A rowid, then the row's values. Integers are bigints, so that they can be stored again exactly. */
type Values = [bigint, ...unknown[]];

export function quoted(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** Opens the file for reading, even if it has been cut short or part of its schema is unreadable. */
export function openDamaged(path: string): Database {
  const sqlite = new Sqlite(path, { fileMustExist: true, timeout: 0 });
  sqlite.unsafeMode();
  sqlite.pragma("writable_schema = ON");
  return sqlite;
}

/** Every row of the table that can still be read, in order. It calls `onGap` for each stretch that cannot. */
export function* readableRows<Row>(sqlite: Database, table: string, onGap: () => void = () => {}): Generator<Row> {
  const columns = sqlite.prepare(`SELECT * FROM ${quoted(table)}`).columns();
  const names = columns.map(({ name }) => name);
  for (const [, ...values] of readableValues(sqlite, table, names, onGap)) {
    const plain = values.map((value) => (typeof value === "bigint" ? Number(value) : value));
    yield Object.fromEntries(names.map((name, index) => [name, plain[index]])) as Row;
  }
}

/** Like `readableRows`, for copying these columns. */
export function* readableValues(
  sqlite: Database,
  table: string,
  columns: string[],
  onGap: () => void,
): Generator<Values> {
  const select = sqlite
    .prepare<[bigint], Values>(
      `SELECT _rowid_, ${columns.map(quoted)} FROM ${quoted(table)} WHERE _rowid_ > ? ORDER BY _rowid_`,
    )
    .raw()
    .safeIntegers();

  function canReadAfter(rowid: bigint): boolean {
    try {
      const next = select.get(rowid);
      return !next || next[0] > rowid;
    } catch (error) {
      if (!isDamage(error)) throw error;
      return false;
    }
  }

  /** Leaps until it lands past the damage, then halves its way back to where the damage ends. */
  function endOfDamage(from: bigint): bigint | null {
    let [bad, good] = [from, from + 1n];
    while (good <= HIGHEST_ROWID && !canReadAfter(good)) {
      [bad, good] = [good, good + 1n + (good - from) / LEAP_GROWTH_DIVISOR];
    }
    if (good > HIGHEST_ROWID) return null;
    while (good - bad > 1n) {
      const middle = (bad + good) / 2n;
      if (canReadAfter(middle)) good = middle;
      else bad = middle;
    }
    return good;
  }

  // If the very first page is bad, the leaps start from where rowids usually do.
  for (let last: bigint | null = LOWEST_ROWID; last !== null; last = endOfDamage(last === LOWEST_ROWID ? -1n : last)) {
    try {
      let isInOrder = true;
      for (const values of select.iterate(last)) {
        // A page that was overwritten with another one is valid, but its rows do not belong here.
        isInOrder = values[0] > last;
        if (!isInOrder) break;
        [last] = values;
        yield values;
      }
      if (isInOrder) return;
    } catch (error) {
      if (!isDamage(error)) throw error;
    }
    onGap();
  }
}

/** The first thing that SQLite finds wrong with the file, or null. It reads every page, so it takes a while. */
export function damageIn(sqlite: Database): string | null {
  try {
    const verdict = String(sqlite.pragma("integrity_check(1)", { simple: true }));
    return verdict === "ok" ? null : verdict.replace(/^\*\*\*.*\n/, "").replaceAll("\n", " ");
  } catch (error) {
    if (isDamage(error)) return messageOf(error);
    throw error;
  }
}

/** Its message is the finding alone. It carries SQLite's own code, so it is reported like any other damage. */
export class DamagedFile extends Error {
  readonly code = "SQLITE_CORRUPT";
}

/** For a file that is about to take another's place. */
export function requireSound(path: string): void {
  const finding = useAndClose(new Sqlite(path, { fileMustExist: true }), damageIn);
  if (finding) throw new DamagedFile(`the new file is damaged: ${finding}`);
}
