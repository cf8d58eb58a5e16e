import { setMaxListeners } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import type { DestinationRow } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import { SECOND } from "../support/clock.ts";
import { messageOf } from "../support/errors.ts";
import type { Logger } from "../support/log.ts";
import type { World } from "../support/outbound.ts";
import type { Pulse } from "../support/pulse.ts";
import { IDLE, type Spawn, type Worker } from "../support/worker.ts";
import { payloadOf, requiredContent } from "./contents.ts";
import type { Destination } from "./destination.ts";
import { destinationRow, saveHealth } from "./destination-state.ts";
import type { Letter, Rate } from "./formats/format.ts";
import { afterOutcome, recordOnDelivery } from "./outcomes.ts";
import { afterSending, nextSendMs } from "./pacing.ts";
import { FORMATS, type Outcome, post } from "./post.ts";
import { type Due, soonest, type Waiting } from "./queue.ts";
import type { Router } from "./router.ts";
import { summaryFor } from "./summary.ts";

const HTTP_IN_FLIGHT = 16;
const STOP_GRACE_MS = SECOND;

export interface SenderOptions {
  store: Store;
  world: World;
  log: Logger;
  spawn: Spawn;
  pulse: Pulse;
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
  private answered: { id: number; outcome: Outcome; deliveries: Waiting[] }[] = [];

  constructor(
    readonly destination: Destination,
    private readonly router: Router,
    private readonly options: SenderOptions,
  ) {
    const format = FORMATS[destination.type];
    this.isChat = format.isChat;
    this.rates = format.rates(destination.url);
    setMaxListeners(HTTP_IN_FLIGHT, this.cutOff.signal);
    this.worker = options.spawn(`"${destination.name}" delivery`, () => this.step());
    options.store.committed.on(`due:${destination.name}`, () => this.worker.wake());
  }

  /** Gives the attempts in flight a moment to be answered, which saves sending them twice. */
  async stop(): Promise<void> {
    await this.worker.stop();
    await Promise.race([Promise.all(this.inFlight.values()), delay(STOP_GRACE_MS, null, { ref: false })]);
    this.cutOff.abort();
    try {
      this.record();
    } catch {
      // They are still pending, and go again after the restart.
    }
  }

  private row(): DestinationRow {
    return destinationRow(this.options.store, this.destination.name) as DestinationRow;
  }

  private step(): number {
    this.record();
    // Chat waits until the whole burst is queued, so that it makes one summary.
    return this.isChat && this.router.isBehind(this.destination.name) ? IDLE : this.launch();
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

  private async attempt(first: Due): Promise<void> {
    const { store, world, instance, log } = this.options;
    const { name } = this.destination;
    let deliveries: Waiting[] = [first];
    let outcome: Outcome;
    try {
      const summary = this.isChat ? summaryFor(store, first) : null;
      if (summary) deliveries = summary.deliveries;
      const letter: Letter = {
        webhookId: first.webhook_id,
        instance,
        payload: () => payloadOf(first.type, requiredContent(store, first), instance),
        message: () => summary?.message ?? requiredContent(store, first).message(),
      };
      outcome = await post(world, this.destination, letter, this.cutOff.signal);
    } catch (error) {
      outcome = { kind: "bad", error: `the message could not be built: ${messageOf(error)}` };
    }
    if (this.cutOff.signal.aborted) return;
    if (outcome.kind !== "delivered") log.warn({ reason: outcome.error }, `a delivery to "${name}" failed`);
    // A summary has no schedule of its own, so its failure is waited out like an outage.
    if (outcome.kind === "failed" && deliveries.length > 1) outcome = { ...outcome, kind: "unavailable", waitMs: null };
    const isFinal = outcome.kind === "delivered" || outcome.kind === "bad";
    this.answered.push({ id: first.id, outcome, deliveries: isFinal ? deliveries : [first] });
    this.worker.wake();
  }

  /** Stores every outcome that has come in, in one commit. */
  private record(): void {
    const { store } = this.options;
    if (this.answered.length === 0) return;
    store.write(() => {
      let row = this.row();
      for (const { outcome, deliveries } of this.answered) {
        for (const delivery of deliveries) recordOnDelivery(store, delivery, outcome);
        row = { ...afterOutcome(store, row, outcome), rates: afterSending(this.rates, row, store.now()) };
      }
      saveHealth(store, row);
    });
    for (const { id } of this.answered.splice(0)) this.inFlight.delete(id);
  }
}
