import { Webhook } from "standardwebhooks";
import { describe, expect, it } from "vitest";
import { recorder, SIGNING_SECRET } from "../support/destination.ts";
import { reviewEvent } from "../support/events.ts";
import {
  backfilled,
  busiest,
  DAY,
  HOUR,
  MINUTE,
  NO_SWEEPS,
  prepared,
  SECOND,
  whileTimePasses,
} from "../support/harness.ts";

/** No API key, and one HTTP destination on the events stream. */
async function forwarding(more = {}, options = {}) {
  const h = await prepared({ settings: { provider: { key: "" } }, ...options });
  const app = await recorder(h.world.clock);
  const destination = { name: "app", url: app.url, secret: SIGNING_SECRET, stream: "events", ...more };
  await h.start({ destination: [destination] });
  await h.run(SECOND);
  return { h, app, destination };
}

const contentOf = ({ body }) => body.data.body.data.interaction.content;
const statuses = (h) => h.column("SELECT status FROM deliveries ORDER BY id");

it("sends an event as a Standard Webhook, with its body exactly as it came, and no API key", async () => {
  const { h, app } = await forwarding({ headers: { Authorization: "Bearer mine" } }, { at: new Date().toISOString() });
  await h.send('{"event":"campaign.sent","location_id":"5","big":12345678901234567890,"rating":5.0}');
  await h.run(SECOND);
  const [{ text, headers }] = app.accepted;
  expect(new Webhook(SIGNING_SECRET).verify(text, headers)).toMatchObject({
    type: "campaign.sent",
    timestamp: h.value("SELECT received_at FROM events"),
    instance: "listingsd",
    data: { id: 1, location_id: "5" },
  });
  expect(text).toContain('"big":12345678901234567890,"rating":5.0');
  expect(headers).toMatchObject({ authorization: "Bearer mine", "webhook-id": expect.stringMatching(/^[^.]+$/) });
});

it("sends changes, backfill too, with the record and what it was before", async () => {
  const app = await recorder();
  const h = await backfilled({
    settings: { name: "north", sweeps: NO_SWEEPS, destination: [{ name: "app", url: app.url }] },
  });
  h.account.editLocation(h.location, { phone: "1" });
  await h.run(5 * SECOND);
  expect(app.accepted).toHaveLength(h.count("changes"));
  expect(app.accepted.at(-1).body).toEqual({
    type: "location.updated",
    timestamp: h.value("SELECT max(changed_at) FROM changes"),
    instance: "north",
    data: {
      id: h.count("changes"),
      resource_id: "7001",
      location_id: "7001",
      source: "webhook",
      record: expect.objectContaining({ phone: "1" }),
      previous: { phone: "2075550100" },
      location: { id: "7001", name: h.location.name, store_id: "KC-1" },
      row: expect.objectContaining({ id: "7001", phone: "1", archived: 0, deleted_at: null }),
    },
  });
});

it("gives each change its shop, and the row as it then was, without what has been forgotten since", async () => {
  const app = await recorder();
  const destination = [{ name: "app", url: app.url, match: ["review.*"] }];
  const h = await backfilled({ settings: { sweeps: NO_SWEEPS, destination } });
  app.respond = () => 503;
  const review = h.account.addReview(h.location, { rating: 4, authorName: "Quill", content: "Warm." });
  await h.run(10 * SECOND);
  h.account.editReview(review, { rating: 2 });
  await h.run(10 * SECOND);
  const sent = async () => {
    await h.run(120 * SECOND);
    return app.accepted.splice(0).flatMap(({ body: { data } }) => (data.resource_id === review.id ? data : []));
  };
  app.respond = null;
  const { record, synced_at, ...row } = await h.admin(`/v1/reviews/${review.id}`);
  const location = { id: "7001", name: h.location.name, store_id: "KC-1" };
  expect(row).toMatchObject({ author_name: "Quill", url: expect.stringMatching(/^https:/) });
  expect((await sent()).map((data) => [data.location, data.row])).toEqual([
    [location, { ...row, rating: 4 }],
    [location, row],
  ]);

  await h.admin("/v1/forget", { review: review.id, erase: true });
  await sent();
  await whileTimePasses(h, h.admin("/v1/destinations/app/resend", { since: "2026-01-01" }));
  const erased = { ...row, author_name: null, content: null, url: null };
  expect((await sent()).map((data) => data.row)).toEqual([{ ...erased, rating: 4 }, erased, erased]);
});

it.each([500, 400, 301])(
  "retries a %i on the standard schedule under one id, then keeps it dead until replayed",
  async (status) => {
    const { h, app } = await forwarding();
    app.respond = () => new Response("secret echo", { status, headers: { location: "/elsewhere" } });
    await h.send(reviewEvent());
    await h.run(3.6 * DAY);
    const waits = [5 * SECOND, 5 * MINUTE, 30 * MINUTE, ...[2, 5, 10, 14, 20, 24].map((hours) => hours * HOUR)];
    expect(app.attempts).toHaveLength(10);
    for (const [index, wait] of waits.entries()) {
      expect(Math.abs(app.attempts[index + 1].at - app.attempts[index].at - wait)).toBeLessThanOrEqual(wait / 10);
    }
    expect(h.all("SELECT * FROM deliveries")).toMatchObject([
      { status: "dead", attempts: 10, last_error: expect.stringContaining(`HTTP ${status}`) },
    ]);
    expect(await h.problems()).toEqual(["deliveries_dead"]);

    app.respond = null;
    expect(await h.admin("/v1/deliveries/replay", { since: "2026-03-20" })).toEqual({ count: 0 });
    expect(await h.admin("/v1/deliveries/replay", { since: "2026-03-02" })).toEqual({ count: 1 });
    await h.run(SECOND);
    expect(await h.admin("/v1/deliveries/1/replay", {})).toEqual({ count: 1 });
    await h.run(SECOND);
    expect(app.accepted).toHaveLength(2);
    expect(new Set(app.attempts.map(({ headers }) => headers["webhook-id"])).size).toBe(1);
    expect(new Set(app.attempts.map(({ headers }) => headers["webhook-timestamp"])).size).toBe(12);
    expect(await h.problems()).toEqual([]);
  },
);

it("holds later deliveries about the same record, and no others, until the operator sends them now", async () => {
  const { h, app } = await forwarding();
  app.respond = (attempt) => (contentOf(attempt) === "a1" ? 500 : 200);
  for (const content of ["a1", "a2", "b1"]) await h.send(reviewEvent({ id: content[0], content }));
  await h.run(MINUTE);
  expect(app.accepted.map(contentOf)).toEqual(["b1"]);
  app.respond = null;
  expect(await h.admin("/v1/destinations/app/retry", {})).toEqual({ count: 2 });
  await h.run(SECOND);
  expect(app.accepted.map(contentOf)).toEqual(["b1", "a1", "a2"]);
});

describe("a destination that is unavailable", () => {
  it("costs about an attempt a minute for an hour, delays no other, and then gets all 10,000", async () => {
    const { h, app, destination } = await forwarding();
    const other = await recorder(h.world.clock);
    await h.restart({
      destination: [destination, { name: "other", url: other.url, stream: "events", match: ["campaign.*"] }],
    });
    await h.run(SECOND);
    app.respond = () => 503;
    h.db.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9999)
               INSERT INTO events (received_at, type, status, body) SELECT '2026-03-02T10:01:00.000Z', 'idea.new', 'ignored', '{}' FROM n`);
    await h.send({ event: "campaign.sent" });
    await h.run(SECOND);
    expect(other.accepted).toHaveLength(1);
    await h.run(HOUR);
    expect(app.attempts.length).toBeLessThanOrEqual(16 + 5 + 60);
    expect(new Set(app.attempts.map(({ body }) => body.data.id)).size).toBe(app.attempts.length);
    expect(h.value("SELECT max(attempts) FROM deliveries WHERE destination = 'app'")).toBe(0);
    expect(await h.problems()).toEqual(["destination_failing"]);

    app.respond = null;
    await h.run(MINUTE);
    expect(new Set(app.accepted.map(({ body }) => body.data.id)).size).toBe(10_000);
    expect(await h.problems()).toEqual([]);
  });

  it.each([
    ["120", 2 * MINUTE],
    ["999999", HOUR],
  ])("is left alone for a Retry-After of %s, across a restart", async (seconds, wait) => {
    const { h, app } = await forwarding();
    app.respond = () => new Response(null, { status: 429, headers: { "retry-after": seconds } });
    await h.send(reviewEvent());
    await h.run(SECOND);
    await h.restart();
    await h.run(wait);
    expect(app.attempts.map(({ at }) => at - app.attempts[0].at)).toEqual([0, wait]);
  });

  it("by never answering is timed out, and one slow delivery holds up no other", async () => {
    const { h, app } = await forwarding();
    app.respond = (attempt, request) => (contentOf(attempt) === "slow" ? h.world.delay(request, HOUR) : 200);
    await h.send(reviewEvent({ content: "slow" }));
    await h.run(SECOND);
    await h.send(reviewEvent({ content: "quick" }));
    await h.run(SECOND);
    expect(app.accepted.map(contentOf)).toEqual(["quick"]);
    await h.run(20 * SECOND);
    expect(h.all("SELECT attempts, last_error FROM deliveries WHERE id = 1")).toEqual([
      { attempts: 0, last_error: "no answer in time" },
    ]);
  });

  it("for a few payloads only still takes a new one at the next probe", async () => {
    const { h, app } = await forwarding();
    app.respond = (attempt) => (contentOf(attempt) === "poison" ? 502 : 200);
    for (let count = 0; count < 5; count++) await h.send(reviewEvent({ content: "poison" }));
    await h.run(HOUR);
    await h.send(reviewEvent({ content: "healthy" }));
    await h.run(MINUTE);
    expect(app.accepted.map(contentOf)).toEqual(["healthy"]);
  });

  it("loses nothing to a long stop of listingsd itself", async () => {
    const { h, app } = await forwarding();
    app.respond = () => 503;
    for (let count = 0; count < 20; count++) await h.send(reviewEvent());
    await h.run(SECOND);
    await h.stop();
    await h.run(5 * DAY);
    app.respond = null;
    await h.start();
    await h.run(2 * HOUR);
    expect(statuses(h)).toEqual(Array(20).fill("delivered"));
  });

  it("for four days has its deliveries marked dead", async () => {
    const { h, app } = await forwarding();
    app.respond = () => new Response(null, { status: 503, headers: { "retry-after": "3600" } });
    await h.send(reviewEvent());
    await h.run(4 * DAY - HOUR);
    expect(statuses(h)).toEqual(["pending"]);
    await h.run(2 * HOUR);
    expect(h.value("SELECT last_error FROM deliveries WHERE status = 'dead'")).toBe(
      "not delivered in four days: HTTP 503 Service Unavailable",
    );
    expect(busiest(app.attempts, HOUR)).toBe(1);
  });
});

it("disables a destination that is gone, keeps its queue, and sends it once enabled", async () => {
  const { h, app } = await forwarding();
  app.respond = () => 410;
  for (const _ of [1, 2]) await h.send(reviewEvent()).then(() => h.run(3 * DAY));
  expect([app.attempts.length, ...statuses(h)]).toEqual([1, "pending", "pending"]);
  expect(await h.problems()).toEqual(["destination_disabled"]);
  expect((await h.fetchAdmin("/v1/destinations/app/retry", {})).status).toBe(409);

  app.respond = null;
  expect(await h.admin("/v1/destinations/app/enable", {})).toEqual({ count: 2 });
  await h.run(SECOND);
  expect(statuses(h)).toEqual(["delivered", "delivered"]);
});

it("gives a remedy that can be pasted, for this instance and this destination", async () => {
  const { h, app } = await forwarding({ name: "Jo's app" }, { installedAs: "north" });
  app.respond = () => 410;
  await h.send(reviewEvent());
  await h.run(SECOND);
  expect((await h.status()).problems[0].remedy).toContain(
    "`listingsd --name north retry destination 'Jo'\\''s app' --enable`",
  );
});

it("keeps a row that its where fails on as dead, and sends the rest", async () => {
  const { h, app } = await forwarding({ where: "json(body ->> '$.data.interaction.content') > 1 -- a comment" });
  for (const content of ["5", "not JSON", "7"]) await h.send(reviewEvent({ content }));
  await h.run(SECOND);
  expect(app.accepted.map(contentOf).sort()).toEqual(["5", "7"]);
  expect(h.value("SELECT last_error FROM deliveries WHERE status = 'dead'")).toBe(
    "where failed on this row: malformed JSON",
  );
});

it.each(["ratings < 3", 'type = "review.created"', "1); DELETE FROM events; --", "id = ?"])(
  "holds a destination with where = %s",
  async (where) => {
    const { h } = await forwarding({ where });
    expect((await h.status()).problems).toMatchObject([
      {
        code: "destination_held",
        problem: expect.stringContaining('destination "app": where is not a valid condition'),
      },
    ]);
  },
);

it("keeps a destination's URL, secret and headers out of the log, the database and the admin API", async () => {
  const { h, app } = await forwarding({ headers: { "x-token": "header-secret" } });
  app.respond = ({ url, headers }) => new Response(`${url} ${JSON.stringify(headers)}`, { status: 500 });
  await h.send(reviewEvent());
  await h.run(HOUR);
  const pages = ["/v1/status", "/v1/deliveries", "/metrics", "/"].map(async (path) =>
    (await h.fetchAdmin(path)).text(),
  );
  const everything = [
    ...(await Promise.all(pages)),
    JSON.stringify(h.logs),
    h.db.serialize().toString("latin1"),
  ].join();
  expect(everything).toContain("HTTP 500");
  for (const secret of [
    "private-path",
    new URL(app.url).host,
    "header-secret",
    SIGNING_SECRET.slice(6),
    h.simulator.secret,
  ]) {
    expect(everything).not.toContain(secret);
  }
});

describe("changing the destinations", () => {
  async function withOneWaiting() {
    const setup = await forwarding();
    await setup.h.send(reviewEvent({ content: "history" }));
    await setup.h.run(SECOND);
    setup.app.accepted.length = 0;
    setup.app.respond = () => 503;
    await setup.h.send(reviewEvent({ content: "waiting" }));
    await setup.h.run(SECOND);
    // Stored, but stopped before it could be queued.
    await setup.h.send(reviewEvent({ content: "unqueued" }));
    setup.app.respond = null;
    return setup;
  }
  async function restartAndSend(h, destination) {
    await h.restart({ destination });
    await h.send(reviewEvent({ content: "new" }));
    await h.run(MINUTE);
  }

  it("gives a new one no history", async () => {
    const { h, destination } = await withOneWaiting();
    const added = await recorder();
    await restartAndSend(h, [destination, { ...destination, name: "added", url: added.url }]);
    expect(added.accepted.map(contentOf)).toEqual(["new"]);
  });

  it("keeps the queue of one that is renamed", async () => {
    const { h, app, destination } = await withOneWaiting();
    await restartAndSend(h, [{ ...destination, name: "renamed" }]);
    expect(app.accepted.map(contentOf).sort()).toEqual(["new", "unqueued", "waiting"]);
    expect((await h.status()).destinations).toMatchObject([{ name: "renamed", state: "ok" }]);
  });

  it("sends a queue to its own URL when its name passes to a new destination", async () => {
    const { h, app, destination } = await withOneWaiting();
    const added = await recorder();
    await restartAndSend(h, [
      { ...destination, url: added.url },
      { ...destination, name: "old-app" },
    ]);
    expect(app.accepted.map(contentOf).sort()).toEqual(["new", "unqueued", "waiting"]);
    expect(added.accepted.map(contentOf)).toEqual(["new"]);
  });

  it.each([
    [404, 20 * HOUR],
    [410, 5 * DAY],
  ])("sends all that waits to a new URL at once, after the old one answered %i", async (status, durationMs) => {
    const { h, app, destination } = await forwarding();
    app.respond = () => status;
    for (let count = 0; count < 20; count++) await h.send(reviewEvent());
    await h.run(durationMs);
    const moved = await recorder(h.world.clock);
    moved.respond = () => 503;
    await h.restart({ destination: [{ ...destination, url: moved.url }] });
    await h.run(SECOND);
    expect(moved.attempts.length).toBeGreaterThan(0);
    await h.run(2 * HOUR);
    moved.respond = null;
    await h.run(MINUTE);
    expect([moved.accepted.length, await h.problems()]).toEqual([20, []]);
  });

  it("gives one that is removed four days from then, however old its queue", async () => {
    const { h, app } = await forwarding();
    app.respond = () => 410;
    await h.send(reviewEvent());
    await h.run(5 * DAY);
    await h.restart({ destination: [] });
    await h.run(3.9 * DAY);
    expect([statuses(h), await h.problems()]).toEqual([["pending"], ["destination_removed"]]);
    await h.run(DAY);
    expect([statuses(h), await h.problems()]).toEqual([["dead"], []]);
    expect(await h.admin("/v1/deliveries/replay", { since: "2026-03-02" })).toEqual({ count: 0 });
  });

  it("keeps the queue of one that changes its stream, and gives it none of the new stream's history", async () => {
    const { h, app, destination } = await withOneWaiting();
    h.db.exec("INSERT INTO changes VALUES (9, '2026', 'post.created', 'p', NULL, 'sweep', '{}', NULL)");
    await restartAndSend(h, [{ ...destination, stream: "changes" }]);
    expect(app.accepted.map(contentOf).sort()).toEqual(["unqueued", "waiting"]);
  });

  it("reports what waits for one that is removed, and sends only that when it returns", async () => {
    const { h, app, destination } = await withOneWaiting();
    await restartAndSend(h, []);
    expect((await h.status()).problems).toMatchObject([
      { problem: 'Destination "app" has left the settings with 2 deliveries waiting.' },
    ]);
    await h.restart({ destination: [destination] });
    await h.run(MINUTE);
    expect(app.accepted.map(contentOf).sort()).toEqual(["unqueued", "waiting"]);
  });
});
