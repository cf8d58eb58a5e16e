import { setMaxListeners } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import type { DestinationRow } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import { MINUTE, SECOND } from "../support/clock.ts";
import { isDamage, isLocked, messageOf } from "../support/errors.ts";
import type { Logger } from "../support/log.ts";
import type { World } from "../support/outbound.ts";
import type { Pulse } from "../support/pulse.ts";
import { IDLE, type Spawn, type Worker } from "../support/worker.ts";
import type { Destination } from "./destination.ts";
import { destinationRow, saveHealth } from "./destination-state.ts";
import { type Chosen, choose, fanOut } from "./fan-out.ts";
import { type Matcher, matcherFor, whereFault } from "./filter.ts";
import type { Letter, Rate } from "./formats/format.ts";
import { describe, payloadOf, summarise } from "./messages/describe.ts";
import { afterOutcome, recordOnDelivery } from "./outcomes.ts";
import { afterSending, nextSendMs } from "./pacing.ts";
import { FORMATS, type Outcome, post } from "./post.ts";
import { type Due, longestWaiting, soonest, type Waiting, waitingFor } from "./queue.ts";

const HTTP_IN_FLIGHT = 16;
const SUMMARISE_ABOVE = 20;
/** This bounds the memory that a summary takes. A longer queue makes several. */
const MAX_SUMMARISED = 10_000;
const RETRY_WHERE_MS = MINUTE;
const GATHER_MS = 50;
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
  /** Why its `where` cannot be run, or null. Meanwhile nothing new is queued, and nothing is skipped. */
  whereFault: string | null = null;

  private matches: Matcher | undefined;
  private readonly worker: Worker;
  private readonly isChat: boolean;
  private readonly rates: Rate[];
  private readonly cutOff = new AbortController();
  /** By the id of the first delivery in each attempt, until its outcome is stored. */
  private readonly inFlight = new Map<number, Promise<void>>();
  private answered: { id: number; outcome: Outcome; deliveries: Waiting[] }[] = [];

  constructor(
    readonly destination: Destination,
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
      this.record();
    } catch {
      // They are still pending, and go again after the restart.
    }
  }

  private row(): DestinationRow {
    return destinationRow(this.options.store, this.destination.name) as DestinationRow;
  }

  private step(): number {
    const { store } = this.options;
    this.record();
    const row = this.row();
    const head = store.head(row.stream);
    const chosen = this.choose(row, head);
    if (!chosen) return Math.min(this.launch(), RETRY_WHERE_MS);
    if (chosen.reached !== row.cursor) store.write(() => fanOut(store, row, chosen));
    if (chosen.reached === head) return this.launch();
    // Chat waits until the whole burst is queued, so that it makes one summary.
    if (!this.isChat) this.launch();
    return 0;
  }

  /** Null if the `where` cannot be run. */
  private choose(row: DestinationRow, head: number): Chosen | null {
    const { options, destination } = this;
    try {
      const task = `the where of destination "${destination.name}"`;
      this.matches ??= options.pulse.during(task, () => matcherFor(options.store.sqlite, destination));
      const chosen = choose(options, row, this.matches, head);
      this.whereFault = null;
      return chosen;
    } catch (error) {
      if (isDamage(error) || isLocked(error)) throw error;
      this.matches = undefined;
      this.whereFault = whereFault(destination, error);
      options.log.error(`${this.whereFault}. It is held until that is mended`);
      return null;
    }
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
      if (this.isChat && waitingFor(store, name) > SUMMARISE_ABOVE) {
        deliveries = longestWaiting(store, name, MAX_SUMMARISED);
      }
      const summary = deliveries.length > 1 ? summarise(store, deliveries) : null;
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
