// The worker between the alerts and the queue. It has tellings written, and queues each when it is due.

import { and, eq, gt, gte, isNull, min, or } from "drizzle-orm";
import { isOpen, standingAlerts, updateAlert } from "../../alerts/alert-log.ts";
import { oldestNotes, stalenessOfAlerts } from "../../db/alert-queue.ts";
import { alertById } from "../../db/logs.ts";
import { atMost, given, is, prepared } from "../../db/queries.ts";
import { type AlertRow, alerts, type TellingRow } from "../../db/schema.ts";
import type { Store, WorkerTools } from "../../db/store.ts";
import { HOUR, MINUTE, SECOND } from "../../lib/clock.ts";
import { IDLE, startSlice } from "../../lib/worker.ts";
import { ASK_AGAIN_MS, type Freshness } from "../../mirror/behind.ts";
import { nextToSettle } from "../../mirror/records/absences.ts";
import { hasFirstReadsLeft } from "../../mirror/resources/index.ts";
import { type Destination, quietForMs, takesAlerts } from "../destination.ts";
import { destinationRows, endCatchingUp, startCatchingUp } from "../destination-state.ts";
import { RETRY_WHERE_MS, unlessWhereFails, whereTask } from "../routing/fan-out.ts";
import { enqueue } from "../sending/queue.ts";
import { MOST_IN_A_LIST } from "../sending/waiting.ts";
import { type AlertFilter, snapshotOf, termsOfTelling } from "./alert-filter.ts";
import { dueMsOf, nextPurpose, type Purpose, saysStillOpen } from "./owed.ts";
import { queueRow, Takers } from "./takers.ts";
import { dueTellings, firstDueTimes, NEVER_TOLD, saveTelling, subjectOfAlert, tellingOf } from "./tellings.ts";

const ALERTS_IN_A_SLICE = 500;
const TELLINGS_IN_A_SLICE = 2000;

/** A list of history waits this long at most for the first reads to end. */
const HISTORY_WAIT_MS = HOUR;
const LOOK_AGAIN_MS = 2 * SECOND;

/** Deletions that were allowed are carried out a slice at a time, and should make one message. */
const DELETIONS_WAIT_MS = MINUTE;

const needsTellings = is(alerts.needs_tellings, 1);
const changedAlerts = prepared((db) =>
  db.select().from(alerts).where(needsTellings).orderBy(alerts.id).limit(atMost(ALERTS_IN_A_SLICE)),
);
const openOrSince = prepared((db) =>
  db
    .select()
    .from(alerts)
    .where(and(gt(alerts.id, given("afterId")), or(isNull(alerts.closed_at), gte(alerts.round_ms, given("sinceMs")))))
    .orderBy(alerts.id)
    .limit(atMost(ALERTS_IN_A_SLICE)),
);

/** The time before which every alert has had its tellings written. */
export function tellingsWrittenUntil(store: Store): number {
  const isNews = or(eq(alerts.history, 0), gt(alerts.round, 1));
  return (
    store.db
      .select({ ms: min(alerts.round_ms) })
      .from(alerts)
      .where(and(needsTellings, isNews))
      .get()?.ms ?? store.now()
  );
}

export class Teller {
  /** Why a destination's `where` cannot be run, by its name. It catches up once that is mended, so it misses nothing. */
  readonly whereFaults = new Map<string, string>();

  private readonly takers: Takers;
  private readonly byName: Map<string, Destination>;
  /** Those who are catching up, and how far through the alerts that has come. Undefined when it has to begin again. */
  private catchUp: { names: Set<string>; sinceMs: number; afterId: number } | undefined;
  private deletingSinceMs: number | null = null;

  constructor(
    destinations: Destination[],
    private readonly tools: WorkerTools & { freshness: Freshness; standIns: Destination[] },
  ) {
    this.takers = new Takers(destinations.filter(takesAlerts), this.whereFaults, tools);
    this.byName = new Map(this.takers.all.map((each) => [each.name, each]));
    const worker = tools.spawn("telling", () => this.step());
    for (const topic of ["alerts", "tellings"] as const) tools.store.committed.on(topic, () => worker.wake());
  }

  /** News comes first, so that no amount of catching up can delay it. */
  private step(): number {
    const { store } = this.tools;
    if (this.isDeletingInBulk()) return LOOK_AGAIN_MS / 10;
    this.holdFailingWheres();
    const changed = changedAlerts(store).all();
    if (changed.length > 0) {
      this.writeTellings(changed, null, (alert) => updateAlert(store, alert, { needs_tellings: 0 }));
      return 0;
    }
    const restMs = this.queueWhatIsDue();
    if (this.catchUpFurther()) return 0;
    return Math.min(restMs, this.whereFaults.size > 0 ? RETRY_WHERE_MS : IDLE);
  }

  /** Does as many of the alerts as fit in a slice, and calls `onDone` for each in the same transaction. */
  private writeTellings(candidates: AlertRow[], only: Set<string> | null, onDone: (alert: AlertRow) => void): void {
    const isMeant = (name: string): boolean => (only?.has(name) ?? true) && !this.whereFaults.has(name);
    const { store } = this.tools;
    const hasTime = startSlice(store.clock);
    const writes: (() => void)[] = [];
    for (const alert of candidates) {
      writes.push(...this.takers.tellingsOf(alert, isMeant), () => onDone(alert));
      if (writes.length >= TELLINGS_IN_A_SLICE || !hasTime()) break;
    }
    store.write(() => {
      for (const write of writes) write();
    });
  }

  /** Returns whether there was anything to do. */
  private catchUpFurther(): boolean {
    const { store } = this.tools;
    if (!this.catchUp) {
      const rows = destinationRows(store).filter(
        ({ name, is_catching_up }) => is_catching_up && this.byName.has(name) && !this.whereFaults.has(name),
      );
      const sinceMs = Math.min(...rows.map(({ alerts_since_ms }) => alerts_since_ms ?? 0));
      this.catchUp = { names: new Set(rows.map(({ name }) => name)), sinceMs, afterId: 0 };
    }
    const { catchUp } = this;
    if (catchUp.names.size === 0) return false;
    const candidates = openOrSince(store).all(catchUp);
    let reachedId = catchUp.afterId;
    if (candidates.length > 0) this.writeTellings(candidates, catchUp.names, ({ id }) => (reachedId = id));
    else {
      store.write(() => endCatchingUp(store, [...catchUp.names]));
      catchUp.names.clear();
    }
    catchUp.afterId = reachedId;
    return true;
  }

  private holdFailingWheres(): void {
    const { store } = this.tools;
    for (const destination of this.takers.all.filter(({ where }) => where)) {
      const { name } = destination;
      const wasFailing = this.whereFaults.has(name);
      const runs = unlessWhereFails(this.tools, this.whereFaults, destination, () =>
        this.takers.filters.get(name)?.requireRunnable(),
      );
      if (!runs) store.write(() => startCatchingUp(store, name, tellingsWrittenUntil(store)));
      if (wasFailing !== this.whereFaults.has(name)) this.catchUp = undefined;
    }
  }

  private isDeletingInBulk(): boolean {
    const { store } = this.tools;
    const isDeleting = nextToSettle(store)?.state === "allowed" || oldestNotes(store, 1)[0]?.cause === "allowed";
    this.deletingSinceMs = isDeleting ? (this.deletingSinceMs ?? store.now()) : null;
    return this.deletingSinceMs !== null && store.now() - this.deletingSinceMs < DELETIONS_WAIT_MS;
  }

  /** Returns how long until more is due. All that a reader is owed is queued at once, so that it can make one message. */
  private queueWhatIsDue(): number {
    const { store, freshness } = this.tools;
    const now = store.now();
    let isFindingHistory: boolean | undefined;
    let restMs = IDLE;
    const ready: { reader: Destination; isHistory: boolean }[] = [];
    for (const { name, newsMs, historyMs } of firstDueTimes(store)) {
      const reader = this.byName.get(name);
      for (const isHistory of [false, true]) {
        const dueMs = isHistory ? historyMs : newsMs;
        if (reader?.role !== "reader" || dueMs === null) continue;
        let waitMs = Math.max(dueMs - now, 0) || quietForMs(reader, store.clock);
        if (waitMs === 0 && isHistory && now - dueMs < HISTORY_WAIT_MS) {
          isFindingHistory ??=
            oldestNotes(store, 1).length > 0 ||
            stalenessOfAlerts(store) !== null ||
            hasFirstReadsLeft(store) ||
            freshness.behind() !== null;
          if (isFindingHistory || (this.catchUp?.names.has(name) ?? true)) waitMs = LOOK_AGAIN_MS;
        }
        if (waitMs === 0) ready.push({ reader, isHistory });
        restMs = Math.min(restMs, waitMs);
      }
    }
    if (ready.length === 0) return restMs;
    const isAwaitingReads = freshness.shouldWait();
    const hasTime = startSlice(store.clock);
    store.write(() => {
      for (const { reader, isHistory } of ready.sort((a, b) => Number(a.isHistory) - Number(b.isHistory))) {
        for (const telling of dueTellings(store, reader.name, isHistory, MOST_IN_A_LIST))
          queueIfDue(store, reader, telling, isAwaitingReads && !isHistory);
        if (!hasTime()) break;
      }
    });
    return 0;
  }

  /** Queues the alerts that are open, or with `since` those that have opened since then. Returns how many. */
  resend(name: string, since: string | null): number {
    const { store, pulse } = this.tools;
    const filter = this.takers.filters.get(name) as AlertFilter;
    const isNewsSince = and(gte(alerts.opened_at, since ?? ""), eq(alerts.history, 0));
    const candidates = since
      ? store.db.select().from(alerts).where(isNewsSince).all()
      : standingAlerts(store).filter(isOpen);
    const rowsSent = new Set<string>();
    const chosen = pulse.during(whereTask(name), () =>
      candidates.flatMap((alert) => {
        const taken = filter.judge(alert);
        return taken.leftOutBy === null && alert.ending !== "moved" ? { alert, taken } : [];
      }),
    );
    store.write(() => {
      for (const { alert, taken } of chosen) {
        const key = { destination: name, alert_id: alert.id };
        const snapshot = since ? undefined : snapshotOf(store, alert);
        const identity = snapshot ? alert.resource_id : JSON.stringify(taken.row);
        if (this.byName.get(name)?.role === "reader")
          queueAlert(store, alert, tellingOf(store).get(key) ?? { ...NEVER_TOLD, ...key }, since ? "alert" : "history");
        else if (!rowsSent.has(identity))
          queueRow(store, name, snapshot ? { ...taken, row: { stream: "snapshots", snapshot } } : taken, {
            isResent: true,
          });
        rowsSent.add(identity);
      }
    });
    return chosen.length;
  }
}

/** Time has passed and the settings may have changed, so it works out again what is owed, and when. */
function queueIfDue(store: Store, reader: Destination, telling: TellingRow, isAwaitingReads: boolean): void {
  const now = store.now();
  const alert = alertById(store).get({ id: telling.alert_id });
  const terms = alert && termsOfTelling(store, reader, alert, telling);
  const purpose = alert && nextPurpose(alert, telling);
  const due_ms = alert ? dueMsOf(terms, alert, telling, now) : null;
  if (!terms || !purpose || due_ms !== now) saveTelling(store, { ...telling, due_ms });
  else if (isAwaitingReads && saysStillOpen(terms, purpose))
    saveTelling(store, { ...telling, due_ms: now + ASK_AGAIN_MS });
  else queueAlert(store, alert, telling, purpose);
}

function queueAlert(store: Store, { id, kind, location_id }: AlertRow, telling: TellingRow, purpose: Purpose): void {
  const { destination } = telling;
  const delivery = enqueue(store, {
    destination,
    stream: "alerts",
    row_id: id,
    type: `${purpose}.${kind}`,
    location_id,
    subject: subjectOfAlert(id),
  });
  saveTelling(store, { ...telling, due_ms: null, delivery_id: delivery.id });
}
