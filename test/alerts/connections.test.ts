import { expect, it } from "vitest";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { envelope } from "../../src/sandbox/provider/payloads.ts";
import { DAY, HOUR, MINUTE } from "../support/harness.ts";
import { saying, withListeners } from "../support/readers.ts";

const BREAKS = { alerts: ["broken_connections"] };

/** Three shops whose Google listings are linked to one account. */
async function linked(readers = { owner: BREAKS }) {
  const rig = await withListeners(readers, { account: { locations: 3, reviews: 0 } });
  const { h, found } = rig;
  const [account] = h.account.connections.values();
  const link = (shop, to) => {
    h.account.listings.get(shop.databaseId).get(SITES[0].id).connectedAccountId = to?.connectedAccountId ?? null;
  };
  await found(["listings"], () => h.locations.map((shop) => link(shop, account)));
  const setIssue = (issue) =>
    found(["connections"], () => {
      account.status = issue ? "CONNECTIVITY_ISSUE" : "CONNECTED";
      account.connectivityIssue = issue && { issue, impactedLocationsCount: 3 };
    });
  const send = (type, shop, { at = h.world.clock.now(), ...data } = {}) =>
    h.send(
      envelope(`connection.${type}`, at, shop.databaseId, {
        platform: "google",
        connected_account_id: account.connectedAccountId,
        ...data,
      }),
    );
  return { ...rig, link, setIssue, send, broken: () => rig.openAt("broken_connections") };
}

it("tells again when an account's trouble gets worse, with the new reason, and not when it eases", async () => {
  const { h, setIssue, broken } = await linked();
  const rows = () => h.all("SELECT id, opened_at FROM open_alerts ORDER BY id");
  expect(await setIssue("CONNECTED_LOCATIONS_ISSUE")).toEqual({ owner: [saying("cannot reach")] });
  const opened = rows();
  expect(await setIssue("CREDENTIALS_INVALIDATED")).toEqual({ owner: [saying("no longer accepted")] });
  expect([await setIssue("CONNECTED_LOCATIONS_ISSUE"), rows()]).toEqual([{}, opened]);
  expect([await setIssue(null), broken()]).toEqual([{}, []]);
});

it("tells each shop its own reason, and closes each alert when that shop is mended", async () => {
  const { h, heard, found, send, broken } = await linked({
    owner: BREAKS,
    mill: { ...BREAKS, locations: ["KC-2"] },
  });
  const [harbor, mill, depot] = h.locations;
  const lose = (shop, reason) => heard(() => send("listing_inaccessible", shop, { reason }), MINUTE);
  expect(await lose(harbor, "Ownership moved.")).toEqual({ owner: [saying("Harbor Street", "Ownership moved")] });
  const atMill = [saying("Mill Pond", "Page unpublished")];
  expect(await lose(mill, "Page unpublished.")).toEqual({ owner: atMill, mill: atMill });
  expect(await lose(depot, "Access revoked.")).toEqual({ owner: [saying("Depot Square", "Access revoked")] });
  expect(broken()).toEqual(["KC-1", "KC-2", "KC-3"]);

  expect(await found(["connections", "listings"], () => h.account.connect(mill))).toEqual({});
  expect(broken()).toEqual(["KC-1", "KC-3"]);
  expect([await heard(() => send("location_connected", depot)), broken()]).toEqual([{}, ["KC-1"]]);
});

it("opens an alert at each shop of a broken account, and names to each reader only its own", async () => {
  const { h, found, setIssue, broken } = await linked({ owner: BREAKS, mill: { ...BREAKS, locations: ["KC-2"] } });
  const messages = await setIssue("EXPIRED");
  expect(messages).toEqual({ owner: [saying("Harbor", "Mill", "Depot")], mill: [saying("Mill")] });
  expect(messages.mill[0]).not.toMatch(/Harbor|Depot|3 shops/);
  expect(broken()).toEqual(["KC-1", "KC-2", "KC-3"]);
  expect(await found(["connections", "listings"], () => h.account.connect(h.location))).toEqual({});
  expect(broken()).toEqual(["KC-2", "KC-3"]);
});

it("counts an event about a whole account for each shop that is linked to it, for a week", async () => {
  const { h, heard, send, broken } = await linked({ mill: { ...BREAKS, locations: ["KC-2"] } });
  expect(await heard(() => send("reauth_required", h.location))).toEqual({ mill: [saying("Mill")] });
  expect([await heard(undefined, 6 * DAY), broken()]).toEqual([{}, ["KC-1", "KC-2", "KC-3"]]);
  expect([await heard(undefined, DAY + HOUR), broken()]).toEqual([{}, []]);
});

it("keeps one alert for a shop and a site until its last cause is gone, and another for Google's refusal", async () => {
  const { h, heard, found, link, setIssue, send, broken } = await linked();
  await setIssue("EXPIRED");
  await found(["listings"], () => link(h.location, null));
  await heard(() => send("location_disconnected", h.location));
  expect(broken()).toEqual(["KC-1", "KC-2", "KC-3"]);
  await setIssue(null);
  expect(broken()).toEqual(["KC-1"]);
  await found(["locations"], () => (h.location.googleVerificationStatus = { status: "SUSPENDED", message: null }));
  expect(broken()).toEqual(["KC-1", "KC-1"]);
});

it("ignores a break that is older than its mend, and a mend that a read contradicts", async () => {
  const { h, heard, setIssue, send, broken } = await linked();
  await heard(() => send("location_connected", h.location));
  const late = () => send("listing_inaccessible", h.location, { at: h.world.clock.now() - HOUR });
  expect([await heard(late), broken()]).toEqual([{}, []]);
  await setIssue("EXPIRED");
  expect([await heard(() => send("location_connected", h.location)), broken().length]).toEqual([{}, 3]);
});

it("lets the alert of an account with no known shop give way to the shop's own, and tells nobody twice", async () => {
  const { h, found, link } = await linked({ owner: BREAKS, mill: { ...BREAKS, locations: ["KC-2"] } });
  const mill = h.locations[1];
  const other = h.account.quietly(() => h.account.connect({ databaseId: 0 }));
  const shops = () => h.column("SELECT location_id FROM open_alerts");
  expect(await found(["connections"], () => h.account.expire(other, mill))).toEqual({
    owner: [saying("expired")],
  });
  expect(shops()).toEqual([null]);
  expect(await found(["listings"], () => link(mill, other))).toEqual({ mill: [saying("Mill", "expired")] });
  expect(shops()).toEqual(["7002"]);
});
