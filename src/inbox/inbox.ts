import { type Clock, SECOND } from "../lib/clock.ts";
import { messageOf } from "../lib/errors.ts";
import type { Logger } from "../lib/log.ts";
import { IDLE, Worker } from "../lib/worker.ts";
import { type Problem, problem } from "../problems/problems.ts";
import type { Arrival, InboxFile } from "./inbox-file.ts";

/** A commit waits for more events to join it for this long, or for as long as the last commit took. */
const GATHER_MS = 2;
const PROBE_EVERY_MS = SECOND;

interface InboxOptions {
  file: InboxFile;
  clock: Clock;
  log: Logger;
  /** Called after each commit. The answers wait for the promise, if it returns one. */
  onStored(count: number): Promise<void> | undefined;
  /** Storage works again after events were refused. */
  onRecovered(): void;
}

/** Makes events durable. Those that arrive together share one commit. */
export class Inbox {
  /** Why the last events could not be stored, or null while all is well. */
  fault: string | null = null;
  /** Since the start. */
  readonly counts = { acknowledged: 0, lost: 0 };
  readonly prober: Worker;

  private waiting: (Arrival & { settle(isStored: boolean): void })[] = [];
  private lastCommitMs = 0;

  constructor(private readonly options: InboxOptions) {
    this.prober = new Worker("storage probe", () => this.probe(), options.clock, options.log);
  }

  /** Calls `settle` with true once the event is synced to disk, or with false if it cannot be. */
  accept(bytes: Buffer, settle: (isStored: boolean) => void): void {
    const isFirst = this.waiting.push({ bytes, receivedAt: this.options.clock.now(), settle }) === 1;
    if (isFirst) this.commitAfterLull(0, performance.now() + Math.max(GATHER_MS, this.lastCommitMs));
  }

  *problems(): Generator<Problem> {
    if (this.fault) yield problem("cannot_store", this.fault);
  }

  /** Node accepts one connection in each turn of its loop, so a burst on new connections needs several turns to gather. */
  private commitAfterLull(seen: number, deadline: number): void {
    setImmediate(() => {
      const isStillArriving = this.waiting.length > seen && performance.now() < deadline;
      if (isStillArriving) this.commitAfterLull(this.waiting.length, deadline);
      else void this.commit();
    });
  }

  private async commit(): Promise<void> {
    const batch = this.waiting;
    this.waiting = [];
    const startedAt = performance.now();
    const isStored = this.store(batch);
    this.lastCommitMs = performance.now() - startedAt;
    this.counts[isStored ? "acknowledged" : "lost"] += batch.length;
    if (isStored) await this.options.onStored(batch.length);
    for (const { settle } of batch) settle(isStored);
  }

  private store(arrivals: Arrival[]): boolean {
    try {
      this.options.file.add(arrivals);
    } catch (error) {
      this.fault = messageOf(error);
      const reason = this.fault;
      this.options.log.error({ reason }, "events cannot be stored and are being lost: free some disk space");
      this.prober.wake(PROBE_EVERY_MS);
      return false;
    }
    this.recover();
    return true;
  }

  private probe(): number {
    if (this.fault === null) return IDLE;
    try {
      this.options.file.probe();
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
