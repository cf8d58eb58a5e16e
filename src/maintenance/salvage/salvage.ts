// Rebuilds a damaged database from what can still be read of it.

import { existsSync } from "node:fs";
import Sqlite, { type Database } from "better-sqlite3";
import { eq } from "drizzle-orm";
import { inboxPathOf, refuseForeign } from "../../db/files.ts";
import { markAsOurs } from "../../db/open.ts";
import { state } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import { releaseBlocked } from "../../delivery/queue.ts";
import { openDamaged } from "../../lib/damaged-sqlite.ts";
import { messageOf, OperatorError } from "../../lib/errors.ts";
import { realPath } from "../../lib/files.ts";
import { restartWalks } from "../../mirror/sync/read-queue.ts";
import { clearBaselines, forgetSweeps } from "../../mirror/sync/sweep-state.ts";
import { replaceDatabase, withStore } from "../restore.ts";
import { copyTables, type TableOutcome } from "./rows.ts";
import { applyMigrations, createMissing, isBadContent, keepAddedColumns, migrationsOf, schemaOf } from "./schema.ts";

export interface Salvaged {
  tables: TableOutcome[];
  /** The owner's tables, indexes, views and triggers that could not be made again. */
  skipped: string[];
  /** False if part of the list of tables was lost, so that some of the owner's may be gone without a trace. */
  isSchemaWhole: boolean;
}

/** Nothing can be read of the file. Its message is the reason alone, as the caller knows where the backups are. */
export class PastSaving extends OperatorError {}

export function salvage(databasePath: string): Salvaged & { keptAs: string | null } {
  const path = realPath(databasePath);
  if (!existsSync(path)) throw new PastSaving("there is no such file");
  // An inbox file shows that the path is right, even if the database's header has been damaged.
  if (!existsSync(inboxPathOf(path))) refuseForeign(path);
  const { keptAs, result } = replaceDatabase(path, "damaged", (staged) => {
    const salvaged = rebuild(path, staged);
    const hasLostEvents = salvaged.tables.some(({ table, lost }) => table === "events" && lost !== 0);
    withStore(staged, (store) => mend(store, hasLostEvents));
    return salvaged;
  });
  return { ...result, keptAs };
}

function rebuild(path: string, staged: string): Salvaged {
  const fresh = new Sqlite(staged);
  let damaged: Database | undefined;
  try {
    damaged = openDamaged(path);
    markAsOurs(fresh);
    // A row of the owner's is worth keeping even if the row that it refers to is lost.
    fresh.pragma("foreign_keys = OFF");
    return fresh.transaction(copyInto)(fresh, damaged);
  } catch (error) {
    throw isBadContent(error) ? new PastSaving(messageOf(error)) : error;
  } finally {
    damaged?.close();
    fresh.close();
  }
}

function copyInto(fresh: Database, damaged: Database): Salvaged {
  let isSchemaWhole = true;
  const entries = schemaOf(damaged, () => (isSchemaWhole = false));
  // The file keeps its format, and the service upgrades it as it would any other.
  applyMigrations(fresh, migrationsOf(damaged));
  const ours = new Set(schemaOf(fresh).map(({ name }) => name));
  if (!entries.some(({ name }) => ours.has(name))) throw new PastSaving("none of its tables can be found");
  keepAddedColumns(damaged, fresh, entries);
  const create = (type: string): string[] => createMissing(fresh, entries, type);

  const skipped = ["table", "index", "view"].flatMap(create);
  const tables = copyTables(damaged, fresh, ours);
  if (tables.every(({ saved }) => saved === 0)) throw new PastSaving("not one row can be read");
  // Last, so that the copying does not set them off.
  skipped.push(...create("trigger"));
  return { tables, skipped, isSchemaWhole };
}

/** Makes the service's working state agree with what was saved. It uses only columns that every format has. */
function mend(store: Store, hasLostEvents: boolean): void {
  store.write(() => {
    // Everything is read again as history, so that no lost record is taken for news.
    clearBaselines(store);
    forgetSweeps(store);
    restartWalks(store);
    releaseBlocked(store);
    // A database with no marker is offered the whole inbox file, and takes the events that it lacks.
    if (hasLostEvents) store.db.delete(state).where(eq(state.key, "inbox_marker")).run();
  });
}
