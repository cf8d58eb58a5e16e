import { once } from "node:events";
import { json } from "node:stream/consumers";
import { Worker as NodeThread } from "node:worker_threads";
import { ERRANDS, type ErrandName } from "../errands.ts";
import { toSent } from "../support/calls.ts";
import { type Order, OUT_OF_MEMORY } from "./parent.ts";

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

/** The hidden `errand` command. It reads the arguments from standard input, and prints the result or the error. */
export async function doErrand(name: ErrandName): Promise<void> {
  // systemd and Ctrl-C signal the parent too. Dying before it has heard would pass for a failure of the errand.
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => {});
  const { args, memoryBytes = Number.POSITIVE_INFINITY } = (await json(process.stdin)) as Order;
  const workerData = process.memoryUsage.rss() + memoryBytes;
  const watcher = new NodeThread(DIE_WITH_PARENT + DIE_IF_TOO_LARGE, { eval: true, workerData });
  await once(watcher, "online");
  watcher.unref();
  let answer: object;
  try {
    answer = { result: await Reflect.apply(ERRANDS[name], undefined, args) };
  } catch (error) {
    answer = { error: toSent(error) };
  }
  process.stdout.write(JSON.stringify(answer));
}
