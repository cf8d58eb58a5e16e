// Works out what each destination is owed of the alerts, and queues that once its settings allow.

import { and, eq, gt, gte } from "drizzle-orm";
import { allOpenAlerts, evidenceOf, isOpen } from "../../alerts/alert-log.ts";
import { oldestNotes } from "../../db/alert-queue.ts";
import { alertById, changeById, eventById } from "../../db/logs.ts";
import { given, prepared } from "../../db/queries.ts";
import { type AlertRow, alerts, type EvidenceRow, type TellingRow } from "../../db/schema.ts";
import type { Store, WorkerTools } from "../../db/store.ts";
import { HOUR, MINUTE, SECOND } from "../../lib/clock.ts";
import { IDLE } from "../../lib/worker.ts";
import { nextToSettle } from "../../mirror/records/absences.ts";
import { hasFirstReadsLeft } from "../../mirror/resources/index.ts";
import { type Destination, isForPeople, quietForMs, takesAlerts } from "../destination.ts";
import { destinationRow, moveAlertCursor } from "../destination-state.ts";
import { queueRows, queueSnapshot, RETRY_WHERE_MS, unlessWhereFails, whereTask } from "../routing/fan-out.ts";
import { enqueue } from "../sending/queue.ts";
import { AlertFilter, type AlertVerdict, snapshotOf } from "./alert-filter.ts";
import {
  deliveryOfRow,
  dropTelling,
  dueTellings,
  earliestTellings,
  type Occasion,
  saveTelling,
  tellingOf,
} from "./tellings.ts";

const BATCH = 200;

/** A list of history waits this long at most for the first reads to end. */
const HISTORY_WAIT_MS = HOUR;
const LOOK_AGAIN_MS = 2 * SECOND;

/** Deletions that were allowed are carried out a slice at a time, and should make one message. */
const DELETIONS_WAIT_MS = MINUTE;

interface Taker {
  destination: Destination;
  filter: AlertFilter;
  cursor: number;
  /** It has been offered the alerts that were open when the settings were read. */
  hasCaughtUp: boolean;
}

interface Offer {
  alert: AlertRow;
  verdict: AlertVerdict & { leftOutBy: null };
}

export class Teller {
  /** Why a destination's `where` cannot be run, by its name. Meanwhile its cursor stays, so it misses nothing. */
  readonly whereFaults = new Map<string, string>();

  private readonly takers: Map<string, Taker>;
  /** Where each destination stood in the logs when the database was upgraded to have alerts. */
  private readonly cursorsAtUpgrade: Record<string, Record<EvidenceRow["stream"], number | null>>;
  private deletingSinceMs: number | null = null;

  constructor(
    destinations: Destination[],
    private readonly tools: WorkerTools,
  ) {
    const { store, spawn } = tools;
    const takerOf = (destination: Destination): Taker => ({
      destination,
      filter: new AlertFilter(store, destination),
      cursor: destinationRow(store, destination.name)?.alert_cursor ?? 0,
      hasCaughtUp: !isForPeople(destination),
    });
    this.takers = new Map(destinations.filter(takesAlerts).map((each) => [each.name, takerOf(each)]));
    this.cursorsAtUpgrade = store.recall("cursors_at_upgrade") ?? {};
    if (this.takers.size === 0) return;
    const worker = spawn("telling", () => this.step());
    for (const topic of ["alerts", "tellings"] as const) store.committed.on(topic, () => worker.wake());
  }

  /** Queues the alerts that are open, or with `since` those that have opened since then. Returns how many. */
  resend(name: string, since: string | null): number {
    const { store, pulse } = this.tools;
    const { destination, filter } = this.takers.get(name) as Taker;
    const chosen = since
      ? store.db
          .select()
          .from(alerts)
          .where(and(gte(alerts.opened_at, since), eq(alerts.history, 0)))
          .all()
      : allOpenAlerts(store);
    const offers = pulse.during(whereTask(name), () => offersAmong(chosen, filter));
    store.write(() => {
      for (const { alert, verdict } of offers) {
        const snapshot = since ? undefined : snapshotOf(store, alert);
        if (isForPeople(destination)) queueAlert(store, name, alert, since ? "alert" : "history");
        else
          queueShowing(
            store,
            name,
            snapshot ? { ...verdict, showing: { stream: "snapshots", snapshot } } : verdict,
            true,
          );
      }
    });
    return offers.length;
  }

  private step(): number {
    const { store } = this.tools;
    if (this.isDeletingInBulk()) return LOOK_AGAIN_MS / 10;
    if (this.offerAlerts()) return 0;

    let restMs = this.whereFaults.size > 0 ? RETRY_WHERE_MS : IDLE;
    let isFindingHistory: boolean | undefined;
    const ready: [Taker, TellingRow["state"]][] = [];
    for (const { destination, state, due_ms } of earliestTellings(store)) {
      const taker = this.takers.get(destination);
      if (!taker) continue;
      let waitMs = Math.max(due_ms - store.now(), 0) || quietForMs(taker.destination, store.clock);
      if (waitMs === 0 && state === "history" && store.now() - due_ms < HISTORY_WAIT_MS) {
        isFindingHistory ??= oldestNotes(store, 1).length > 0 || hasFirstReadsLeft(store);
        if (isFindingHistory) waitMs = LOOK_AGAIN_MS;
      }
      if (waitMs === 0) ready.push([taker, state]);
      restMs = Math.min(restMs, waitMs);
    }
    if (ready.length > 0) {
      store.write(() => {
        for (const [taker, state] of ready)
          for (const telling of dueTellings(store, taker.destination.name, state)) this.advance(taker, telling);
      });
    }
    return restMs;
  }

  private isDeletingInBulk(): boolean {
    const { store } = this.tools;
    const isDeleting = nextToSettle(store)?.state === "allowed" || oldestNotes(store, 1)[0]?.cause === "allowed";
    this.deletingSinceMs = isDeleting ? (this.deletingSinceMs ?? store.now()) : null;
    return this.deletingSinceMs !== null && store.now() - this.deletingSinceMs < DELETIONS_WAIT_MS;
  }

  /** Offers each destination one batch of the alerts that it has yet to consider. Returns whether there were any. */
  private offerAlerts(): boolean {
    const { store } = this.tools;
    const batches = new Map<number, AlertRow[]>();
    let open: AlertRow[] | undefined;
    const moves = [...this.takers.values()].flatMap((taker) => {
      const { cursor, hasCaughtUp } = taker;
      const batch = batches.get(cursor) ?? revisedAfter(store).all({ cursor });
      batches.set(cursor, batch);
      if (hasCaughtUp && batch.length === 0 && !this.whereFaults.has(taker.destination.name)) return [];
      if (!hasCaughtUp) open ??= allOpenAlerts(store);
      const earlier = (hasCaughtUp ? [] : (open ?? [])).filter(({ revision }) => revision <= cursor);
      const offers = this.choose(taker, [...earlier, ...batch]);
      return offers && (batch.length > 0 || !hasCaughtUp)
        ? { taker, offers, reached: batch.at(-1)?.revision ?? cursor }
        : [];
    });
    if (moves.length === 0) return false;
    store.write(() => {
      for (const { taker, offers, reached } of moves) {
        for (const offer of offers) this.offer(taker, offer);
        moveAlertCursor(store, taker.destination.name, reached);
      }
    });
    for (const { taker, reached } of moves) Object.assign(taker, { cursor: reached, hasCaughtUp: true });
    return true;
  }

  /** Null if the `where` cannot be run. It writes nothing, so that a slow `where` need not hold the write lock. */
  private choose({ destination, filter }: Taker, candidates: AlertRow[]): Offer[] | null {
    return unlessWhereFails(this.tools, this.whereFaults, destination, () => {
      filter.requireRunnable();
      return offersAmong(candidates, filter);
    });
  }

  private offer({ destination, cursor }: Taker, { alert, verdict }: Offer): void {
    const { store } = this.tools;
    const key = { destination: destination.name, alert_id: alert.id };
    const known = tellingOf(store).get(key);
    if (known) {
      // The alert may have opened again, or the settings may have changed.
      const mayBeDue =
        known.state === "told" ? destination.remind_after !== undefined : ["owed", "history"].includes(known.state);
      if (mayBeDue || (known.state === "dead" && known.due_ms === null))
        saveTelling(store, { ...key, due_ms: Math.min(known.due_ms ?? Infinity, store.now()) });
      return;
    }
    const isHistory =
      alert.history === 1 || alert.revision <= cursor || this.wasSentBeforeUpgrade(destination.name, alert);
    if (!isForPeople(destination) || verdict.failure) {
      if (isHistory) return;
      // One change can open two alerts, as when a shop is suspended and has a new phone number.
      const { showing } = verdict;
      const earlier =
        showing && showing.stream !== "snapshots" ? deliveryOfRow(store, destination.name, showing) : undefined;
      if (earlier === undefined) queueShowing(store, destination.name, verdict);
      saveTelling(store, { ...key, state: "sent_as_row", delivery_id: earlier ?? store.head("deliveries") });
    } else if (!(isHistory && (destination.backfill ? alert.history : !isOpen(alert)))) {
      saveTelling(store, { ...key, state: isHistory ? "history" : "owed", due_ms: store.now() });
    }
  }

  private wasSentBeforeUpgrade(name: string, alert: AlertRow): boolean {
    const cursors = this.cursorsAtUpgrade[name];
    return (
      cursors !== undefined &&
      evidenceOf(this.tools.store, alert).some(({ stream, row_id }) => row_id <= (cursors[stream] ?? 0))
    );
  }

  /** Queues what is due, or sets the time to look again. */
  private advance({ destination, filter }: Taker, telling: TellingRow): void {
    const { store } = this.tools;
    const alert = alertById(store).get({ id: telling.alert_id });
    const isTold = telling.told_ms !== null;
    if (!alert || (!isTold && filter.leavesOut(alert))) {
      dropTelling(store, telling);
      return;
    }
    const occasion = isTold ? "reminder" : telling.state === "history" ? "history" : "alert";
    const isWanted = isStillOwed(destination, filter, alert, occasion) && (telling.state !== "dead" || isOpen(alert));
    const dueMs = isTold
      ? (telling.told_ms ?? 0) + (destination.remind_after ?? IDLE)
      : alert.opened_ms + (destination.only_after ?? 0);
    if (!isWanted || dueMs === IDLE) saveTelling(store, { ...telling, due_ms: null });
    else if (dueMs > store.now()) {
      // What a new reader is too early for is news to it when the time comes.
      const state = telling.state === "history" && !alert.history ? "owed" : telling.state;
      saveTelling(store, { ...telling, state, due_ms: dueMs });
    } else queueAlert(store, destination.name, alert, occasion);
  }
}

const revisedAfter = prepared((db) =>
  db
    .select()
    .from(alerts)
    .where(gt(alerts.revision, given("cursor")))
    .orderBy(alerts.revision)
    .limit(BATCH),
);

function offersAmong(candidates: AlertRow[], filter: AlertFilter): Offer[] {
  return candidates.flatMap((alert) => {
    const verdict = alert.ending === "superseded" ? null : filter.judge(alert);
    return verdict?.leftOutBy === null ? { alert, verdict } : [];
  });
}

/** Whether a reader should still get this, now that time has passed or its settings have changed. */
export function isStillOwed(reader: Destination, filter: AlertFilter, alert: AlertRow, occasion: Occasion): boolean {
  const mustBeOpen = occasion !== "alert" || reader.only_after !== undefined;
  return filter.leavesOut(alert) === null && alert.ending !== "superseded" && (isOpen(alert) || !mustBeOpen);
}

function queueAlert(store: Store, destination: string, { id, kind, location_id }: AlertRow, occasion: Occasion): void {
  const delivery = enqueue(store, {
    destination,
    stream: "alerts",
    row_id: id,
    type: `${occasion}.${kind}`,
    location_id,
    subject: `alert ${id}`,
  });
  const key = { destination, alert_id: id };
  // A resend leaves the record of an earlier telling as it is.
  if (occasion !== "reminder" && tellingOf(store).get(key)?.told_at) return;
  saveTelling(store, {
    ...key,
    state: occasion === "reminder" ? "reminded" : "queued",
    due_ms: null,
    delivery_id: delivery.id,
  });
}

/** Queues the row itself. If `where` failed on it, the delivery is dead at once, and can be seen and replayed. */
function queueShowing(
  store: Store,
  destination: string,
  { showing, failure }: Offer["verdict"],
  isResent = false,
): void {
  if (showing?.stream === "snapshots") queueSnapshot(store, destination, showing.snapshot, failure);
  else if (showing) {
    const { stream, id } = showing;
    const row = (stream === "events" ? eventById : changeById)(store).get({ id });
    const chosen = { id, type: row?.type ?? "", location_id: row?.location_id ?? null, failure: failure ?? null };
    queueRows(store, { name: destination, stream }, [chosen], { isResent });
  }
}
