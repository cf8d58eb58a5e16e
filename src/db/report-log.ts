// The one module that writes `reports` and `reported_keys`. Each write needs a transaction.

import { hash } from "node:crypto";
import { and, eq, gte, lt, ne, notInArray, or, sql } from "drizzle-orm";
import { among, type Db, given, placeholders, prepared } from "./queries.ts";
import { deliveries, type ReportRow, reportedKeys, reports } from "./schema.ts";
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

/** For erasure. Returns the ids of the reports that are left, which some destination has yet to get. */
export function deleteDeliveredReports({ db }: Store): number[] {
  const unsent = db
    .select({ id: deliveries.row_id })
    .from(deliveries)
    .where(and(ne(deliveries.status, "delivered").inlineParams(), eq(deliveries.stream, "reports")));
  db.delete(reports).where(notInArray(reports.id, unsent)).run();
  const left = db.select({ id: reports.id }).from(reports).all();
  return left.map(({ id }) => id);
}

/** It reads no other column, so that it works on a file of an earlier format too. */
export function rowsOfReport({ db }: Store, id: number): ReportRow["rows"] {
  return db.select({ rows: reports.rows }).from(reports).where(eq(reports.id, id)).get()?.rows ?? [];
}

/** For erasure, which alone may alter a report. */
export function rewriteReport(store: Store, id: number, rewrite: (rows: ReportRow["rows"]) => ReportRow["rows"]): void {
  const rows = rewrite(rowsOfReport(store, id));
  store.db.update(reports).set({ rows }).where(eq(reports.id, id)).run();
}

export function objectsIn({ columns, rows }: Table): Record<string, Cell>[] {
  return rows.map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index] ?? null])));
}
