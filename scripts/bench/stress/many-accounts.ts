import { readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { BINARY, type Server, Site } from "../rig.ts";
import { record } from "./measure.ts";
import { doSomeWork } from "./memory.ts";

const ACCOUNTS = 12;

/** Its private memory, and its share of each page that it has in common with other processes. */
function proportionalMegabytes({ child }: Server): number {
  const rollup = readFileSync(`/proc/${child.pid}/smaps_rollup`, "utf8");
  return (Number(/^Pss:\s+(\d+)/m.exec(rollup)?.[1]) * 1024) / 1e6;
}

export async function manyAccounts(): Promise<void> {
  if (!BINARY) return console.log("many accounts: not measured, as LISTINGSD_BENCH_BINARY is not set");
  const servers: Server[] = [];
  while (servers.length < ACCOUNTS) {
    const site = await new Site().configure();
    servers.push(await site.start());
    await doSomeWork(site);
  }
  await delay(30_000);
  const mean = (of: (server: Server) => number): number =>
    Math.round(servers.reduce((sum, server) => sum + of(server), 0) / ACCOUNTS);
  const privateMegabytes = mean((server) => server.megabytes("RssAnon"));
  record(`private memory of each of ${ACCOUNTS} instances`, privateMegabytes, 90, "MB");
  record(`proportional memory of each of ${ACCOUNTS} instances`, mean(proportionalMegabytes), 100, "MB");
  await Promise.all(servers.map((server) => server.stop()));
}
