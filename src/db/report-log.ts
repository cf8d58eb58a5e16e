// The one module that writes `reports` and `reported_keys`. Each write needs a transaction.

import { hash } from "node:crypto";
import { and, eq, gte, lt, or, sql } from "drizzle-orm";
import { among, type Db, given, placeholders, prepared } from "./queries.ts";
import { type DeliveryRow, type ReportRow, reportedKeys, reports } from "./schema.ts";
import type { Store } from "./store.ts";
import type { Cell, Table } from "./tables/logs.ts";

const findKey = prepared((db) =>
  db
    .select({ digest: reportedKeys.digest })
    .from(reportedKeys)
    .where(
      and(
        eq(reportedKeys.report, given("report")),
        eq(reportedKeys.digest, given("digest")),
        or(eq(reportedKeys.destination, given("destination")), lt(reportedKeys.sent_ms, given("addedMs"))),
      ),
    ),
);
const insertKey = prepared((db) =>
  db
    .insert(reportedKeys)
    .values(placeholders(reportedKeys, "report", "digest", "destination", "sent_ms"))
    .onConflictDoNothing(),
);

/** Returns the new row's id. */
export function appendReport(store: Store, report: Omit<ReportRow, "id" | "ran_at">): number {
  const { lastInsertRowid } = store.db
    .insert(reports)
    .values({ ...report, ran_at: store.stamp() })
    .run();
  store.announce("reports");
  return Number(lastInsertRowid);
}

export function reportById({ db }: Store, id: number): ReportRow | undefined {
  return db.select().from(reports).where(eq(reports.id, id)).get();
}

/** Whose `once_per` values are meant. `addedMs` is when the destination was added to the report. */
export interface Recipient {
  report: string;
  destination: string;
  addedMs: number;
}

/** What is kept of a `once_per` value. If NULL were a key, only the first such row would ever be sent, so the row stands in. */
export function digestOf(key: Cell | undefined, row: Cell[] = []): string {
  return hash("sha256", String(key ?? JSON.stringify(row))).slice(0, 32);
}

export function wasReported(store: { db: Db }, recipient: Recipient, digest: string): boolean {
  return findKey(store).get({ ...recipient, digest }) !== undefined;
}

export function rememberReported(store: Store, report: string, destination: string, digests: string[]): void {
  for (const digest of digests) insertKey(store).run({ report, digest, destination, sent_ms: store.now() });
}

/** For a report that was queued and then taken back. */
export function forgetReportedSince({ db }: Store, report: string, destination: string, sinceMs: number): void {
  db.delete(reportedKeys)
    .where(
      and(
        eq(reportedKeys.report, report),
        eq(reportedKeys.destination, destination),
        gte(reportedKeys.sent_ms, sinceMs),
      ),
    )
    .run();
}

/** For erasure. Those of the digests that some report has sent. */
export function reportedAmong({ db }: Store, digests: string[]): string[] {
  const rows = db
    .selectDistinct({ digest: reportedKeys.digest })
    .from(reportedKeys)
    .where(among(reportedKeys.digest, digests))
    .all();
  return rows.map(({ digest }) => digest);
}

/** For erasure. Whoever was sent the digest counts as having been sent its `successor`, if it has one. */
export function eraseReported({ db }: Store, digest: string, successor: string | undefined): void {
  if (successor) db.run(sql`UPDATE OR IGNORE ${reportedKeys} SET digest = ${successor} WHERE digest = ${digest}`);
  db.delete(reportedKeys).where(eq(reportedKeys.digest, digest)).run();
}

/** This and what follows are for erasure, and name only the columns that a file of an earlier format has too. */
function tableOf({ db }: Store, id: number): Table {
  const found = db.select({ columns: reports.columns, rows: reports.rows }).from(reports).where(eq(reports.id, id));
  return found.get() ?? { columns: [], rows: [] };
}

export function* storedRows(store: Store): Generator<Cell[]> {
  for (const { id } of store.db.select({ id: reports.id }).from(reports).all()) yield* tableOf(store, id).rows;
}

export function dropReports({ db }: Store): void {
  db.delete(reports).run();
}

const owedKey = (report: string): string => `dropped report ${report}`;

/** For a delivery that was taken back. Its rows count as never sent, and its report is to run again for its destination. */
export function oweReportAgain(
  store: Store,
  { destination, type, row_id }: Pick<DeliveryRow, "destination" | "type" | "row_id">,
): void {
  const report = type.slice("report.".length);
  store.remember(owedKey(report), [...new Set([...owedAgain(store, report), destination])]);

  // Before format 4 a key was kept once for everyone, and the upgrade gave those no destination.
  const isByReader = store.sqlite
    .prepare("SELECT 1 FROM pragma_table_info('reported_keys') WHERE name = 'destination'")
    .get();
  const isTheirs = and(
    eq(reportedKeys.report, report),
    isByReader ? among(reportedKeys.destination, [destination, ""]) : undefined,
  );
  const { columns, rows } = tableOf(store, row_id);
  // The settings are not at hand, but the `once_per` column is the one whose every value was remembered.
  for (const column of columns.keys()) {
    const digests = [...new Set(rows.map((row) => digestOf(row[column], row)))];
    const isKey = and(isTheirs, among(reportedKeys.digest, digests));
    const known = store.db.selectDistinct({ digest: reportedKeys.digest }).from(reportedKeys).where(isKey).all();
    if (known.length === digests.length) store.db.delete(reportedKeys).where(isKey).run();
  }
}

/** The destinations whose waiting report was dropped. */
export function owedAgain(store: Store, report: string): string[] {
  return store.recall<string[]>(owedKey(report)) ?? [];
}

export function clearOwedAgain(store: Store, report: string): void {
  store.remember(owedKey(report), []);
}

export function objectsIn({ columns, rows }: Table): Record<string, Cell>[] {
  return rows.map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index] ?? null])));
}
