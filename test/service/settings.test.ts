import { describe, expect, it } from "vitest";
import { recorder } from "../support/destination.ts";
import { reviewEvent, STORED_IDS } from "../support/events.ts";
import {
  backfilled,
  busiest,
  DAY,
  HOUR,
  inboxOnly,
  LAUNCH,
  MINUTE,
  post,
  SECOND,
  serve,
  started,
} from "../support/harness.ts";

const idsOf = ({ accepted }) => accepted.map(({ body }) => body.data.body.data.interaction.id);

async function twoDestinations() {
  const [app, other] = [await recorder(), await recorder()];
  const [good, bystander] = [app, other].map(({ url }, index) => ({
    name: ["app", "other"][index],
    url,
    stream: "events",
  }));
  const h = await inboxOnly({ destination: [good, bystander] });
  await h.run(SECOND);
  return { h, app, other, good, bystander };
}

describe("a fault at the start", () => {
  it.each([
    ["a misspelt column", { where: "tipe = 'x'" }],
    ["a misspelt key", { mach: ["interaction.*"] }],
    ["a bad URL", { url: "example.com" }],
    ["a missing name", { name: undefined }],
  ])("holds only the destination with %s, which misses nothing once it is mended", async (_, fault) => {
    const { h, app, other, good, bystander } = await twoDestinations();
    await h.restart({ destination: [{ ...good, ...fault }, bystander] });
    await h.send(reviewEvent({ id: "a" }));
    // The days pass while it is stopped, as looking for problems every 10 s of them would take minutes.
    await h.run(SECOND);
    await h.stop();
    await h.run(5 * DAY);
    await h.start();
    await h.run(2 * HOUR);
    expect([idsOf(app), idsOf(other), await h.problems()]).toEqual([[], ["a"], ["destination_held"]]);
    expect((await h.status()).destinations.map(({ state }) => state)).toEqual(["held", "ok"]);

    await h.reload({ destination: [good, bystander] });
    await h.run(SECOND);
    expect([idsOf(app), idsOf(other), await h.problems()]).toEqual([["a"], ["a"], []]);
  });

  it("in several destinations names each by its place in the file", async () => {
    const { h, other, bystander } = await twoDestinations();
    await h.restart({ destination: [{ url: other.url }, bystander, { url: other.url }, bystander] });
    await h.send(reviewEvent({ id: "a" }));
    await h.run(SECOND);
    const said = (await h.status()).problems.map(({ problem }) => problem).join();
    expect(said).toMatch(/number 1: name is missing.*number 3: name is missing.*"other": name is used twice/);
    expect(idsOf(other)).toEqual(["a"]);
  });

  it("in a new destination costs it nothing from that day on", async () => {
    const app = await recorder();
    const h = await inboxOnly();
    await h.send(reviewEvent({ id: "history" }));
    await h.restart({ destination: [{ name: "app", url: app.url, stream: "evnts" }] });
    await h.send(reviewEvent({ id: "a" }));
    await h.run(SECOND);
    await h.restart({ destination: [{ name: "app", url: app.url, stream: "events" }] });
    await h.run(SECOND);
    expect(idsOf(app)).toEqual(["a"]);
  });

  it.each([
    [{ provider: { plann: "growth" } }, "provider.plann is not a setting"],
    [{ admin: { tokn: "x" } }, "admin.tokn is not a setting"],
    [{ reciever: {} }, "reciever is not a setting"],
  ])("in %o stops the workers, and webhooks wait for a reload", async (settings, why) => {
    const h = await started({ settings: { ...settings } });
    expect((await h.send(reviewEvent({ id: "a" }))).status).toBe(200);
    expect((await h.status()).problems).toMatchObject([
      { code: "workers_down", problem: expect.stringContaining(why), remedy: expect.stringContaining("reload") },
    ]);
    h.settings = {};
    expect(await h.reload()).toEqual({ needs_restart: [] });
    h.reopen();
    await h.run(SECOND);
    expect([h.column(STORED_IDS), await h.problems()]).toEqual([["a"], []]);
  });

  it("in the admin port stops nothing, and the port opens once it is free", async () => {
    const squatter = await serve(() => new Response());
    const h = await inboxOnly({ admin: { listen: new URL(squatter.url).host } });
    await h.send(reviewEvent({ id: "a" }));
    expect(h.column(STORED_IDS)).toEqual(["a"]);
    await squatter.close();
    await h.run(10 * SECOND);
    await expect.poll(() => h.service.urls.admin).toBe(squatter.url);
    expect(await h.problems()).toEqual([]);
  });
});

it("holds a destination while a table that its where uses is gone, and then sends what it is owed", async () => {
  const { h, app, good } = await twoDestinations();
  h.db.exec("CREATE TABLE mine AS SELECT '7001' AS id");
  await h.reload({ destination: [{ ...good, where: "location_id IN (SELECT id FROM mine)" }] });
  await h.run(SECOND);
  h.db.exec("ALTER TABLE mine RENAME TO ours");
  await h.send(reviewEvent({ id: "a" }));
  await h.run(SECOND);
  expect([idsOf(app), await h.problems()]).toEqual([[], ["destination_held"]]);
  expect((await h.status()).destinations).toMatchObject([{ name: "app", state: "held" }]);
  h.db.exec("ALTER TABLE ours RENAME TO mine");
  await h.run(MINUTE);
  expect([idsOf(app), await h.problems()]).toEqual([["a"], []]);
});

describe("a reload", () => {
  it.each([
    [{ provider: { key: "", plan: "gold" } }, "provider.plan must be one of"],
    [{ receiver: { path: "hooks" } }, "receiver.path must be"],
    [{ destination: [{ name: "app", url: "http://127.0.0.1:9", where: "tipe" }] }, "where is not a valid condition"],
  ])("refuses %o, and leaves the old settings running with a warning", async (changes, why) => {
    const { h, app } = await twoDestinations();
    expect(await h.reload(changes)).toMatchObject({ status: 409, detail: expect.stringContaining(why) });
    await h.send(reviewEvent({ id: "a" }));
    await h.run(SECOND);
    expect([idsOf(app), await h.problems(), await h.warnings()]).toEqual([["a"], [], ["settings_edited"]]);
  });

  it("changes the secret, the path and the token in place", async () => {
    const h = await inboxOnly();
    Object.assign(h.settings, { receiver: { secret: "new", path: "/in" }, admin: { token: "new-token" } });
    expect(await h.warnings()).toEqual(["settings_edited"]);
    const headers = { authorization: "Bearer new-token" };
    expect((await h.fetchAdmin("/v1/status", undefined, headers)).status).toBe(401);
    expect((await h.fetchAdmin("/v1/reload", {}, headers)).status).toBe(200);
    expect((await post(new URL("/in", h.url), reviewEvent(), "new")).status).toBe(200);
    expect((await h.fetchAdmin("/v1/status")).status).toBe(401);
    expect((await (await h.fetchAdmin("/v1/status", undefined, headers)).json()).warnings).toEqual([]);
  });

  it("says what needs a restart, and goes on with the old values", async () => {
    const h = await inboxOnly();
    const changes = { database: "other.db", receiver: { listen: "127.0.0.1:1" }, admin: { listen: "127.0.0.1:2" } };
    expect(await h.reload(changes)).toEqual({ needs_restart: ["database", "receiver.listen", "admin.listen"] });
    await h.send(reviewEvent({ id: "a" }));
    expect([h.column(STORED_IDS), await h.warnings()]).toEqual([["a"], ["restart_needed"]]);
  });

  it("takes a new key, forgets no request, and starts no sweep of its own", async () => {
    const h = await started({
      limits: LAUNCH,
      account: { locations: 4, reviews: 900 },
      settings: { provider: { key: "old" } },
    });
    await h.run(SECOND);
    expect(await h.problems()).toEqual(["key_refused"]);
    for (let count = 0; count < 60; count++) await h.reload({ provider: {} }).then(() => h.run(10 * SECOND));
    expect([h.differences(), busiest(h.requests, MINUTE) <= 8]).toEqual([[], true]);

    const settled = await backfilled({ settings: {} });
    await settled.reload();
    await settled.run(MINUTE);
    expect(settled.requests).toEqual([]);
  });
});

it.each([["app"], [undefined]])("lets a new destination that was held for its name, %s, miss nothing", async (name) => {
  const [first, second] = [await recorder(), await recorder()];
  const app = { name: "app", url: first.url, stream: "events" };
  const h = await inboxOnly({ destination: [app, { name, url: second.url, stream: "events" }] });
  await h.run(SECOND);
  await h.send(reviewEvent());
  await h.reload({ destination: [app, { name: "other", url: second.url, stream: "events" }] });
  await h.run(SECOND);
  expect([first.accepted.length, second.accepted.length]).toEqual([1, 1]);
});
