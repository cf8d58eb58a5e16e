import { describe, expect, it } from "vitest";
import { backfilled, edited, HOUR, MINUTE, SECOND } from "../support/harness.ts";

const deletions = (h) => h.news().filter((line) => line.includes(".deleted"));

describe("a failed read is never an empty one", () => {
  const emptied = (data) => {
    if (Array.isArray(data) || data.stats) return null;
    return { ...data, edges: [], records: [], interactions: undefined };
  };
  it.each([
    ["HTML with 200", () => new Response("<html>Sign in to the wifi</html>")],
    ["a null data key", (next) => edited(next, (_, { data }) => (data[Object.keys(data)[0]] = null))],
    [
      "an empty page with more promised",
      (next) => edited(next, (value, { data }) => (data[Object.keys(data)[0]] = emptied(value))),
    ],
    ["a bare 404", () => new Response("Not Found", { status: 404 })],
    [
      "an empty list beside errors",
      (next) =>
        edited(next, (value, body) => {
          for (const list of [value, value.edges, value.records, value.interactions]) list?.splice?.(0);
          body.errors = [{ message: "SY90007:Upstream failed" }];
        }),
    ],
  ])("%s", async (_, fault) => {
    const h = await backfilled({ account: { locations: 2, reviews: 6 } });
    h.intercept = ({ next }) => fault(next);
    for (let round = 0; round < 3; round++) await h.reconcile({}, 20 * MINUTE);
    expect(h.requests.length).toBeGreaterThan(10);
    expect(h.news()).toEqual([]);
    expect(h.count("absences")).toBe(0);
  });

  it("401 on page 2", async () => {
    const h = await backfilled({ account: { locations: 1, reviews: 150 } });
    h.intercept = ({ url }) => (url.searchParams.has("after") ? new Response(null, { status: 401 }) : null);
    await h.reconcile({ family: "reviews" }, HOUR);
    expect(h.news()).toEqual([]);
    expect(h.count("absences")).toBe(0);
  });
});

describe("a review or location", () => {
  it.each(["omitted", "null", "error"])(
    "goes when a walk and a read by id (%s) both lack it, and can come back",
    async (missingId) => {
      const h = await backfilled({ quirks: { missingId } });
      const review = h.account.reviews.at(7001).find(({ responded }) => responded);
      h.account.reviews.remove(review);
      await h.reconcile({ family: "reviews" });
      expect(h.news()).toEqual(["review.deleted sweep", "review_response.deleted sweep"]);
      expect(h.value("SELECT content FROM reviews WHERE deleted_at IS NOT NULL")).toBe(review.content);

      h.forget();
      h.account.reviews.add(review);
      await h.reconcile({ family: "reviews" });
      expect(h.news()).toEqual(["review.created backfill", "review_response.created backfill"]);
    },
  );

  it("stays when only the walk lacks it", async () => {
    const h = await backfilled();
    h.account.quietly(() => h.account.archive(h.location));
    h.intercept = ({ path, next }) =>
      path === "/rollup_interactions" ? edited(next, ({ edges }) => edges.splice(1)) : null;
    await h.reconcile();
    expect(h.news()).toEqual(["location.updated sweep"]);
    expect(h.count("absences")).toBe(0);
  });

  it("stays when only the read by id lacks it", async () => {
    const h = await backfilled();
    h.intercept = ({ path, next }) =>
      /by-ids|Details/.test(path) ? edited(next, (data) => (data.interactions ?? data).splice(0)) : null;
    await h.reconcile();
    await h.reconcile({}, HOUR);
    expect(h.news()).toEqual([]);
  });

  it("takes with it what was only read through it", async () => {
    const h = await backfilled({ account: { locations: 2 } });
    h.account.locations.delete(7001);
    await h.reconcile({ family: "locations" });
    expect(deletions(h).map((line) => line.split(".")[0])).toEqual([
      "location",
      "listing",
      "listing",
      "listing",
      "post",
      "review_stats",
    ]);
  });
});

describe("anything else", () => {
  it.each([
    ["listing", "listings", (h) => h.account.listings.get(7001).delete(180)],
    ["post", "posts", (h) => h.account.posts.delete([...h.account.posts.keys()][0])],
    ["connected_account", "connections", (h) => h.account.connections.clear()],
    [
      "review_response",
      "reviews",
      (h) =>
        h.account.reviews.setReplies(
          h.account.reviews.at(7001).find(({ responded }) => responded),
          [],
        ),
    ],
  ])("a %s goes when two reads 65 s apart lack it", async (resource, family, remove) => {
    const h = await backfilled();
    remove(h);
    await h.reconcile({ family }, 30 * SECOND);
    await h.reconcile({ family }, 34 * SECOND);
    expect(deletions(h)).toEqual([]);
    await h.run(2 * SECOND);
    expect(deletions(h)).toEqual([`${resource}.deleted sweep`]);
  });

  it("stays if a read in between shows it", async () => {
    const h = await backfilled();
    let reads = 0;
    h.intercept = ({ path, next }) =>
      path.includes("7001/listings") && reads++ % 2 === 0 ? edited(next, (list) => list.pop()) : null;
    for (let round = 0; round < 3; round++) await h.reconcile({ family: "listings" }, 5 * MINUTE);
    expect(reads).toBe(6);
    expect(h.news()).toEqual([]);
  });

  it.each([
    ["its id", (listing) => (listing.syncStatus = { odd: true })],
    ["not even an id", (listing) => (listing.site = null)],
  ])("stays if it was there but unreadable, with %s", async (_, spoil) => {
    const h = await backfilled();
    h.intercept = ({ next }) => edited(next, ([listing]) => spoil(listing));
    for (let round = 0; round < 3; round++) await h.reconcile({ family: "listings" }, 5 * MINUTE);
    expect(h.news()).toEqual([]);
    expect(await h.problems()).toEqual(["unreadable_records"]);
  });

  it("stays when removals between offset pages shift it out of sight, read after read", async () => {
    const h = await backfilled({ account: { locations: 1 } });
    const posts = h.account.quietly(() => Array.from({ length: 60 }, () => h.account.addPost([h.location], "Buns")));
    await h.reconcile({ family: "posts" });
    const removed = [];
    h.intercept = ({ url }) => {
      if (url.searchParams.get("page") !== "2" || removed.length === 3) return;
      removed.push(posts[removed.length].id);
      h.account.posts.delete(removed.at(-1));
    };
    for (let round = 0; round < 4; round++) await h.reconcile({ family: "posts" }, 2 * MINUTE);
    expect(h.column("SELECT resource_id FROM changes WHERE type = 'post.deleted'").sort()).toEqual(removed.sort());
  });

  it("stays when the list ends short of its own total", async () => {
    const h = await backfilled({ account: { locations: 1 } });
    h.account.addPost([h.location], "Buns");
    await h.run(2 * MINUTE);
    h.intercept = ({ next }) => edited(next, ({ records }) => records.splice(1));
    await h.reconcile({ family: "posts" }, 5 * MINUTE);
    expect(h.news()).toEqual(["post.created webhook"]);
  });

  it("keeps a reconcile running until its second read", async () => {
    const h = await backfilled();
    h.account.listings.get(7001).delete(180);
    await h.reconcile({ family: "listings" }, MINUTE);
    expect((await h.sweep("listings")).state).toBe("running");
    await h.run(10 * SECOND);
    expect([(await h.sweep("listings")).state, h.differences()]).toEqual(["idle", []]);
  });

  it("a post that spans locations goes only when none lists it", async () => {
    const h = await backfilled({ account: { locations: 3 } });
    const post = h.account.addPost(h.locations, "Everywhere");
    await h.run(2 * MINUTE);
    post.locationIds = [7002, 7003];
    await h.reconcile({ family: "posts" }, 2 * MINUTE);
    expect(
      h.column("SELECT location_id FROM post_locations WHERE post_id = ? AND deleted_at IS NULL", post.id),
    ).toEqual(["7002", "7003"]);
    h.account.deletePost(post);
    await h.run(2 * MINUTE);
    expect(h.all("SELECT type, location_id FROM changes WHERE resource_id = ?", post.id)).toEqual(
      ["post.created", "post.updated", "post.deleted"].map((type) => ({ type, location_id: null })),
    );
  });
});

describe("a mass deletion", () => {
  const removeReviews = (h, location, count) => {
    for (const review of h.account.reviews.at(location).slice(0, count)) h.account.reviews.remove(review);
  };

  it("of most of one location's share is held until the operator allows it", async () => {
    const h = await backfilled({ account: { locations: 4, reviews: 600 } });
    await h.send({ event: "campaign.sent" });
    removeReviews(h, 7001, 120);
    removeReviews(h, 7002, 20);
    await h.reconcile({ family: "reviews" });
    await h.reconcile({ family: "reviews" });
    expect(h.column("SELECT location_id FROM reviews WHERE deleted_at IS NOT NULL")).toEqual(Array(20).fill("7002"));
    expect((await h.status()).mirror.held_deletions).toEqual([{ resource: "review", count: 120 }]);
    expect(await h.problems()).toEqual(["deletions_held"]);

    expect(await h.admin("/v1/deletions/allow", {})).toEqual({ count: 120 });
    await h.run(SECOND);
    expect(h.count("reviews WHERE deleted_at IS NOT NULL")).toBe(140);
    expect(await h.problems()).toEqual([]);
  });

  it("of a whole family is held though each location's share is small, and clears when the records return", async () => {
    const h = await backfilled({ account: { locations: 5 } });
    h.intercept = () => Response.json({ data: { listingsForLocation: [] } });
    await h.reconcile({ family: "listings" }, 5 * MINUTE);
    expect((await h.status()).mirror.held_deletions).toEqual([{ resource: "listing", count: 15 }]);
    h.intercept = null;
    await h.reconcile({ family: "listings" });
    expect(h.news()).toEqual([]);
    expect(await h.problems()).toEqual([]);
  });

  it("of a few locations is held when most listings would go with them", async () => {
    const h = await backfilled({ account: { locations: 4 } });
    h.account.locations.clear();
    await h.reconcile({ family: "locations" });
    expect([h.news(), (await h.status()).mirror.held_deletions]).toEqual([[], [{ resource: "location", count: 4 }]]);
    await h.admin("/v1/deletions/allow", {});
    await h.run(SECOND);
    expect(h.count("listings WHERE deleted_at IS NULL")).toBe(0);
  });

  it.each([
    [10, 10, 10],
    [22, 11, 11],
    [21, 11, 0],
  ])("of %i reviews, %i missing: %i go", async (reviews, missing, gone) => {
    const h = await backfilled({ account: { locations: 1, reviews } });
    removeReviews(h, 7001, missing);
    await h.reconcile({ family: "reviews" });
    expect(h.count("reviews WHERE deleted_at IS NOT NULL")).toBe(gone);
  });
});
