import { expect, it } from "vitest";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { HANDSHAKE } from "../support/events.ts";
import {
  backfilled,
  busiest,
  DAY,
  HOUR,
  LAUNCH,
  MINUTE,
  NO_SWEEPS,
  prepared,
  SECOND,
  started,
} from "../support/harness.ts";

const TIGHT = { minute: 10, hour: 60, day: 200 };

it("exceeds no window of its share, across restarts and crashes too", async () => {
  const h = await started({ limits: TIGHT, quirks: { rateHeaders: false }, account: { locations: 30, reviews: 500 } });
  for (let round = 0; round < 40; round++) {
    for (const location of h.locations.slice(0, 5)) h.account.submit(location, SITES[0], `round ${round}`);
    await h.run(round < 20 ? 20 * SECOND : 2 * HOUR);
    await (round % 2 ? h.restart() : h.crash());
  }
  expect([MINUTE, HOUR, DAY].map((window) => busiest(h.requests, window))).toEqual([8, 48, 160]);
});

it("leaves webhook reads a quarter while sweeps are hungry", async () => {
  const h = await started({ limits: LAUNCH, account: { locations: 30, reviews: 500 } });
  await h.run(2 * MINUTE + 10 * SECOND);
  expect(busiest(h.requests, MINUTE)).toBe(6);
  const { id } = h.account.addReview(h.location);
  await h.run(2 * SECOND);
  expect(h.count("reviews WHERE id = ?", id)).toBe(1);
});

it("leaves sweeps a quarter while webhook reads are hungry", async () => {
  const h = await backfilled({ limits: LAUNCH });
  const deluge = async (seconds) => {
    for (let second = 0; second < seconds; second += 2) {
      h.account.quietly(() => h.account.submit(h.location, SITES[0], `at ${second}`));
      await h.send({ event: "listing.submission", data: { business_id: 7001 }, at: h.world.clock.now() });
      await h.run(2 * SECOND);
    }
  };
  await deluge(90);
  await h.admin("/v1/reconcile", { family: "stats" });
  await deluge(2);
  expect(h.requestsTo("/review-analytics")).toHaveLength(2);
  expect(busiest(h.requestsTo("/listings"), MINUTE)).toBe(6);
});

it("reads for webhooks first, then for the 15-minute sweeps, then the rest, one at a time", async () => {
  const h = await backfilled();
  h.intercept = ({ request }) => h.world.delay(request, 5 * SECOND);
  await h.reconcile({ family: "stats" }, SECOND);
  await h.admin("/v1/reconcile", { family: "connections" });
  h.account.addReview(h.location);
  await h.run(MINUTE);
  expect(h.requests.map(({ path }) => path.split("/").at(-1))).toEqual([
    "review-analytics-overview",
    "reviewDetails",
    "connected-accounts",
    "review-analytics-overview",
  ]);
  expect(busiest(h.requests, 5 * SECOND)).toBe(1);
});

it.each([
  ["Retry-After", { "retry-after": "600" }, {}],
  ["the body", {}, { retry_after_seconds: 600 }],
])("waits out a 429 as %s says, across a restart, and uses no attempt", async (_, headers, fields) => {
  const h = await backfilled();
  h.intercept = () =>
    Response.json({ error: { code: "RATE_LIMITED", message: "Wait", ...fields } }, { status: 429, headers });
  h.account.addReview(h.location);
  await h.run(MINUTE);
  await h.restart();
  await h.run(2 * HOUR);
  expect(busiest(h.requests, 10 * MINUTE)).toBe(1);
  h.intercept = null;
  await h.run(11 * MINUTE);
  expect(h.news()).toEqual(["review.created webhook"]);
});

it("follows the provider's headers when the settings claim a larger plan", async () => {
  const h = await started({ limits: LAUNCH, account: { locations: 9 }, settings: { provider: { per_minute: 500 } } });
  await h.run(10 * MINUTE);
  expect(busiest(h.requests, MINUTE)).toBe(6);
});

it("stops when the headers say that other programs have used the rest", async () => {
  const h = await backfilled({ limits: LAUNCH });
  await h.run(MINUTE - (h.world.clock.now() % MINUTE));
  const headers = { authorization: `API ${h.simulator.key}` };
  for (let count = 0; count < 9; count++) await h.simulator.rest.request("/locations", { headers });
  await h.reconcile({ family: "stats" }, 59 * SECOND);
  expect(h.requests).toHaveLength(1);
  await h.run(5 * SECOND);
  expect(h.requests).toHaveLength(2);
});

it("pauses on a 401, probes rarely, and says so", async () => {
  const h = await backfilled({ settings: {} });
  h.intercept = () =>
    Response.json({ error: { code: "SY90005", message: `Bad key ${h.simulator.key}` } }, { status: 401 });
  h.account.addReview(h.location);
  await h.run(50 * MINUTE);
  expect(h.requests).toHaveLength(4);
  expect(await h.problems()).toEqual(["key_refused"]);
  h.intercept = null;
  await h.run(15 * MINUTE);
  expect(await h.problems()).toEqual([]);
  expect(h.news()).toContain("review.created webhook");
});

it.each([
  ["answers 503", () => new Response("down", { status: 503 })],
  ["never answers", (h, request) => h.world.delay(request, 10 * MINUTE)],
])("parks nothing and asks about once a minute while the provider %s", async (_, fault) => {
  const h = await backfilled({ account: { locations: 8 } });
  h.intercept = ({ request }) => fault(h, request);
  for (const location of h.locations) h.account.submit(location, SITES[0]);
  for (const location of h.locations) h.account.addPost([location], "Buns");
  await h.run(3 * HOUR);
  expect(h.requests.length).toBeLessThan(200);
  expect(await h.problems()).toEqual(["provider_down"]);
  h.intercept = null;
  await h.run(7 * MINUTE);
  expect(h.differences()).toEqual([]);
  expect(await h.problems()).toEqual([]);
});

it("catches up at once after a stop and after a handshake", async () => {
  const h = await backfilled({ settings: {} });
  for (const trigger of [() => h.restart(), () => h.send(HANDSHAKE)]) {
    h.account.quietly(() => h.account.submit(h.location, SITES[0], `missed ${h.requests.length}`));
    await trigger();
    await h.run(2 * SECOND);
    expect(h.differences()).toEqual([]);
  }
  expect(h.requestsTo("/review-analytics")).toEqual([]);
});

it.each([
  ["a crash loop", (h) => h.crash()],
  ["a replayed handshake", (h) => h.send(HANDSHAKE)],
])("does not let %s drain the budget", async (_, trigger) => {
  const h = await backfilled({ settings: {} });
  for (let count = 0; count < 30; count++) {
    await trigger(h);
    await h.run(10 * SECOND);
  }
  expect(h.requestsTo("/connected-accounts")).toHaveLength(2);
});

it("says with numbers when the schedules cannot fit", async () => {
  const h = await prepared({
    limits: LAUNCH,
    account: { locations: 4 },
    settings: { sweeps: { ...NO_SWEEPS, locations: "*/15 * * * *", posts: "* * * * *" } },
  });
  await h.start();
  await h.run(5 * MINUTE);
  const warnings = h.logs.filter(({ msg }) => msg.includes("do not fit"));
  expect(warnings).toHaveLength(1);
  expect(warnings[0].msg).toMatch(
    /11,712 requests a day for 4 locations .* may use 4,320: run sweeps.posts \(11,520\)/,
  );
  expect(await h.problems()).toContain("over_budget");
});
