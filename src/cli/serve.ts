import { setFlagsFromString } from "node:v8";
import type { Command } from "commander";
import { readSettings } from "../config/settings-file.ts";
import { systemClock } from "../lib/clock.ts";
import { messageOf } from "../lib/errors.ts";
import { complain, standardOutput } from "../lib/log.ts";
import { printable } from "../lib/text.ts";
import { Receiver } from "../service/receiver.ts";
import { launchThread } from "../service/supervisor.ts";
import { inheritedSocket, keepSystemdInformed, tellSystemdOfFailure } from "../service/systemd.ts";
import { define, onRun, type Shared, settingsPath } from "./command.ts";
import { nameOfInstance } from "./install/layout.ts";

/**
 * V8 grows its young heap under load in proportion to the machine's memory, by over 100 MB on a large one. The old heap
 * is left alone: squeezing it slows answers during a flood, and a hard limit could kill the receiver.
 */
const KEEP_YOUNG_HEAP_SMALL = "--semi-space-growth-factor=1";

async function serve(options: Shared): Promise<void> {
  setFlagsFromString(KEEP_YOUNG_HEAP_SMALL);
  const path = settingsPath(options, { isOptional: true });
  const output = standardOutput(options.json);
  const receiver = new Receiver({
    readSettings: () => readSettings(path, process.env),
    launch: launchThread(systemClock),
    clock: systemClock,
    output,
    socket: inheritedSocket(),
    installedAs: nameOfInstance(path),
  });

  for (const signal of ["SIGTERM", "SIGINT"]) {
    process.on(signal, async () => {
      const hasEnded = await receiver.stop();
      receiver.log.info({ signal }, "stopped");
      const isFlushed = await output.flushed();
      // An ordinary exit waits for every thread, even one that is stuck in SQLite or on a stopped terminal.
      if (!hasEnded || !isFlushed) process.kill(process.pid, "SIGKILL");
      process.exit();
    });
  }
  // A refusal has been logged already.
  process.on("SIGHUP", () => receiver.reload().catch(() => {}));
  process.on("uncaughtExceptionMonitor", (error) => complain(`listingsd: crashed: ${printable(messageOf(error))}`));
  await receiver.start();
  await keepSystemdInformed(receiver, systemClock);
}

export function addServe(program: Command): void {
  onRun(define(program, "serve", "Run the service.", "serve --config listingsd.toml"), (options) =>
    serve(options).catch(async (error) => {
      await tellSystemdOfFailure(error);
      throw error;
    }),
  );
}
