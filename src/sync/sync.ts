import { allowDeletingAll, allowHeldDeletions } from "../mirror/absences.ts";
import { settleAbsences } from "../mirror/deletions.ts";
import { Mirror } from "../mirror/mirror.ts";
import type { Limits } from "../provider/plans.ts";
import type { Store } from "../store/store.ts";
import type { Logger } from "../support/log.ts";
import type { World } from "../support/outbound.ts";
import type { Spawn, Worker } from "../support/worker.ts";
import { clearBaselines } from "./baselines.ts";
import { Budget } from "./budget.ts";
import { KeyGuard } from "./key-guard.ts";
import { Oddities } from "./oddities.ts";
import { ProviderHealth } from "./provider-health.ts";
import { ReadQueue } from "./read-queue.ts";
import { Requester } from "./requester.ts";
import type { Context, Identity, ReadKind, Resource } from "./resource.ts";
import { type Patterns, Schedule } from "./schedule.ts";
import { forgetSweeps } from "./sweep-log.ts";
import { Sweeper } from "./sweeper.ts";

export const KEY_MISSING =
  "API key is not set, so the mirror is off: set LISTINGSAPI_KEY or provider.key to a Read key";

export interface SyncOptions {
  store: Store;
  world: World;
  log: Logger;
  spawn: Spawn;
  resources: readonly Resource[];
  provider: { url: string; key: string; limits: Limits; share: number; ignore_fields: string[] };
  identity: Identity;
  patterns: Patterns;
  secondLookMs: number;
}

/** Keeps the mirror true: one worker that moves the sweeps on, settles deletions and makes the requests. */
export class Sync {
  readonly resources: readonly Resource[];
  readonly kinds: ReadKind[];
  readonly mirror: Mirror;
  readonly queue: ReadQueue;
  readonly schedule: Schedule;
  readonly sweeper: Sweeper;
  readonly budget: Budget;
  readonly health: ProviderHealth;
  readonly guard: KeyGuard;
  readonly oddities: Oddities;
  readonly secondLookMs: number;

  private readonly context: Context;
  private readonly requester: Requester;
  private readonly worker: Worker;
  private mayHaveMissedEvents = false;

  constructor({ store, world, log, spawn, resources, identity, provider, patterns, secondLookMs }: SyncOptions) {
    const sweeps = resources.flatMap((resource) => resource.sweeps);
    this.resources = resources;
    this.secondLookMs = secondLookMs;
    this.kinds = resources.flatMap(({ reads }) => reads);
    this.mirror = new Mirror(
      store,
      resources.flatMap(({ shapes }) => shapes),
      provider.ignore_fields,
      log,
    );
    this.queue = new ReadQueue(store);
    this.schedule = new Schedule(store, sweeps, patterns);
    this.budget = new Budget(store, provider.limits, provider.share);
    this.health = new ProviderHealth(store, log);
    this.oddities = new Oddities(store, log);
    const { mirror, queue, budget, oddities, health } = this;
    this.context = { store, mirror, queue, budget, oddities, log, sweeps, secondLookMs };
    this.guard = new KeyGuard(this.context, identity, health, provider.key);
    const byName = new Map(this.kinds.map((kind) => [kind.name, kind]));
    this.sweeper = new Sweeper(this.context, byName, this.schedule);
    this.requester = new Requester(this.context, { world, provider, guard: this.guard, health });
    this.worker = spawn("sync", (stopping) => this.step(stopping));
    store.committed.on("reads", () => this.worker.wake());
  }

  catchUp(): void {
    this.mayHaveMissedEvents = true;
    this.worker.wake();
  }

  /** Until when the provider has us make no request, or null if it does not. */
  pausedUntil(): number | null {
    const untilMs = Math.max(this.budget.pausedUntil, this.health.readyAt);
    return untilMs > this.context.store.now() ? untilMs : null;
  }

  /** Ends every pause, and gives the failing reads a fresh start. Returns how many. Needs a transaction. */
  retryReads(): number {
    this.budget.resume();
    this.health.resume();
    if (this.guard.isOtherAccount) this.guard.tryKey();
    return this.queue.retryFailed();
  }

  /** Lets the held deletions through, or gives the mirror over to a new account. Returns how many records will go. */
  allowDeletions(): number {
    const { store } = this.context;
    if (!this.guard.isOtherAccount) return allowHeldDeletions(store);
    this.guard.trust();
    this.queue.dropAll();
    clearBaselines(store);
    forgetSweeps(store);
    store.announce("reads");
    return allowDeletingAll(store, this.mirror.shapes);
  }

  private async step(stopping: AbortSignal): Promise<number> {
    const { store, log } = this.context;
    if (this.mayHaveMissedEvents) store.write(() => this.schedule.catchUp());
    this.mayHaveMissedEvents = false;
    const sweepDueInMs = this.sweeper.advance();
    if (sweepDueInMs === 0 || settleAbsences(this.mirror, log)) return 0;
    const requestDueInMs = await this.requester.serve(this.guard.allowed(this.kinds), stopping);
    return Math.min(sweepDueInMs, requestDueInMs, this.guard.restMs());
  }
}
