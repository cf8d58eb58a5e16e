import { settleAbsences } from "../mirror/deletions.ts";
import { Mirror } from "../mirror/mirror.ts";
import type { Limits } from "../provider/plans.ts";
import type { Store } from "../store/store.ts";
import type { Logger } from "../support/log.ts";
import type { World } from "../support/outbound.ts";
import type { Spawn, Worker } from "../support/worker.ts";
import { Budget } from "./budget.ts";
import { ProviderHealth } from "./provider-health.ts";
import { ReadQueue } from "./read-queue.ts";
import { Requester } from "./requester.ts";
import type { Context, ReadKind, Resource } from "./resource.ts";
import { type Patterns, Schedule } from "./schedule.ts";
import { Sweeper } from "./sweeper.ts";

export const KEY_MISSING =
  "API key is not set, so the mirror is off: set LISTINGSAPI_KEY or provider.key to a Read key";

export interface SyncOptions {
  store: Store;
  world: World;
  log: Logger;
  spawn: Spawn;
  resources: readonly Resource[];
  provider: { url: string; key: string; limits: Limits; share: number };
  patterns: Patterns;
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

  private readonly context: Context;
  private readonly requester: Requester;
  private readonly worker: Worker;
  private mayHaveMissedEvents = false;

  constructor({ store, world, log, spawn, resources, provider, patterns }: SyncOptions) {
    const sweeps = resources.flatMap((resource) => resource.sweeps);
    this.resources = resources;
    this.kinds = resources.flatMap(({ reads }) => reads);
    this.mirror = new Mirror(
      store,
      resources.flatMap(({ shapes }) => shapes),
      log,
    );
    this.queue = new ReadQueue(store);
    this.schedule = new Schedule(store, sweeps, patterns);
    this.budget = new Budget(store, provider.limits, provider.share);
    this.health = new ProviderHealth(store, log);
    this.context = { store, mirror: this.mirror, queue: this.queue, log, sweeps };
    const byName = new Map(this.kinds.map((kind) => [kind.name, kind]));
    this.sweeper = new Sweeper(this.context, byName, this.schedule, this.budget);
    this.requester = new Requester(this.context, { world, provider, budget: this.budget, health: this.health });
    this.worker = spawn("sync", (stopping) => this.step(stopping));
    store.committed.on("reads", () => this.worker.wake());
  }

  catchUp(): void {
    this.mayHaveMissedEvents = true;
    this.worker.wake();
  }

  private async step(stopping: AbortSignal): Promise<number> {
    const { store, log } = this.context;
    if (this.mayHaveMissedEvents) store.write(() => this.schedule.catchUp());
    this.mayHaveMissedEvents = false;
    const sweepDueInMs = this.sweeper.advance();
    if (sweepDueInMs === 0 || settleAbsences(this.mirror, log)) return 0;
    return Math.min(sweepDueInMs, await this.requester.serve(this.kinds, stopping));
  }
}
