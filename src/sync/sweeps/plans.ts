import { suspect } from "../../mirror/absences.ts";
import type { ReadKind, SweepName, SweepRow } from "../../store/schema.ts";
import type { Context } from "../job.ts";
import { PRIORITY, type Priority } from "../priority.ts";
import { type Walk, walkAllReviews, walkLocations, walkRecentReviews } from "./walks.ts";

const SLICE = 500;

/** A row of the mirror that a sweep may want to read. */
interface Row {
  id: string;
  location_id: string | null;
  /** Whether to read it even if the walk showed it. */
  wanted: number;
  /** Null for a row that no walk is expected to show. */
  seen_ms: number | null;
}

export interface Plan {
  priority: Priority;
  walk?: Walk;
  /** The reads that follow the walk: their kind, and SQL for the rows after a given id. */
  reads?: { kind: ReadKind; rows: string };
}

const ACTIVE_LOCATIONS = `
  SELECT id, NULL AS location_id, deleted_at IS NULL AND NOT archived AS wanted, NULL AS seen_ms FROM locations`;

export const PLANS: Record<SweepName, Plan> = {
  locations: {
    priority: PRIORITY.frequent,
    walk: walkLocations,
    reads: {
      kind: "location",
      rows: `SELECT id, NULL AS location_id, deleted_at IS NULL AS wanted,
                    iif(deleted_at IS NULL, seen_ms, NULL) AS seen_ms FROM locations`,
    },
  },
  connections: {
    priority: PRIORITY.frequent,
    reads: { kind: "connections", rows: "SELECT '' AS id, NULL AS location_id, 1 AS wanted, NULL AS seen_ms" },
  },
  reviews: { priority: PRIORITY.frequent, walk: walkRecentReviews },
  reviews_full: {
    priority: PRIORITY.routine,
    walk: walkAllReviews,
    reads: {
      kind: "review",
      rows: `SELECT id, location_id, iif(deleted_at IS NULL, seen_ms, NULL) AS seen_ms,
                    deleted_at IS NULL AND (responded OR record ->> 'responseCount' > 0 OR EXISTS (
                      SELECT 1 FROM review_responses WHERE review_id = reviews.id AND deleted_at IS NULL)) AS wanted
             FROM reviews`,
    },
  },
  listings: { priority: PRIORITY.routine, reads: { kind: "listings", rows: ACTIVE_LOCATIONS } },
  posts: { priority: PRIORITY.routine, reads: { kind: "posts", rows: ACTIVE_LOCATIONS } },
  stats: { priority: PRIORITY.routine, reads: { kind: "stats", rows: ACTIVE_LOCATIONS } },
};

/** Queues the reads for one slice of the mirror. Returns the id to go on after, or null at the end. */
export function queueSlice({ store, queue }: Context, sweep: SweepRow): string | null {
  const { priority, reads } = PLANS[sweep.name];
  if (!reads) return null;
  const { kind } = reads;
  const rows = store.all<Row>(
    `SELECT * FROM (${reads.rows}) WHERE id >= ? AND id IS NOT ? ORDER BY id LIMIT ${SLICE}`,
    sweep.position ?? "",
    sweep.position,
  );
  for (const { id, location_id, wanted, seen_ms } of rows) {
    const isUnlisted = !sweep.flawed && seen_ms !== null && seen_ms < (sweep.started_ms ?? 0);
    if (isUnlisted) suspect(store, kind === "location" ? "location" : "review", id, location_id, "sweep");
    if (isUnlisted || wanted) queue.ask({ kind, key: id, priority, backfill: !sweep.backfilled, swept: true });
  }
  return rows.length === SLICE ? (rows.at(-1) as Row).id : null;
}
