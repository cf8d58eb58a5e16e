import { setTimeout as delay } from "node:timers/promises";
import { BINARY, type Site } from "../rig.ts";
import { record, timeWebhook } from "./measure.ts";

export async function doSomeWork(site: Site): Promise<void> {
  // An event of a known type leaves a read for later, which would interrupt the rest.
  for (let number = 0; number < 100; number++)
    await timeWebhook(site, JSON.stringify({ event: "bench.unknown", data: { number } }));
  for (const path of ["/", "/metrics"]) await site.ask(path);
  await site.settled("spill", "events", "reads");
}

export async function memory(site: Site): Promise<void> {
  // The source also holds a TypeScript compiler in each thread, so its memory says little.
  if (!BINARY) return console.log("memory at rest: not measured, as LISTINGSD_BENCH_BINARY is not set");
  const server = await site.start();
  await doSomeWork(site);
  await delay(30_000);
  record("private memory, 30 s after the last work", server.megabytes("RssAnon"), 90, "MB");
  record("resident memory, 30 s after the last work", server.megabytes("VmRSS"), 175, "MB");
  await server.stop();
}
