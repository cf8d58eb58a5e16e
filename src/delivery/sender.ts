import { setMaxListeners } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import type { Pacer } from "../pacer.ts";
import type { DeliveryRow, DestinationRow } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import { SECOND } from "../support/clock.ts";
import { messageOf } from "../support/errors.ts";
import type { Logger } from "../support/log.ts";
import type { World } from "../support/outbound.ts";
import { IDLE, type Spawn, type Worker } from "../support/worker.ts";
import type { Destination } from "./destination.ts";
import { fanOut } from "./fan-out.ts";
import type { Matcher } from "./filter.ts";
import type { Letter, Rate } from "./formats/format.ts";
import { describe, payloadOf, summarise } from "./messages/describe.ts";
import { afterOutcome, recordOnDelivery, saveDestination } from "./outcomes.ts";
import { afterSending, nextSendMs } from "./pacing.ts";
import { FORMATS, type Outcome, post } from "./post.ts";
import { soonest } from "./queue.ts";
import { destinationRow, waitingFor } from "./registry.ts";

const HTTP_IN_FLIGHT = 16;
const SUMMARISE_ABOVE = 20;
/** Loading more than this many rows would hold the thread, so a longer queue makes several summaries. */
const MAX_SUMMARISED = 10_000;
const RECORD_SLICE = 500;
const GATHER_MS = 50;
const STOP_GRACE_MS = SECOND;

export interface SenderOptions {
  store: Store;
  world: World;
  log: Logger;
  spawn: Spawn;
  pacer: Pacer;
  instance: string;
}

/** Feeds one destination. Each has its own worker, so a slow or dead one delays nothing else. */
export class Sender {
  private readonly worker: Worker;
  private readonly isChat: boolean;
  private readonly rates: Rate[];
  private readonly cutOff = new AbortController();
  /** By the id of the first delivery in each attempt, until its outcome is stored. */
  private readonly inFlight = new Map<number, Promise<void>>();
  private answered: { id: number; outcome: Outcome; unrecorded: DeliveryRow[]; isCounted: boolean }[] = [];

  constructor(
    private readonly destination: Destination,
    private readonly matches: Matcher,
    private readonly options: SenderOptions,
  ) {
    const format = FORMATS[destination.type];
    this.isChat = format.isChat;
    this.rates = format.rates(destination.url);
    setMaxListeners(HTTP_IN_FLIGHT, this.cutOff.signal);
    this.worker = options.spawn(`"${destination.name}" delivery`, () => this.step());
    options.store.committed.on(destination.stream, () => this.worker.wake(GATHER_MS));
    options.store.committed.on("deliveries", () => this.worker.wake());
  }

  /** Gives the attempts in flight a moment to be answered, which saves sending them twice. */
  async stop(): Promise<void> {
    await this.worker.stop();
    await Promise.race([Promise.all(this.inFlight.values()), delay(STOP_GRACE_MS, null, { ref: false })]);
    this.cutOff.abort();
    try {
      while (this.answered.length > 0) this.record();
    } catch {
      // They are still pending, and go again after the restart.
    }
  }

  private row(): DestinationRow {
    return destinationRow(this.options.store, this.destination.name) as DestinationRow;
  }

  private step(): number {
    const { store } = this.options;
    if (this.answered.length > 0) this.record();
    if (this.answered.length > 0) return 0;

    const row = this.row();
    const head = store.head(row.stream);
    const cursor = row.cursor === head ? head : store.write(() => fanOut(store, row, this.matches, head));
    if (cursor === head) return this.launch();
    // Chat waits until the whole burst is queued, so that it makes one summary.
    if (!this.isChat) this.launch();
    return 0;
  }

  /** Starts as many attempts as may be in flight, and returns how long until the next could start. */
  private launch(): number {
    const { store } = this.options;
    const row = this.row();
    const now = store.now();
    if (row.disabled) return IDLE;
    const readyAt = Math.max(row.paused_until_ms ?? 0, nextSendMs(this.rates, row));
    // While the destination is down, one probe at a time.
    const capacity = this.isChat || row.failures > 0 ? 1 : HTTP_IN_FLIGHT;

    for (const delivery of soonest(store, row.name, capacity + 1)) {
      if (this.inFlight.has(delivery.id)) continue;
      if (this.inFlight.size >= capacity) break;
      const waitMs = Math.max(readyAt, delivery.due_ms) - now;
      if (waitMs > 0) return waitMs;
      this.inFlight.set(delivery.id, this.attempt(delivery));
    }
    return IDLE;
  }

  private async attempt(first: DeliveryRow): Promise<void> {
    const { store, pacer, world, instance, log } = this.options;
    const { name } = this.destination;
    let deliveries = [first];
    let outcome: Outcome;
    try {
      if (this.isChat && waitingFor(store, name) > SUMMARISE_ABOVE) {
        const waiting = `SELECT id, destination, subject, attempts, stream, row_id, type FROM deliveries
                         WHERE status = 'pending' AND destination = ? ORDER BY queued_ms, id LIMIT ${MAX_SUMMARISED}`;
        deliveries = store.all(waiting, name);
      }
      const summary = deliveries.length > 1 ? await summarise(store, pacer, deliveries) : null;
      const letter: Letter = {
        webhookId: first.webhook_id,
        instance,
        payload: () => payloadOf(store, first, instance),
        message: () => summary ?? describe(store, first),
      };
      outcome = await post(world, this.destination, letter, this.cutOff.signal);
    } catch (error) {
      outcome = { kind: "bad", error: `the message could not be built: ${messageOf(error)}` };
    }
    if (this.cutOff.signal.aborted) return;
    if (outcome.kind !== "delivered") log.warn({ reason: outcome.error }, `a delivery to "${name}" failed`);
    // A summary has no schedule of its own, so its failure is waited out like an outage.
    if (outcome.kind === "failed" && deliveries.length > 1) outcome = { ...outcome, kind: "unavailable", waitMs: null };
    const unrecorded = outcome.kind === "delivered" || outcome.kind === "bad" ? deliveries : [first];
    this.answered.push({ id: first.id, outcome, unrecorded, isCounted: false });
    this.worker.wake();
  }

  /** Stores every outcome that has come in, in one commit. A long summary takes several. */
  private record(): void {
    const { store } = this.options;
    store.write(() => {
      let row = this.row();
      for (const { outcome, unrecorded, isCounted } of this.answered) {
        for (const delivery of unrecorded.slice(0, RECORD_SLICE)) recordOnDelivery(store, delivery, outcome);
        if (!isCounted)
          row = { ...afterOutcome(store, row, outcome), rates: afterSending(this.rates, row, store.now()) };
      }
      saveDestination(store, row);
    });
    this.answered = this.answered.flatMap((answer) => {
      const unrecorded = answer.unrecorded.slice(RECORD_SLICE);
      if (unrecorded.length > 0) return { ...answer, unrecorded, isCounted: true };
      this.inFlight.delete(answer.id);
      return [];
    });
  }
}
