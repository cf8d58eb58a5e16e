import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { Server, type Site } from "../rig.ts";
import { record, slowestDuring } from "./measure.ts";

export async function restarts(site: Site): Promise<void> {
  const loop = `for run in $(seq 11); do sh -c 'echo $$ > pid; LISTEN_PID=$$ exec "$@"' sh "$@"; done`;
  const activate = [
    "env",
    "SYSTEMD_LOG_LEVEL=warning",
    "systemd-socket-activate",
    "-l",
    `127.0.0.1:${site.port}`,
    "sh",
    "-c",
    loop,
    "sh",
  ];
  const manager = await new Server([...activate, ...site.command], site.port, site.folder).listening();
  const terminate = (): boolean => process.kill(Number(readFileSync(join(site.folder, "pid"), "utf8")));
  async function tenTimes(): Promise<void> {
    for (let count = 0; count < 10; count++) {
      terminate();
      await delay(1000);
      await manager.listening();
    }
  }
  record("ten restarts behind systemd's socket", await slowestDuring(site, tenTimes), 5000);
  terminate();
  await manager.stop();
}
