import { join } from "node:path";
import { type Site, until } from "../rig.ts";
import { flood, headOf, openSockets, record, slowestDuring } from "./measure.ts";

export async function abuse(site: Site): Promise<void> {
  const server = await site.start();
  async function hoard(): Promise<void> {
    const sockets = [
      ...(await openSockets(site, 5000, "")),
      ...(await openSockets(site, 500, headOf(1e6) + "a".repeat(500_000))),
    ];
    await until(() => sockets.every(({ destroyed }) => destroyed), "the service to close them all");
  }
  record("5,000 idle connections and 500 slow senders", await slowestDuring(site, hoard), 1000);
  const forge = (): Promise<number> => flood(server.url, 256, 8, "-s", join(import.meta.dirname, "forgeries.lua"));
  record("a flood of bad signatures", await slowestDuring(site, forge), 1000);
  record("peak memory through both", server.megabytes("VmHWM"), 350, "MB");
  await server.stop();
}
