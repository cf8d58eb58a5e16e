// No message names a shop that its reader lacks at the time that it is sent.

import { describe, expect, it } from "vitest";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { HOUR, MINUTE } from "../support/harness.ts";
import { saying, withListeners } from "../support/readers.ts";

const MILL = { locations: ["KC-2"] };
const OTHER_SHOPS = /Harbor|KC-1|7001|2 (shops|locations)/;

it("opens a refused post's alert at each shop, and closes each by itself", async () => {
  const { h, heard, openAt } = await withListeners({ owner: { alerts: ["refused_posts"] } });
  const post = h.account.addPost(h.locations, "Pies");
  expect(await heard(() => h.account.publishPost(post, "Too small."), 3 * MINUTE)).toEqual({
    owner: [saying("Harbor Street", "Mill Pond", "Too small")],
  });
  expect(openAt("refused_posts")).toEqual(["KC-1", "KC-2"]);
  expect((await h.admin("/v1/alerts")).data.map(({ shops }) => shops).sort()).toEqual([["7001"], ["7002"]]);
  await heard(() => h.account.archive(h.location), 3 * MINUTE);
  expect(openAt("refused_posts")).toEqual(["KC-2"]);
});

it("names only a reader's shops in a routine change to a post or an account that spans shops", async () => {
  const { h, heard, found } = await withListeners({ mill: MILL });
  const [account] = h.account.connections.values();
  const listing = h.account.listings.get(7002).get(SITES[0].id);
  await found(["listings"], () => (listing.connectedAccountId = account.connectedAccountId));
  const ofPost = await heard(() => h.account.addPost(h.locations, "Pies"), 3 * MINUTE);
  const ofAccount = await found(["connections"], () => (account.status = "MATCH_IN_PROGRESS"));
  expect([ofPost, ofAccount]).toEqual([{ mill: [saying("Pies", "Mill")] }, { mill: [saying("account", "Mill")] }]);
  expect(JSON.stringify([ofPost, ofAccount])).not.toMatch(OTHER_SHOPS);
});

describe("a report of every shop, whose reader is then narrowed,", () => {
  const report = (name) => [{ name, schedule: "0 0 1 1 *", query: "SELECT name FROM locations", to: ["ann"] }];

  async function unsent(status) {
    const rig = await withListeners({ ann: { stream: "none" } });
    await rig.h.reload({ report: report("shops") });
    rig.chat.respond = () => status;
    await rig.heard(() => rig.h.admin("/v1/reports/shops/send", {}));
    expect(rig.chat.attempts[0].text).toMatch(OTHER_SHOPS);
    return { ...rig, narrow: () => rig.setReaders({ ann: { stream: "none", ...MILL } }) };
  }

  it("names no other shop if it was waiting, though the report is renamed too", async () => {
    const { h, chat, heard, narrow } = await unsent(503);
    h.settings.report = report("stores");
    await narrow();
    expect(JSON.stringify(await heard(() => (chat.respond = null), HOUR))).not.toMatch(OTHER_SHOPS);
    expect(await heard(() => h.admin("/v1/reports/stores/send", {}))).toEqual({ ann: [saying("Mill Pond")] });
  });

  it("names no other shop if it was dead and is replayed", async () => {
    const { h, chat, heard, narrow } = await unsent(400);
    await heard(narrow);
    chat.respond = null;
    const replay = () => h.admin("/v1/deliveries/replay", { since: "2026-01-01" });
    expect(JSON.stringify(await heard(replay, HOUR))).not.toMatch(OTHER_SHOPS);
  });
});

it("takes a reader with 1,100 globs", async () => {
  const { h, heard, setReaders } = await withListeners({});
  const locations = [...Array.from({ length: 1099 }, (_, index) => `NY-${index}-*`), "KC-2*"];
  expect(await setReaders({ ann: { locations } })).not.toHaveProperty("error");
  const review = (rating) => heard(() => h.locations.map((shop) => h.account.addReview(shop, { rating })));
  expect([await review(1), await review(5)]).toEqual([{ ann: [saying("Mill Pond")] }, { ann: [saying("Mill Pond")] }]);
});

it("tells shops of one name apart in a list", async () => {
  const { h, heard, found, setReaders } = await withListeners({});
  await found(["locations"], () => h.locations.map((shop) => (shop.name = "Kettle & Crumb")));
  await heard(() => h.locations.map((shop) => h.account.addReview(shop, { rating: 1 })));
  expect(await heard(() => setReaders({ ann: { alerts: ["bad_reviews"] } }))).toEqual({
    ann: [saying(/KC-1|Portland|Harbor/, /KC-2|Burlington|Mill/)],
  });
});
