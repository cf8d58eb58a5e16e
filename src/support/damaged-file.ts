// Reading what is left of a damaged SQLite file.
import Sqlite, { type Database } from "better-sqlite3";
import { isDamage } from "./errors.ts";

/** Each leap over damage is this much longer than the last, so that little good data between two bad pages is missed. */
const LEAP_GROWTH = 1.1;

/** Opens the file for reading, even if it has been cut short or part of its schema is unreadable. */
export function openDamaged(path: string): Database {
  const sqlite = new Sqlite(path, { fileMustExist: true, timeout: 0 });
  sqlite.unsafeMode();
  sqlite.pragma("writable_schema = ON");
  return sqlite;
}

/** Every row of the table that can still be read, in order. It calls `onGap` for each stretch that cannot. */
export function* readableRows<Row>(sqlite: Database, table: string, onGap: () => void = () => {}): Generator<Row> {
  type Numbered = Row & { row_number: number };
  const rowsAfter = (rowid: number): IterableIterator<Numbered> =>
    sqlite
      .prepare<[number], Numbered>(
        `SELECT rowid AS row_number, * FROM "${table.replaceAll('"', '""')}" WHERE rowid > ? ORDER BY rowid`,
      )
      .iterate(rowid);

  function canReadAfter(rowid: number): boolean {
    try {
      for (const { row_number } of rowsAfter(rowid)) return row_number > rowid;
      return true;
    } catch (error) {
      if (!isDamage(error)) throw error;
      return false;
    }
  }

  /** Leaps until it lands past the damage, then halves its way back to where the damage ends. */
  function endOfDamage(from: number): number | null {
    let [bad, good] = [from, from + 1];
    while (!canReadAfter(good)) {
      [bad, good] = [good, from + Math.ceil((good - from) * LEAP_GROWTH)];
      if (!Number.isSafeInteger(good)) return null;
    }
    while (good - bad > 1) {
      const middle = bad + Math.floor((good - bad) / 2);
      if (canReadAfter(middle)) good = middle;
      else bad = middle;
    }
    return good;
  }

  for (let last: number | null = -1; last !== null; last = endOfDamage(last)) {
    try {
      let isInOrder = true;
      for (const { row_number, ...row } of rowsAfter(last)) {
        // A page that was overwritten with another one is valid, but its rows do not belong here.
        isInOrder = row_number > last && Number.isSafeInteger(row_number);
        if (!isInOrder) break;
        last = row_number;
        yield row as Row;
      }
      if (isInOrder) return;
    } catch (error) {
      if (!isDamage(error)) throw error;
    }
    onGap();
  }
}
