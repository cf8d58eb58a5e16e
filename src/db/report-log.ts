// The one module that writes `reports` and `reported_keys`. Each write needs a transaction.

import { and, eq, gte, lt, ne, notInArray, or } from "drizzle-orm";
import { type Db, given, placeholders, prepared } from "./queries.ts";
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

/** For erasure, which alone may alter a report. */
export function rewriteReport(store: Store, id: number, rewrite: (rows: ReportRow["rows"]) => ReportRow["rows"]): void {
  const rows = rewrite(reportById(store, id)?.rows ?? []);
  store.db.update(reports).set({ rows }).where(eq(reports.id, id)).run();
}

export function objectsIn({ columns, rows }: Table): Record<string, Cell>[] {
  return rows.map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index] ?? null])));
}
