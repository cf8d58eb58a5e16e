import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { and, eq, isNull } from "drizzle-orm";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { Hono } from "hono";
import { countOf, exists } from "../db/queries.ts";
import { deliveries, listings, locations, posts, requests, reviews, sweeps } from "../db/schema.ts";
import { SECOND, sleep } from "../lib/clock.ts";
import { WORLD } from "../lib/http-client.ts";
import { counted } from "../lib/text.ts";
import { type LocalService, type Narrate, startLocalService, until } from "./local-service.ts";
import { SITES, type SimConnection, type SimLocation } from "./provider/bakery.ts";
import { Simulator, serveLocally } from "./provider/simulator.ts";

const LIMITS = { minute: 500, hour: 30_000, day: 360_000 };
const FAILED_ALERTS = 2;

/** A shop's phone, which is out of signal at first. */
function createPhone(narrate: Narrate): Hono {
  let attempts = 0;
  return new Hono().post("/", async (c) => {
    if (++attempts <= FAILED_ALERTS) {
      narrate("alerts", "is down and answers 503, so listingsd will try again");
      return c.body(null, 503);
    }
    const { title, message } = await c.req.json();
    narrate("alerts", `received "${title}: ${message.replaceAll("\n", " · ")}"`);
    return c.body(null, 200);
  });
}

/** Three bakeries, with their bad reviews going to a phone. */
export async function startDemo(narrate: Narrate): Promise<LocalService> {
  const simulator = new Simulator(WORLD, { seed: 1, limits: LIMITS });
  simulator.account.populate({ locations: 3, reviews: 120 });
  const phone = await serveLocally(createPhone(narrate).fetch);
  const given = {
    name: "Kettle & Crumb",
    // Every 4 s in place of every 15 minutes, so that there is something to watch.
    sweeps: { reviews: "*/4 * * * * *" },
    destination: [
      {
        name: "alerts",
        type: "ntfy",
        url: `${phone.url}/shop`,
        alerts: ["bad_reviews"],
      },
    ],
  };
  const folder = mkdtempSync(join(tmpdir(), "listingsd-demo-"));
  const local = await startLocalService({ simulator, limits: LIMITS, ownSettings: () => ({ given, folder }), narrate });
  return { ...local, stop: () => local.stop().finally(phone.close) };
}

const pause = (seconds: number): Promise<void> => sleep(WORLD.clock, seconds * SECOND);

export async function playDemo(
  { simulator: { account, webhooks }, sqlite }: LocalService,
  narrate: Narrate,
): Promise<void> {
  const store = { db: drizzle(sqlite) };
  const [harbor, mill, depot] = [...account.locations.values()] as [SimLocation, SimLocation, SimLocation];
  const [google] = [...account.connections.values()] as [SimConnection];
  webhooks.mischief = { drop: 0, repeat: 0, maxDelayMs: 300 };
  webhooks.onSend = ({ event }, outcome) => narrate("webhook", `${event} ${outcome}`);

  narrate("mirror", "is empty, so the backfill starts");
  await until(() => exists(store, sweeps) && !exists(store, sweeps, isNull(sweeps.succeeded_at)));
  const tables = [
    [locations, "location"],
    [listings, "listing"],
    [reviews, "review"],
    [posts, "post"],
  ] as const;
  const counts = tables.map(([table, noun]) => counted(countOf(store, table), noun));
  narrate("mirror", `backfilled ${counts.join(", ")} in ${counted(countOf(store, requests), "request")}`);
  await pause(1);

  narrate("shop", "Mill Pond gets a new phone number, and its Bing listing fails");
  account.editLocation(mill, { phone: "8025550142" });
  account.submit(mill, SITES[1], "Bing needs a website address.");
  await pause(2.5);

  narrate("shop", "a customer leaves one star at Harbor Street");
  webhooks.mischief.repeat = 1;
  const complaint = account.addReview(harbor, { rating: 1 });
  webhooks.mischief.repeat = 0;
  await until(() =>
    exists(store, deliveries, and(eq(deliveries.type, "alert.bad_reviews"), eq(deliveries.status, "delivered"))),
  );
  await pause(0.5);

  narrate("shop", "the manager replies, a post goes out, and the Google sign-in expires");
  account.reply(complaint, "We are sorry. The next one is on us.");
  account.publishPost(account.addPost([harbor], "Plum tarts are back"));
  account.expire(google, harbor);
  await pause(2.5);

  narrate("shop", "a customer leaves five stars at Depot Square, and the provider loses the webhook");
  webhooks.mischief.drop = 1;
  const praise = account.addReview(depot, { rating: 5 });
  webhooks.mischief.drop = 0;
  await until(() => exists(store, reviews, eq(reviews.id, praise.id)));
  await pause(1);

  narrate("shop", "the day ends");
  for (const location of [harbor, depot]) account.snapshot(location);
  await pause(2);
}
