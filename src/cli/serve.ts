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
import { nameOrPathOf } from "./install/layout.ts";
import { keepMemorySmall } from "./small-memory.ts";

async function serve(options: Shared): Promise<void> {
  keepMemorySmall();
  const path = settingsPath(options, { isOptional: true });
  const output = await standardOutput(options.json);
  const receiver = new Receiver({
    readSettings: () => readSettings(path, process.env),
    launch: launchThread(systemClock),
    clock: systemClock,
    output,
    socket: inheritedSocket(),
    installedAs: nameOrPathOf(path),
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
