import { setTimeout as delay } from "node:timers/promises";
import { BINARY, type Server, Site } from "../rig.ts";
import { proportionalMegabytes, record, timeWebhook } from "./measure.ts";

const ACCOUNTS = 12;

async function doSomeWork(site: Site): Promise<void> {
  // An event of a known type leaves a read for later, which would interrupt the rest.
  for (let number = 0; number < 100; number++)
    await timeWebhook(site, JSON.stringify({ event: "bench.unknown", data: { number } }));
  for (const path of ["/", "/metrics"]) await site.ask(path);
  await site.settled("spill", "events", "reads");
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
  const proportional = mean(({ child }) => proportionalMegabytes(Number(child.pid)));
  record(`proportional memory of each of ${ACCOUNTS} instances`, proportional, 100, "MB");
  await Promise.all(servers.map((server) => server.stop()));
}
