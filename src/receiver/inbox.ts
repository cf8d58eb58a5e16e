import { parseWebhook } from "../provider/events.ts";
import type { Arrival, EventLog } from "../store/event-log.ts";
import type { Spill } from "../store/spill.ts";
import { SECOND } from "../support/clock.ts";
import { messageOf } from "../support/errors.ts";
import type { Logger } from "../support/log.ts";
import { IDLE, type Spawn, type Worker } from "../support/worker.ts";

/** The longest that a commit waits for more events to join it. */
const GATHER_MS = 10;
const MOVE_BYTES = 4 * 1024 * 1024;
const PROBE_EVERY_MS = SECOND;

export interface InboxOptions {
  spill: Spill;
  log: Logger;
  spawn: Spawn;
  /** Storage works again after events were refused. */
  onRecovered(): void;
}

/** Makes events durable: in the database if it will take them, else in the spill file until it will. */
export class Inbox {
  /** Why the last events could be stored nowhere, or null while all is well. */
  fault: string | null = null;
  /** Since the start. */
  readonly counts = { acknowledged: 0, lost: 0 };

  private waiting: { arrival: Arrival; settle(stored: boolean): void }[] = [];
  private events: EventLog | null = null;
  private readonly mover: Worker;
  private readonly prober: Worker;

  constructor(private readonly options: InboxOptions) {
    this.mover = options.spawn("spill", () => this.moveSpilled());
    this.prober = options.spawn("storage probe", () => this.probe());
  }

  get spilled(): number {
    return this.options.spill.size;
  }

  get oldestSpilledAt(): number | null {
    return this.options.spill.oldest(0)[0]?.receivedAt ?? null;
  }

  /** Until this is called, events are spilled. That lets the receiver listen while the database is being upgraded. */
  attach(events: EventLog): void {
    this.events = events;
    this.mover.wake();
  }

  /** Resolves to true once the event is synced to disk. Those that arrive together share one commit. */
  accept(arrival: Arrival): Promise<boolean> {
    return new Promise((settle) => {
      if (this.waiting.push({ arrival, settle }) === 1) this.commitAfterLull(0, performance.now() + GATHER_MS);
    });
  }

  /** Node accepts one connection in each turn of its loop, so a burst on new connections needs several turns to gather. */
  private commitAfterLull(seen: number, deadline: number): void {
    setImmediate(() => {
      const isStillArriving = this.waiting.length > seen && performance.now() < deadline;
      if (isStillArriving) this.commitAfterLull(this.waiting.length, deadline);
      else this.commit();
    });
  }

  private commit(): void {
    const batch = this.waiting;
    this.waiting = [];
    const arrivals = batch.map(({ arrival }) => arrival);
    // Queueing behind what is already spilled keeps the ids in order of arrival.
    const stored = (this.spilled === 0 && this.storeInDatabase(arrivals)) || this.storeInSpill(arrivals);
    for (const { settle } of batch) settle(stored);
    this.counts[stored ? "acknowledged" : "lost"] += batch.length;
    if (stored) this.recover();
  }

  private storeInDatabase(arrivals: Arrival[]): boolean {
    try {
      this.events?.append(arrivals);
      return this.events !== null;
    } catch (error) {
      this.options.log.warn({ reason: messageOf(error) }, "the database cannot take events: using the spill file");
      return false;
    }
  }

  private storeInSpill(arrivals: Arrival[]): boolean {
    try {
      this.options.spill.add(arrivals);
      this.mover.wake();
      return true;
    } catch (error) {
      // Out of order is better than lost.
      if (this.spilled > 0 && this.storeInDatabase(arrivals)) return true;
      this.fault = messageOf(error);
      this.options.log.error(
        { reason: this.fault },
        "events cannot be stored and are being lost: free some disk space",
      );
      this.prober.wake(PROBE_EVERY_MS);
      return false;
    }
  }

  /** The database notes the last event moved in the commit that moves it, so a crash moves none twice. */
  private moveSpilled(): number {
    const { spill } = this.options;
    if (!this.events || spill.size === 0) return IDLE;
    const { store } = this.events;
    const alreadyMoved = store.recall<string>("spill_moved");
    if (alreadyMoved) spill.removeThrough(alreadyMoved);

    const batch = spill.oldest(MOVE_BYTES);
    const last = batch.at(-1);
    if (!last) return IDLE;
    const arrivals = batch.map(({ bytes, receivedAt }) => ({ bytes, receivedAt, webhook: parseWebhook(bytes) }));
    this.events.append(arrivals, () => store.remember("spill_moved", last.token));
    spill.removeThrough(last.token);
    return 0;
  }

  private probe(): number {
    if (this.fault === null) return IDLE;
    try {
      this.options.spill.probe();
    } catch {
      return PROBE_EVERY_MS;
    }
    this.recover();
    return IDLE;
  }

  private recover(): void {
    if (this.fault === null) return;
    this.fault = null;
    this.options.log.info("events can be stored again");
    this.options.onRecovered();
  }
}
