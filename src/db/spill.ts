// Earlier versions kept events in `<database>.spill` while the database could not take them.

import { existsSync, rmSync } from "node:fs";
import type { Database } from "better-sqlite3";
import { openDamaged, readableRows } from "../lib/damaged-sqlite.ts";
import { isDamage, messageOf } from "../lib/errors.ts";
import { moveSqliteFile, realPath } from "../lib/files.ts";
import type { Pulse } from "../lib/threads.ts";
import { type Problem, problem } from "../problems/problems.ts";
import type { EventLog } from "./event-log.ts";

const BATCH = 100;

interface Spilled {
  token: string;
  received_ms: number;
  bytes: Buffer;
}

/** Moves what waits in a spill file into `events`, and removes the file. It can be interrupted and run again. */
export function emptySpill(
  database: string,
  events: EventLog,
  pulse: Pulse,
  onDamage: (incident: Problem) => void,
): void {
  const path = `${realPath(database)}.spill`;
  if (!existsSync(path)) return;
  let isDamaged = false;
  let kept = 0;
  let spill: Database | undefined;
  try {
    spill = openDamaged(path);
    const rows = (): Generator<Spilled> => readableRows(spill as Database, "spilled", () => (isDamaged = true));
    for (const batch of unmovedBatches(rows, events.store.recall("spill_moved"))) {
      events.append(batch.map(({ token, received_ms, bytes }) => ({ token, receivedAt: received_ms, bytes })));
      kept += batch.length;
      pulse.beat();
    }
  } catch (error) {
    if (!isDamage(error) && !/no such table: spilled/.test(messageOf(error))) throw error;
    isDamaged = isDamage(error);
  } finally {
    spill?.close();
  }
  if (!isDamaged) {
    rmSync(path);
    return;
  }
  const aside = `${path}.damaged-${events.store.clock.now()}`;
  moveSqliteFile(path, aside);
  onDamage(problem("inbox_damaged", "spill", aside, kept));
}

/** If the old version died between its two commits, the file still starts with a batch that the database has. */
function* unmovedBatches(rows: () => Iterable<Spilled>, lastMoved: string | undefined): Generator<Spilled[]> {
  let isSkipping = false;
  for (const { token } of rows()) isSkipping ||= token === lastMoved;
  let batch: Spilled[] = [];
  for (const row of rows()) {
    if (isSkipping) isSkipping = row.token !== lastMoved;
    else if (Buffer.isBuffer(row.bytes) && batch.push(row) === BATCH) {
      yield batch;
      batch = [];
    }
  }
  yield batch;
}
