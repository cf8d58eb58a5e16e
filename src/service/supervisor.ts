// Starts the workers' thread, watches it, and replaces it when it dies, gets stuck or has new settings.

import { join } from "node:path";
import { Worker as NodeThread } from "node:worker_threads";
import { DamageNote } from "../db/damage-note.ts";
import type { InboxMarker } from "../db/files.ts";
import { type Cancel, type Clock, DAY, doubling, MINUTE, SECOND, systemClock, within } from "../lib/clock.ts";
import { codeOf, isDamage, isLocked, messageOf, OperatorError } from "../lib/errors.ts";
import type { Logger } from "../lib/log.ts";
import { connect, Pulse } from "../lib/threads.ts";
import { type Problem, problem, warning } from "../problems/problems.ts";
import type { Launch, MainThread, StartOptions, Thread, Workers } from "./protocol.ts";

const LONGEST_BACKOFF_MS = MINUTE;
/** A thread that lasts this long has recovered, and the backoff starts over. */
const STEADY_AFTER_MS = MINUTE;
const HICCUP_MS = 10 * SECOND;
const END_WAIT_MS = 4 * SECOND;
/** How long a stop or a reload waits for a message to a person, who would otherwise get it twice. The unit allows 30 s. */
const READER_GRACE_MS = 20 * SECOND;

interface SupervisorOptions {
  launch: Launch;
  mainThread: MainThread;
  clock: Clock;
  log: Logger;
  /** What a thread that starts now should be told. */
  startOptions(): StartOptions;
  onUp(thread: Thread, marker: InboxMarker | null): void;
  onDown(): void;
  /** After each attempt to end a thread: the task that keeps it from ending, or null. */
  onEnding(stuckIn: string | null): void;
}

/** Keeps one workers' thread running. Two never run at once, as they would both send the same deliveries. */
export class Supervisor {
  /** The thread that is starting or running. */
  thread: Thread | null = null;
  isUp = false;
  /** Why the last thread was lost or could not start. Null once another is up. */
  fault: unknown = null;
  /** The last time that a thread was lost after it had started, and how many have been since one was steady. */
  crash: { reason: string; atMs: number; inARow: number } | null = null;
  /** False while a thread that was told to end has long failed to. */
  canEndThread = true;
  /** Resolves once no start or replacement is under way. */
  settled: Promise<unknown> = Promise.resolve();

  private ended: Promise<void> = Promise.resolve();
  private ending: Thread | null = null;
  private hasEnded = true;
  private failures = 0;
  private upSinceMs = 0;
  private faultSinceMs = 0;
  private cancelRetry: Cancel = () => {};
  private isStopping = false;

  constructor(private readonly options: SupervisorOptions) {}

  /**
   * The fault, once it has lasted a while. A newer one is not reported, as the next thread may start without trouble.
   */
  get lastingFault(): unknown {
    return this.options.clock.monotonic() - this.faultSinceMs >= HICCUP_MS ? this.fault : null;
  }

  /** For workers that are running again after a crash. */
  *problems(): Generator<Problem> {
    if (!this.crash) return;
    const { reason, atMs, inARow } = this.crash;
    const agoMs = this.options.clock.monotonic() - atMs;
    // The next thread may wait a minute to start, and must then run for a minute to count as steady.
    if (inARow > 1 && agoMs < 2 * STEADY_AFTER_MS) yield problem("workers_down", { reason, crashesInARow: inARow });
    else if (agoMs < DAY) yield warning("workers_replaced", agoMs, reason);
  }

  /** Resolves when the thread is up, or has failed to start and will be tried again. */
  start(): Promise<void> {
    return this.inTurn(async () => {
      if (!this.thread && this.hasEnded && !this.isStopping) await this.run(this.launch());
    });
  }

  /**
   * Has a new thread check the options, and only then calls `adopt` and puts that thread in the old one's place. If it
   * throws, `adopt` has not been called. If the old thread is slow to end, another starts once it has.
   */
  replace(startOptions: StartOptions, adopt: () => void): Promise<void> {
    return this.inTurn(async () => {
      const next = this.launch();
      try {
        await next.workers.check(startOptions);
        await this.end();
        if (this.isStopping) throw new OperatorError("the service is stopping: it takes the settings when it starts");
      } catch (error) {
        void next.end();
        throw error;
      }
      adopt();
      this.failures = 0;
      this.crash = null;
      if (this.hasEnded) await this.run(next);
      else void next.end();
    });
  }

  /** Resolves to false if the thread could not be ended. */
  stop(): Promise<boolean> {
    this.isStopping = true;
    return this.end();
  }

  /** Ends the thread if it is the current one, and starts another after a while. */
  lose(thread: Thread | null, error: unknown): void {
    if (!thread || thread !== this.thread) return;
    const { clock, log } = this.options;
    const now = clock.monotonic();
    const wasSteady = this.isUp && now - this.upSinceMs >= STEADY_AFTER_MS;
    if (this.isUp)
      this.crash = { reason: messageOf(error), atMs: now, inARow: wasSteady ? 1 : (this.crash?.inARow ?? 0) + 1 };
    this.failures = wasSteady ? 1 : this.failures + 1;
    if (this.fault === null) this.faultSinceMs = now;
    this.fault = error;
    log.error(`the workers are down, and webhooks are being kept for them: ${messageOf(error)}`);
    void this.end();
  }

  /** For a thread that asks to be replaced, which is no crash. */
  renew(reason: Error): void {
    const { crash } = this;
    this.lose(this.thread, reason);
    this.crash = crash;
  }

  private inTurn(work: () => Promise<void>): Promise<void> {
    const turn = this.settled.then(work);
    this.settled = turn.catch(() => {});
    return turn;
  }

  private launch(): Thread {
    const thread: Thread = this.options.launch(this.options.mainThread, (error) => this.lose(thread, error));
    return thread;
  }

  private async run(thread: Thread): Promise<void> {
    this.cancelRetry();
    this.thread = thread;
    try {
      const marker = await thread.workers.start(this.options.startOptions());
      if (thread !== this.thread) return;
      this.options.onUp(thread, marker);
      if (this.fault !== null) this.options.log.info("the workers are running again");
      this.isUp = true;
      this.upSinceMs = this.options.clock.monotonic();
      this.fault = null;
    } catch (error) {
      this.lose(thread, error);
    }
  }

  /** Ends the current thread, and sets the time for the next. Resolves to false if it is still there after a wait. */
  private async end(): Promise<boolean> {
    const { thread } = this;
    const { clock, onDown } = this.options;
    this.cancelRetry();
    if (thread) {
      this.thread = null;
      this.ending = thread;
      this.isUp = this.hasEnded = false;
      onDown();
      this.ended = thread.end().then(() => {
        this.hasEnded = this.canEndThread = true;
        if (this.isStopping) return;
        this.cancelRetry = clock.after(doubling(this.failures, LONGEST_BACKOFF_MS), () => void this.start());
      });
    }
    await within(clock, END_WAIT_MS, this.ended);
    if (this.ending?.isFinishing?.()) await within(clock, READER_GRACE_MS, this.ended);
    this.canEndThread = this.hasEnded;
    if (thread) this.options.onEnding(this.hasEnded ? null : thread.pulse.task);
    return this.hasEnded;
  }
}

/** Why the workers are not doing their work, as the one problem that fits it best. */
export function workersDown(error: unknown, backlog: number, canBeEnded: boolean, database: string): Problem {
  const reason = messageOf(error);
  if (isDamage(error)) return new DamageNote(database).problem() ?? problem("database_damaged", reason, null);
  if (isLocked(error)) return problem("database_locked", backlog);
  if (!canBeEnded) return problem("workers_down", { reason, backlog, cause: "stuck" });
  return problem("workers_down", { reason, backlog, cause: codeOf(error) === "SETTINGS" ? "settings" : "passing" });
}

/** Defined only in the binary, where the thread has a bundle of its own beside this one. */
declare const BUNDLED_THREAD: string | undefined;
const ENTRY = join(import.meta.dirname, typeof BUNDLED_THREAD === "string" ? BUNDLED_THREAD : "../../bin/thread.js");
/** With a heap limit of its own, a leak or a huge answer ends only the thread, and not the whole process. */
const HEAP_MB = { maxOldGenerationSizeMb: 384, maxYoungGenerationSizeMb: 12 };
const STUCK_AFTER_SECONDS = 30;
/** A thread cannot beat until its code has loaded, which on a busy machine takes longer than any one task. */
const LOADING_SECONDS = 300;
const STOP_GRACE_MS = 3 * SECOND;

/** Runs the workers on a thread of their own, and watches its pulse. */
export function launchThread(clock: Clock, entry = ENTRY): Launch {
  return (mainThread, onLost) => {
    const pulse = new Pulse();
    const thread = new NodeThread(entry, { workerData: pulse.memory, resourceLimits: HEAP_MB });
    const { remote: workers, hangUp } = connect<Workers>(thread, mainThread);
    let cancelWatch: Cancel = () => {};

    function lose(reason: string): void {
      const error = new OperatorError(reason);
      cancelWatch();
      onLost(error);
      hangUp(error);
    }

    /**
     * Silence is counted in timer ticks and not by the clock, so that a suspended machine does not look like a stuck
     * thread.
     */
    function watch(beats: number, silentSeconds: number): void {
      if (silentSeconds >= (beats === 0 ? LOADING_SECONDS : STUCK_AFTER_SECONDS)) {
        lose(pulse.task ? `it is stuck in ${pulse.task}` : `it did nothing else for ${silentSeconds} seconds`);
        return;
      }
      cancelWatch = clock.after(SECOND, () =>
        watch(pulse.beats, pulse.beats === beats && !pulse.isTaskLong ? silentSeconds + 1 : 0),
      );
    }
    watch(0, 0);

    thread.on("error", (error) =>
      lose(codeOf(error) === "ERR_WORKER_OUT_OF_MEMORY" ? "it ran out of memory" : `it crashed: ${messageOf(error)}`),
    );
    thread.on("exit", (code) => lose(`it exited with code ${code}`));

    let isFinishing = false;
    async function end(): Promise<void> {
      cancelWatch();
      const stopped = workers.stop(READER_GRACE_MS).catch(() => {});
      // A stuck thread does not answer, and so gets no more time.
      workers.isTelling().then(
        (isTelling) => {
          isFinishing = isTelling;
        },
        () => {},
      );
      await within(systemClock, STOP_GRACE_MS, stopped);
      if (isFinishing) await within(systemClock, READER_GRACE_MS, stopped);
      hangUp(new OperatorError("the workers' thread has been stopped"));
      await thread.terminate();
    }
    return { workers, pulse, end, isFinishing: () => isFinishing };
  };
}
