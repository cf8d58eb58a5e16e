// Which of the queued reads could go next, and with which others. It writes nothing.
import { and, eq, gt, isNotNull, lte, sql } from "drizzle-orm";
import { given, prepared } from "../store/queries.ts";
import { type ReadRow, reads } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import { PRIORITIES } from "./priority.ts";
import { GATHER_MS } from "./read-queue.ts";

const ofKind = eq(reads.kind, given("kind"));
const nextHead = prepared((db) =>
  db
    .select()
    .from(reads)
    .where(and(ofKind, gt(reads.priority, given("priority")), isNotNull(reads.due_ms)))
    .orderBy(reads.priority, reads.due_ms)
    .prepare(),
);
const dueBy = prepared((db) =>
  db
    .select()
    .from(reads)
    .where(and(ofKind, eq(reads.priority, given("priority")), lte(reads.due_ms, given("dueMs"))))
    .orderBy(reads.due_ms)
    .limit(sql.placeholder("limit"))
    .prepare(),
);

/** The earliest read of this kind at each priority. */
export function headsOf(store: Store, kind: string): ReadRow[] {
  const heads: ReadRow[] = [];
  for (;;) {
    const head = nextHead(store).get({ kind, priority: heads.at(-1)?.priority ?? -1 });
    if (!head) return heads;
    heads.push(head);
  }
}

/** The read, filled up with others of its kind that are due or still gathering. */
export function batchWith(store: Store, head: ReadRow, batchSize: number): [ReadRow, ...ReadRow[]] {
  const now = store.now();
  const size = head.batch_limit ?? batchSize;
  const others: ReadRow[] = [];
  // A second look that goes early does not count, and would have to be paid for again.
  const isEarlySecondLook = (read: ReadRow): boolean => read.due_ms === read.again_ms && (read.due_ms ?? 0) > now;
  const fits = (read: ReadRow): boolean => read.id !== head.id && read.batch_limit === head.batch_limit;
  for (const priority of PRIORITIES) {
    if (others.length + 1 >= size) break;
    const nearest = dueBy(store).all({ ...head, priority, dueMs: now + GATHER_MS, limit: 2 * batchSize });
    others.push(...nearest.filter((read) => fits(read) && !isEarlySecondLook(read)));
  }
  return [head, ...others.slice(0, size - 1)];
}
