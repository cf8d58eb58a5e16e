// Keeps the alerts up to date with the mirror. It looks only at the records that the mirror has noted as saved or removed.

import { and, isNull, sql } from "drizzle-orm";
import { dropNotesThrough, markAlertsStale, noteForAlerts, oldestNotes, stalenessOfAlerts } from "../db/alert-queue.ts";
import { changeById } from "../db/logs.ts";
import type { AlertNote } from "../db/schema.ts";
import type { Store, WorkerTools } from "../db/store.ts";
import { HOUR, SECOND } from "../lib/clock.ts";
import { objectOf, parseJson } from "../lib/json.ts";
import { IDLE, startSlice } from "../lib/worker.ts";
import { hasFirstReadsLeft, SHAPES } from "../mirror/resources/index.ts";
import { standingOf } from "../mirror/resources/locations.ts";
import { closeAlert, firstToExpire, rewriteTellingsAt, standingAlerts } from "./alert-log.ts";
import type { Seen } from "./kind.ts";
import { ALERT_KINDS, type AlertKindName } from "./kinds/index.ts";
import { type AlertSettings, adoptRules } from "./review-rules.ts";

const BATCH = 500;

/** Letting a burst of saves gather makes each commit worth more. */
const GATHER_MS = 20;

export function watchForAlerts({ store, spawn }: WorkerTools, settings: AlertSettings): void {
  // By then the sweeps have asked for the first reads that they need.
  const recheckFromMs = store.now() + SECOND;
  const worker = spawn("alerts", () => {
    adoptRules(store, settings);
    return step(store, recheckFromMs);
  });
  store.committed.on("alert_queue", () => worker.wake(GATHER_MS));
}

function step(store: Store, recheckFromMs: number): number {
  const stale = stalenessOfAlerts(store);
  const notes = oldestNotes(store, BATCH);
  const untilExpiryMs = (): number => (firstToExpire(store)?.expires_ms ?? IDLE) - store.now();
  // A record that a salvage has lost is not known to be gone until the first reads have ended.
  const isRecheckDue = stale && notes.length === 0 && store.now() >= recheckFromMs && !hasFirstReadsLeft(store);
  if (!isRecheckDue && notes.length === 0 && untilExpiryMs() > 0)
    return Math.min(untilExpiryMs(), stale ? SECOND : HOUR);

  const hasTime = startSlice(store.clock);
  store.write(() => {
    if (isRecheckDue) recheckAll(store, stale === "news" ? "news" : "history");
    let lastId = 0;
    for (const note of notes) {
      // What those reads find may have come while the service was stopped, so nobody has heard of it.
      consider(store, stale === "recovered" && note.cause === "history" ? { ...note, cause: "news" } : note);
      lastId = note.id;
      if (!hasTime()) break;
    }
    dropNotesThrough(store, lastId);
    while (untilExpiryMs() <= 0 && hasTime()) expireFirst(store);
    // Destinations wait for a whole burst, so that it makes one list.
    if (oldestNotes(store, 1).length === 0) store.announce("alerts");
  });
  return 0;
}

function expireFirst(store: Store): void {
  const alert = firstToExpire(store);
  const { expire } = ALERT_KINDS[alert?.kind as AlertKindName] ?? {};
  if (alert && expire) expire(store, alert);
  // Its kind may have found that it still stands, and given it more time.
  const first = firstToExpire(store);
  if (first?.id === alert?.id && first?.expires_ms === alert?.expires_ms) closeAlert(store, first, "expired");
}

function consider(store: Store, note: AlertNote): void {
  const change = note.verb === "updated" ? changeById(store).get({ id: note.row_id }) : undefined;
  const isFirstLook = note.verb === "created" || note.verb === "recheck";
  const seen = { ...note, isFirstLook, previous: objectOf(change && parseJson(change.previous ?? "")) };
  if (note.resource === "location") followShop(store, seen);
  for (const kind of Object.values(ALERT_KINDS)) kind.sees[note.resource]?.(store, seen);
}

/** What a shop's own coming and going means for the alerts of every kind. */
function followShop(store: Store, { resource_id: shop, verb, previous }: Seen): void {
  if (standingOf(store, shop) === "inactive") {
    for (const alert of standingAlerts(store, shop)) closeAlert(store, alert, "shop_closed");
  } else if ("archived" in previous && !stalenessOfAlerts(store)) {
    // Shops tend to reopen together, and this way they share one search.
    markAlertsStale(store, "news");
  }
  if (verb === "created" || "storeId" in previous) rewriteTellingsAt(store, shop, { isNew: verb === "created" });
}

/** Notes every record that has an open or dismissed alert, or may deserve one. */
function recheckAll(store: Store, cause: AlertNote["cause"]): void {
  const recheck = (resource: string, resource_id: string): void =>
    noteForAlerts(store, { resource, resource_id, verb: "recheck", row_id: null, cause });
  // One record can have an alert at each of many shops.
  const withAlerts = new Map(standingAlerts(store).map(({ resource, resource_id }) => [resource_id, resource]));
  for (const [id, resource] of withAlerts) recheck(resource, id);
  for (const kind of Object.values(ALERT_KINDS)) {
    const suspects = kind.suspects?.(store) ?? {};
    for (const { name, table, id } of SHAPES.filter((shape) => shape.name in suspects)) {
      const rows = store.db
        .select({ id: sql<string>`${id}` })
        .from(table)
        .where(and(isNull(table.deleted_at), suspects[name]));
      for (const row of rows.all()) recheck(name, row.id);
    }
  }
  markAlertsStale(store, null);
}
