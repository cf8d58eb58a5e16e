// A telling is owed until it is told, whether or not its alert has closed meanwhile.

import { expect, it } from "vitest";
import { salvage } from "../../src/maintenance/salvage.ts";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { DAY, HOUR, MINUTE } from "../support/harness.ts";
import { withPeople } from "../support/people.ts";
import { saying, withListeners } from "../support/readers.ts";

const BAD = { alerts: ["bad_reviews"] };

it("mails a bad review that cannot be answered, once mail is back after five days", async () => {
  const { h, mailed } = await withPeople(["email,locations", "ann@example.com,all"]);
  // A real server would take a tenth of a second over each of 1,440 refusals.
  const { mailer } = h.world;
  const backAt = h.world.clock.now() + 5 * DAY;
  const refusal = Object.assign(new Error("Invalid login"), { code: "EAUTH", responseCode: 535 });
  h.world.mailer = async (options) => {
    const real = await mailer(options);
    return {
      ...real,
      sendMail: (mail) => (h.world.clock.now() < backAt ? Promise.reject(refusal) : real.sendMail(mail)),
    };
  };
  await h.restart();
  expect(
    await mailed(() => h.account.addReview(h.location, { rating: 1, canRespond: false }), 5 * DAY - MINUTE),
  ).toEqual([]);
  expect(await mailed(undefined, HOUR)).toEqual([saying("1-star review", "Harbor Street")]);
  expect(await mailed(undefined, 2 * DAY)).toEqual([]);
});

it("tries a refused message again each day, though its alert has closed, and gives up after 30 days", async () => {
  const { h, chat, heard } = await withListeners({ ann: { alerts: ["profile_changes"] } });
  const refuseFor = async (phone, waitMs) => {
    chat.respond = () => 400;
    await heard(() => h.account.editLocation(h.location, { phone }), waitMs);
    chat.respond = null;
    return heard(undefined, DAY + HOUR);
  };
  expect(await refuseFor("2075550111", 3 * DAY)).toEqual({ ann: [saying("2075550111")] });
  expect(chat.attempts.length).toBeLessThan(8);
  expect(await refuseFor("2075550122", 31 * DAY)).toEqual({});
});

it("gives a reader that was held what opened meanwhile, though it has closed", async () => {
  const { h, heard, setReaders } = await withListeners({});
  const makeTable = () => h.db.exec("CREATE TABLE mine AS SELECT '7001' AS id");
  makeTable();
  await setReaders({ ann: { ...BAD, where: "location_id IN (SELECT id FROM mine)" } });
  await heard();
  h.db.exec("DROP TABLE mine");
  expect(await heard(() => h.account.addReview(h.location, { rating: 1, canRespond: false }), HOUR)).toEqual({});
  expect(await heard(makeTable, HOUR)).toEqual({ ann: [saying("bad review", "Harbor Street")] });
});

it("tells of each change to a profile, though the first is still waiting", async () => {
  const { h, heard } = await withListeners({ ann: { alerts: ["profile_changes"], hours: "12:00-18:00" } });
  await heard(() => h.account.editLocation(h.location, { phone: "2075550199" }), 5 * MINUTE);
  await heard(() => h.account.editLocation(h.location, { street: "9 Wharf Road" }), 5 * MINUTE);
  expect(h.count("alerts WHERE kind = 'profile_changes'")).toBe(2);
  expect((await heard(undefined, 2 * HOUR)).ann.join()).toEqual(saying("2075550199", "9 Wharf Road"));
});

it("tells a shop's open alerts to the reader whose store id it takes", async () => {
  const { h, heard } = await withListeners({ ann: { ...BAD, locations: ["NY-*"] } });
  expect(await heard(() => h.account.addReview(h.location, { rating: 1 }))).toEqual({});
  expect(await heard(() => h.account.editLocation(h.location, { storeId: "NY-1" }), HOUR)).toEqual({
    ann: [saying("bad review", "Harbor Street")],
  });
});

it("sends a chat that comes back its alert first, and then one summary of the routine changes", async () => {
  const { h, chat, heard, found } = await withListeners({ ann: {} }, { account: { locations: 15, reviews: 0 } });
  chat.respond = () => 503;
  await found(["listings"], () =>
    h.locations.map((shop) => SITES.slice(1).map((site) => h.account.submit(shop, site))),
  );
  await heard(() => h.account.addReview(h.location, { rating: 1 }));
  expect(await heard(() => (chat.respond = null), 5 * MINUTE)).toEqual({
    ann: [saying("bad review"), saying("30", "listing")],
  });
});

it("goes on telling after a salvage of an alert whose JSON is damaged", async () => {
  const { h, chat, heard, openAt } = await withListeners({ ann: BAD });
  chat.respond = () => 503;
  await heard(() => h.account.addReview(h.location, { rating: 1 }));
  h.db.exec(`UPDATE alerts SET facts = '{"rat'`);
  await h.stop();
  salvage(h.database, h.world.clock);
  chat.respond = null;
  expect(await heard(() => h.start(), 2 * HOUR)).toEqual({ ann: [saying("bad review", "Harbor Street")] });
  expect(await heard(() => h.account.addReview(h.locations[1], { rating: 1 }))).toEqual({ ann: [saying("Mill Pond")] });
  expect([openAt("bad_reviews"), h.logs.filter(({ level }) => level === "error")]).toEqual([["KC-1", "KC-2"], []]);
});
