import { join } from "node:path";
import { Worker as NodeThread } from "node:worker_threads";
import { type Cancel, type Clock, SECOND, systemClock, within } from "../lib/clock.ts";
import { codeOf, messageOf, OperatorError } from "../lib/errors.ts";
import { connect, Pulse } from "../lib/threads.ts";
import type { Launch, Workers } from "./protocol.ts";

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

    async function end(): Promise<void> {
      cancelWatch();
      const stopped = workers.stop().catch(() => {});
      await within(systemClock, STOP_GRACE_MS, stopped);
      hangUp(new OperatorError("the workers' thread has been stopped"));
      await thread.terminate();
    }
    return { workers, pulse, end };
  };
}
