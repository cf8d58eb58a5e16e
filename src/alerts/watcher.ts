// Keeps the alerts up to date with the mirror. It looks only at the records that the mirror has noted as saved or removed.

import { and, isNull, sql } from "drizzle-orm";
import { dropNotesThrough, noteForAlerts, oldestNotes } from "../db/alert-queue.ts";
import { changeById } from "../db/logs.ts";
import type { AlertNote, AlertRow } from "../db/schema.ts";
import type { Store, WorkerTools } from "../db/store.ts";
import { HOUR } from "../lib/clock.ts";
import { objectOf, parseJson } from "../lib/json.ts";
import { IDLE } from "../lib/worker.ts";
import { rowById } from "../mirror/records/rows.ts";
import { hasFirstReadsLeft, SHAPES } from "../mirror/resources/index.ts";
import { standingOf } from "../mirror/resources/locations.ts";
import { isReviewBackfill } from "../mirror/resources/reviews/records.ts";
import { hasBaseline } from "../mirror/sync/sweep-state.ts";
import {
  alertsAbout,
  allOpenAlerts,
  closeAlert,
  closeAlertAt,
  firstToExpire,
  offerAgainAt,
  openAlertsAt,
} from "./alert-log.ts";
import type { Sighting } from "./kind.ts";
import { ALERT_KINDS, ALERT_NAMES } from "./kinds/index.ts";
import { noteLostAlerts } from "./lost-alerts.ts";

const BATCH = 500;

/** Letting a burst of saves gather makes each commit worth more. */
const GATHER_MS = 20;

export function watchForAlerts({ store, spawn }: WorkerTools): void {
  const worker = spawn("alerts", () => step(store));
  store.committed.on("alert_queue", () => worker.wake(GATHER_MS));
}

function step(store: Store): number {
  // The upgrade sets this, and so do a restore, a salvage and a shop that reopens.
  const stale = store.recall<"history" | "news" | null>("alerts_stale");
  const notes = oldestNotes(store, BATCH);
  const expiring = firstToExpire(store);
  const untilExpiryMs = (expiring?.expires_ms ?? IDLE) - store.now();
  if (!stale && notes.length === 0 && untilExpiryMs > 0) {
    if (store.recall("rereading") && isReadAgain(store)) store.write(() => endRereading(store));
    return Math.min(untilExpiryMs, HOUR);
  }

  store.write(() => {
    if (stale) {
      noteLostAlerts(store);
      recheckAll(store, stale);
      store.remember("alerts_stale", null);
    }
    // After a restore or a salvage, a first read finds again what was lost, and nobody may have heard of that.
    const isRereading = store.recall("rereading") === true;
    for (const note of notes) {
      if (isRereading && note.verb === "recheck" && isInDoubt(store, note)) continue;
      const isReadBack = isRereading && note.cause === "history" && note.verb !== "recheck";
      consider(store, isReadBack ? { ...note, cause: "news" } : note);
    }
    dropNotesThrough(store, notes.at(-1)?.id ?? 0);
    expire(store);
    // Destinations wait for a whole burst, so that it makes one list.
    if (oldestNotes(store, 1).length === 0) store.announce("alerts");
  });
  return 0;
}

function isReadAgain(store: Store): boolean {
  return hasBaseline(store, "location_list") && !isReviewBackfill(store) && !hasFirstReadsLeft(store);
}

function endRereading(store: Store): void {
  store.remember("rereading", false);
  for (const alert of allOpenAlerts(store))
    if (!isMirrored(store, alert)) recheck(store, alert.resource, alert.resource_id, "news");
}

/** Whether a salvage has lost the record, or its archived shop. Its alerts then stay as they are until a read says more. */
function isInDoubt(store: Store, note: AlertNote): boolean {
  const lastAlerts = ALERT_NAMES.flatMap((kind) => alertsAbout(store, kind, note.resource_id).slice(0, 1));
  const isAtLostShop = ({ ending, shops }: AlertRow): boolean =>
    ending === "shop_closed" && shops.every((shop) => standingOf(store, shop) === "unknown");
  return !isMirrored(store, note) || lastAlerts.some(isAtLostShop);
}

function isMirrored({ db }: Store, { resource, resource_id }: Pick<AlertNote, "resource" | "resource_id">): boolean {
  const shape = SHAPES.find(({ name }) => name === resource);
  return shape !== undefined && rowById(db, shape, resource_id) !== undefined;
}

function expire(store: Store): void {
  for (let alert = firstToExpire(store); (alert?.expires_ms ?? Infinity) <= store.now(); alert = firstToExpire(store))
    closeAlert(store, alert, "expired");
}

function consider(store: Store, note: AlertNote): void {
  const change = note.verb === "updated" ? changeById(store).get({ id: note.row_id }) : undefined;
  const isFirstLook = note.verb === "created" || note.verb === "recheck";
  const seen = { ...note, isFirstLook, previous: objectOf(change && parseJson(change.previous ?? "")) };
  if (note.resource === "location") followShop(store, seen);
  for (const kind of Object.values(ALERT_KINDS)) kind.sees[note.resource]?.(store, seen);
}

/** What a shop's own coming and going means for the alerts of every kind. */
function followShop(store: Store, { resource_id: shop, verb, previous }: Sighting): void {
  if (standingOf(store, shop) === "inactive") {
    for (const alert of openAlertsAt(store, shop)) closeAlertAt(store, alert, shop, "shop_closed");
  } else if ("archived" in previous && !store.recall("alerts_stale")) {
    // Shops tend to reopen together, and this way they share one search.
    store.remember("alerts_stale", "news");
  }
  if (verb === "created" || "storeId" in previous) offerAgainAt(store, shop);
}

function recheck(store: Store, resource: string, resource_id: string, cause: AlertNote["cause"]): void {
  noteForAlerts(store, { resource, resource_id, verb: "recheck", row_id: null, cause, seen_before_ms: null });
}

/** Notes every record that has an open alert, or may deserve one. */
function recheckAll(store: Store, cause: AlertNote["cause"]): void {
  for (const { resource, resource_id } of allOpenAlerts(store)) recheck(store, resource, resource_id, cause);
  for (const kind of Object.values(ALERT_KINDS)) {
    const suspects = kind.suspects?.(store) ?? {};
    for (const { name, table, id } of SHAPES.filter((shape) => shape.name in suspects)) {
      const rows = store.db
        .select({ id: sql<string>`${id}` })
        .from(table)
        .where(and(isNull(table.deleted_at), suspects[name]));
      for (const row of rows.all()) recheck(store, name, row.id, cause);
    }
  }
}
