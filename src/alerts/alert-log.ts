// The one module that writes `alerts` and `alert_evidence`, apart from retention. Each write needs a transaction.

import { isDeepStrictEqual } from "node:util";
import { and, desc, eq, isNotNull, isNull, max, notInArray, type SQL, sql } from "drizzle-orm";
import { given, is, perDatabase, prepared } from "../db/queries.ts";
import { type AlertRow, alertEvidence, alerts, destinations, type EvidenceRow } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { printable, shorten } from "../lib/text.ts";
import { standingOf } from "../mirror/resources/locations.ts";
import type { Sighting } from "./kind.ts";

/** Why an alert closed. "superseded" means that a newer alert tells of the same record. */
export type Ending =
  "answered" | "unanswerable" | "raised" | "removed" | "mended" | "expired" | "shop_closed" | "superseded" | "at_once";

export interface NewAlert extends Pick<AlertRow, "kind" | "shops" | "what" | "facts"> {
  /** By default it is about the record that was seen. */
  about?: Pick<AlertRow, "resource" | "resource_id">;
  /** After this long it closes by itself. */
  lastsMs?: number | undefined;
  /** It opens even for a shop that is archived or removed. */
  isAboutClosing?: boolean;
}

type Update = Partial<Pick<AlertRow, "shops" | "what" | "facts" | "expires_ms">>;

const MAX_WHAT_LENGTH = 300;

const isOfRecord = and(eq(alerts.resource_id, given("id")), eq(alerts.kind, given("kind")));
const ofRecord = prepared((db) => db.select().from(alerts).where(isOfRecord).orderBy(desc(alerts.id)));
const allOpen = prepared((db) => db.select().from(alerts).where(isNull(alerts.closed_at)));
const highestRevision = prepared((db) => db.select({ revision: max(alerts.revision) }).from(alerts));
const evidenceFor = prepared((db) =>
  db
    .select()
    .from(alertEvidence)
    .where(eq(alertEvidence.alert_id, given("id"))),
);

/** The newest alert may have been pruned, so the count goes on from the furthest cursor if that is higher. */
const revisions = perDatabase((db) => {
  const cursor = db
    .select({ furthest: max(destinations.alert_cursor) })
    .from(destinations)
    .get()?.furthest;
  return { last: Math.max(cursor ?? 0, highestRevision({ db }).get()?.revision ?? 0) };
});

export function lastRevision(store: Store): number {
  return revisions(store).last;
}

/** Newest first. */
export function alertsAbout(store: Store, kind: string, id: string): AlertRow[] {
  return ofRecord(store).all({ kind, id });
}

export function allOpenAlerts(store: Store): AlertRow[] {
  return allOpen(store).all();
}

export function openAlertsAt({ db }: Store, shop: string): AlertRow[] {
  return db
    .select()
    .from(alerts)
    .where(and(isNull(alerts.closed_at), touches(shop)))
    .all();
}

/** For a query on `alerts`. One that touches several shops has no `location_id`, and belongs to each of them. */
export function touches(location: string): SQL {
  return sql`${location} IN (SELECT value FROM json_each(${alerts.shops}))`;
}

export function evidenceOf(store: Store, { id }: AlertRow): EvidenceRow[] {
  return evidenceFor(store).all({ id });
}

export function isOpen(alert: AlertRow | undefined): alert is AlertRow & { closed_at: null } {
  return alert?.closed_at === null;
}

function liveAmong(store: Store, shops: string[]): string[] {
  return [...new Set(shops)].filter((shop) => standingOf(store, shop) !== "inactive").sort();
}

function placeOf(store: Store, shops: string[]): Pick<AlertRow, "shops" | "location_id" | "awaits_shop"> {
  const awaitsShop = shops.some((shop) => standingOf(store, shop) === "unknown");
  return { shops, location_id: (shops.length === 1 && shops[0]) || null, awaits_shop: Number(awaitsShop) };
}

function addEvidence({ db }: Store, alert_id: number, { resource, row_id }: Sighting, isNews: boolean): void {
  if (row_id === null) return;
  const stream = resource === "event" ? "events" : "changes";
  db.insert(alertEvidence)
    .values({ alert_id, stream, row_id, is_news: Number(isNews) })
    .onConflictDoNothing()
    .run();
}

export function dropEvidenceOfLostAlerts({ db }: Store): void {
  db.delete(alertEvidence)
    .where(notInArray(alertEvidence.alert_id, db.select({ id: alerts.id }).from(alerts)))
    .run();
}

/** Has the destinations consider the alert again. */
function revise(store: Store, { id }: AlertRow, values: Partial<AlertRow> = {}): void {
  store.db
    .update(alerts)
    .set({ ...values, revision: ++revisions(store).last })
    .where(eq(alerts.id, id))
    .run();
}

/** Undefined if it does not open, because all its shops are closed or its record belongs to an account that was given up. */
export function openAlert(store: Store, seen: Sighting, alert: NewAlert): AlertRow | undefined {
  const { kind, facts, about, lastsMs } = alert;
  const shops = alert.isAboutClosing ? alert.shops : liveAmong(store, alert.shops);
  if (seen.cause === "silent" || (shops.length === 0 && alert.shops.length > 0)) return undefined;
  const opened = store.db
    .insert(alerts)
    .values({
      kind,
      ...(about ?? { resource: seen.resource, resource_id: seen.resource_id }),
      ...placeOf(store, shops),
      what: shorten(printable(alert.what), MAX_WHAT_LENGTH),
      facts: seen.cause === "allowed" ? { ...facts, wasHeld: true } : facts,
      history: Number(seen.cause === "history"),
      opened_at: store.stamp(),
      opened_ms: store.now(),
      expires_ms: lastsMs === undefined ? null : store.now() + lastsMs,
      revision: ++revisions(store).last,
    })
    .returning()
    .get();
  addEvidence(store, opened.id, seen, true);
  return opened;
}

/** For an alert that is still true, or true again. Nobody who has been told of it is told again. */
export function keepAlert(store: Store, alert: AlertRow, seen: Sighting, update: Update = {}, isNews = false): void {
  const shops = liveAmong(store, update.shops ?? alert.shops);
  if (shops.length === 0 && (update.shops ?? alert.shops).length > 0) return;
  const what = shorten(printable(update.what ?? alert.what), MAX_WHAT_LENGTH);
  const values = { ...update, ...placeOf(store, shops), what, closed_at: null, ending: null };
  if (seen.row_id === null && isDeepStrictEqual(alert, { ...alert, ...values })) return;
  addEvidence(store, alert.id, seen, isNews);
  revise(store, alert, values);
}

/** Gives an alert, open or closed, the shops that it has turned out to touch. */
export function moveAlert(store: Store, alert: AlertRow, shops: string[]): void {
  if (!isDeepStrictEqual(shops, alert.shops)) revise(store, alert, placeOf(store, shops));
}

export function closeAlert(store: Store, alert: AlertRow | undefined, ending: Ending): void {
  if (!isOpen(alert)) return;
  store.db
    .update(alerts)
    .set({ closed_at: store.stamp(), ending, expires_ms: null })
    .where(eq(alerts.id, alert.id))
    .run();
}

/** The alert stays open for its other shops, if it has any. */
export function closeAlertAt(store: Store, alert: AlertRow, shop: string, ending: Ending): void {
  if (!alert.shops.includes(shop)) return;
  const others = alert.shops.filter((each) => each !== shop);
  if (others.length > 0) moveAlert(store, alert, others);
  else closeAlert(store, alert, ending);
}

/** For a shop that has just become known, or has a new store id: readers who name it may not have recognised it before. */
export function offerAgainAt(store: Store, shop: string): void {
  const awaiting = store.db
    .select()
    .from(alerts)
    .where(and(is(alerts.awaits_shop, 1), isNotNull(alerts.closed_at)))
    .all();
  for (const alert of [...openAlertsAt(store, shop), ...awaiting])
    if (alert.shops.includes(shop)) revise(store, alert, placeOf(store, alert.shops));
}

const nextToExpire = prepared((db) =>
  db.select().from(alerts).where(isNotNull(alerts.expires_ms)).orderBy(alerts.expires_ms),
);

export function firstToExpire(store: Store): AlertRow | undefined {
  return nextToExpire(store).get();
}
