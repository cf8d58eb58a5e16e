// The one module that writes `alerts` and `alert_evidence`, apart from retention. Each write needs a transaction.

import { isDeepStrictEqual } from "node:util";
import { and, desc, eq, gt, inArray, isNotNull, isNull, or, type SQL, sql } from "drizzle-orm";
import { given, placeholders, prepared, preparedWrite } from "../db/queries.ts";
import { type AlertRow, alertEvidence, alerts, type EvidenceRow, tellings } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { DAY, iso } from "../lib/clock.ts";
import { printable, shorten } from "../lib/text.ts";
import { standingOf } from "../mirror/resources/locations.ts";
import { ALERT_LIFETIME_MS, type Seen } from "./kind.ts";

/** Why an alert closed. "moved" is for one that had no shop, and has given way to the shops' own. */
export type Ending =
  | "answered"
  | "unanswerable"
  | "raised"
  | "reworded"
  | "dismissed"
  | "removed"
  | "mended"
  | "expired"
  | "shop_closed"
  | "moved"
  | "at_once";

/** What a kind has found to be wrong at one shop. */
export interface Trouble extends Pick<AlertRow, "kind" | "location_id" | "what" | "facts"> {
  /** By default it is about the record that was seen. */
  about?: Pick<AlertRow, "resource" | "resource_id">;
  /** It is worse than its alert has been so far, so everyone is told again. */
  isWorse?: boolean;
  /** When it closes by itself. "lifetime" is 30 days after it opened or last got worse. */
  expires?: number | "lifetime" | null;
  /** Set if it needs nobody to act. It is told, and does not stay open. */
  ending?: Ending | null;
  /** When it really began. An alert that is history is as old as that. */
  beganAt?: string | null;
  /** It opens even for a shop that is archived or removed. */
  isAboutClosing?: boolean;
}

const MAX_WHAT_LENGTH = 300;

const isOfRecord = and(eq(alerts.resource_id, given("id")), eq(alerts.kind, given("kind")));
const isAtShop = sql`${alerts.location_id} IS ${given("shop")}`;
const newestFirst = desc(alerts.id);
const ofRecord = prepared((db) => db.select().from(alerts).where(isOfRecord).orderBy(newestFirst));
const ofRecordAtShop = prepared((db) => db.select().from(alerts).where(and(isOfRecord, isAtShop)).orderBy(newestFirst));
const atShop = prepared((db) =>
  db
    .select()
    .from(alerts)
    .where(and(isAtShop, eq(alerts.kind, given("kind"))))
    .orderBy(newestFirst),
);
const evidenceFor = prepared((db) =>
  db
    .select()
    .from(alertEvidence)
    .where(eq(alertEvidence.alert_id, given("id"))),
);
const nextToExpire = prepared((db) =>
  db.select().from(alerts).where(isNotNull(alerts.expires_ms)).orderBy(alerts.expires_ms),
);
const insertEvidence = prepared((db) =>
  db
    .insert(alertEvidence)
    .values(placeholders(alertEvidence, "alert_id", "stream", "row_id", "is_news", "round"))
    .onConflictDoNothing(),
);
const insertBlank = prepared((db) =>
  db
    .insert(alerts)
    .values({
      ...placeholders(alerts, "kind", "history", "opened_at", "opened_ms", "round", "round_ms"),
      ...{ resource: "", resource_id: "", what: "", facts: {} },
    })
    .returning(),
);
/** A reader who heard of an alert only once it had closed believes that it is over, so is owed it again if it reopens. */
const untellEnding = prepared((db) =>
  db
    .update(tellings)
    .set({ told_round: sql`${given("round")} - 1` })
    .where(
      and(
        eq(tellings.alert_id, given("id")),
        eq(tellings.told_round, given("round")),
        isNotNull(tellings.told_at),
        isNull(tellings.told_ms),
      ),
    ),
);
const assign = preparedWrite(alerts, (db, assigned) =>
  db
    .update(alerts)
    .set(assigned)
    .where(eq(alerts.id, given("id"))),
);

/** At every shop, newest first. */
export function alertsAbout(store: Store, kind: string, id: string): AlertRow[] {
  return ofRecord(store).all({ kind, id });
}

export function lastAlertAbout(store: Store, kind: string, id: string, shop: string | null): AlertRow | undefined {
  return ofRecordAtShop(store).get({ kind, id, shop });
}

/** Newest first. */
export function alertsAt(store: Store, kind: string, shop: string): AlertRow[] {
  return atShop(store).all({ kind, shop });
}

/** Those that are open or dismissed. */
export function standingAlerts({ db }: Store, shop?: string): AlertRow[] {
  const isHere = shop === undefined ? undefined : eq(alerts.location_id, shop);
  return db
    .select()
    .from(alerts)
    .where(and(or(isNull(alerts.closed_at), eq(alerts.ending, "dismissed")), isHere))
    .all();
}

export function evidenceOf(store: Store, { id }: AlertRow): EvidenceRow[] {
  return evidenceFor(store).all({ id });
}

export function firstToExpire(store: Store): AlertRow | undefined {
  return nextToExpire(store).get();
}

export function isOpen(alert: AlertRow | undefined): alert is AlertRow & { closed_at: null } {
  return alert?.closed_at === null;
}

export function isDismissed(alert: AlertRow | undefined): boolean {
  return alert?.ending === "dismissed";
}

/** Whether its trouble is still there. A dismissal closes an alert, but mends nothing. */
export function isStanding(alert: AlertRow | undefined): boolean {
  return isOpen(alert) || isDismissed(alert);
}

/** The alert, if it stands, or closed so lately that the same trouble is no new one. */
export function ifCurrent(store: Store, alert: AlertRow | undefined, withinMs = DAY): AlertRow | undefined {
  return isStanding(alert) || Date.parse(alert?.closed_at ?? "") > store.clock.now() - withinMs ? alert : undefined;
}

export function updateAlert(store: Store, { id }: AlertRow, values: Partial<AlertRow>): void {
  assign(store, values, { id, ...(values.facts && { facts: JSON.stringify(values.facts) }) });
}

/**
 * Records a trouble. It keeps `current` open, or opens it again, and with no `current` it opens a new alert. One that was
 * dismissed stays so until it gets worse. It does nothing if the shop is closed, or if the record belongs to an account that
 * was given up.
 */
export function raise(store: Store, seen: Seen, current: AlertRow | undefined, trouble: Trouble): void {
  const {
    location_id,
    facts,
    expires = null,
    ending = null,
    about = { resource: seen.resource, resource_id: seen.resource_id },
  } = trouble;
  const standing = location_id === null ? "active" : standingOf(store, location_id);
  // A salvage can lose an archived shop and keep its records.
  const isShopClosed =
    standing === "inactive" || (standing === "unknown" && seen.verb === "recheck" && !isStanding(current));
  if (seen.cause === "silent" || (isShopClosed && !trouble.isAboutClosing)) return;

  const before = current ?? insert(store, seen, trouble, about.resource_id);
  const isWorse = current !== undefined && trouble.isWorse === true;
  const round_ms = isWorse ? store.now() : before.round_ms;
  const values = {
    ...about,
    location_id,
    what: shorten(printable(trouble.what), MAX_WHAT_LENGTH),
    facts: seen.cause === "allowed" ? { ...facts, wasHeld: true } : facts,
    ...closure(store, isWorse ? undefined : before, ending),
    expires_ms: ending ? null : expires === "lifetime" ? round_ms + ALERT_LIFETIME_MS : expires,
    round: before.round + Number(isWorse),
    round_ms,
  };
  const alert = { ...before, ...values };
  if (seen.row_id === null && isDeepStrictEqual(alert, before)) return;
  updateAlert(store, alert, { ...values, needs_tellings: 1 });
  if (before.closed_at && isOpen(alert)) untellEnding(store).run({ id: alert.id, round: before.round });
  if (seen.row_id !== null) {
    const isNews = !isStanding(current) || isWorse || seen.isFirstLook || seen.isOnlyAboutAlert;
    const stream = seen.resource === "event" ? "events" : "changes";
    insertEvidence(store).run({ ...alert, alert_id: alert.id, stream, row_id: seen.row_id, is_news: Number(!!isNews) });
  }
}

type Closure = Pick<AlertRow, "closed_at" | "ending" | "dismissed_by">;

/** How an alert stands once a look has found this ending, or none. Running out of time does not hide who dismissed it. */
function closure(store: Store, before: AlertRow | undefined, ending: Ending | null): Closure {
  const { closed_at = null, dismissed_by = null } = before ?? {};
  if (isDismissed(before) && !ending) return { closed_at, ending: "dismissed", dismissed_by };
  if (dismissed_by && ending === "expired") return { closed_at, ending, dismissed_by };
  return { closed_at: ending && ((!dismissed_by && closed_at) || store.stamp()), ending, dismissed_by: null };
}

/** A shop's alert carries on from one about the same record that had no shop, so that nobody is told twice. */
function insert(store: Store, { cause }: Seen, { kind, location_id, beganAt }: Trouble, record: string): AlertRow {
  const shopless = location_id === null ? undefined : ifCurrent(store, lastAlertAbout(store, kind, record, null));
  if (shopless && (shopless.ending ?? "moved") === "moved") {
    const alert = insertBlank(store).get({ ...shopless });
    store.db.run(sql`INSERT INTO ${alertEvidence} (alert_id, stream, row_id, is_news, round)
      SELECT ${alert.id}, stream, row_id, is_news, round FROM ${alertEvidence} WHERE alert_id = ${shopless.id}`);
    store.db.run(sql`INSERT INTO ${tellings} (alert_id, destination, told_round, delivery_id, told_at, told_ms, reminded_at, thread)
      SELECT ${alert.id}, destination, told_round, delivery_id, told_at, told_ms, reminded_at, thread FROM ${tellings}
      WHERE alert_id = ${shopless.id} AND told_round > 0`);
    closeAlert(store, shopless, "moved");
    return alert;
  }
  const isHistory = cause === "history";
  const ageMs = isHistory && beganAt ? Math.max(0, store.clock.now() - Date.parse(beganAt)) : 0;
  const [opened_at, opened_ms] = [iso(store.clock.now() - ageMs), store.now() - ageMs];
  return insertBlank(store).get({
    kind,
    history: Number(isHistory),
    opened_at,
    opened_ms,
    round: 1,
    round_ms: opened_ms,
  });
}

export function closeAlert(store: Store, alert: AlertRow | undefined, ending: Ending): void {
  if (alert && isStanding(alert)) updateAlert(store, alert, { ...closure(store, alert, ending), expires_ms: null });
}

export function openAgain(store: Store, alert: AlertRow): void {
  updateAlert(store, alert, { ...closure(store, undefined, null), needs_tellings: 1 });
  untellEnding(store).run({ id: alert.id, round: alert.round });
}

/** For a shop that readers who name it may not have recognised before. What closed meanwhile is owed only if it is new. */
export function rewriteTellingsAt(store: Store, shop: string, { isNew }: { isNew: boolean }): void {
  const isRecent = isNew ? gt(alerts.round_ms, store.now() - ALERT_LIFETIME_MS) : undefined;
  store.db
    .update(alerts)
    .set({ needs_tellings: 1 })
    .where(and(eq(alerts.location_id, shop), or(isNull(alerts.closed_at), isRecent)))
    .run();
}

/** A flag says which word a reviewer used, so it goes with an erased review, as does a mail's subject that names the word. */
export function forgetFlags({ db }: Store, reviewIds: string[]): void {
  const isFlag = and(inArray(alerts.resource_id, reviewIds), eq(alerts.kind, "flagged_reviews"));
  const idsWhere = (condition: SQL | undefined) => db.select({ id: alerts.id }).from(alerts).where(condition);
  const flagged = db.select({ id: alerts.resource_id }).from(alerts).where(isFlag);
  db.update(tellings)
    .set({ thread: sql`json_remove(${tellings.thread}, '$.subject')` })
    .where(inArray(tellings.alert_id, idsWhere(inArray(alerts.resource_id, flagged))))
    .run();
  for (const table of [alertEvidence, tellings])
    db.delete(table)
      .where(inArray(table.alert_id, idsWhere(isFlag)))
      .run();
  db.delete(alerts).where(isFlag).run();
}
