// Each of these is the shortest story of a fault that the simulation has found.

import { describe, expect, it } from "vitest";
import { salvage } from "../../src/maintenance/salvage.ts";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { damage } from "../support/damage.ts";
import { recorder } from "../support/destination.ts";
import { backfilled, DAY, HOUR, MINUTE } from "../support/harness.ts";
import { withListeners, withReaders } from "../support/readers.ts";

const openKinds = (h) => h.column("SELECT kind FROM open_alerts ORDER BY kind");

async function salvaged(h, table, meanwhile = () => {}) {
  await h.stop();
  damage(h.database, table);
  meanwhile();
  salvage(h.database, h.world.clock);
  await h.start();
}

describe("a salvage", () => {
  const options = { settings: {}, account: { locations: 1, reviews: 3 } };

  it("that loses a failing listing gives it in a list of what is open, and closes the alert of one that has gone", async () => {
    const { h, told } = await withReaders({ ann: { alerts: ["failing_listings"] } }, options);
    const fail = (site) => h.account.submit(h.location, site, "No website.");
    expect(await told(() => SITES.slice(1).map(fail))).toHaveLength(2);
    const removeOne = () => h.account.listings.get(h.location.databaseId).delete(SITES[2].id);
    expect(await told(() => salvaged(h, "listings", removeOne), 2 * HOUR)).toEqual([
      "ann: Still open: 1 failing listing at Harbor Street",
    ]);
    expect(h.column("SELECT what FROM open_alerts")).toEqual(["Bing listing needs attention: No website."]);
  });

  it("that loses the alerts works them out again from the mirror, and gives them in one list", async () => {
    const { h, told } = await withReaders({ ann: { alerts: ["bad_reviews", "failing_listings"] } }, options);
    h.account.addReview(h.location, { rating: 1 });
    expect(await told(() => h.account.submit(h.location, SITES[1], "No website."))).toHaveLength(2);
    expect(await told(() => salvaged(h, "alerts"), 10 * MINUTE)).toEqual([
      "ann: Still open: 1 bad review at Harbor Street, and 1 more alert",
    ]);
    expect(openKinds(h)).toEqual(["bad_reviews", "failing_listings"]);
  });

  it("that loses the alerts opens one for a bad review that was away meanwhile", async () => {
    const h = await backfilled(options);
    const review = h.account.addReview(h.location, { rating: 1 });
    await h.run(MINUTE);
    await salvaged(h, "alerts", () => h.account.reviews.remove(review));
    await h.run(HOUR);
    expect(h.count("alerts WHERE kind = 'removed_reviews'")).toBe(1);
    h.account.reviews.add(review);
    await h.run(HOUR);
    expect(h.column("SELECT resource_id FROM open_alerts")).toContain(review.id);
  });

  it("that loses the tellings does not list an alert that still waits to be sent", async () => {
    const { h, chat, told } = await withReaders({ ann: { alerts: ["bad_reviews"] } }, options);
    chat.respond = () => 503;
    await told(() => h.account.addReview(h.location, { rating: 1 }), MINUTE);
    await told(() => salvaged(h, "tellings"), 10 * MINUTE);
    chat.respond = null;
    expect(await told(() => {}, 10 * MINUTE)).toEqual([expect.stringMatching(/^ann: (?!Still open)/)]);
  });

  it("that loses the alerts still tells a reader of new reviews when one gets worse", async () => {
    const { h, told } = await withReaders({ ann: { alerts: ["bad_reviews"], match: ["review.created"] } }, options);
    const review = h.account.addReview(h.location, { rating: 2 });
    expect(await told()).toHaveLength(1);
    await told(() => salvaged(h, "alerts"), 10 * MINUTE);
    expect(await told(() => h.account.editReview(review, { rating: 1 }), 20 * MINUTE)).toHaveLength(1);
  });

  it("that loses an archived shop does not open its alerts again", async () => {
    const { h, told } = await withReaders({ ann: { alerts: ["failing_listings"] } });
    expect(await told(() => h.account.submit(h.locations[1], SITES[1], "No website."))).toHaveLength(1);
    await told(() => h.account.archive(h.locations[1]));
    expect(await told(() => salvaged(h, "locations"), 10 * MINUTE)).toEqual([]);
    expect(openKinds(h)).toEqual([]);
  });

  it("that loses a review still quotes it in the message that was waiting", async () => {
    const { h, chat, told } = await withReaders({ ann: { alerts: ["bad_reviews"] } }, options);
    chat.respond = () => 503;
    await told(() => h.account.addReview(h.location, { rating: 1, content: "Cold coffee." }));
    h.intercept = () => new Response(null, { status: 503 });
    await salvaged(h, "reviews");
    chat.respond = null;
    await h.run(2 * MINUTE);
    expect(h.count("reviews")).toBe(0);
    expect(chat.accepted.map(({ body }) => body.message)).toEqual([expect.stringContaining("Cold coffee.")]);
  });

  it("leaves no reply behind whose review was lost, and has left the provider", async () => {
    const h = await backfilled(options);
    const [gone, kept] = h.account.reviews.byId.values();
    h.account.reply(kept, "Thank you.");
    await h.run(MINUTE);
    expect(h.count("review_responses WHERE deleted_at IS NULL")).toBe(2);
    await salvaged(h, "reviews", () => h.account.reviews.remove(gone));
    await h.run(10 * MINUTE);
    expect(h.differences()).toEqual([]);
  });
});

it("keeps an unlinked shop's alert open when the account that it has left is mended", async () => {
  const h = await backfilled();
  const [connection] = h.account.connections.values();
  h.account.expire(connection, h.location);
  await h.run(MINUTE);
  h.account.listings.get(h.location.databaseId).get(SITES[0].id).connectedAccountId = null;
  await h.reconcile({ family: "listings" }, MINUTE);
  Object.assign(connection, { status: "CONNECTED", connectivityIssue: null });
  await h.reconcile({ family: "connections" }, MINUTE);
  expect(h.column("SELECT what FROM open_alerts WHERE kind = 'broken_connections'")).toEqual([
    expect.stringContaining("no longer linked"),
  ]);
});

it("gives each shop's own cause in a list, however long the causes are", async () => {
  const { h, chat, told } = await withReaders({ ann: { alerts: ["broken_connections", "bad_reviews"] } });
  const [connection] = h.account.connections.values();
  const reasons = ["First", "Second"].map((word) => `${word} reason. ${"Google gave no detail. ".repeat(6)}`);
  chat.respond = () => 503;
  await told(() => {
    for (const [index, shop] of h.locations.entries())
      h.account.announceConnection("connection.listing_inaccessible", shop, connection, reasons[index]);
    for (let left = 6; left > 0; left--) h.account.addReview(h.location, { rating: 1 });
  });
  chat.respond = null;
  await h.run(10 * MINUTE);
  expect(chat.accepted.map(({ body }) => body.message)).toEqual([
    expect.stringMatching(/First reason.*Second reason/s),
  ]);
});

it("does not tell again of a listing that fails again, though the clock was set back before it was mended", async () => {
  const { h, told } = await withReaders({ ann: { alerts: ["failing_listings"] } });
  const submit = (error) => () => h.account.submit(h.location, SITES[1], error);
  expect(await told(submit("No website."))).toHaveLength(1);
  h.world.step(-HOUR);
  await told(submit(null), 2 * MINUTE);
  expect(openKinds(h)).not.toContain("failing_listings");
  expect(await told(submit("No phone."), 2 * MINUTE)).toEqual([]);
  expect(openKinds(h)).toContain("failing_listings");
});

it("sends what was waiting when the service was stopped for longer than a delivery may wait", async () => {
  const { h, chat, told } = await withReaders({ ann: { alerts: ["profile_changes"] } });
  chat.respond = () => 503;
  await told(() => h.account.editLocation(h.location, { phone: "2075550199" }));
  for (const days of [9, 6]) {
    await h.stop();
    await h.run(days * DAY);
    await told(() => h.start(), 61 * MINUTE);
  }
  expect(await told(() => (chat.respond = null), 2 * MINUTE)).toEqual([
    "ann: The phone number changed at Harbor Street",
  ]);
});

it("sends a program the event of its own shop, when a break touches several", async () => {
  const app = await recorder();
  const h = await backfilled();
  await h.reload({ destination: [{ name: "app", url: app.url, alerts: ["broken_connections"], locations: ["KC-2"] }] });
  const [connection] = h.account.connections.values();
  for (const shop of h.locations) h.account.expire(connection, shop);
  await h.run(MINUTE);
  expect(app.accepted.map(({ body }) => body.data.location_id)).toEqual(["7002"]);
});

it("sends a program a record that shows the suspension, when a new shop is read by id just before the list", async () => {
  const app = await recorder();
  const h = await backfilled();
  await h.reload({ destination: [{ name: "app", url: app.url, alerts: ["broken_connections"] }] });
  await h.run(MINUTE);
  h.account.addLocation().googleVerificationStatus = { status: "SUSPENDED", message: null };
  await h.run(MINUTE, () => h.count("locations") === 3);
  await h.reconcile({ family: "locations" }, MINUTE);
  expect(app.accepted.map(({ body }) => body.data.record.googleVerificationStatus?.status)).toEqual(["SUSPENDED"]);
});

it("sends a program a change once, though it opens two alerts", async () => {
  const app = await recorder();
  const h = await backfilled();
  await h.reload({ destination: [{ name: "app", url: app.url, alerts: ["broken_connections", "profile_changes"] }] });
  await h.run(MINUTE);
  Object.assign(h.location, { phone: "2075550199", googleVerificationStatus: { status: "SUSPENDED", message: null } });
  await h.reconcile({ family: "locations" }, MINUTE);
  expect(h.count("alerts WHERE history = 0")).toBe(2);
  expect(openKinds(h)).toContain("broken_connections");
  expect(app.accepted.map(({ body }) => body.type)).toEqual(["location.updated"]);
});

it("keeps each review's words in a chat's list, however many readers were told before", async () => {
  const first = Object.fromEntries(
    ["bob", "cat", "dan", "eve", "fay"].map((name) => [name, { alerts: ["bad_reviews"] }]),
  );
  const { h, heard } = await withListeners({ ...first, ann: { alerts: ["bad_reviews"], only_after: "1h" } });
  const { ann } = await heard(() => {
    for (let left = 7; left > 0; left--) h.account.addReview(h.location, { rating: 1, content: "Stale bread." });
  }, 70 * MINUTE);
  expect(ann.join().match(/"Stale bread\." · \w+ was told on/g)).toHaveLength(7);
});
