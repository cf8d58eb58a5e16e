// Runs a job in a child process. A thread that is inside SQLite cannot be ended, but a process can.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { json, text } from "node:stream/consumers";
import { Worker as NodeThread } from "node:worker_threads";
import { systemClock } from "./clock.ts";
import { OperatorError } from "./errors.ts";
import { duration, fileSize, shorten } from "./text.ts";
import { fromSent, toSent } from "./threads.ts";

export interface JobLimits {
  limitMs: number;
  /** How much its process may grow. */
  memoryBytes?: number;
  signal?: AbortSignal | undefined;
}

/** A function that takes and returns only what JSON can hold, and opens for itself whatever it needs. */
type Job = (...args: never[]) => unknown;

/**
 * Rejects with the job's own error, or with one whose code is `JOB_TIMEOUT`, `JOB_MEMORY`, `JOB_ABORTED` or `JOB_DIED`.
 * By then the job is no longer running. The child finds the function by its name, in the list that `doJob` is given.
 */
export type RunJob = <Work extends Job>(
  job: Work,
  args: Parameters<Work>,
  limits: JobLimits,
) => Promise<Awaited<ReturnType<Work>>>;

/** Defined only in the binary, which is its own script. */
declare const BUNDLED_THREAD: string | undefined;
const SCRIPT = typeof BUNDLED_THREAD === "string" ? [] : [join(import.meta.dirname, "../../bin/listingsd.js")];

/** What the child reads from its standard input. */
interface JobRequest {
  args: unknown[];
  memoryBytes: number | undefined;
}

/** What a child writes to standard error just before it kills itself for using too much memory. */
const OUT_OF_MEMORY = "job: over the limit on memory";

function failure(code: string, message: string): OperatorError {
  return Object.assign(new OperatorError(message), { code });
}

/** Runs the job in a child process of our own executable. */
export const runInChild: RunJob = async (job, args, { limitMs, memoryBytes, signal }) => {
  const aborted = failure("JOB_ABORTED", "it was stopped");
  if (signal?.aborted) throw aborted;
  const child = spawn(process.execPath, [...SCRIPT, "job", job.name], {
    // Unless PKG_EXECPATH is set already, the binary takes its child's first argument for a script.
    env: { ...process.env, PKG_EXECPATH: "" },
    // Nothing is written to the fourth pipe. It closes when this process is gone, and the child then ends itself.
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
    end(failure("JOB_TIMEOUT", `it was stopped at the limit of ${duration(limitMs)}`)),
  );

  try {
    // A child that dies before it has read this is reported below.
    child.stdin.on("error", () => {}).end(JSON.stringify({ args, memoryBytes } satisfies JobRequest));
    const [[exitCode, killedBy], output, complaint] = await Promise.all([
      once(child, "close"),
      text(child.stdout),
      text(child.stderr),
    ]);
    if (memoryBytes && complaint.includes(OUT_OF_MEMORY))
      throw failure("JOB_MEMORY", `it was stopped at the limit of ${fileSize(memoryBytes)} of memory`);
    if (exitCode !== 0) {
      const how = killedBy ? `was ended by ${killedBy}` : `exited with code ${exitCode}`;
      throw endedBy ?? failure("JOB_DIED", `its process ${how} ${shorten(complaint.trim(), 300)}`.trim());
    }
    const { result, error } = JSON.parse(output);
    if (error) throw fromSent(error);
    return result;
  } finally {
    cancelLimit();
    signal?.removeEventListener("abort", abort);
  }
};

/**
 * Descriptor 3 closes when the process or thread that started this one is gone, however it went. It is watched from a
 * second thread, because the first may never come back from SQLite.
 */
const DIE_WITH_PARENT = `
  new (require("node:net").Socket)({ fd: 3 })
    .on("error", () => {})
    .on("close", () => process.kill(process.pid, "SIGKILL"))
    .resume();`;

/** The driver's SQLite is built without a limit on its memory, and one expression can ask for gigabytes. */
const DIE_IF_TOO_LARGE = `
  setInterval(() => {
    if (process.memoryUsage.rss() < require("node:worker_threads").workerData) return;
    require("node:fs").writeSync(2, "${OUT_OF_MEMORY}");
    process.kill(process.pid, "SIGKILL");
  }, 20);`;

/** The hidden `job` command. It reads the arguments from standard input, and prints the result or the error. */
export async function doJob(jobs: Job[], name: string): Promise<void> {
  // systemd and Ctrl-C signal the parent too. If the child died before the parent had handled its signal, the parent
  // would report a failed job.
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => {});
  const { args, memoryBytes = Number.POSITIVE_INFINITY } = (await json(process.stdin)) as JobRequest;
  const workerData = process.memoryUsage.rss() + memoryBytes;
  const watcher = new NodeThread(DIE_WITH_PARENT + DIE_IF_TOO_LARGE, { eval: true, workerData });
  await once(watcher, "online");
  watcher.unref();
  let answer: object;
  try {
    answer = { result: await Reflect.apply(jobs.find((job) => job.name === name) as Job, undefined, args) };
  } catch (error) {
    answer = { error: toSent(error) };
  }
  process.stdout.write(JSON.stringify(answer));
}
