// Everything that is mirrored. Settings, status and commands all take their names from this list.

import { and, eq, isNotNull, lt, or, type SQL, sql } from "drizzle-orm";
import { atMost, prepared } from "../../db/queries.ts";
import { baselines, reads, VERBS } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import type { ReadKind, Resource } from "../sync/resource.ts";
import { CONNECTED_ACCOUNTS } from "./connected-accounts.ts";
import { LISTINGS } from "./listings.ts";
import { LOCATIONS } from "./locations.ts";
import { POSTS } from "./posts.ts";
import { REVIEW_STATS } from "./review-stats.ts";
import { REVIEWS } from "./reviews/index.ts";

export const RESOURCES: readonly Resource[] = [LOCATIONS, CONNECTED_ACCOUNTS, REVIEWS, LISTINGS, POSTS, REVIEW_STATS];

export const SHAPES = RESOURCES.flatMap(({ shapes }) => shapes);
export const SHAPE_NAMES = SHAPES.map(({ name }) => name);
export const CHANGE_TYPES = SHAPE_NAMES.flatMap((resource) => VERBS.map((verb) => `${resource}.${verb}`));
export const SWEEPS = RESOURCES.flatMap(({ sweeps }) => sweeps);
export const SWEEP_NAMES = SWEEPS.map(({ name }) => name);
export const FAMILIES = SWEEPS.flatMap(({ family }) => family ?? []);

/** A read of several lists has a baseline for each. The later ones have the list's number after the key. */
function isFirstOfItsKind({ name, requests = 1 }: ReadKind): SQL | undefined {
  const key = requests > 1 ? sql`${reads.key} || ${` ${requests - 1}`}` : reads.key;
  return and(
    eq(reads.kind, name),
    sql`NOT EXISTS (SELECT 1 FROM ${baselines} WHERE ${and(eq(baselines.kind, name), eq(baselines.key, key))})`,
  );
}

const firstRead = prepared((db) => {
  const isFirst = or(eq(reads.backfill, 1), ...SWEEPS.map(({ kind }) => isFirstOfItsKind(kind)));
  // A read that keeps failing may never end.
  return db
    .select({ id: reads.id })
    .from(reads)
    .where(and(isFirst, isNotNull(reads.due_ms), lt(reads.attempts, 2)))
    .limit(atMost(1));
});

/** Whether some list, of the account or of a new shop, is being read for the first time. */
export function hasFirstReadsLeft(store: Store): boolean {
  return firstRead(store).get() !== undefined;
}
