import { describe, expect, it } from "vitest";
import { statusSchema } from "../../src/admin/status/schema.ts";
import { recorder } from "../support/destination.ts";
import { reviewEvent } from "../support/events.ts";
import { backfilled, DAY, HOUR, inboxOnly, MINUTE, SECOND, TOKEN } from "../support/harness.ts";

const ids = ({ data }) => data.map(({ id }) => id);

describe("the token", () => {
  it("is needed for every route, and none exists on the public port", async () => {
    const h = await inboxOnly();
    const { paths } = await h.admin("/v1/openapi.json");
    const routes = Object.entries(paths).map(([path, methods]) => [path.replace(/\{\w+\}/, "1"), methods.post && {}]);
    expect(routes).toContainEqual(["/v1/reconcile", {}]);
    for (const [path, body] of [...routes, ["/nowhere"]]) {
      for (const headers of [{}, { authorization: "Bearer wrong" }, { authorization: `Bearer ${TOKEN}x` }]) {
        const answer = await h.fetchAdmin(path, body, headers);
        expect([path, answer.status, answer.headers.get("content-type")]).toEqual([
          path,
          401,
          path === "/" ? "text/html; charset=utf-8" : "application/problem+json",
        ]);
      }
      const init = {
        method: body ? "POST" : "GET",
        headers: { authorization: `Bearer ${TOKEN}`, connection: "close" },
      };
      expect((await fetch(new URL(path, h.url), init)).status).toBe(404);
    }
  });

  it("is accepted as a Basic password for the page only", async () => {
    const h = await inboxOnly();
    const basic = { authorization: `Basic ${btoa(`anyone:${TOKEN}`)}` };
    expect((await h.fetchAdmin("/", undefined, basic)).status).toBe(200);
    expect((await h.fetchAdmin("/v1/status", undefined, basic)).status).toBe(401);
    expect((await h.fetchAdmin("/v1/reconcile", {}, basic)).status).toBe(401);
  });
});

it.each([
  ["/v1/events?limit=0", undefined, 400, "limit"],
  ["/v1/events?limit=1001", undefined, 400, "limit"],
  ["/v1/events?after=x", undefined, 400, "after"],
  ["/v1/events?since=yesterday", undefined, 400, "ISO 8601"],
  ["/v1/events?colour=red", undefined, 400, "colour"],
  ["/v1/changes?wait=61", undefined, 400, "wait"],
  ["/v1/deliveries?status=lost", undefined, 400, "pending"],
  ["/v1/changes?after=999999", undefined, 410, "ahead of the log"],
  ["/v1/reconcile", { family: "cats" }, 400, "locations"],
  ["/v1/reconcile", { location: "../x" }, 404, "number"],
  ["/v1/reconcile", { family: "posts", location: "1" }, 400, "not both"],
  ["/v1/reconcile", { family: "x".repeat(20_000) }, 413, "16 KiB"],
  ["/v1/reconcile", {}, 409, "the mirror is off"],
  ["/v1/deliveries/7/replay", {}, 404, "no delivery 7"],
  ["/v1/deliveries/replay", {}, 400, "since"],
  ["/v1/destinations/nobody/enable", {}, 404, "nobody"],
])("refuses %s with a problem that says why (%#)", async (path, body, status, hint) => {
  const h = await inboxOnly();
  expect(await h.admin(path, body)).toMatchObject({
    status,
    title: expect.any(String),
    detail: expect.stringContaining(hint),
  });
});

it("reconciles everything when there is no body", async () => {
  const h = await backfilled();
  const headers = { authorization: `Bearer ${TOKEN}`, connection: "close" };
  const answer = await fetch(`${h.service.urls.admin}/v1/reconcile`, { method: "POST", headers });
  expect((await answer.json()).sweeps).toEqual([
    "locations",
    "connections",
    "reviews_full",
    "listings",
    "posts",
    "stats",
  ]);
});

describe("a list", () => {
  it("filters by type, location, status and time, and pages in rising order", async () => {
    const app = await recorder();
    const h = await inboxOnly({
      destination: [{ name: "app", url: app.url, stream: "events", match: ["interaction.*"] }],
    });
    await h.run(SECOND);
    for (const body of [
      reviewEvent(),
      reviewEvent({ location: "2" }),
      { event: "campaign.sent" },
      "nonsense",
      reviewEvent(),
    ]) {
      await h.send(body);
      await h.run(HOUR);
    }
    const list = (query) => h.admin(`/v1/events?${query}`);
    for (const column of ["digest", "token", "refilled"]) expect((await list("")).data[0]).not.toHaveProperty(column);
    expect(ids(await list("type=interaction.*&location=7001"))).toEqual([1, 5]);
    expect(ids(await list("since=2026-03-02T12:00:00%2B01:00&until=2026-03-02T13:00:00Z"))).toEqual([2, 3]);
    expect(ids(await list("type=' OR 1=1 --"))).toEqual([]);
    expect(ids(await list("latest=true&limit=2"))).toEqual([4, 5]);
    expect((await list("status=malformed")).data).toMatchObject([{ id: 4, body: null, raw: btoa("nonsense") }]);
    expect(await list("limit=2")).toMatchObject({
      data: [{ body: { event: "interaction.review" } }, { id: 2 }],
      next: 2,
    });
    expect(await list("after=2&location=2")).toEqual({ data: [], next: 5 });
    expect((await h.admin("/v1/deliveries?location=2&status=delivered&destination=app")).data).toMatchObject([
      { row_id: 2, attempts: 1 },
    ]);
  });

  it("finds a rare row among many, in either direction", async () => {
    const h = await inboxOnly();
    h.db.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9000)
               INSERT INTO events (received_at, type, status) SELECT '2027', iif(i % 2001 = 0 OR i = 2002, 'rare', 'common'), 'ignored' FROM n`);
    expect(ids(await h.admin("/v1/events?type=rare"))).toEqual([2001, 2002, 4002, 6003, 8004]);
    expect(ids(await h.admin("/v1/events?type=rare&latest=true&limit=4"))).toEqual([2002, 4002, 6003, 8004]);
  });

  it("waits for a matching change, or until its time is up", async () => {
    const h = await backfilled();
    const poll = async (after) => {
      const answer = h.admin(`/v1/changes?after=${after}&wait=30&type=review.*`);
      await h.status();
      return () => answer;
    };
    const first = await poll(h.forgotten);
    h.account.editLocation(h.location, { phone: "1" });
    await h.run(5 * SECOND);
    const { id } = h.account.addReview(h.location);
    await h.run(2 * SECOND);
    const { data, next } = await first();
    expect(data).toMatchObject([{ id: next, type: "review.created", resource_id: id, record: { id }, previous: null }]);

    const second = await poll(next);
    await h.run(30 * SECOND);
    expect(await second()).toEqual({ data: [], next });

    const third = await poll(next);
    await h.stop();
    expect(await third()).toEqual({ data: [], next });
  });

  it("answers 410 for a place that retention has passed", async () => {
    const h = await inboxOnly({ retention: { events: "1d" } });
    for (const wait of [MINUTE, 2 * DAY, MINUTE]) await h.send(reviewEvent()).then(() => h.run(wait));
    expect(await h.admin("/v1/events?after=1")).toMatchObject({ status: 410 });
    expect(ids(await h.admin("/v1/events?after=2"))).toEqual([3]);
    expect(ids(await h.admin("/v1/events"))).toEqual([3]);
  });

  it.each([1, 100, 1000])("skips no kept row while retention removes the page of %i that it found", async (limit) => {
    const h = await inboxOnly({ retention: { events: "1d" } });
    h.db.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30005)
               INSERT INTO events (received_at, status) SELECT iif(i > 30000, '2027', '2020'), 'ignored' FROM n`);
    await h.run(SECOND, () => h.count("events") < 30005);
    const pruning = h.run(SECOND);
    const page = await h.admin(`/v1/events?limit=${limit}`);
    await pruning;
    expect(h.count("events")).toBe(5);
    expect(page.next).toBe(ids(page).at(-1));
  });
});

it("answers status in the shape that its OpenAPI document gives", async () => {
  const app = await recorder();
  const h = await backfilled({ settings: { destination: [{ name: "app", url: app.url }] } });
  h.account.addReview(h.location);
  await h.run(500);
  const status = await h.status();
  expect(statusSchema.parse(status)).toEqual(status);
  expect(Object.keys((await h.admin("/v1/openapi.json")).components.schemas.Status.properties).sort()).toEqual(
    Object.keys(status).sort(),
  );
  expect(status).toMatchObject({
    ok: true,
    queues: { reads: { size: 1 } },
    destinations: [{ name: "app", state: "ok" }],
  });
  expect(status.receiver.events_by_hour.at(-1)).toEqual({ hour: "2026-03-02T10:00:00.000Z", count: 1 });
  expect(status.mirror.budget.map(({ used }) => used)).toEqual([0, h.count("requests"), h.count("requests")]);
});
