// Runs a job in a child process. A thread that is inside SQLite cannot be ended, but a process can.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import type { Readable, Writable } from "node:stream";
import { json, text } from "node:stream/consumers";
import { Worker as NodeThread } from "node:worker_threads";
import { SECOND } from "./clock.ts";
import { OperatorError } from "./errors.ts";
import { removeAbandoned } from "./replace-file.ts";
import { floorIn, freeBytesIn, noRoom, RESERVE_BYTES } from "./room.ts";
import { duration, fileSize, shorten } from "./text.ts";
import { fromSent, toSent } from "./threads.ts";

export interface JobLimits {
  limitMs: number;
  /** How much its process may grow. */
  memoryBytes?: number;
  /** The folder of the database. The job is stopped before it takes the receiver's room there. */
  writesIn?: string | undefined;
  /** The file that it replaces. If it is stopped for room, what it had built of the new one is removed. */
  replaces?: string;
  /** It writes to our standard output, for as long as that takes. `limitMs` then bounds each stretch of synchronous work. */
  prints?: boolean;
  signal?: AbortSignal | undefined;
}

/** A function that takes and returns only what JSON can hold, and opens for itself whatever it needs. */
type Job = (...args: never[]) => unknown;

/**
 * Rejects with the job's own error, or with one whose code is `JOB_TIMEOUT`, `JOB_MEMORY`, `JOB_ROOM`, `JOB_ABORTED` or `JOB_DIED`.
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
interface JobRequest extends Omit<JobLimits, "limitMs" | "signal" | "replaces"> {
  args: unknown[];
}

/** The child's descriptors. The lifeline closes when the process or thread that started it is gone, however it went. */
const [LIFELINE, ANSWER] = [3, 4];

/** What a child writes to standard error just before it kills itself. */
const OUT_OF_MEMORY = "job: over the limit on memory";
const OUT_OF_ROOM = "job: too little room left";

function failure(code: string, message: string): OperatorError {
  return Object.assign(new OperatorError(message), { code });
}

/** Runs the job in a child process of our own executable. */
export const runInChild: RunJob = async (job, args, { limitMs, signal, replaces, ...limits }) => {
  const { memoryBytes, writesIn, prints } = limits;
  const aborted = failure("JOB_ABORTED", "it was stopped");
  if (signal?.aborted) throw aborted;
  const freeAtStart = writesIn ? freeBytesIn(writesIn) : 0;
  const child = spawn(process.execPath, [...SCRIPT, "job", job.name], {
    // Unless PKG_EXECPATH is set already, the binary takes its child's first argument for a script.
    // SQLite would put a large sort in /tmp, which on a Pi is memory.
    env: { ...process.env, PKG_EXECPATH: "", ...(writesIn && { SQLITE_TMPDIR: writesIn }) },
    stdio: ["pipe", prints ? "inherit" : "ignore", "pipe", "pipe", "pipe"],
  });
  const [input, , complaints, lifeline, answer] = child.stdio as unknown as [
    Writable,
    null,
    Readable,
    Readable,
    Readable,
  ];
  let endedBy: Error | undefined;
  function end(reason: Error): void {
    endedBy ??= reason;
    child.kill("SIGKILL");
  }
  const abort = (): void => end(aborted);
  signal?.addEventListener("abort", abort);
  // Counted in ticks, so that time spent suspended, as by Ctrl-Z, is left out.
  let spentMs = 0;
  const ticker = setInterval(() => {
    spentMs += SECOND;
    if (spentMs >= limitMs) end(failure("JOB_TIMEOUT", `it was stopped at the limit of ${duration(limitMs)}`));
  }, SECOND);
  lifeline.on("data", () => {
    spentMs = 0;
  });

  try {
    // A child that dies before it has read this is reported below.
    input.on("error", () => {}).end(JSON.stringify({ args, ...limits } satisfies JobRequest));
    const [[exitCode, killedBy], output, complaint] = await Promise.all([
      once(child, "close"),
      text(answer),
      text(complaints),
    ]);
    if (memoryBytes && complaint.includes(OUT_OF_MEMORY))
      throw failure("JOB_MEMORY", `it was stopped at the limit of ${fileSize(memoryBytes)} of memory`);
    if (writesIn && complaint.includes(OUT_OF_ROOM)) {
      // This is a job too, as the file may be on a drive that hangs.
      if (replaces) await runInChild(removeAbandoned, [replaces], { limitMs, signal });
      // The job's estimate, if it made one, fitted in the room that there was at the start.
      throw noRoom(writesIn, Math.max(freeAtStart - freeBytesIn(writesIn), RESERVE_BYTES));
    }
    if (exitCode !== 0) {
      const how = killedBy ? `was ended by ${killedBy}` : `exited with code ${exitCode}`;
      throw endedBy ?? failure("JOB_DIED", `its process ${how} ${shorten(complaint.trim(), 300)}`.trim());
    }
    const { result, error } = JSON.parse(output);
    if (error) throw fromSent(error);
    return result;
  } finally {
    clearInterval(ticker);
    signal?.removeEventListener("abort", abort);
  }
};

/**
 * Runs on a second thread, because the first may never come back from SQLite. The driver's SQLite is built without a
 * limit on its memory, and one expression can ask for gigabytes.
 */
const WATCHER = `
  const fs = require("node:fs");
  const { mostMemory, writesIn, floor } = require("node:worker_threads").workerData;
  function die(reason) {
    if (reason) fs.writeSync(2, reason);
    process.kill(process.pid, "SIGKILL");
  }
  new (require("node:net").Socket)({ fd: ${LIFELINE} }).on("error", () => {}).on("close", () => die()).resume();
  setInterval(() => {
    if (process.memoryUsage.rss() > mostMemory) die("${OUT_OF_MEMORY}");
    const disk = writesIn && fs.statfsSync(writesIn);
    if (disk && disk.bavail * disk.bsize < floor) die("${OUT_OF_ROOM}");
  }, 10);`;

/** The hidden `job` command. It reads the arguments from standard input, and answers with the result or the error. */
export async function doJob(jobs: Job[], name: string): Promise<void> {
  // systemd and Ctrl-C signal the parent too. If the child died before the parent had handled its signal, the parent
  // would report a failed job.
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => {});
  const { args, memoryBytes = Number.POSITIVE_INFINITY, writesIn, prints } = (await json(process.stdin)) as JobRequest;
  const workerData = {
    mostMemory: process.memoryUsage.rss() + memoryBytes,
    writesIn,
    floor: writesIn && floorIn(writesIn),
  };
  const watcher = new NodeThread(WATCHER, { eval: true, workerData });
  await once(watcher, "online");
  watcher.unref();
  if (prints) setInterval(() => writeSync(LIFELINE, "."), SECOND).unref();
  let answer: object;
  try {
    answer = { result: await Reflect.apply(jobs.find((job) => job.name === name) as Job, undefined, args) };
  } catch (error) {
    answer = { error: toSent(error) };
  }
  writeFileSync(ANSWER, JSON.stringify(answer));
}
