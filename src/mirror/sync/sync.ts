import type { WorkerTools } from "../../db/store.ts";
import type { Worker } from "../../lib/worker.ts";
import type { Limits } from "../../provider/client.ts";
import { allowDeletingAll, allowHeldDeletions } from "../records/absences.ts";
import { settleAbsences } from "../records/deletions.ts";
import { Mirror } from "../records/mirror.ts";
import { Budget } from "./budget.ts";
import { KeyGuard } from "./key-guard.ts";
import { ProviderHealth } from "./provider-health.ts";
import { ReadQueue } from "./read-queue.ts";
import { Requester } from "./requester.ts";
import type { Identity, ReadContext, ReadKind, Resource } from "./resource.ts";
import { clearBaselines, forgetSweeps } from "./sweep-state.ts";
import { type Patterns, Sweeper, SweepPlanner } from "./sweeper.ts";

export const KEY_MISSING =
  "API key is not set, so the mirror is off: set LISTINGSAPI_KEY or provider.key to a Read key";

interface SyncOptions extends WorkerTools {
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
  readonly planner: SweepPlanner;
  readonly sweeper: Sweeper;
  readonly budget: Budget;
  readonly health: ProviderHealth;
  readonly guard: KeyGuard;

  readonly secondLookMs: number;

  /** Since when `state` has been other than "reading". */
  blockedSinceMs: number | null = null;

  private readonly context: ReadContext;
  private readonly requester: Requester;
  private readonly worker: Worker;
  private mayHaveMissedEvents = false;

  constructor(options: SyncOptions) {
    const { store, world, log, spawn, problems, resources, identity, provider, patterns, secondLookMs } = options;
    const sweeps = resources.flatMap((resource) => resource.sweeps);
    this.resources = resources;
    this.secondLookMs = secondLookMs;
    this.kinds = resources.flatMap(({ reads }) => reads);
    const shapes = resources.flatMap((resource) => resource.shapes);
    this.mirror = new Mirror(store, shapes, provider.ignore_fields, log);
    this.queue = new ReadQueue(store);
    this.planner = new SweepPlanner(store, sweeps, patterns);
    this.budget = new Budget(store, provider.limits, provider.share);
    this.health = new ProviderHealth(store, log);

    const { mirror, queue, budget, health } = this;
    this.context = { store, mirror, queue, budget, problems, log, sweeps, secondLookMs };
    this.guard = new KeyGuard(this.context, identity, health, provider.key);
    const byName = new Map(this.kinds.map((kind) => [kind.name, kind]));
    this.sweeper = new Sweeper(this.context, byName, this.planner);
    this.requester = new Requester(this.context, { world, provider, guard: this.guard, health });
    this.worker = spawn("sync", (stopping) => this.step(stopping));
    store.committed.on("reads", () => this.worker.wake());
  }

  get state(): "reading" | "rate_limited" | "outage" | "key_refused" | "other_account" {
    if (this.guard.isOtherAccount) return "other_account";
    if (this.health.isKeyRefused) return "key_refused";
    if (this.health.outage) return "outage";
    return this.budget.pausedUntil > this.context.store.now() ? "rate_limited" : "reading";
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
    if (this.mayHaveMissedEvents) store.write(() => this.planner.catchUp());
    this.mayHaveMissedEvents = false;
    const sweepDueInMs = this.sweeper.advance();
    if (sweepDueInMs === 0 || settleAbsences(this.mirror, log)) return 0;
    const requestDueInMs = await this.requester.serve(this.guard.allowed(this.kinds), stopping);
    this.blockedSinceMs = this.state === "reading" ? null : (this.blockedSinceMs ?? store.now());
    return Math.min(sweepDueInMs, requestDueInMs, this.guard.restMs());
  }
}
