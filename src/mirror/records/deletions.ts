// Deletes the records that two reads have lacked. A deletion so large that it may be the provider's fault is held until
// the operator allows it.

import { and, eq, inArray, isNull, type SQL, sql } from "drizzle-orm";
import { COUNT_LIMIT, countOf } from "../../db/queries.ts";
import { type AlertNote, absences, type Source } from "../../db/schema.ts";
import type { Store } from "../../db/store.ts";
import type { Logger } from "../../lib/log.ts";
import { clearAbsence, holdLike, nextToSettle, takeLike } from "./absences.ts";
import type { Mirror } from "./mirror.ts";
import { type Shape, sightingsOf } from "./shape.ts";

/** A deletion of this many records or fewer is never held. */
export const HOLD_ABOVE = 10;

/** Deletes or holds one slice of the confirmed absences. Returns false if there were none. */
export function settleAbsences(mirror: Mirror, log: Logger): boolean {
  const { store } = mirror;
  const next = nextToSettle(store);
  if (!next) return false;
  const shape = mirror.shapes.find(({ name }) => name === next.resource);

  store.write(() => {
    if (shape && next.state === "confirmed" && looksLikeAFault(mirror, shape, next.location_id)) {
      holdLike(store, next);
      log.warn(`holding a mass deletion of ${shape.name} records: see \`listingsd status\``);
      return;
    }
    for (const { id, location_id, source } of takeLike(store, next)) {
      const wasHeld = next.state === "allowed";
      // Only the records of an account that has been given up are both allowed and history.
      const cause = wasHeld ? (source === "backfill" ? "silent" : "allowed") : "news";
      if (shape) remove(mirror, shape, id, location_id, source, cause);
    }
  });
  return true;
}

/** Whether this many are more than a few, and more than half of the live records that `among` picks out. */
function areMostOf(store: Store, going: number, shape: Shape, among?: SQL): boolean {
  if (going <= HOLD_ABOVE) return false;
  const { table, id } = sightingsOf(shape);
  const live = store.db
    .select({ id })
    .from(table)
    .where(and(among, isNull(table.deleted_at)));
  // Rather than count them all, ask whether there are twice as many. At the limit, `going` is only a lower bound.
  const twiceAsMany = live.limit(1).offset(2 * going - 1);
  return going === COUNT_LIMIT || !twiceAsMany.get();
}

/**
 * Whether so many records would go that the provider may be at fault. Absences that are only suspected count too,
 * because a mass deletion is confirmed one batch at a time.
 */
function looksLikeAFault({ store, shapes }: Mirror, shape: Shape, locationId: string): boolean {
  const { location } = sightingsOf(shape);
  const isMissing = eq(absences.resource, shape.name);
  const missingHere = (): number => countOf(store, absences, and(isMissing, eq(absences.location_id, locationId)));

  function wouldMostlyGo(child: Shape): boolean {
    if (child.parent?.name !== shape.name || !child.parent.canHold) return false;
    const { table } = sightingsOf(child);
    const parents = store.db.select({ id: absences.id }).from(absences).where(isMissing);
    const going = countOf(store, table, and(isNull(table.deleted_at), inArray(child.parent.column, parents)));
    return areMostOf(store, going, child);
  }

  if (location && locationId !== "" && areMostOf(store, missingHere(), shape, eq(location, locationId))) return true;
  return areMostOf(store, countOf(store, absences, isMissing), shape) || shapes.some(wouldMostlyGo);
}

function remove(
  mirror: Mirror,
  shape: Shape,
  id: string,
  locationId: string,
  source: Source,
  cause: AlertNote["cause"],
): void {
  const { store } = mirror;
  if (shape.links && !shape.links.unlink(store, id, locationId)) return;
  mirror.remove(shape, id, source, cause);

  // Records that are only ever read through this one go with it. Otherwise they would stay live for good.
  for (const child of mirror.shapes) {
    if (child.parent?.name !== shape.name) continue;
    const { table, id: idColumn } = sightingsOf(child);
    const rows = store.db
      .select({ id: sql<string>`${idColumn}` })
      .from(table)
      .where(eq(child.parent.column, id));
    for (const row of rows.all()) {
      remove(mirror, child, row.id, id, source, cause);
      clearAbsence(store, child, row.id, child.links ? id : null);
    }
  }
}
