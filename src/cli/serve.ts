import { setFlagsFromString } from "node:v8";
import type { Command } from "commander";
import { Service } from "../service.ts";
import { createLogger, standardOutput } from "../support/log.ts";
import { configOf, define, onRun, settingsPath, WORLD } from "./command.ts";
import { nameOfInstance } from "./install/layout.ts";

/**
 * V8 grows its young heap under load in proportion to the machine's memory, by over 100 MB on a large one. The old heap
 * is left alone: squeezing it slows answers during a flood, and a hard limit could kill the receiver.
 */
const KEEP_YOUNG_HEAP_SMALL = "--semi-space-growth-factor=1";

/** systemd passes its sockets from descriptor 3 up, and says so in the environment. */
function inheritedSocket(): { fd: number } | undefined {
  const { LISTEN_PID, LISTEN_FDS } = process.env;
  return Number(LISTEN_PID) === process.pid && Number(LISTEN_FDS) > 0 ? { fd: 3 } : undefined;
}

export function addServe(program: Command): void {
  onRun(define(program, "serve", "Run the service.", "serve --config listingsd.toml"), async (options) => {
    setFlagsFromString(KEEP_YOUNG_HEAP_SMALL);
    const config = configOf(options, { isOptional: true });
    const log = createLogger(WORLD.clock, standardOutput(options.json));
    const installedAs = nameOfInstance(settingsPath(options));
    const service = new Service(config, { world: WORLD, log, socket: inheritedSocket(), installedAs });

    for (const signal of ["SIGTERM", "SIGINT"]) {
      process.on(signal, async () => {
        await service.stop();
        log.info({ signal }, "stopped");
        process.exit();
      });
    }
    process.on("SIGHUP", () => service.reloadCertificate());
    await service.start();
  });
}
