import { setTimeout as delay } from "node:timers/promises";
import { SECOND } from "../../../src/lib/clock.ts";
import type { JsonObject } from "../../../src/lib/json.ts";
import { numeral } from "../../../src/lib/text.ts";
import type { Account } from "../../../src/sandbox/provider/account.ts";
import { interaction } from "../../../src/sandbox/provider/payloads.ts";
import { LARGE, largeAccount, ROOMY_PLAN } from "../large-account.ts";
import { median } from "../report.ts";
import { Server, type Site, standIn, until } from "../rig.ts";
import { record, timed, timeWebhook } from "./measure.ts";

const IDLE_MS = 60 * SECOND;
export const BAD_REVIEWS = 21;

/** A message that the stand-in for the chat service got. */
export interface Message {
  storeId: string;
  text: string;
  atMs: number;
}

/** A chat service on loopback, with a path for each store id. */
export function chatStandIn(messages: Message[]): Promise<string> {
  return standIn(async (request) => {
    const storeId = new URL(request.url).pathname.slice(1);
    messages.push({ storeId, text: await request.text(), atMs: performance.now() });
    return new Response("ok");
  });
}

/** Upgrades a large database that has a chat for each shop, and waits until the service has caught up. */
export async function startWithChats(
  site: Site,
  settings: JsonObject = {},
): Promise<{ server: Server; account: Account; messages: Message[] }> {
  const { account, rest, key } = await largeAccount(LARGE, site.database);
  const providerUrl = await standIn((request) => {
    site.providerRequests++;
    return rest.fetch(request);
  });
  const messages: Message[] = [];
  const chatUrl = await chatStandIn(messages);
  const destination = account.listedLocations().map(({ storeId }) => ({
    name: storeId,
    type: "slack",
    url: `${chatUrl}/${storeId}`,
    locations: [storeId],
    alerts: ["bad_reviews", "failing_listings", "broken_connections"],
    remind_after: "1d",
  }));
  await site.configure({ ...settings, provider: { url: providerUrl, key, ...ROOMY_PLAN }, destination });

  const server = new Server(site.command, site.port, site.folder);
  record("the upgrade, until the alerts are worked out", await timed(() => alertsWorkedOut(site)), 30 * SECOND);

  const shopsInTrouble = site.value("SELECT count(DISTINCT location_id) FROM open_alerts");
  await until(() => new Set(messages.map(({ storeId }) => storeId)).size >= shopsInTrouble, "the lists of history");
  await site.settled("reads", "deliveries");
  const open = site.value("SELECT count(*) FROM open_alerts");
  console.log(`${numeral(open)} open alerts at ${shopsInTrouble} shops were told in ${messages.length} messages`);
  console.log(`the catch-up made ${numeral(site.providerRequests)} requests`);

  return { server, account, messages };
}

/** Leaves that service idle, and then posts bad reviews. */
export async function alerts(site: Site): Promise<void> {
  const { server, account, messages } = await startWithChats(site);
  const before = { cpuMs: server.cpuMs(), requests: site.providerRequests };
  const idleMs = await timed(() => delay(IDLE_MS));
  record("the idle service", (SECOND * (server.cpuMs() - before.cpuMs)) / idleMs, 20, "ms of CPU a second");
  console.log(`requests to the provider meanwhile: ${site.providerRequests - before.requests}`);

  const delays = await timeBadReviews(site, account, messages);
  record("a bad review's webhook to its reader, the median", median(delays), 3 * SECOND);
  console.log(`the slowest: ${numeral(Math.max(...delays))} ms; peak memory: ${server.megabytes("VmHWM")} MB`);
  await server.stop();
}

export async function alertsWorkedOut(site: Site): Promise<void> {
  await site.workersStarted();
  const workLeft = `SELECT EXISTS (SELECT 1 FROM alert_queue)
    OR EXISTS (SELECT 1 FROM state WHERE key = 'alerts_stale' AND value <> 'null')`;
  await until(() => site.value(workLeft) === 0, "the alerts", 100);
}

/** One at a time, and each at another shop, so that no reader has anything waiting. */
export async function timeBadReviews(
  site: Site,
  account: Account,
  messages: Message[],
  count = BAD_REVIEWS,
): Promise<number[]> {
  const delays: number[] = [];
  for (const shop of account.listedLocations().slice(0, count)) {
    const content = `Burnt loaf number ${shop.databaseId}`;
    const review = account.quietly(() => account.addReview(shop, { rating: 1, content }));
    const sentAt = performance.now();
    await timeWebhook(site, JSON.stringify(interaction(Date.now(), review)));
    const told = (): Message[] => messages.filter(({ text }) => text.includes(content));
    await until(() => told().length > 0, `the alert at ${shop.storeId}`);
    const [{ storeId, atMs }] = told() as [Message];
    if (storeId !== shop.storeId) throw new Error(`the alert at ${shop.storeId} went to ${storeId}`);
    delays.push(atMs - sentAt);
  }
  return delays;
}
