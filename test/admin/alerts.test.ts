import { expect, it } from "vitest";
import { checkFilter } from "../../src/cli/check/destinations.ts";
import { oneDestination } from "../../src/delivery/destination.ts";
import { recorder } from "../support/destination.ts";
import { backfilled, MINUTE, NO_SWEEPS } from "../support/harness.ts";

/** A bad review at the first of three shops, and a refused post that spans the first two. */
async function withTwoAlerts() {
  const { url } = await recorder();
  const destination = [
    { name: "app", url, match: ["post.*"], backfill: false },
    { name: "boss", type: "slack", url: `${url}/boss`, alerts: ["bad_reviews"], only_after: "1d" },
    { name: "chat", type: "slack", url: `${url}/chat`, alerts: ["bad_reviews", "refused_posts"] },
  ];
  const h = await backfilled({ account: { locations: 3, reviews: 0 }, settings: { sweeps: NO_SWEEPS, destination } });
  const review = h.account.addReview(h.location, { rating: 1 });
  await h.run(MINUTE);
  h.account.publishPost(h.account.addPost(h.locations.slice(0, 2), "Tarts"), "No picture.");
  await h.run(2 * MINUTE);
  return { h, review };
}

it("lists what is open under each shop that it touches, with who is told and who is owed", async () => {
  const { h, review } = await withTwoAlerts();
  const { data } = await h.admin("/v1/alerts");
  expect(data).toMatchObject(h.all("SELECT * FROM open_alerts ORDER BY id DESC"));
  expect(data[2].destinations).toMatchObject([
    { destination: "chat", outcome: "delivered" },
    { destination: "boss", outcome: "waiting" },
  ]);
  const kindsAt = async (shop) => (await h.admin(`/v1/alerts?location=${shop}`)).data.map(({ kind }) => kind);
  expect(await Promise.all(["kc-1", 7002, "KC-3"].map(kindsAt))).toEqual([
    ["refused_posts", "bad_reviews"],
    ["refused_posts"],
    [],
  ]);

  h.account.reply(review, "Sorry.");
  await h.run(MINUTE);
  expect(await kindsAt("KC-1")).toEqual(["refused_posts"]);
  expect(await h.status()).toMatchObject({ ok: true, alerts: { bad_reviews: 0, refused_posts: 2 } });
  expect(await (await h.fetchAdmin("/metrics")).text()).toContain('listingsd_alerts_open{kind="refused_posts"} 2');
  expect(await (await h.fetchAdmin("/?page=service")).text()).toContain("refused posts: 2");
});

it("takes a store id wherever it takes a location, and refuses one that is unknown", async () => {
  const { h } = await withTwoAlerts();
  for (const list of ["alerts", "events", "changes", "deliveries", "reviews", "posts"]) {
    const at = (location) => h.admin(`/v1/${list}?location=${location}`);
    const { data } = await at("kc-1");
    expect(data).not.toEqual([]);
    expect(data).toEqual((await at(7001)).data);
    expect((await at(999)).data).toEqual([]);
    expect(await at("KC-9")).toMatchObject({ status: 404, detail: expect.stringContaining("store id") });
  }
  expect(await h.admin("/v1/reconcile", { location: "KC-2" })).toMatchObject({ location: "7002" });
});

it("lists the deliveries of a shared post and of its alert at each of its shops", async () => {
  const { h } = await withTwoAlerts();
  const typesAt = async (shop) => (await h.admin(`/v1/deliveries?location=${shop}`)).data.map(({ type }) => type);
  expect(await typesAt("KC-2")).toEqual(expect.arrayContaining(["post.created", "alert.refused_posts"]));
  expect(await typesAt("KC-2")).not.toContain("alert.bad_reviews");
  expect(await typesAt("KC-3")).toEqual([]);
});

it("has check count the open alerts that a destination takes", async () => {
  const { h } = await withTwoAlerts();
  const check = (filter) => {
    const destination = oneDestination.parse({ name: "a", url: h.url, alerts: ["bad_reviews"], ...filter });
    return checkFilter(destination, h.db, true);
  };
  expect(check({})).toEqual([{ level: "ok", text: 'destination "a" takes 1 of the 3 open alerts' }]);
  expect(check({ where: "record ->> 'ratign' = 1" })).toEqual([
    { level: "note", text: expect.stringMatching(/takes 0 of the 3 .*spelling in where/) },
  ]);
});
