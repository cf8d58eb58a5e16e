import { describe, expect, it } from "vitest";
import { backUp } from "../../src/maintenance/backups.ts";
import { restore } from "../../src/maintenance/restore.ts";
import { salvage } from "../../src/maintenance/salvage.ts";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { envelope } from "../../src/sandbox/provider/payloads.ts";
import { damage } from "../support/damage.ts";
import { DAY, edited, HOUR, MINUTE, SECOND } from "../support/harness.ts";
import { withReaders } from "../support/readers.ts";

const only = (...alerts) => ({ ann: { alerts } });
const NEW_REVIEW = "ann: New bad review at Harbor Street";
const openKinds = (h) => h.column("SELECT kind FROM open_alerts");

describe("a bad review", () => {
  it.each(["chat", "provider"])("is told after a restore, if the %s was down when its webhook came", async (down) => {
    const { h, chat, told } = await withReaders(only("bad_reviews"));
    backUp(h.database, `${h.folder}/copy.db`);
    if (down === "chat") chat.respond = () => 503;
    else h.intercept = () => new Response(null, { status: 503 });
    expect(await told(() => h.account.addReview(h.location, { rating: 1 }))).toEqual([]);
    await h.stop();
    restore(`${h.folder}/copy.db`, h.database, h.world.clock);
    chat.respond = h.intercept = null;
    expect(await told(() => h.start(), 10 * MINUTE)).toEqual([NEW_REVIEW]);
  });

  it("is told if it came while a damaged database waited for its salvage", async () => {
    const { h, told } = await withReaders(only("bad_reviews"), { settings: {} });
    expect(await told(() => h.account.addReview(h.locations[1], { rating: 2 }))).toHaveLength(1);
    await h.stop();
    damage(h.database, "reviews", 1);
    h.account.addReview(h.location, { rating: 1 });
    salvage(h.database, h.world.clock);
    expect(await told(() => h.start(), HOUR)).toEqual([NEW_REVIEW, "ann: Still open: 1 bad review at Mill Pond"]);
    expect(openKinds(h)).toEqual(["bad_reviews", "bad_reviews"]);
  });

  it("is told if it appears days after its date, with a webhook or without, but not after a month", async () => {
    const { h, told, swept } = await withReaders(only("bad_reviews"));
    const add = (days) => () =>
      h.account.addReview(h.location, { rating: 1, postedAt: h.world.clock.now() - days * DAY });
    expect(await told(add(8))).toEqual([NEW_REVIEW]);
    expect(await swept("reviews", add(29))).toEqual([NEW_REVIEW]);
    expect(await told(add(31))).toEqual([]);
  });

  it("is told, and reminded of, when an old one gets text", async () => {
    const { h, told } = await withReaders({ ann: { alerts: ["bad_reviews"], remind_after: "24h" } });
    const review = h.account.addReview(h.location, { rating: 1, content: "", postedAt: Date.parse("2020-01-01") });
    expect(await told()).toEqual([]);
    expect(await told(() => h.account.editReview(review, { content: "Never again." }))).toEqual([
      "ann: Text added to a bad review at Harbor Street",
    ]);
    expect(await told(undefined, 23 * HOUR)).toEqual([]);
    expect(await told(undefined, 3 * DAY)).toEqual(["ann: Reminder: Text added to a bad review at Harbor Street"]);
  });

  it("is the same alert when it vanishes and comes back, and a new one if it comes back worse", async () => {
    const { h, told, swept } = await withReaders(only("bad_reviews"));
    const review = h.account.addReview(h.location, { rating: 2 });
    expect(await told()).toEqual([NEW_REVIEW]);
    const comeBackAs = async (rating) => {
      await swept("reviews", () => h.account.reviews.remove(review));
      expect(openKinds(h)).toEqual([]);
      return swept("reviews", () => h.account.reviews.add(Object.assign(review, { rating })));
    };
    expect([await comeBackAs(2), h.count("alerts WHERE kind = 'bad_reviews'"), openKinds(h)]).toEqual([
      [],
      1,
      ["bad_reviews"],
    ]);
    expect(await comeBackAs(1)).toEqual(["ann: Review lowered at Harbor Street"]);
  });

  it("is told once, and logs one change, while the list lags the read by id", async () => {
    const { h, told } = await withReaders(only("bad_reviews"));
    const review = h.account.addReview(h.location, { rating: 5 });
    await told();
    h.forget();
    h.intercept = ({ path, next }) =>
      path.includes("rollup") ? edited(next, ({ edges }) => Object.assign(edges[0].node, { rating: 5 })) : null;
    expect(await told(() => h.account.editReview(review, { rating: 1 }))).toEqual([
      "ann: Review lowered at Harbor Street",
    ]);
    expect(await told(() => h.reconcile({ family: "reviews" }), 5 * MINUTE)).toEqual([]);
    expect(h.news()).toEqual(["review.updated webhook"]);

    h.intercept = null;
    h.account.quietly(() => h.account.editReview(review, { rating: 5 }));
    await h.reconcile({ family: "reviews" }, MINUTE);
    expect([h.differences().filter((line) => line.startsWith("review ")), openKinds(h)]).toEqual([[], []]);
  });

  it("is no news when it returns to an earlier rating within a day, and is after that", async () => {
    const { h, told } = await withReaders(only("bad_reviews"));
    const review = h.account.addReview(h.location, { rating: 1 });
    const rate = (rating, waitMs) => told(() => h.account.editReview(review, { rating }), waitMs);
    await told();
    expect([await rate(4), await rate(1), openKinds(h)]).toEqual([[], [], ["bad_reviews"]]);
    expect([await rate(4, 25 * HOUR), await rate(1)]).toEqual([[], ["ann: Review lowered at Harbor Street"]]);
  });

  it("closes when it is answered, after 30 days, or at once if it cannot be answered", async () => {
    const { h, told } = await withReaders(only("bad_reviews"));
    const [answered] = [{}, {}, { canRespond: false }].map((fields) =>
      h.account.addReview(h.location, { rating: 1, ...fields }),
    );
    expect([(await told()).length, openKinds(h).length]).toEqual([3, 2]);
    await told(() => h.account.reply(answered, "Sorry."), 29 * DAY);
    expect(openKinds(h)).toHaveLength(1);
    expect([await told(undefined, DAY + HOUR), openKinds(h)]).toEqual([[], []]);
  });

  it("reaches a reader who names its store id, though it comes before its shop is mirrored", async () => {
    const { h, told } = await withReaders({
      ann: { alerts: ["bad_reviews"], locations: ["kc-3*"] },
      owner: { alerts: ["bad_reviews"] },
    });
    h.intercept = ({ path }) => (path.includes("/locations") ? new Response(null, { status: 503 }) : null);
    const shop = h.account.quietly(() => h.account.addLocation());
    expect(await told(() => h.account.addReview(shop, { rating: 1, canRespond: false }), MINUTE)).toEqual([
      "owner: New bad review at location 7003",
    ]);
    h.intercept = null;
    expect(await told(undefined, 10 * MINUTE)).toEqual(["ann: New bad review at Depot Square"]);
  });
});

it("keeps a failing listing open while it is only tried again", async () => {
  const { h, told, swept } = await withReaders(only("failing_listings"));
  const fail = () => h.account.submit(h.location, SITES[1], "No website.");
  expect(await told(fail)).toEqual(["ann: Bing listing needs attention at Harbor Street"]);
  await swept("listings", () => (h.account.listings.get(7001).get(SITES[1].id).syncStatus = "IN_PROGRESS"));
  expect([await told(fail), openKinds(h)]).toEqual([[], ["failing_listings"]]);
  expect([await told(() => h.account.submit(h.location, SITES[1])), openKinds(h)]).toEqual([[], []]);
  await h.run(DAY);
  expect(await told(fail)).toHaveLength(1);
});

it("tells once of a suspension, whether a sweep or an event shows it first", async () => {
  const { h, told, swept } = await withReaders(only("broken_connections", "profile_changes"));
  const [harbor, mill] = h.locations;
  const suspend = (shop) => (shop.googleVerificationStatus = { status: "SUSPENDED", message: null });
  const event = (shop) =>
    h.send(
      envelope("connection.google_verification_failed", h.world.clock.now(), shop.databaseId, {
        platform: "google",
        failure_type: "rejected",
      }),
    );
  expect(await swept("locations", () => suspend(harbor))).toEqual(["ann: Google verification failed at Harbor Street"]);
  expect(await told(() => event(harbor))).toEqual([]);
  expect(await told(() => suspend(mill) && event(mill))).toEqual(["ann: Google verification failed at Mill Pond"]);
  expect(await told(() => h.account.verify(mill))).toEqual(["ann: The Google status changed at Mill Pond"]);
  await h.run(8 * DAY);
  expect(h.column("SELECT store_id FROM open_alerts")).toEqual(["KC-1"]);
});

it("closes a break that only an event showed when another mends it, or after a week", async () => {
  const { h, told } = await withReaders(only("broken_connections"));
  const [id] = h.account.connections.keys();
  const send = (type, shop) =>
    h.send(envelope(`connection.${type}`, h.world.clock.now(), shop, { platform: "google", connected_account_id: id }));
  expect(await told(() => send("listing_inaccessible", 7001), HOUR)).toHaveLength(1);
  expect(await told(() => send("listing_inaccessible", 7002), HOUR)).toHaveLength(1);
  await told(() => send("location_connected", 7001), 6 * DAY);
  expect(h.column("SELECT store_id FROM open_alerts")).toEqual(["KC-2"]);
  await h.run(DAY);
  expect(openKinds(h)).toEqual([]);
});

it("tells each shop of a refused post, naming only its own, until it is published", async () => {
  const { h, told } = await withReaders({
    mill: { alerts: ["refused_posts"], locations: ["KC-2"] },
    owner: { alerts: ["refused_posts"] },
  });
  const post = h.account.addPost(h.locations, "Pies");
  expect(await told(() => h.account.publishPost(post, "Too small."), 3 * MINUTE)).toEqual([
    "mill: Post refused at Mill Pond",
    "owner: Post refused at 2 shops",
  ]);
  expect(h.column("SELECT DISTINCT what FROM open_alerts")).toEqual(['Google refused the post "Pies": Too small.']);
  expect([await told(() => h.account.publishPost(post), 3 * MINUTE), openKinds(h)]).toEqual([[], []]);
});

it("tells of an archived shop once, closes its other alerts, and opens no more", async () => {
  const { h, told } = await withReaders({ ann: { match: ["location.*", "review.*"] } });
  expect(await told(() => h.account.addReview(h.location, { rating: 1 }))).toEqual([NEW_REVIEW]);
  expect(await told(() => h.account.archive(h.location), 2 * MINUTE)).toEqual(["ann: Archived: Harbor Street"]);
  await told(() => h.account.addReview(h.location, { rating: 1 }));
  expect([h.count("alerts"), openKinds(h)]).toEqual([2, []]);
});

it("holds no reviewer's name or words, so that forget reaches a reminder too", async () => {
  const { h, chat, told } = await withReaders({
    ann: { alerts: ["bad_reviews", "removed_reviews"], remind_after: "1h" },
  });
  const review = h.account.addReview(h.location, { rating: 1, authorName: "Zebedee", content: "Quagmire." });
  await told();
  expect(JSON.stringify(h.all("SELECT * FROM alerts"))).not.toMatch(/Zebedee|Quagmire|reviews.example/);
  await h.admin("/v1/forget", { review: review.id, erase: true });
  await h.run(HOUR + SECOND);
  expect(chat.accepted.map(({ body }) => body.title)).toEqual([
    expect.stringMatching(/^Reminder: Unanswered bad review/),
  ]);
  expect(chat.accepted[0].text).not.toMatch(/Zebedee|Quagmire|reviews.example/);
});

it("tells of a review that falls again after it was answered and raised", async () => {
  const { h, told } = await withReaders(only("bad_reviews"));
  const review = h.account.addReview(h.location, { rating: 1 });
  await told();
  await told(() => h.account.reply(review, "Sorry."));
  await told(() => h.account.editReview(review, { rating: 5 }), 25 * HOUR);
  expect(await told(() => h.account.editReview(review, { rating: 1 }))).toEqual([
    "ann: Review lowered at Harbor Street",
  ]);
});

it("tells again of a trouble that returns, if its reader last heard that it was put right", async () => {
  const { h, chat, told } = await withReaders(only("failing_listings"));
  const fail = () => h.account.submit(h.location, SITES[1], "No website.");
  chat.respond = () => 503;
  await told(fail);
  await told(() => h.account.submit(h.location, SITES[1]));
  expect(await told(() => (chat.respond = null), 2 * MINUTE)).toHaveLength(1);
  expect(await told(fail)).toEqual(["ann: Bing listing needs attention at Harbor Street"]);
});

it("takes back what is owed when a reader's where is narrowed", async () => {
  const reader = (where) => ({ ann: { alerts: ["bad_reviews"], only_after: "1h", where } });
  const { h, told, setReaders } = await withReaders(reader("location_id IS NOT NULL"));
  await told(() => h.locations.map((shop) => h.account.addReview(shop, { rating: 1 })));
  expect(await told(() => setReaders(reader("location_id = '7002'")), 2 * HOUR)).toEqual([
    "ann: Unanswered bad review at Mill Pond",
  ]);
});
