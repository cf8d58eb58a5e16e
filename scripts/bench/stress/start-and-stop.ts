import { setTimeout as delay } from "node:timers/promises";
import { Server, type Site } from "../rig.ts";
import { headOf, openSockets, record, timed } from "./measure.ts";

export async function startAndStop(site: Site): Promise<void> {
  await (await site.start()).stop();
  const server = new Server(site.command, site.port, site.folder);
  record("start to listening", await timed(() => server.listening()), 1000);
  await site.settled("spill");
  await openSockets(site, 1, headOf(100));
  await delay(100);
  record("SIGTERM to exit, with a stalled sender", await timed(() => server.stop()), 5000);
}
