import { describe, expect, it } from "vitest";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { reviewEvent } from "../support/events.ts";
import { backfilled, edited, HOUR, LAUNCH, MINUTE, NO_SWEEPS, SECOND, started } from "../support/harness.ts";

const paths = (h) => h.requests.map(({ path }) => path.replace("/locations/7001", "")).sort();

/** The events that these edits would have sent, for a test to send in its own way. */
function withheld(h, edit) {
  const events = [];
  h.webhooks.onSend = (event) => events.push(event);
  h.webhooks.mischief.drop = 1;
  edit();
  return events;
}

describe("an event leads to the reads for its family", () => {
  it.each([
    [
      "a profile",
      (h) => h.account.editLocation(h.location, { phone: "1" }),
      ["/locations-by-ids"],
      ["location.updated"],
    ],
    ["a submission", (h) => h.account.submit(h.location, SITES[1]), ["/listings/premium"], ["listing.updated"]],
    ["a review", (h) => h.account.addReview(h.location), ["/reviewDetails"], ["review.created"]],
    ["a post", (h) => h.account.addPost([h.location], "Buns"), ["/bulk-posts", "/posts"], ["post.created"]],
    ["a snapshot", (h) => h.account.snapshot(h.location), ["/review-analytics-overview"], []],
    [
      "a reply",
      (h) =>
        h.account.reply(
          h.account.reviews.at(7001).find(({ responded }) => !responded),
          "Thanks.",
        ),
      ["/reviewDetails"],
      ["review.updated", "review_response.created"],
    ],
    [
      "a connection",
      (h) => h.account.connect(h.location),
      ["/connected-accounts", "/listings/premium"],
      ["connected_account.created", "listing.updated"],
    ],
    [
      "a verification",
      (h) => h.account.verify(h.location),
      ["/connected-accounts", "/listings/premium", "/locations"],
      ["location.updated"],
    ],
  ])("%s", async (_, edit, reads, changes) => {
    const h = await backfilled();
    edit(h);
    await h.run(2 * SECOND);
    expect(paths(h)).toEqual(reads);
    expect(h.news().sort()).toEqual(changes.map((type) => `${type} webhook`));
  });
});

it("gives a new location all its reads, and an archived one none until it returns", async () => {
  const h = await backfilled();
  const location = h.account.addLocation();
  await h.run(5 * SECOND);
  expect(h.news()).toEqual([
    "location.created webhook",
    ...Array(3).fill("listing.created backfill"),
    "review_stats.created backfill",
  ]);

  h.account.archive(location);
  await h.run(5 * SECOND);
  h.forget();
  h.account.submit(location, SITES[0]);
  await h.run(5 * SECOND);
  expect(h.requests).toEqual([]);
  expect(h.all("SELECT archived, deleted_at FROM locations WHERE id = '7003'")).toEqual([
    { archived: 1, deleted_at: null },
  ]);

  h.account.editLocation(location, { archived: false });
  await h.run(5 * SECOND);
  expect(h.differences()).toEqual([]);
});

it("ends equal to REST when published comes before created, and two edits share a timestamp", async () => {
  const h = await backfilled();
  const events = withheld(h, () => {
    h.account.publishPost(h.account.addPost([h.location], "Buns"));
    const review = h.account.addReview(h.location, { rating: 5 });
    h.account.editReview(review, { rating: 3 });
    h.account.editReview(review, { rating: 1 });
    h.account.snapshot(h.location);
  });
  for (const event of events.reverse()) {
    await h.send(event);
    await h.run(3 * SECOND);
  }
  expect(h.differences()).toEqual([]);
  expect(h.value("SELECT rating FROM reviews ORDER BY posted_at DESC")).toBe(1);
});

it.each([
  [
    "review",
    "/reviewDetails",
    (h, version) => h.account.editReview(h.account.reviews.at(7001)[0], { content: version }),
  ],
  ["listing", "/listings/premium", (h, version) => h.account.submit(h.location, SITES[1], version)],
  [
    "location",
    "/locations-by-ids",
    (h, version) => h.account.editLocation(h.location, { phone: version }, "profile.created"),
  ],
])("reads a %s again when its event arrives mid-read", async (_, path, edit) => {
  const h = await backfilled();
  h.intercept = async ({ request, next }) => {
    h.intercept = null;
    const stale = await next();
    edit(h, "second");
    await h.world.delay(request, 3 * SECOND);
    return stale;
  };
  edit(h, "first");
  await h.run(10 * SECOND);
  expect(h.requestsTo(path)).toHaveLength(2);
  expect(h.differences()).toEqual([]);
});

it("finds an edit that the debounce hid, even when killed in between", async () => {
  const h = await backfilled();
  h.account.editLocation(h.location, { phone: "first" });
  await h.run(30 * SECOND);
  await h.crash();
  await h.run(29 * SECOND);
  h.account.editLocation(h.location, { phone: "hidden" });
  await h.run(10 * SECOND);
  expect(h.count("events")).toBe(1);
  expect(h.value("SELECT phone FROM locations WHERE id = '7001'")).toBe("hidden");
  await h.run(HOUR);
  expect(h.requests).toHaveLength(2);
});

it("looks at the post lists again, as they lag", async () => {
  const h = await backfilled({ quirks: { postLagMs: 40 * SECOND } });
  h.account.addPost([h.location], "Buns");
  await h.run(70 * SECOND);
  expect(h.news()).toEqual(["post.created webhook"]);
});

it("spends at most 25 requests on a burst of 1,000 review events", async () => {
  const h = await backfilled({ limits: LAUNCH });
  const events = withheld(h, () => {
    for (let count = 0; count < 1000; count++) h.account.addReview(h.locations[count % 2]);
  });
  while (events.length > 0) {
    await Promise.all(events.splice(0, 20).map((event) => h.send(event)));
    await h.run(200);
  }
  await h.run(10 * MINUTE);
  expect(h.count("reviews")).toBe(1012);
  expect(h.requests.length).toBeLessThanOrEqual(25);
});

it("places a review whose event has no location from the rollup's newest page", async () => {
  const h = await backfilled();
  const review = h.account.quietly(() => h.account.addReview(h.locations[1]));
  await h.send(reviewEvent({ id: review.id, location: null }));
  await h.run(5 * SECOND);
  expect(h.requests.map(({ path }) => path)).toEqual(["/rollup_interactions", "/reviewDetails"]);
  expect(h.all("SELECT location_id, source FROM changes WHERE resource_id = ?", review.id)).toEqual([
    { location_id: "7002", source: "webhook" },
  ]);
});

it("brings a sweep forward for events that lack their id, at most once in 15 minutes", async () => {
  const h = await backfilled({ settings: { sweeps: { ...NO_SWEEPS, stats: "0 0 1 1 *" } } });
  for (let minute = 0; minute < 20; minute++) {
    await h.send({ event: "review_analytics.daily_snapshot", minute });
    await h.run(MINUTE);
  }
  const times = h.requestsTo("/7001/review-analytics").map(({ at }) => at);
  expect(times).toHaveLength(2);
  expect(times[1] - times[0]).toBe(15 * MINUTE);
});

describe("a record that REST does not show", () => {
  it.each(["omitted", "null", "error"])("is tried until it appears, when a missing id is %s", async (missingId) => {
    const h = await backfilled({ quirks: { missingId } });
    const [late] = Array.from({ length: 8 }, () => h.account.addReview(h.location));
    h.account.reviews.remove(late);
    await h.run(20 * SECOND);
    expect(h.news()).toHaveLength(7);
    h.account.reviews.add(late);
    await h.run(MINUTE);
    expect(h.news()).toEqual(Array(8).fill("review.created webhook"));
  });

  it("is tried again if it is a connected account", async () => {
    const h = await backfilled();
    const late = h.account.connect(h.location);
    h.account.connections.delete(late.connectedAccountId);
    await h.run(3 * SECOND);
    h.account.connections.set(late.connectedAccountId, late);
    await h.run(10 * SECOND);
    expect(h.news()).toContain("connected_account.created webhook");
  });

  it("gets its location once it appears, though its event had none", async () => {
    const h = await backfilled();
    const late = h.account.quietly(() => h.account.addReview(h.location));
    h.account.reviews.remove(late);
    await h.send(reviewEvent({ id: late.id, location: null }));
    await h.run(4 * SECOND);
    h.account.reviews.add(late);
    await h.run(MINUTE);
    expect(h.all("SELECT location_id, source FROM changes WHERE resource_id = ?", late.id)).toEqual([
      { location_id: "7001", source: "webhook" },
    ]);
  });

  it("is given up on after a few tries, leaving nothing behind", async () => {
    const h = await backfilled();
    await h.send(reviewEvent({ id: "never" }));
    await h.send({ event: "local_post.created", location_id: "999" });
    await h.run(HOUR);
    expect(h.requestsTo("/reviewDetails")).toHaveLength(5);
    expect(h.count("reads")).toBe(0);
    expect(await h.problems()).toEqual([]);
  });
});

it.each([400, 500])(
  "corners an id that makes its batch fail with %i, parks it, and retries it when asked",
  async (status) => {
    const h = await backfilled({ settings: {} });
    const [bad] = Array.from({ length: 50 }, () => h.account.addReview(h.location));
    h.intercept = ({ url }) =>
      url.search.includes(bad.id) ? Response.json({ errors: [{ message: "No." }] }, { status }) : null;
    await h.run(2 * MINUTE);
    expect(h.count("reviews")).toBe(12 + 49);

    await h.run(2 * HOUR);
    expect((await h.status()).mirror.parked).toEqual({
      count: 1,
      examples: [{ kind: "review", key: bad.id, error: `HTTP ${status}: No.` }],
    });
    expect(await h.problems()).toEqual(["reads_parked"]);

    h.intercept = null;
    expect(await h.admin("/v1/reads/retry", {})).toEqual({ count: 1 });
    await h.run(SECOND);
    expect(h.count("reads")).toBe(0);
    expect(await h.problems()).toEqual([]);
  },
);

it("saves the rest of a batch that has a bad id in each half", async () => {
  const h = await backfilled();
  const reviews = Array.from({ length: 8 }, () => h.account.addReview(h.location));
  h.intercept = ({ url }) =>
    [0, 4].some((index) => url.search.includes(reviews[index].id)) ? new Response(null, { status: 500 }) : null;
  await h.run(2 * MINUTE);
  expect(h.news()).toHaveLength(6);
});

it("reports a record that it cannot understand, and saves the others", async () => {
  const h = await backfilled();
  const [odd] = [h.account.addReview(h.location), h.account.addReview(h.location)];
  h.intercept = ({ next }) =>
    edited(next, ({ interactions }) => (interactions.find(({ id }) => id === odd.id).rating = "five"));
  await h.run(MINUTE);
  expect(h.news()).toEqual(["review.created webhook"]);
  expect((await h.status()).mirror.unreadable).toMatchObject([
    { resource: "review", id: odd.id, reason: expect.stringContaining("rating") },
  ]);

  h.intercept = null;
  await h.reconcile({ family: "reviews" });
  expect(await h.problems()).toEqual([]);
});

it("calls what an event named news, and the rest of a first read history", async () => {
  const h = await started({ account: { locations: 1 }, settings: { sweeps: NO_SWEEPS } });
  h.account.submit(h.location, SITES[1]);
  await h.run(MINUTE);
  expect(h.column("SELECT resource_id || ' ' || source FROM changes WHERE type = 'listing.created'")).toEqual([
    "7001:1 backfill",
    "7001:180 webhook",
    "7001:902 backfill",
  ]);
});
