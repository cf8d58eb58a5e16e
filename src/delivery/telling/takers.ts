// Decides who is owed an alert. Running it again on the same alert tells nobody twice, so it runs whenever it might matter.

import { evidenceOf, isOpen } from "../../alerts/alert-log.ts";
import { changeById, eventById } from "../../db/logs.ts";
import type { AlertRow, EvidenceRow, TellingRow } from "../../db/schema.ts";
import type { Store, WorkerTools } from "../../db/store.ts";
import { HOUR } from "../../lib/clock.ts";
import { standingOf } from "../../mirror/resources/locations.ts";
import type { Destination } from "../destination.ts";
import { destinationRow } from "../destination-state.ts";
import { queueRows, queueSnapshot, whereTask } from "../routing/fan-out.ts";
import { isNamedIn, type Shop } from "../shops.ts";
import { AlertFilter, shopOf, type Taken, termsOfTelling } from "./alert-filter.ts";
import { dueMsOf } from "./owed.ts";
import { deliveryOfRow, isWaitingInQueue, NEVER_TOLD, saveTelling, tellingOf, withdrawTelling } from "./tellings.ts";

/** A shop that is not yet mirrored may turn out to be someone's, by its store id. */
const UNKNOWN_SHOP_WAIT_MS = HOUR;

/** The destinations that take alerts, for one load of the settings. */
export class Takers {
  readonly filters: Map<string, AlertFilter>;
  private readonly byShop = new Map<string, Destination[]>();
  /** Where each destination stood in the logs when a database from before alerts was upgraded. */
  private readonly cursorsAtUpgrade: Record<string, Record<EvidenceRow["stream"], number | null>>;

  constructor(
    readonly all: Destination[],
    private readonly whereFaults: ReadonlyMap<string, string>,
    private readonly tools: WorkerTools & { standIns: Destination[] },
  ) {
    this.filters = new Map(all.map((each) => [each.name, new AlertFilter(tools.store, each)]));
    this.cursorsAtUpgrade = tools.store.recall("cursors_at_upgrade") ?? {};
  }

  /**
   * Works out the alert's tellings for those whom `isMeant` picks, and returns a write for each. It writes nothing itself,
   * so that an owner's slow `where` need not hold the write lock.
   */
  tellingsOf(alert: AlertRow, isMeant: (name: string) => boolean): (() => void)[] {
    const { store, standIns } = this.tools;
    const shop = shopOf(store, alert);
    if (alert.ending === "moved") return [];
    const isUnheard =
      alert.kind === "bad_reviews" && standIns.some(({ name }) => isMeant(name)) && !this.hasReader(alert, shop);
    return this.having(shop).flatMap((destination) => {
      const { name, role } = destination;
      if (!isMeant(name)) return [];
      const key = { destination: name, alert_id: alert.id };
      const known = tellingOf(store).get(key);
      // An app is sent one row for each round.
      const afterRound = role === "app" ? (known?.told_round ?? 0) : 0;
      if (afterRound >= alert.round) return [];
      const is_stand_in = Number(isUnheard && standIns.includes(destination));
      const taken = is_stand_in ? { leftOutBy: null, row: null } : this.judge(destination, alert, shop, afterRound);
      if (taken.leftOutBy !== null) return known ? () => withdrawTelling(store, known) : [];

      const isNews = this.isNews(name, alert);
      const telling = {
        ...(known ?? { ...NEVER_TOLD, ...key, is_history: 1 }),
        is_stand_in,
        ...(isNews && { is_history: 0 }),
      };
      if (role === "app" || "failure" in taken)
        return isNews && telling.told_round < alert.round ? () => sendRow(store, alert, telling, taken) : [];
      // What was over before a reader could be told of it is not owed at all.
      return known || isNews || isOpen(alert) ? () => schedule(store, destination, alert, telling) : [];
    });
  }

  private judge(
    { name, where }: Destination,
    alert: AlertRow,
    shop: Shop | null,
    afterRound = 0,
  ): ReturnType<AlertFilter["judge"]> {
    const judge = (): ReturnType<AlertFilter["judge"]> =>
      (this.filters.get(name) as AlertFilter).judge(alert, { afterRound, shop });
    return where ? this.tools.pulse.during(whereTask(name), judge) : judge();
  }

  private hasReader(alert: AlertRow, shop: Shop | null): boolean {
    return this.having(shop).some((each) => {
      const taken =
        each.role === "reader" &&
        !this.whereFaults.has(each.name) &&
        !destinationRow(this.tools.store, each.name)?.disabled &&
        this.judge(each, alert, shop);
      return taken && taken.leftOutBy === null && !taken.failure;
    });
  }

  private having(shop: Shop | null): Destination[] {
    const key = JSON.stringify([shop?.id, shop?.store_id, shop?.has_twin]);
    const found = this.byShop.get(key) ?? this.all.filter(({ locations }) => isNamedIn(locations, shop));
    this.byShop.set(key, found);
    return found;
  }

  /** Whether the alert opened or got worse while the destination had its present filter. If not, it is history to it. */
  private isNews(name: string, alert: AlertRow): boolean {
    const { store } = this.tools;
    if ((alert.history && alert.round === 1) || alert.round_ms < (destinationRow(store, name)?.alerts_since_ms ?? 0))
      return false;
    const cursors = alert.round === 1 ? this.cursorsAtUpgrade[name] : undefined;
    return !cursors || !evidenceOf(store, alert).some(({ stream, row_id }) => row_id <= (cursors[stream] ?? 0));
  }
}

function schedule(store: Store, reader: Destination, alert: AlertRow, telling: TellingRow): void {
  const now = store.now();
  const isQueued = isWaitingInQueue(store, telling);
  const dueMs = isQueued ? null : dueMsOf(termsOfTelling(store, reader, alert, telling), alert, telling, now);
  // What is still too young for a reader's `only_after` is news to it when the time comes.
  const is_history = (dueMs ?? 0) > now ? 0 : telling.is_history;
  const mayFindReader = telling.is_stand_in && standingOf(store, alert.location_id ?? "") === "unknown";
  const due_ms = dueMs !== null && mayFindReader ? Math.max(dueMs, alert.round_ms + UNKNOWN_SHOP_WAIT_MS) : dueMs;
  saveTelling(store, { ...telling, is_history, due_ms });
}

/** One change or event can show many alerts, and is sent once. */
function sendRow(store: Store, alert: AlertRow, telling: TellingRow, taken: Taken): void {
  const { row } = taken;
  const earlier = row && row.stream !== "snapshots" ? deliveryOfRow(store, telling.destination, row) : undefined;
  if (earlier === undefined) queueRow(store, telling.destination, taken);
  saveTelling(store, {
    ...telling,
    is_history: 0,
    told_round: alert.round,
    delivery_id: earlier ?? store.head("deliveries"),
  });
}

/** If `where` failed on the row, the delivery is dead at once, and can be seen and replayed. */
export function queueRow(store: Store, destination: string, { row, failure }: Taken, { isResent = false } = {}): void {
  if (row?.stream === "snapshots") queueSnapshot(store, destination, row.snapshot, failure);
  else if (row) {
    const { stream, id } = row;
    const { type, location_id = null } = (stream === "events" ? eventById : changeById)(store).get({ id }) ?? {};
    queueRows(store, { name: destination, stream }, [{ id, type: type ?? "", location_id, failure: failure ?? null }], {
      isResent,
    });
  }
}
