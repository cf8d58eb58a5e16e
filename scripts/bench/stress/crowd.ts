// Everything that telling grows with, at once: shops of one name, people, open alerts, changes and waiting messages.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { DAY, iso, MINUTE, SECOND } from "../../../src/lib/clock.ts";
import { WORLD } from "../../../src/lib/http-client.ts";
import { numeral } from "../../../src/lib/text.ts";
import type { Account } from "../../../src/sandbox/provider/account.ts";
import { SITES, type SimLocation } from "../../../src/sandbox/provider/bakery.ts";
import { interaction } from "../../../src/sandbox/provider/payloads.ts";
import { Simulator } from "../../../src/sandbox/provider/simulator.ts";
import { median } from "../report.ts";
import { Server, type Site, standIn, until } from "../rig.ts";
import { BAD_REVIEWS, chatStandIn, type Message, timeBadReviews } from "./alerts.ts";
import { record, timed, timeWebhook } from "./measure.ts";
import { mailStandIn } from "./people.ts";

const SHOPS = 1000;
const OPEN_ALERTS = 2 * SHOPS;
const CHANGES = 300_000;
const WAITING = 5000;
const GLOBS = 1100;
/** Only for the first reads, which a real plan would spread over hours. */
const LIMITS = { minute: 60_000, hour: 3_600_000, day: 80_000_000 };
const REQUESTS_A_MINUTE = 600;

/** Each shop has the same name, a record of 3 kB, a failing listing and an unanswered bad review. */
function addShops(account: Account): SimLocation[] {
  const shops = account.populate({ locations: SHOPS, reviews: 0 });
  account.quietly(() => {
    for (const shop of shops) {
      Object.assign(shop, { name: "Kettle & Crumb", description: "".padEnd(2600, shop.description) });
      account.submit(shop, SITES[1], "The address was refused.");
      account.addReview(shop, { rating: 2, postedAt: Date.now() - DAY });
    }
  });
  return shops;
}

/** Two people at each shop. */
function writeSheet(site: Site, shops: SimLocation[], alerts: string): void {
  const rows = shops.flatMap(({ storeId }) =>
    ["manager", "deputy"].map((role) => `${role}.${storeId}@example.com,${storeId},${alerts}`),
  );
  writeFileSync(join(site.folder, "people.csv"), ["email,locations,alerts", ...rows].join("\n"));
}

/** Logs changes to the listings in turn, each from "in progress" to live. */
function addChanges(site: Site, count: number, source: string): void {
  site.value(
    `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i * ${SHOPS} < ${count})
    INSERT INTO changes (changed_at, type, resource_id, location_id, source, record, previous)
    SELECT ?, 'listing.updated', id, location_id, ?, json_set(record, '$.syncStatus', 'SYNCED'), '{"syncStatus":"IN_PROGRESS"}'
    FROM n, listings WHERE site_id = '${SITES[2].id}' LIMIT ${count}`,
    iso(Date.now()),
    source,
  );
}

/** The workers' thread answers this request between its steps, so the slowest answer is at least the longest step. */
async function longestStepDuring(site: Site, work: () => Promise<unknown>): Promise<number> {
  const ended = new AbortController();
  const working = work().finally(() => ended.abort());
  let longest = 0;
  while (!ended.signal.aborted) {
    longest = Math.max(longest, await timed(() => site.workersStarted()));
    await delay(20);
  }
  await working;
  return longest;
}

export async function crowd(site: Site): Promise<void> {
  const { account, rest, key } = new Simulator(WORLD, { seed: 1, limits: LIMITS });
  const shops = addShops(account);
  const plan = { per_minute: LIMITS.minute, per_hour: LIMITS.hour, per_day: LIMITS.day };
  const provider = { url: await standIn(rest.fetch), key, ...plan };
  const count = (rows: string): number => site.value(`SELECT count(*) FROM ${rows}`);

  const summaries: string[] = [];
  let isBack = false;
  const routineUrl = await standIn(async (request) => {
    if (isBack) summaries.push(await request.text());
    return new Response("ok", { status: isBack ? 200 : 503 });
  });
  const routine = { name: "routine", type: "slack", url: routineUrl };
  await site.configure({ provider, destination: [routine] });
  let server = new Server(site.command, site.port, site.folder);
  await site.workersStarted();
  await until(() => count("review_stats") === SHOPS && count("open_alerts") === OPEN_ALERTS, "the first reads", 500);
  await site.settled("reads");
  await server.stop();
  // The first reads count against the lower limit until a minute has passed.
  const budgetIsBack = delay(MINUTE);
  addChanges(site, CHANGES - WAITING - count("changes"), "backfill");
  addChanges(site, WAITING, "sweep");
  await budgetIsBack;

  const messages: Message[] = [];
  const [mails, ownersMails]: [string[], string[]] = [[], []];
  const chatUrl = await chatStandIn(messages);
  // A chat that has had five alerts gets the next in a list, so each timed review has a shop and a chat of its own.
  const chats = shops.slice(0, BAD_REVIEWS + 3).map(({ storeId }) => ({
    name: storeId,
    type: "slack",
    url: `${chatUrl}/${storeId}`,
    locations: [storeId],
    alerts: ["bad_reviews"],
  }));
  const owner = {
    name: "owner",
    type: "email",
    url: await mailStandIn(ownersMails),
    to: ["owner@example.com"],
    locations: Array.from({ length: GLOBS }, (_, index) => `KC-${index + 1}*`),
    alerts: ["bad_reviews", "failing_listings"],
  };
  writeSheet(site, shops, "bad_reviews");
  await site.configure({
    provider: { ...provider, per_minute: REQUESTS_A_MINUTE },
    destination: [routine, owner, ...chats],
    mail: { url: await mailStandIn(mails), from: "alerts@example.com" },
    people: { file: "people.csv" },
  });

  const spareShops = shops.slice(BAD_REVIEWS);
  /** Resolves once a new bad review has reached its shop's chat, and one of its people. */
  async function toldAgain(): Promise<void> {
    const shop = spareShops.shift() as SimLocation;
    const content = `Burnt${shop.databaseId}`;
    const review = account.quietly(() => account.addReview(shop, { rating: 1, content }));
    await timeWebhook(site, JSON.stringify(interaction(Date.now(), review)));
    const [chatMs, mailMs] = await Promise.all([
      timed(() => until(() => messages.some(({ text }) => text.includes(content)), `the chat of ${shop.storeId}`)),
      timed(() => until(() => mails.some((mail) => mail.includes(content)), `the people of ${shop.storeId}`)),
    ]);
    console.log(`from its webhook, the chat took ${numeral(chatMs)} ms, and the mail ${numeral(mailMs)} ms`);
  }
  const steps: number[] = [];
  async function watch(what: string, work: () => Promise<unknown>): Promise<void> {
    steps.push(await longestStepDuring(site, work));
    console.log(`the longest step ${what}: ${numeral(steps.at(-1) ?? 0)} ms`);
  }
  async function start(): Promise<void> {
    server = new Server(site.command, site.port, site.folder);
    await site.workersStarted();
    await watch("after a start", toldAgain);
  }
  async function reload(): Promise<void> {
    await site.ask("/v1/reload", "POST");
    await watch("after a reload", toldAgain);
  }

  record("a start with everyone new, until people are told", await timed(start), 10 * SECOND);
  const waiting = (): number =>
    count("deliveries WHERE destination = 'routine' AND stream = 'changes' AND status = 'pending'");
  await watch("until the owner has the list, and the routine changes wait", () =>
    until(() => ownersMails.length > 0 && waiting() >= WAITING, "the list and the routine changes", 200),
  );
  console.log(
    `${numeral(count("open_alerts"))} open alerts, ${numeral(count("changes"))} changes, ${numeral(waiting())} waiting`,
  );

  /** Otherwise the next review's mail would wait for this one's, at the mail server's pace. */
  const secondMailSent = (): Promise<void> =>
    until(
      () => count("deliveries WHERE status = 'pending' AND type GLOB 'alert.*' AND destination GLOB '*@*'") === 0,
      "the second mail",
      200,
    );
  await secondMailSent();
  writeSheet(site, shops, "all");
  record("a reload that widens everyone's filter, until people are told", await timed(reload), 10 * SECOND);
  await secondMailSent();
  await server.stop();
  record("a start with nothing new, until people are told", await timed(start), 10 * SECOND);

  await watch("among the bad reviews", async () => {
    const delays = await timeBadReviews(site, account, messages);
    record("a bad review's webhook to a chat, the median", median(delays), 3 * SECOND);
  });
  await watch("when the chat is back", async () => {
    isBack = true;
    await site.ask("/v1/destinations/routine/retry", "POST");
    const hasSummary = (): boolean => summaries.some((text) => text.includes(numeral(WAITING)));
    console.log(`the summary came after ${numeral(await timed(() => until(hasSummary, "the summary")))} ms`);
  });
  record("the longest step of the workers", Math.max(...steps), SECOND);
  console.log(`peak memory: ${server.megabytes("VmHWM")} MB`);
  await server.stop();
}
