import { settleAbsences } from "../mirror/deletions.ts";
import { Mirror } from "../mirror/mirror.ts";
import type { Limits } from "../provider/plans.ts";
import type { SweepName } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import { HOUR, SECOND } from "../support/clock.ts";
import type { Logger } from "../support/log.ts";
import type { World } from "../support/outbound.ts";
import type { Spawn, Worker } from "../support/worker.ts";
import { Budget } from "./budget.ts";
import { type Fit, fitOf, frequencies, sizeOfMirror } from "./fit.ts";
import type { Context } from "./job.ts";
import { PRIORITY } from "./priority.ts";
import { ProviderHealth } from "./provider-health.ts";
import { ReadQueue } from "./read-queue.ts";
import { readCandidates } from "./reads/candidates.ts";
import { PER_LOCATION_KINDS } from "./reads/locations.ts";
import { Requester } from "./requester.ts";
import { type Patterns, Schedule } from "./schedule.ts";
import { createSweeps } from "./sweeps/state.ts";
import { Sweeper } from "./sweeps/sweeper.ts";

export const KEY_MISSING =
  "API key is not set, so the mirror is off: set LISTINGSAPI_KEY or provider.key to a Read key";

export interface SyncOptions {
  store: Store;
  world: World;
  log: Logger;
  spawn: Spawn;
  provider: { url: string; key: string; limits: Limits; share: number };
  sweeps: Patterns;
}

/** Keeps the mirror true: one worker that moves the sweeps on, settles deletions and makes the requests. */
export class Sync {
  readonly mirror: Mirror;
  readonly queue: ReadQueue;
  readonly schedule: Schedule;
  readonly budget: Budget;
  readonly health: ProviderHealth;

  private readonly context: Context;
  private readonly sweeper: Sweeper;
  private readonly requester: Requester;
  private readonly worker: Worker;
  private readonly runsPerDay: Record<SweepName, number>;
  private hasSweeps = false;
  private mayHaveMissedEvents = false;
  private nextFitCheckMs = 0;

  constructor({ store, world, log, spawn, provider, sweeps }: SyncOptions) {
    this.mirror = new Mirror(store, log);
    this.queue = new ReadQueue(store);
    this.schedule = new Schedule(store, sweeps);
    this.budget = new Budget(store, provider.limits, provider.share);
    this.health = new ProviderHealth(store, log);
    this.context = { store, mirror: this.mirror, queue: this.queue, log };
    this.sweeper = new Sweeper(this.context, this.schedule, this.budget);
    this.requester = new Requester(this.context, { world, provider, budget: this.budget, health: this.health });
    this.runsPerDay = frequencies(sweeps, world.clock.now());
    this.worker = spawn("sync", (stopping) => this.step(stopping));
    store.committed.on("reads", () => this.worker.wake());
  }

  catchUp(): void {
    this.mayHaveMissedEvents = true;
    this.worker.wake();
  }

  fit(): Fit {
    const { budget } = this;
    const limits = { minute: budget.limit("minute"), hour: budget.limit("hour"), day: budget.limit("day") };
    return fitOf(this.runsPerDay, sizeOfMirror(this.context.store.sqlite), limits);
  }

  /** Reads everything about one location. Needs a transaction. */
  repair(locationId: string): void {
    for (const kind of ["location", ...PER_LOCATION_KINDS, "location_reviews"] as const) {
      this.queue.ask({ kind, key: locationId, priority: PRIORITY.frequent, repairOf: locationId });
    }
  }

  private async step(stopping: AbortSignal): Promise<number> {
    const { store, log } = this.context;
    if (!this.hasSweeps) store.write(() => createSweeps(store));
    this.hasSweeps = true;
    if (this.mayHaveMissedEvents) store.write(() => this.schedule.catchUp());
    this.mayHaveMissedEvents = false;
    // In this order, so that a sweep has named all its suspects before any deletion is weighed.
    const sweepDueInMs = this.sweeper.advance();
    if (sweepDueInMs === 0 || settleAbsences(this.mirror, log)) return 0;
    this.warnUnlessSweepsFit();

    const candidates = [...readCandidates(this.context), ...this.sweeper.candidates()];
    return Math.min(sweepDueInMs, await this.requester.serve(candidates, stopping));
  }

  private warnUnlessSweepsFit(): void {
    const { store, log } = this.context;
    if (store.now() < this.nextFitCheckMs) return;
    const { fits, summary } = this.fit();
    // Soon again while they fit, because the backfill is what shows the account's size.
    this.nextFitCheckMs = store.now() + (fits ? 10 * SECOND : 6 * HOUR);
    if (!fits) log.warn(`the schedules do not fit the budget: ${summary}`);
  }
}
