// The loop that every piece of background work runs in.
import { type Cancel, type Clock, DAY, doubling, SECOND } from "./clock.ts";
import { codeOf, isLocked, LOCK_RETRY_MS, messageOf } from "./errors.ts";
import type { Logger } from "./log.ts";

/** Does one batch of work, and returns how many milliseconds to rest: 0 for more at once, `IDLE` for until woken. */
export type WorkerStep = (stopping: AbortSignal) => number | Promise<number>;
export const IDLE = Number.POSITIVE_INFINITY;

/** A worker whose steps keep throwing. */
export interface Stall {
  name: string;
  message: string;
  code: string;
  forMs: number;
}

const LONGEST_RETRY_MS = 30 * SECOND;

/** Runs one step at a time, giving way to other work between steps. A step that throws is tried again. */
export class Worker {
  /** Why the last step threw, or null if it did not. */
  private failure: { error: unknown; times: number; since: number } | null = null;

  private readonly stopping = new AbortController();
  private running: Promise<void> | null = null;
  private wakeAt = IDLE;
  private cancelTimer: Cancel = () => {};

  constructor(
    readonly name: string,
    private readonly step: WorkerStep,
    private readonly clock: Clock,
    private readonly log: Logger,
    private readonly onFailure: (error: unknown) => void = () => {},
  ) {}

  /** Has a step run within `delayMs`, unless the worker is backing off after a failure. */
  wake(delayMs = 0): void {
    if (this.running || !this.failure) this.schedule(delayMs);
  }

  /** Like `wake`, with no timer in between. Resolves when the step that is then running has ended. */
  async runNow(): Promise<void> {
    if (this.running || this.failure) this.wake();
    else this.start();
    await this.running;
  }

  /** One entry if its steps keep throwing, else none. */
  stalls(): Stall[] {
    if (!this.failure) return [];
    const { error, since } = this.failure;
    return [{ name: this.name, message: messageOf(error), code: codeOf(error), forMs: this.clock.monotonic() - since }];
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    this.cancelTimer();
    await this.running;
  }

  private schedule(delayMs: number): void {
    const now = this.clock.monotonic();
    const at = now + delayMs;
    if (at >= this.wakeAt || this.stopping.signal.aborted) return;
    this.wakeAt = at;
    if (this.running) return;
    this.cancelTimer();
    // Node fires a timer of over 24 days at once.
    this.cancelTimer = this.clock.after(Math.min(Math.ceil(at - now), DAY), () => this.start());
  }

  private start(): void {
    this.cancelTimer();
    this.wakeAt = IDLE;
    this.running = this.run();
  }

  private async run(): Promise<void> {
    const { signal } = this.stopping;
    let restMs: number;
    try {
      const wantedMs = await Promise.resolve().then(() => (signal.aborted ? IDLE : this.step(signal)));
      restMs = Math.min(wantedMs, this.wakeAt - this.clock.monotonic());
      this.failure = null;
    } catch (error) {
      restMs = signal.aborted ? IDLE : this.backOff(error);
    }
    this.running = null;
    this.wakeAt = IDLE;
    this.schedule(restMs);
  }

  private backOff(error: unknown): number {
    const times = (this.failure?.times ?? 0) + 1;
    this.failure = { error, times, since: this.failure?.since ?? this.clock.monotonic() };
    this.onFailure(error);
    if (isLocked(error)) {
      this.log.warn("another program holds the database's write lock: work resumes when it lets go");
      return LOCK_RETRY_MS;
    }
    // A stack helps with a bug, and only clutters a full disk.
    const detail = codeOf(error).startsWith("SQLITE_") ? { reason: messageOf(error) } : { err: error };
    this.log.error(detail, `the ${this.name} worker failed and will be restarted`);
    return doubling(times, LONGEST_RETRY_MS);
  }
}

/** Starts a worker, with its first step due at once. */
export type Spawn = (name: string, step: WorkerStep) => Worker;

const SLICE_MS = 200;

/** For a step whose work can be of any size. The function that it returns says whether the step may go on. */
export function startSlice(clock: Clock): () => boolean {
  const endMs = clock.monotonic() + SLICE_MS;
  return () => clock.monotonic() < endMs;
}
