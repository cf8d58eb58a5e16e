import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { MINUTE } from "../../../src/lib/clock.ts";
import { interaction } from "../../../src/sandbox/provider/payloads.ts";
import type { Simulator } from "../../../src/sandbox/provider/simulator.ts";
import { LARGE, largeAccount, largeProvider, ROOMY_PLAN, type Size } from "../large-account.ts";
import { BINARY, Server, Site, standIn, until } from "../rig.ts";
import { alertsWorkedOut } from "./alerts.ts";
import { record, timeWebhook } from "./measure.ts";
import { mailStandIn } from "./people.ts";

export const SMALL: Size = { locations: 25, reviews: 20_000 };
const REST_MS = 5 * MINUTE;

/** Starts the service with one mail reader, and returns once it has caught up and has mailed them a bad review. */
async function workUntilFirstMail(site: Site, { account, rest, key }: Simulator): Promise<Server> {
  const mails: string[] = [];
  writeFileSync(join(site.folder, "people.csv"), "email,locations\nowner@example.com,all\n");
  await site.configure({
    provider: { url: await standIn(rest.fetch), key, ...ROOMY_PLAN },
    mail: { url: await mailStandIn(mails), from: "alerts@example.com" },
    people: { file: "people.csv" },
  });
  const server = new Server(site.command, site.port, site.folder);
  await site.workersStarted();
  await until(() => site.value("SELECT min(backfilled) FROM sweeps") === 1, "the backfill", 1000);
  await site.settled("reads");
  await alertsWorkedOut(site);

  const shop = account.random.pick(account.listedLocations());
  const review = account.quietly(() => account.addReview(shop, { rating: 1, content: "Burnt" }));
  await timeWebhook(site, JSON.stringify(interaction(Date.now(), review)));
  await until(() => mails.some((mail) => mail.includes(review.content)), "the mail");
  return server;
}

async function measureAtRest(site: Site, provider: Simulator, size: Size, limit: number): Promise<void> {
  const server = await workUntilFirstMail(site, provider);
  await delay(REST_MS);
  record(`private memory at rest, with ${size.locations} shops`, server.megabytes("RssAnon"), limit, "MB");
  console.log(`  resident: ${server.megabytes("VmRSS")} MB, and ${server.megabytes("VmHWM")} MB at the peak`);
  await server.stop();
}

/** The small account is backfilled. The large one starts from a copy, as its backfill would take too long. */
export async function memory(site: Site): Promise<void> {
  // The source also holds a TypeScript compiler in each thread, so its memory says little.
  if (!BINARY) return console.log("memory at rest: not measured, as LISTINGSD_BENCH_BINARY is not set");
  const largeSite = new Site();
  const large = await largeAccount(LARGE, largeSite.database);
  await Promise.all([
    measureAtRest(site, largeProvider(SMALL), SMALL, 72),
    measureAtRest(largeSite, large, LARGE, 110),
  ]);
}
