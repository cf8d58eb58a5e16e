import { setTimeout as delay } from "node:timers/promises";
import { iso } from "../../../src/lib/clock.ts";
import { newLocation } from "../../../src/sandbox/provider/bakery.ts";
import { reviewBody, type Site, standIn, until } from "../rig.ts";
import { record, timeWebhook } from "./measure.ts";

const SHOPS = 250;
const PER_SECOND = 50;
const SECONDS = 20;
const FIRST_NUMBER = 8001;

/**
 * Each event is a bad review at the next shop, and must reach that shop's destination alone. They follow `events`, as
 * no plan's allowance would let the mirror read 50 reviews a second.
 */
export async function manyDestinations(site: Site): Promise<void> {
  const sentAt = new Map<number, number>();
  const delays: number[] = [];
  let misrouted = 0;
  const url = await standIn(async (request) => {
    const { data } = (await request.json()) as { data: { body: { serial: number } } };
    const { serial } = data.body;
    if (!request.url.endsWith(`/${serial % SHOPS}`)) misrouted++;
    delays.push(performance.now() - (sentAt.get(serial) ?? 0));
    return new Response();
  });
  const shops = Array.from({ length: SHOPS }, (_, index) => newLocation(FIRST_NUMBER + index, index, 1));
  const destination = shops.map(({ storeId }, index) => ({
    name: storeId,
    url: `${url}/${index}`,
    stream: "events",
    alerts: ["bad_reviews", "failing_listings", "broken_connections"],
    locations: [`shop-${storeId}`],
  }));
  await site.configure({ destination });
  const server = await site.start();
  site.value(
    `INSERT INTO locations (id, name, store_id, archived, synced_at, seen_ms, record)
    SELECT CAST(value ->> 'databaseId' AS TEXT), value ->> 'name', 'shop-' || (value ->> 'storeId'), 0, ?, ?, value FROM json_each(?)`,
    iso(Date.now()),
    Date.now(),
    JSON.stringify(shops),
  );

  const answers: Promise<number>[] = [];
  const startedAt = performance.now();
  for (let serial = 0; serial < PER_SECOND * SECONDS; serial++) {
    await delay(Math.max(0, startedAt + (serial * 1000) / PER_SECOND - performance.now()));
    const event = { ...JSON.parse(reviewBody()), location_id: FIRST_NUMBER + (serial % SHOPS), serial };
    event.data.interaction.rating = 2;
    sentAt.set(serial, performance.now());
    answers.push(timeWebhook(site, JSON.stringify(event)));
  }
  await until(() => delays.length >= sentAt.size, "the deliveries");
  if (misrouted > 0) throw new Error(`${misrouted} deliveries went to the wrong shop`);
  record("250 destinations: the slowest delivery", Math.max(...delays), 5000);
  record("the slowest answer meanwhile", Math.max(...(await Promise.all(answers))), 5000);
  record("the service's peak memory", server.megabytes("VmHWM"), 350, "MB");
  await server.stop();
}
