import { expect, it } from "vitest";
import { recorder } from "../support/destination.ts";
import { reviewEvent } from "../support/events.ts";
import {
  backfilled,
  busiest,
  DAY,
  HOUR,
  inboxOnly,
  LAUNCH,
  MINUTE,
  NO_SWEEPS,
  SECOND,
  started,
} from "../support/harness.ts";

const TWO_WEEKS = 14 * DAY;

it.each([
  ["*/15 * * * *", "2026-11-01T05:20:00Z", 3 * HOUR, 1 + 12],
  ["*/15 * * * *", "2026-11-01T06:20:00Z", 3 * HOUR, 1 + 12],
  ["30 1 * * *", "2026-11-01T05:10:00Z", 12 * HOUR, 1 + 1],
])(
  "fires %s once a tick when started at %s, in the hour that daylight saving repeats",
  async (connections, at, span, runs) => {
    const h = await started({ at, settings: { sweeps: { ...NO_SWEEPS, connections, timezone: "America/New_York" } } });
    await h.run(span);
    expect(h.requests).toHaveLength(runs);
    expect(busiest(h.requests, 5 * MINUTE)).toBe(1);
  },
);

it.each([TWO_WEEKS, -TWO_WEEKS])(
  "keeps the second look, the budget and the sweeps on time when the clock steps by %i ms",
  async (step) => {
    const h = await backfilled({
      limits: LAUNCH,
      quirks: { rateHeaders: false },
      settings: { sweeps: { ...NO_SWEEPS, connections: "*/15 * * * *" } },
    });
    h.account.editLocation(h.location, { phone: "first" });
    await h.reconcile({}, 10 * SECOND);
    h.world.step(step);
    await h.run(5 * MINUTE);
    const [first, ...later] = h.requestsTo("/locations-by-ids").map(({ at }) => at);
    expect(later.at(-1) - first).toBeGreaterThanOrEqual(60 * SECOND);
    expect(busiest(h.requests, MINUTE)).toBeLessThanOrEqual(8);
    expect(h.count("reads")).toBe(0);

    h.forget();
    await h.run(HOUR);
    expect(h.requestsTo("/connected-accounts")).toHaveLength(4);
  },
);

it("leaves nothing waiting when it boots two weeks slow", async () => {
  const app = await recorder();
  const h = await backfilled({
    limits: LAUNCH,
    settings: { destination: [{ name: "app", url: app.url, match: ["location.updated"] }] },
  });
  app.respond = () => 500;
  h.account.editLocation(h.location, { phone: "first" });
  await h.run(10 * SECOND);
  h.account.editLocation(h.location, { phone: "hidden" });
  await h.stop();
  h.world.step(-TWO_WEEKS);
  app.respond = null;
  await h.start();
  expect((await h.send(reviewEvent())).status).toBe(200);
  await h.run(10 * MINUTE);
  expect(app.accepted.map(({ body }) => body.data.record.phone)).toEqual(["first", "hidden"]);

  h.world.step(TWO_WEEKS);
  await h.run(MINUTE);
  await h.restart();
  h.forget();
  await h.run(HOUR);
  expect(h.requestsTo("/connected-accounts").length).toBeGreaterThanOrEqual(4);
  expect(await h.problems()).toEqual([]);
});

it("prunes nothing early and gives up on no delivery when a slow clock is corrected", async () => {
  const app = await recorder();
  app.respond = () => 503;
  const destination = [{ name: "app", url: app.url, stream: "events", match: ["campaign.*"] }];
  const h = await inboxOnly({ retention: { events: "1d" }, destination });
  await h.run(SECOND);
  await h.send(reviewEvent());
  await h.send({ event: "campaign.sent" });
  await h.run(MINUTE);
  h.world.step(TWO_WEEKS);
  await h.run(2 * HOUR);
  await h.restart();
  await h.run(2 * HOUR);
  expect(h.count("events")).toBe(2);
  expect(h.column("SELECT status FROM deliveries")).toEqual(["pending"]);

  app.respond = null;
  await h.run(DAY);
  expect([h.count("events"), app.accepted.length]).toEqual([0, 1]);
});
