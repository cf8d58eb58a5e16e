import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { RunErrand } from "../errands.ts";
import { fromSent } from "../support/calls.ts";
import { systemClock } from "../support/clock.ts";
import { OperatorError } from "../support/errors.ts";
import { duration, fileSize, shorten } from "../support/text.ts";

/** Defined only in the binary, which is its own script. */
declare const BUNDLED_THREAD: string | undefined;
const SCRIPT = typeof BUNDLED_THREAD === "string" ? [] : [join(import.meta.dirname, "../../bin/listingsd.js")];

/** What the child reads from its standard input. */
export interface Order {
  args: unknown[];
  memoryBytes: number | undefined;
}

/** The last words of a child that has passed its limit. */
export const OUT_OF_MEMORY = "errand: over the limit on memory";

function failure(code: string, message: string): OperatorError {
  return Object.assign(new OperatorError(message), { code });
}

/** Runs the errand in a child process of our own executable. */
export const runInChild: RunErrand = async (name, args, { limitMs, memoryBytes, signal }) => {
  const aborted = failure("ERRAND_ABORTED", "it was stopped");
  if (signal?.aborted) throw aborted;
  const child = spawn(process.execPath, [...SCRIPT, "errand", name], {
    // Unless PKG_EXECPATH is set already, the binary takes its child's first argument for a script.
    env: { ...process.env, PKG_EXECPATH: "" },
    // Nothing is written to the fourth. The child watches for it to close.
    stdio: ["pipe", "pipe", "pipe", "pipe"],
  });
  let endedBy: Error | undefined;
  function end(reason: Error): void {
    endedBy ??= reason;
    child.kill("SIGKILL");
  }
  const abort = (): void => end(aborted);
  signal?.addEventListener("abort", abort);
  const cancelLimit = systemClock.after(limitMs, () =>
    end(failure("ERRAND_TIMEOUT", `it was stopped at the limit of ${duration(limitMs)}`)),
  );

  try {
    // A child that dies before it has read this is reported below.
    child.stdin.on("error", () => {}).end(JSON.stringify({ args, memoryBytes } satisfies Order));
    const [[exitCode, killedBy], output, complaint] = await Promise.all([
      once(child, "close"),
      text(child.stdout),
      text(child.stderr),
    ]);
    if (memoryBytes && complaint.includes(OUT_OF_MEMORY))
      throw failure("ERRAND_MEMORY", `it was stopped at the limit of ${fileSize(memoryBytes)} of memory`);
    if (exitCode !== 0) {
      const how = killedBy ? `was ended by ${killedBy}` : `exited with code ${exitCode}`;
      throw endedBy ?? failure("ERRAND_DIED", `its process ${how} ${shorten(complaint.trim(), 300)}`.trim());
    }
    const { result, error } = JSON.parse(output);
    if (error) throw fromSent(error);
    return result;
  } finally {
    cancelLimit();
    signal?.removeEventListener("abort", abort);
  }
};
