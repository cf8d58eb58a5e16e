import { describe, expect, it } from "vitest";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import {
  backfilled,
  DAY,
  edited,
  HOUR,
  LAUNCH,
  MINUTE,
  NO_SWEEPS,
  prepared,
  ROOMY,
  SECOND,
  started,
} from "../support/harness.ts";
import { QuirkySimulator } from "../support/simulator.ts";

const rollup = (h) => h.requestsTo("/rollup_interactions");
const NO_COUNTS = { sweeps: { review_counts: "off" } };
const warningOf = async (h, code) => (await h.status()).warnings.find((warning) => warning.code === code);

describe("reviews that are out of order", () => {
  const large = () => backfilled({ limits: LAUNCH, account: { locations: 4, reviews: 3000 }, settings: NO_COUNTS });

  it("cost nothing when only two dates are swapped", async () => {
    const h = await large();
    h.intercept = ({ path, next }) =>
      path === "/rollup_interactions" ? edited(next, ({ edges }) => edges.unshift(...edges.splice(1, 1))) : null;
    await h.run(3 * HOUR);
    expect(rollup(h)).toHaveLength(24);
    expect(await h.warnings()).toEqual([]);
  });

  it("are read slowly when there is no order, while the other sweeps run on time", async () => {
    const h = await large();
    h.simulator.quirks.sortOrder = "ignored";
    const { id } = h.account.quietly(() => h.account.addReview(h.location));
    await h.run(3 * HOUR);
    expect(rollup(h).length).toBeLessThan(100);
    expect([h.requestsTo("/listings").length, h.requestsTo("/connected-accounts").length]).toEqual([12, 12]);
    expect(h.count("reviews WHERE id = ?", id)).toBe(1);
    expect(await h.problems()).toEqual([]);
    expect((await warningOf(h, "read_slowed")).problem).toContain("does not sort reviews by date");
  });
});

it("starves no priority, however many urgent reads are waiting", async () => {
  const h = await backfilled({ account: { locations: 40 } });
  for (const location of h.locations) h.account.submit(location, SITES[0], "Refused");
  h.intercept = ({ request }) => h.world.delay(request, SECOND);
  await h.run(3 * SECOND);
  await h.reconcile({ family: "stats" }, 20 * SECOND);
  expect(h.requestsTo("/review-analytics")).toHaveLength(1);
});

describe("a 401 that does not name the key", () => {
  it("fails only the reads of the location that gets it", async () => {
    const h = await backfilled({ limits: LAUNCH, settings: {} });
    h.simulator.quirks.refusedLocation = 7001;
    for (const location of h.locations) h.account.submit(location, SITES[0], "Refused");
    await h.run(5 * SECOND);
    expect(h.column("SELECT location_id FROM changes WHERE id > ?", h.forgotten)).toEqual(["7002"]);
    await h.run(6 * HOUR);
    expect(h.requestsTo("/7002/listings")).toHaveLength(7);
    expect(await h.problems()).toEqual(["reads_parked"]);
  });

  it("is the key's fault when the list of locations gets it too", async () => {
    const h = await backfilled();
    h.intercept = () => new Response(null, { status: 401 });
    h.account.addReview(h.location);
    await h.run(20 * MINUTE);
    expect(h.requests.map(({ path }) => path)).toEqual(["/reviewDetails", "/locations", "/locations"]);
    expect((await h.status()).mirror).toMatchObject({ state: "key_refused", paused_until: expect.any(String) });
    h.intercept = null;
    await h.admin("/v1/reads/retry", {});
    await h.run(SECOND);
    expect([h.news(), await h.problems()]).toEqual([["review.created webhook"], []]);
  });
});

it("tries a refused key only now and then, when the refusal turns into another error", async () => {
  const h = await backfilled({ limits: LAUNCH });
  h.intercept = () => new Response(null, { status: h.requests.length <= 2 ? 401 : 403 });
  h.account.addReview(h.location);
  await h.run(2 * HOUR);
  expect(h.requests.length).toBeLessThan(20);
  h.intercept = null;
  await h.run(20 * MINUTE);
  expect([h.news(), await h.problems()]).toEqual([["review.created webhook"], []]);
});

it("sends sortOrder bare first, and tries the next wording after a refusal with HTTP 200", async () => {
  const quirks = { refusal: "200", sortOrder: "array", idsParameter: "locationIds" };
  const h = await started({ quirks, account: { locations: 2, reviews: 250 } });
  await h.run(MINUTE);
  expect(
    rollup(h)
      .slice(0, 2)
      .map(({ url }) => url.searchParams.get("sortOrder")),
  ).toEqual(["NEWEST_FIRST", '["NEWEST_FIRST"]']);
  expect([h.differences(), await h.problems()]).toEqual([[], []]);
});

it("asks for a smaller page when a large one takes too long, and later for a large one again", async () => {
  const h = await prepared({ account: { locations: 1, reviews: 250 } });
  const isLarge = ({ url }) => url.pathname === "/rollup_interactions" && url.searchParams.get("first") === "100";
  h.intercept = (call) => (isLarge(call) ? h.world.delay(call.request, 45 * SECOND) : null);
  await h.start();
  await h.run(5 * MINUTE);
  expect([h.differences(), await h.problems()]).toEqual([[], []]);
  h.intercept = null;
  await h.run(2 * HOUR);
  expect(isLarge(rollup(h).at(-1))).toBe(true);
});

it.each([
  [0, ["post.deleted sweep"], []],
  [1, [], ["reads_parked"]],
])("takes a null list with a total of %i for what its total says", async (totalRecords, news, problems) => {
  const h = await backfilled({ account: { locations: 1 } });
  h.intercept = ({ next }) =>
    edited(next, (page) =>
      Object.assign(page, { records: null, pageInfo: { totalRecords, totalPages: totalRecords } }),
    );
  await h.reconcile({ family: "posts" }, 10 * MINUTE);
  expect([h.news(), await h.problems()]).toEqual([news, problems]);
});

it("shows when a day's pause ends, and ends it for `retry reads`", async () => {
  const h = await backfilled({ limits: LAUNCH });
  h.intercept = () => new Response(null, { status: 429, headers: { "retry-after": "86400" } });
  await h.reconcile({ family: "stats" }, HOUR);
  const { mirror, now } = await h.status();
  expect(Date.parse(mirror.paused_until) - Date.parse(now)).toBe(23 * HOUR + SECOND);
  expect((await h.sweep("stats")).seconds_left).toBeGreaterThan(23 * 3600);
  expect((await warningOf(h, "reads_paused")).remedy).toContain("listingsd retry reads");

  h.intercept = null;
  await h.admin("/v1/reads/retry", {});
  await h.run(SECOND);
  expect([(await h.sweep("stats")).state, await h.warnings()]).toEqual(["idle", []]);
});

describe("a field with a new value on every read", () => {
  const restless = (restlessField) =>
    backfilled({ quirks: { restlessField }, account: { locations: 1, reviews: 1000 }, settings: NO_COUNTS });

  it("logs no change if it links to a picture", async () => {
    const h = await restless("authorAvatar");
    await h.run(HOUR);
    expect([h.news(), rollup(h).length, await h.warnings()]).toEqual([[], 8, []]);
  });

  it("otherwise costs no more requests, is named, and can be ignored", async () => {
    const h = await restless("authorUrl");
    await h.run(HOUR);
    expect(rollup(h)).toHaveLength(8);
    expect((await warningOf(h, "restless_fields")).remedy).toContain('provider.ignore_fields = ["review.authorUrl"]');

    await h.reload({ provider: { ignore_fields: ["review.authorUrl"] } });
    h.forget();
    await h.run(2 * HOUR);
    expect([h.news(), await h.warnings()]).toEqual([[], []]);
    expect((await h.reload({ provider: { ignore_fields: ["reviews"] } })).detail).toContain("review.authorUrl");
  });

  it("is named though only one of a record's two endpoints returns it", async () => {
    const h = await backfilled({ settings: {} });
    const stamp = (locations) => locations.map((location) => Object.assign(location, { token: h.requests.length }));
    h.intercept = ({ path, next }) => (path === "/locations-by-ids" ? edited(next, stamp) : null);
    await h.run(2 * HOUR);
    expect((await h.status()).mirror.restless_fields).toEqual(["location.token"]);
  });

  it("slows the sweep if it is one that matters", async () => {
    const quirks = { restlessField: "content" };
    const h = await backfilled({
      limits: LAUNCH,
      quirks,
      account: { locations: 1, reviews: 3000 },
      settings: NO_COUNTS,
    });
    await h.run(3 * HOUR);
    expect(rollup(h).length).toBeLessThan(100);
    expect(await h.warnings()).toContain("read_slowed");
  });
});

it("names a content type on every read, as the provider's contract asks", async () => {
  const h = await backfilled();
  const types = new Set();
  h.intercept = ({ request }) => void types.add(request.headers.get("content-type"));
  await h.reconcile({ family: "locations" });
  expect([...types]).toEqual(["application/json"]);
});

describe("a new key", () => {
  async function withKeyOf(account) {
    const h = await backfilled({ settings: {} });
    const other = account === 1 ? h.simulator : new QuirkySimulator(h.world, { seed: 9, limits: ROOMY, account });
    if (account !== 1) other.account.addReview(other.account.populate({ locations: 3, reviews: 5 })[0], { rating: 1 });
    const headers = { authorization: `API ${other.key}` };
    h.intercept = ({ request }) =>
      request.headers.get("authorization") === "API new-key" ? other.rest.request(request.url, { headers }) : null;
    await h.reload({ provider: { key: "new-key" } });
    await h.run(2 * HOUR);
    return { h, other };
  }

  it("for the same account carries on", async () => {
    const { h } = await withKeyOf(1);
    expect([h.news(), await h.problems()]).toEqual([[], []]);
    expect(h.requestsTo("/listings")).not.toEqual([]);
  });

  it("for another account writes nothing, until the old key is back", async () => {
    const { h } = await withKeyOf(2);
    expect([h.news(), await h.problems()]).toEqual([[], ["other_account"]]);
    expect(new Set(h.requests.map(({ path }) => path))).toEqual(new Set(["/locations"]));
    await h.reload({ provider: {} });
    await h.run(MINUTE);
    expect([h.news(), await h.problems(), h.differences()]).toEqual([[], [], []]);
  });

  it("for another account is still reported after a restart", async () => {
    const { h } = await withKeyOf(2);
    await h.restart();
    await h.run(5 * SECOND);
    expect(await h.problems()).toEqual(["other_account"]);
  });

  it("for another account is accepted by allowing deletions, and none of it is news", async () => {
    const { h, other } = await withKeyOf(2);
    expect((await h.admin("/v1/deletions/allow", {})).count).toBeGreaterThan(20);
    await h.run(5 * MINUTE);
    h.account = other.account;
    expect([h.differences(), await h.problems()]).toEqual([[], []]);
    expect(h.news().filter((line) => !line.endsWith("backfill"))).toEqual([]);
  });
});

it("keeps a deletion held though new records come to outweigh it", async () => {
  const h = await backfilled({ account: { locations: 1, reviews: 20 } });
  for (const review of h.account.reviews.at(7001).slice(0, 15)) h.account.reviews.remove(review);
  await h.reconcile({ family: "reviews" });
  for (let count = 0; count < 50; count++) h.account.addReview(h.location);
  await h.reconcile({ family: "reviews" });
  await h.reconcile({ family: "reviews" });
  expect((await h.status()).mirror.held_deletions).toEqual([{ resource: "review", count: 15 }]);
  expect(h.count("reviews WHERE deleted_at IS NOT NULL")).toBe(0);
});

it("takes an old review that comes back for history, and a recent one for news", async () => {
  const h = await backfilled();
  const gone = [h.account.reviews.at(7001).find(({ responded }) => !responded), h.account.addReview(h.location)];
  await h.run(5 * SECOND);
  for (const review of gone) h.account.reviews.remove(review);
  await h.reconcile({ family: "reviews" });
  h.forget();
  for (const review of gone) h.account.reviews.add(review);
  await h.reconcile({ family: "reviews" });
  expect(h.news()).toEqual(["review.created sweep", "review.created backfill"]);
});

it("heals a column and a record that were edited by hand, and logs no change for it", async () => {
  const h = await backfilled();
  const before = h.column("SELECT phone FROM locations");
  h.db.exec("UPDATE locations SET phone = 'wrong'; UPDATE reviews SET record = ''; UPDATE listings SET record = '7'");
  await h.reconcile();
  expect(h.column("SELECT phone FROM locations")).toEqual(before);
  expect([h.differences(), h.news(), await h.problems()]).toEqual([[], [], []]);
});

describe("following a remedy clears the problem", () => {
  async function withFailedSweep() {
    const h = await backfilled({ settings: { sweeps: { ...NO_SWEEPS, reviews: "0 * * * *" } } });
    h.intercept = () => new Response(null, { status: 403 });
    await h.run(HOUR + 5 * MINUTE);
    expect((await h.status()).problems).toMatchObject([
      { code: "sweep_failed", remedy: expect.stringContaining("`listingsd reconcile`") },
    ]);
    h.intercept = null;
    return h;
  }

  it.each([{}, { family: "reviews" }])("of a failed sweep, by reconciling %o", async (body) => {
    const h = await withFailedSweep();
    await h.reconcile(body);
    expect(await h.problems()).toEqual([]);
  });

  it("of a failed sweep, by turning it off", async () => {
    const h = await withFailedSweep();
    await h.reload({ sweeps: NO_SWEEPS });
    expect(await h.problems()).toEqual([]);
  });

  it("of a late sweep, by ending the pause", async () => {
    const h = await backfilled({ settings: {} });
    h.intercept = () => new Response(null, { status: 429, headers: { "retry-after": String(DAY / SECOND) } });
    await h.run(2 * HOUR);
    expect((await h.status()).problems[0]).toMatchObject({
      code: "sweep_late",
      remedy: expect.stringContaining("retry reads"),
    });
    h.intercept = null;
    await h.admin("/v1/reads/retry", {});
    await h.run(MINUTE);
    expect(await h.problems()).toEqual([]);
  });

  it("of schedules over the budget, by running the sweep less often", async () => {
    const h = await backfilled({ limits: LAUNCH, settings: { sweeps: { posts: "* * * * *" } } });
    expect(await h.problems()).toEqual(["over_budget"]);
    await h.reload({ sweeps: {} });
    expect(await h.problems()).toEqual([]);
  });
});
