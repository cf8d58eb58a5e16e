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
  SECOND,
  started,
} from "../support/harness.ts";

const rollup = (h) => h.requestsTo("/rollup_interactions");
const isPage = (h, path, number) => path === "/rollup_interactions" && rollup(h).length === number;
const ONLY_FULL = { sweeps: { ...NO_SWEEPS, reviews_full: "0 3 * * *" } };

describe("the backfill", () => {
  it("mirrors the whole account as history, and logs its progress", async () => {
    const h = await started({ limits: LAUNCH, account: { locations: 4, reviews: 1000 } });
    await h.run(12 * MINUTE);
    expect(h.differences()).toEqual([]);
    expect(h.column("SELECT DISTINCT source FROM changes")).toEqual(["backfill"]);
    expect(h.logs).toContainEqual(
      expect.objectContaining({
        msg: "backfilling reviews_full",
        pages_done: 1,
        pages_expected: 10,
        time_left: "2 minutes",
      }),
    );
    expect(h.logs.filter(({ msg }) => msg.endsWith("is complete"))).toHaveLength(8);
    expect(await h.problems()).toEqual([]);
  });

  it("serves webhook reads meanwhile", async () => {
    const h = await started({ limits: LAUNCH, account: { locations: 4, reviews: 3000 } });
    await h.run(3 * MINUTE);
    const { id } = h.account.addReview(h.location);
    await h.run(2 * SECOND);
    expect(h.column("SELECT source FROM changes WHERE resource_id = ?", id)).toEqual(["webhook"]);
    expect(await h.sweep("reviews_full")).toMatchObject({ state: "running", backfilled: false });
  });

  it("is done by the 15-minute sweep when the full one is off", async () => {
    const h = await started({ account: { locations: 1, reviews: 350 }, settings: { sweeps: { reviews_full: "off" } } });
    await h.run(MINUTE);
    expect(h.differences()).toEqual([]);
    expect(h.column("SELECT DISTINCT source FROM changes")).toEqual(["backfill"]);
  });

  it.each([
    { idsParameter: "locationIds" },
    { sortOrder: "bare" },
    { sortOrder: "array" },
    { sortOrder: "ignored" },
    { maxPageSize: 20, oversizedPage: "clamped" },
    { maxPageSize: 50, oversizedPage: "refused", sortOrder: "bare" },
    { rateHeaders: false, listsArchived: true },
  ])("and the sweeps after it cope with %o", async (quirks) => {
    const h = await started({ quirks, account: { locations: 22, reviews: 450 } });
    await h.run(MINUTE);
    expect(h.differences()).toEqual([]);
    const { id } = h.account.quietly(() => h.account.addReview(h.location));
    await h.run(15 * MINUTE);
    expect(h.count("reviews WHERE id = ?", id)).toBe(1);
    expect(await h.problems()).toEqual([]);
  });
});

it("logs no change for an unchanged account, though counters move", async () => {
  const h = await backfilled({ account: { locations: 3, reviews: 250 }, settings: {} });
  for (const post of h.account.posts.values()) post.views = 99;
  for (const location of h.locations) location.updatedAt = "2026-03-03T00:00:00.000Z";
  await h.run(2 * DAY);
  expect(h.news()).toEqual([]);
  expect(h.column("SELECT DISTINCT record ->> 'views' FROM posts")).toEqual([99]);
});

it("heals a dropped review, reply and edit within their sweeps' periods", async () => {
  const h = await backfilled({ account: { locations: 2, reviews: 600 }, settings: {} });
  const [old, older] = h.account.reviews.at(7001).filter(({ responded }) => !responded);
  h.account.quietly(() => {
    h.account.addReview(h.location);
    h.account.reply(old, "At last.");
    h.account.editReview(older, { content: "Changed my mind." });
    h.account.submit(h.location, SITES[2]);
  });
  await h.run(15 * MINUTE);
  expect(h.news().filter((line) => line.startsWith("review"))).toEqual([
    "review.created sweep",
    "review.updated sweep",
    "review_response.created sweep",
  ]);
  await h.run(DAY);
  expect(h.differences()).toEqual([]);
  expect((await h.status()).mirror.caught_by_sweeps).toContainEqual(
    expect.objectContaining({ resource: "review", last_week: 3 }),
  );
});

it("walks back to its previous success, past pages that webhooks have already filled", async () => {
  const h = await backfilled({ account: { locations: 1, reviews: 400 }, settings: {} });
  const { id } = h.account.quietly(() => h.account.addReview(h.location));
  await h.run(SECOND);
  for (let count = 0; count < 250; count++) h.account.addReview(h.location);
  await h.run(15 * MINUTE);
  expect(h.column("SELECT source FROM changes WHERE resource_id = ?", id)).toEqual(["sweep"]);
});

it("calls 800 old reviews imported for a new location backfill", async () => {
  const h = await backfilled({ settings: {} });
  const location = h.account.addLocation();
  for (let age = 800; age > 0; age--) {
    const add = () => h.account.addReview(location, { postedAt: h.world.clock.now() - (8 + age) * DAY });
    if (age % 8 === 0) add();
    else h.account.quietly(add);
  }
  await h.run(DAY);
  expect(h.news().filter((line) => line.startsWith("review.created"))).toEqual(
    Array(800).fill("review.created backfill"),
  );
});

it("resumes after a 429 halfway, and is no success until complete", async () => {
  const h = await prepared({ account: { locations: 1, reviews: 450 }, settings: ONLY_FULL });
  h.intercept = ({ path }) =>
    isPage(h, path, 3) ? new Response(null, { status: 429, headers: { "retry-after": "300" } }) : null;
  await h.start();
  await h.run(4 * MINUTE);
  expect(await h.sweep("reviews_full")).toMatchObject({ state: "running", pages_done: 2, succeeded_at: null });
  await h.run(2 * MINUTE);
  expect(await h.sweep("reviews_full")).toMatchObject({
    state: "idle",
    pages_done: 5,
    succeeded_at: expect.any(String),
  });
  expect([rollup(h).length, h.count("reviews")]).toEqual([6, 450]);
});

it("resumes where it was killed, and takes the earlier pages for seen", async () => {
  const h = await backfilled({ account: { locations: 1, reviews: 450 } });
  const wanted = h.count("reviews WHERE responded");
  let snapshot: string;
  h.intercept = ({ path }) => {
    if (isPage(h, path, 3)) snapshot = h.snapshot();
  };
  await h.reconcile({ family: "reviews" });
  h.intercept = null;
  h.forget();
  await h.crash(snapshot);
  await h.run(MINUTE);
  expect(rollup(h)).toHaveLength(3);
  expect(
    h.requestsTo("/reviewDetails").flatMap(({ url }) => JSON.parse(url.searchParams.get("interactionIds"))),
  ).toHaveLength(wanted);
  expect(h.news()).toEqual([]);
});

it("gives up on an expired cursor after five tries, stalls nothing else, and starts over at its next tick", async () => {
  const h = await prepared({ account: { locations: 2, reviews: 450 } });
  const refusal = { errors: [{ message: "The cursor has expired" }] };
  h.intercept = ({ path }) =>
    [3, 4, 5, 6, 7].some((number) => isPage(h, path, number)) ? Response.json(refusal, { status: 400 }) : null;
  await h.start();
  await h.run(4 * MINUTE);
  expect(await h.sweep("reviews_full")).toMatchObject({ state: "failed", succeeded_at: null, pages_done: 2 });
  expect(await h.problems()).toEqual(["sweep_failed"]);

  const { id } = h.account.quietly(() => h.account.addReview(h.location));
  await h.run(15 * MINUTE);
  expect(h.column("SELECT source FROM changes WHERE resource_id = ?", id)).toEqual(["sweep"]);
  await h.run(DAY);
  expect(h.differences()).toEqual([]);
  expect(await h.problems()).toEqual([]);
});

it("ends a walk whose cursors go round in a circle", async () => {
  const h = await prepared({ account: { locations: 1, reviews: 450 }, settings: ONLY_FULL });
  h.intercept = async ({ url }) => {
    const page = Number(url.searchParams.get("after") ?? 0);
    const edges = [{ cursor: String((page % 3) + 1), node: { id: `review-${page}` } }];
    return Response.json({ data: { rollupInteractions: { edges, pageInfo: { hasNextPage: true } } } });
  };
  await h.start();
  await h.run(HOUR);
  expect(await h.sweep("reviews_full")).toMatchObject({
    state: "failed",
    error: "incomplete answer: the cursor repeats",
  });
  expect(rollup(h).length).toBeLessThan(15);
});

it.each([403, 500])("lets a location that always answers %i stall no other", async (status) => {
  const h = await prepared({ limits: LAUNCH, account: { locations: 4, reviews: 30 } });
  h.intercept = ({ path }) => (path.includes("/7001/") ? new Response(null, { status }) : null);
  await h.start();
  await h.run(6 * HOUR);
  h.account.quietly(() => h.account.submit(h.locations[1], SITES[0]));
  await h.run(HOUR);
  expect(h.differences().filter((line) => !/ 7001|^post/.test(line))).toEqual([]);
  expect(h.count("posts")).toBe(3);
  expect(await h.problems()).toEqual(["reads_parked"]);

  h.account.submit(h.locations[2], SITES[0]);
  h.forget();
  await h.run(2 * SECOND);
  expect(h.news()).toEqual(["listing.updated webhook"]);
  await h.run(5 * HOUR);
  expect(h.requestsTo("/7001/").length).toBeLessThanOrEqual(10);

  h.intercept = null;
  await h.run(DAY);
  expect(h.differences()).toEqual([]);
  expect(await h.problems()).toEqual([]);
});

it("runs a sweep that is off only when the operator asks", async () => {
  const h = await started({ account: { locations: 1 }, settings: { sweeps: NO_SWEEPS } });
  await h.run(2 * DAY);
  expect(h.requests).toEqual([]);
  await h.reconcile({ family: "connections" });
  expect(h.news()).toEqual(["connected_account.created backfill"]);
});

it("reconciles one location, reviews and all, and leaves the others alone", async () => {
  const h = await backfilled({ account: { locations: 2, reviews: 300 } });
  h.account.quietly(() => {
    for (const location of h.locations) {
      const [gone, changed] = h.account.reviews.at(location.databaseId);
      h.account.reviews.remove(gone);
      h.account.reply(changed, "New answer.");
      h.account.submit(location, SITES[0]);
    }
  });
  await h.reconcile({ location: "7001" });
  expect(h.column("SELECT DISTINCT location_id FROM changes WHERE id > ?", h.forgotten)).toEqual(["7001"]);
  expect(h.news()).toEqual(
    expect.arrayContaining(["review.deleted sweep", "listing.updated sweep", "review_stats.updated sweep"]),
  );
  expect((await h.status()).mirror.repairs).toEqual([]);
});

it("retries a page that comes with errors, then goes past it, and deletes nothing", async () => {
  const h = await backfilled({ account: { locations: 1, reviews: 250 } });
  h.account.reviews.remove(h.account.reviews.at(7001).find(({ responded }) => !responded));
  h.account.quietly(() => h.account.editReview(h.account.reviews.at(7001)[1], { content: "On the last page." }));
  h.intercept = ({ url, path, next }) =>
    path === "/rollup_interactions" && !url.searchParams.has("after")
      ? edited(next, (_, body) => (body.errors = [{ message: "One is broken" }]))
      : null;
  await h.reconcile({ family: "reviews" }, 4 * MINUTE);
  expect(h.news()).toEqual(["review.updated sweep"]);
  expect(await h.sweep("reviews_full")).toMatchObject({ state: "failed", error: "HTTP 200: One is broken" });
});

it("refuses to reconcile a location that it does not know", async () => {
  const h = await backfilled();
  expect(await h.admin("/v1/reconcile", { location: "999" })).toMatchObject({ status: 404 });
  expect(h.count("reads")).toBe(0);
});

it("forgets a parked read once its location is archived", async () => {
  const h = await backfilled({ settings: {} });
  h.intercept = ({ path }) => (path.includes("7001/listings") ? new Response(null, { status: 403 }) : null);
  await h.run(2 * HOUR);
  expect(await h.problems()).toEqual(["reads_parked"]);
  h.account.archive(h.location);
  await h.run(20 * MINUTE);
  expect([await h.problems(), (await h.sweep("listings")).state]).toEqual([[], "idle"]);
});

it.each([
  ["two reviews out of order", (next) => edited(next, ({ edges }) => edges.unshift(...edges.splice(1, 1)))],
  ["an internal error", () => Response.json({ data: null, errors: [{ message: "SY90006: Internal error" }] })],
])("keeps to large pages after %s", async (_, oddAnswer) => {
  const h = await backfilled({ account: { locations: 1, reviews: 250 }, settings: {} });
  h.intercept = ({ path, next }) => (isPage(h, path, 1) ? oddAnswer(next) : null);
  await h.restart();
  await h.run(HOUR);
  expect(new Set(rollup(h).map(({ url }) => url.searchParams.get("first")))).toEqual(new Set(["100"]));
});

it("spends little on a read by id that fails for every id, and batches again afterwards", async () => {
  const h = await backfilled({ limits: LAUNCH, account: { locations: 1, reviews: 1000 } });
  h.intercept = ({ path }) => (path === "/reviewDetails" ? new Response(null, { status: 403 }) : null);
  await h.reconcile({ family: "reviews" }, 8 * HOUR);
  expect(h.requestsTo("/reviewDetails").length).toBeLessThan(100);
  expect(await h.problems()).toEqual(["reads_parked"]);

  h.intercept = null;
  h.forget();
  await h.reconcile({ family: "reviews" }, HOUR);
  expect(h.requestsTo("/reviewDetails").length).toBeLessThan(20);
  expect(await h.problems()).toEqual([]);
});

describe("news is not taken for history", () => {
  it("when the other list of posts always fails", async () => {
    const h = await prepared({ account: { locations: 1 } });
    h.intercept = ({ path }) => (path.endsWith("bulk-posts") ? new Response(null, { status: 403 }) : null);
    await h.start();
    await h.run(HOUR);
    h.forget();
    h.account.addPost([h.location], "Buns");
    await h.run(5 * SECOND);
    expect(h.news()).toEqual(["post.created webhook"]);
  });

  it("by a first full sweep of reviews that the other sweep backfilled", async () => {
    const h = await started({ account: { locations: 1, reviews: 5 }, settings: { sweeps: { reviews_full: "off" } } });
    await h.run(MINUTE);
    h.forget();
    h.account.quietly(() => h.account.addReview(h.location));
    await h.reconcile({ family: "reviews" });
    expect(h.news()).toEqual(["review.created sweep"]);
  });
});
