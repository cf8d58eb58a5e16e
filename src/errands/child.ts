import { json } from "node:stream/consumers";
import { Worker as NodeThread } from "node:worker_threads";
import { ERRANDS, type ErrandName } from "../errands.ts";
import { toSent } from "../support/calls.ts";

/**
 * Descriptor 3 closes when the process or thread that started this one is gone, however it went. It is watched from a
 * second thread, because the first may never come back from SQLite.
 */
const DIE_WITH_PARENT = `
  new (require("node:net").Socket)({ fd: 3 })
    .on("error", () => {})
    .on("close", () => process.kill(process.pid, "SIGKILL"))
    .resume();`;

/** The hidden `errand` command. It reads the arguments from standard input, and prints the result or the error. */
export async function doErrand(name: ErrandName): Promise<void> {
  new NodeThread(DIE_WITH_PARENT, { eval: true }).unref();
  // systemd and Ctrl-C signal the parent too. Dying before it has heard would pass for a failure of the errand.
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => {});
  let answer: object;
  try {
    answer = { result: await Reflect.apply(ERRANDS[name], undefined, (await json(process.stdin)) as unknown[]) };
  } catch (error) {
    answer = { error: toSent(error) };
  }
  process.stdout.write(JSON.stringify(answer));
}
