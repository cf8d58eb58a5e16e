import { setMaxListeners } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import type { DestinationRow, RecentAlerts, Sendable } from "../../db/schema.ts";
import type { WorkerTools } from "../../db/store.ts";
import type { LinkSigner } from "../../inbox/page-links.ts";
import { MINUTE, SECOND } from "../../lib/clock.ts";
import { messageOf } from "../../lib/errors.ts";
import { IDLE, type Worker } from "../../lib/worker.ts";
import { markedAsTest } from "../../messages/message.ts";
import { problem } from "../../problems/problems.ts";
import type { Channel, Letter, Outcome } from "../channels/channel.ts";
import { channelTo, type Destination, quietForMs } from "../destination.ts";
import { destinationRow, saveHealth, updateDestination } from "../destination-state.ts";
import type { Router } from "../routing/router.ts";
import { oweDeadNow } from "../telling/tellings.ts";
import { payloadOf, requiredContent, requireOwnShops, Unsendable } from "./contents.ts";
import { Line } from "./line.ts";
import { type MessageSources, messageIdOf, nextMessage, type Outgoing } from "./next-message.ts";
import { afterOutcome, forSeveral, recordOnDeliveries } from "./outcomes.ts";
import { withPageLink } from "./page-link.ts";
import { NOT_BUILT, postpone, withdraw } from "./queue.ts";
import { awaitingRetry, type Due, soonest, type Waiting } from "./waiting.ts";

const APP_IN_FLIGHT = 16;
const STOP_GRACE_MS = SECOND;
/** A retry that is due within this time is not worth bringing forward. */
const SOON_ENOUGH_MS = 6 * SECOND;

/** How long to leave a message that could not be built. Only an upgrade or a repair of its row is likely to help. */
const REBUILD_AFTER_MS = MINUTE;

export interface SenderOptions extends WorkerTools, MessageSources {
  instance: string;
  signer: LinkSigner | undefined;
  isSandbox?: boolean | undefined;
}

function wasRefused({ attempts, address }: Waiting, { failures }: DestinationRow): boolean {
  return attempts > 0 || Boolean(address) || failures > 0;
}

/** Feeds one destination. Each has its own worker, so a slow or dead one delays nothing else. */
export class Sender {
  private readonly worker: Worker;
  private readonly isReader: boolean;
  private readonly channel: Channel;
  readonly line: Line;
  /** The deliveries whose retry has been brought forward once. */
  private hurried = new Set<number>();
  private readonly cutOff = new AbortController();
  /** By the id of the first delivery in each attempt, until its outcome is stored. */
  private readonly inFlight = new Map<number, Promise<void>>();
  private answered: { first: Due; outcome: Outcome; deliveries: Waiting[]; recent: RecentAlerts | undefined }[] = [];

  constructor(
    readonly destination: Destination,
    private readonly router: Pick<Router, "isBehind">,
    lines: Map<string, Line>,
    private readonly options: SenderOptions,
  ) {
    this.isReader = destination.role === "reader";
    this.channel = channelTo(destination);
    const { server, login, rates } = this.channel;
    const key = login?.key ?? server;
    this.line = (key && lines.get(key)) || new Line(server, rates);
    if (key) lines.set(key, this.line);
    this.line.pace.restore(this.row().rates);
    setMaxListeners(APP_IN_FLIGHT, this.cutOff.signal);
    this.worker = options.spawn(`"${destination.name}" delivery`, () => this.step());
    options.store.committed.on(`due:${destination.name}`, () => this.worker.wake());
    options.store.committed.on(`resumed:${destination.name}`, () => {
      this.line.endPause();
      this.channel.forgetRefusals?.();
    });
  }

  /** Whether a message to a person is on its way. */
  get isTelling(): boolean {
    return this.isReader && this.inFlight.size > this.answered.length;
  }

  /** Gives the attempts in flight time to be answered. An app needs little, as it can tell a repeat by its id. */
  async stop(readerGraceMs = STOP_GRACE_MS): Promise<void> {
    const graceMs = this.isReader ? readerGraceMs : STOP_GRACE_MS;
    await this.worker.stop();
    await Promise.race([Promise.all(this.inFlight.values()), delay(graceMs, null, { ref: false })]);
    this.cutOff.abort();
    this.channel.login?.end(this.options.world);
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
    const { name } = this.destination;
    // It joins again if it still has something to send, so a sender that fails or falls silent holds up nobody.
    this.line.leave(name);
    try {
      this.record();
      return this.sendWhatMayGo();
    } finally {
      this.line.wakeFirst(name);
    }
  }

  private sendWhatMayGo(): number {
    // A person's messages wait until the whole burst is queued, so that it makes one summary.
    const isGathering = this.isReader && (this.router.isBehind(this.destination.name) || this.row().resend !== null);
    const quietMs = quietForMs(this.destination, this.options.store.clock);
    if (quietMs === 0) return this.launch(isGathering ? "alerts" : null);
    // Outside a reader's hours, only reports go.
    const isWaiting = soonest(this.options.store, this.destination.name, 1).length > 0;
    return Math.min(this.launch("reports"), isWaiting ? quietMs : IDLE);
  }

  /** Starts as many attempts as may be in flight, and returns how long until the next could start. */
  private launch(only: Sendable | null): number {
    const { store } = this.options;
    const row = this.row();
    const now = store.now();
    if (row.disabled) return IDLE;

    // While the destination is down, one probe at a time.
    const capacity = this.isReader || row.failures > 0 ? 1 : APP_IN_FLIGHT;

    for (const delivery of soonest(store, row.name, capacity + 1, only)) {
      if (this.inFlight.has(delivery.id)) continue;
      if (this.inFlight.size >= capacity) break;
      const waitMs = Math.max(row.paused_until_ms ?? 0, delivery.due_ms) - now;
      if (waitMs > 0) return waitMs;
      const [alert] = this.isReader && only !== "reports" ? soonest(store, row.name, 1, "alerts", "alert.*") : [];
      const turnMs = this.joinLine(delivery, alert, row, now);
      if (turnMs > 0) return turnMs;
      this.line.leave(row.name);
      // A turn that a new alert has won is not spent on history or a reminder, unless a list is half sent.
      const isOvertaken = delivery.stream === "alerts" && !row.recent_alerts?.unfinished;
      const first = alert && alert.due_ms <= now && isOvertaken ? alert : delivery;
      if (first.address && !this.channel.addresses?.includes(first.address)) {
        // It was kept for an address that has left the settings.
        store.write(() => withdraw(store, first));
        return 0;
      }
      const outgoing = nextMessage(this.options, this.destination, first);
      if (!outgoing) return 0;
      this.line.takeTurn(now);
      this.inFlight.set(first.id, this.attempt(first, outgoing, wasRefused(first, row)));
    }
    return IDLE;
  }

  /** New alerts go first, ahead of history and reminders, and reports last. Returns how long until its turn, or until an alert moves it up. */
  private joinLine(next: Due, alert: Due | undefined, row: DestinationRow, now: number): number {
    const { name } = this.destination;
    const alertInMs = alert ? alert.due_ms - now : IDLE;
    const rank = alertInMs <= 0 ? 0 : next.stream === "reports" ? 2 : 1;
    const place = {
      name,
      rank,
      deliveryId: next.id,
      wasRefused: wasRefused(next, row),
      triedMs: Math.max(next.due_ms, 0),
    };
    const turnMs = this.line.join({ ...place, wake: () => this.worker.wake() }, now);
    return alertInMs > 0 ? Math.min(turnMs, alertInMs) : turnMs;
  }

  private async attempt(first: Due, outgoing: Outgoing, isRetry: boolean): Promise<void> {
    const { store, world, instance, log, isSandbox, signer } = this.options;
    const { name } = this.destination;
    const { deliveries, recent, about } = outgoing;
    const id = messageIdOf(first, deliveries);
    const isOfSeveral = id !== first.webhook_id;
    let outcome: Outcome;
    try {
      requireOwnShops(store, this.destination, first);
      const letter: Letter = {
        webhookId: id,
        instance,
        address: first.address ?? null,
        payload: () => payloadOf(first.type, requiredContent(store, first), instance),
        message: () => {
          const told = withPageLink(outgoing.message(), signer, this.destination, world.clock.now(), about);
          return isSandbox ? markedAsTest(told) : told;
        },
      };
      outcome = await this.channel.send(world, letter, this.cutOff.signal);
      if (isOfSeveral) outcome = forSeveral(outcome);
    } catch (error) {
      outcome = this.notBuilt(error);
    }
    if (this.cutOff.signal.aborted) return;
    this.line.hear(outcome, isRetry, store.now());
    if (outcome.kind === "delivered") {
      for (const { error } of outcome.missed ?? [])
        log.warn({ reason: error }, `a delivery to "${name}" did not reach everyone`);
    } else {
      this.line.pace.giveBackTurn(store.now());
      log.warn({ reason: outcome.error }, `a delivery to "${name}" failed`);
    }
    this.answered.push({ first, outcome, deliveries, recent });
    this.worker.wake();
  }

  /** A mistake of our own costs no message. Only one that can never be sent dies. */
  private notBuilt(cause: unknown): Outcome {
    const error = `${NOT_BUILT}: ${messageOf(cause)}`;
    if (cause instanceof Unsendable) return { kind: "bad", error };
    this.options.problems.raise(problem("worker_failing", this.worker.name, error), 2 * REBUILD_AFTER_MS);
    return { kind: "unbuilt", error, waitMs: REBUILD_AFTER_MS };
  }

  /**
   * The destination works again, so what waits for a retry can follow. Each gets that chance once: a message that always
   * fails would otherwise use up its attempts as fast as others get through.
   */
  private hurryRetries(): void {
    const { store } = this.options;
    oweDeadNow(store, this.destination.name);
    const hurried = new Set<number>();
    for (const delivery of awaitingRetry(store, this.destination.name)) {
      if (this.hurried.has(delivery.id)) hurried.add(delivery.id);
      else if (delivery.due_ms > store.now() + SOON_ENOUGH_MS) {
        postpone(store, delivery, null, 0);
        hurried.add(delivery.id);
      }
    }
    this.hurried = hurried;
  }

  /** Stores every outcome that has come in, in one commit. */
  private record(): void {
    const { store } = this.options;
    if (this.answered.length === 0) return;
    store.write(() => {
      let row = this.row();
      for (const { first, outcome, deliveries, recent } of this.answered) {
        recordOnDeliveries(store, first, deliveries, outcome);
        // What becomes of one address's copy says nothing of the destination.
        if (first.address && outcome.kind !== "gone") continue;
        if (outcome.kind === "delivered" && recent) updateDestination(store, row.name, { recent_alerts: recent });
        if (outcome.kind === "delivered" && row.failing_since_ms !== null) this.hurryRetries();
        row = afterOutcome(store, row, outcome);
      }
      saveHealth(store, { ...row, rates: this.line.pace.saved() });
    });
    for (const { first } of this.answered.splice(0)) this.inFlight.delete(first.id);
  }
}
