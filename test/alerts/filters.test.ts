import { drizzle } from "drizzle-orm/better-sqlite3";
import { describe, expect, it } from "vitest";
import { checkFilter } from "../../src/cli/check/destinations.ts";
import { checkReaders } from "../../src/cli/check/readers.ts";
import { oneDestination } from "../../src/delivery/destination.ts";
import { judgeFor } from "../../src/delivery/routing/filter.ts";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { envelope } from "../../src/sandbox/provider/payloads.ts";
import { recorder } from "../support/destination.ts";
import { backfilled, DAY, MINUTE, SECOND, started } from "../support/harness.ts";

const ALL = ["bad_reviews", "failing_listings", "broken_connections"];
const parsed = (settings) => oneDestination.safeParse({ name: "a", url: "http://127.0.0.1/a", ...settings });
const configured = (settings) => parsed(settings).data;

/** The owner hears of every shop, and each manager of one. Only Harbor Street is linked to the Google account. */
async function chain(settings = { alerts: ALL }) {
  const h = await backfilled();
  const chat = await recorder();
  const shops = { owner: {}, harbor: { locations: ["kc-1"] }, mill: { locations: [7002] } };
  const url = (name) => `${chat.url}/${name}`;
  await h.restart({
    destination: Object.entries(shops).map(([name, shop]) => ({
      name,
      type: "ntfy",
      url: url(name),
      ...settings,
      ...shop,
    })),
  });
  await h.run(SECOND);
  /** Who is told of an edit, once for each message. */
  async function toldOf(edit) {
    chat.accepted.length = 0;
    await edit();
    await h.run(10 * SECOND);
    return chat.accepted.map(({ body }) => body.topic).sort();
  }
  /** The same, when the edit's webhook is dropped. */
  const foundBy = (family, edit) =>
    toldOf(() => {
      h.account.quietly(edit);
      return h.reconcile({ family }, 3 * MINUTE);
    });
  return { h, chat, toldOf, foundBy, connection: [...h.account.connections.values()][0] };
}

it("tells each shop of its own bad reviews, and not of one with no stars or from long ago", async () => {
  const { h, toldOf } = await chain();
  const [harbor, mill] = h.locations;
  expect(await toldOf(() => h.account.addReview(harbor, { rating: 1 }))).toEqual(["harbor", "owner"]);
  expect(await toldOf(() => h.account.addReview(mill, { rating: 2 }))).toEqual(["mill", "owner"]);
  expect(await toldOf(() => h.account.addReview(mill, { rating: 0, content: "Recommended." }))).toEqual([]);
  expect(await toldOf(() => h.account.addReview(mill, { rating: 1, postedAt: Date.parse("2020-01-01") }))).toEqual([]);
});

it("gives alerts from events alone", async () => {
  const { h, toldOf } = await chain({ alerts: ALL, stream: "events" });
  expect(await toldOf(() => h.account.addReview(h.location, { rating: 2 }))).toEqual(["harbor", "owner"]);
  expect(await toldOf(() => h.account.addReview(h.location, { rating: 3 }))).toEqual([]);
  expect(await toldOf(() => h.account.submit(h.locations[1], SITES[1], "No website."))).toEqual(["mill", "owner"]);
  expect(await toldOf(() => h.account.submit(h.locations[1], SITES[1]))).toEqual([]);
});

it("keeps quiet about a backfill, even to a program", async () => {
  const app = await recorder();
  const settings = { destination: [{ name: "app", url: app.url, alerts: ALL }] };
  const h = await started({ account: { locations: 2, reviews: 30 }, settings });
  await h.run(2 * MINUTE);
  expect(h.count("reviews WHERE rating <= 2")).toBeGreaterThan(0);
  expect(app.attempts).toEqual([]);
});

it("sends a post that spans locations to each of them", async () => {
  const { h, toldOf } = await chain({ match: ["post.created"] });
  const post = (shops) => async () => {
    h.account.addPost(shops, "Pies");
    await h.run(3 * MINUTE);
  };
  expect(await toldOf(post(h.locations))).toEqual(["harbor", "mill", "owner"]);
  expect(await toldOf(post([h.location]))).toEqual(["harbor", "owner"]);
});

describe("a broken connection", () => {
  it("is one alert when both the event and the change come, and another if it breaks again a day later", async () => {
    const { h, toldOf, foundBy, connection } = await chain();
    expect(await toldOf(() => h.account.expire(connection, h.location))).toEqual(["harbor", "owner"]);
    expect(h.news()).toEqual(["connected_account.updated webhook"]);
    const set = (fields) => () => Object.assign(connection, fields);
    expect(await foundBy("connections", set({ status: "CONNECTED", connectivityIssue: null }))).toEqual([]);
    await h.run(DAY);
    const expired = { status: "CONNECTIVITY_ISSUE", connectivityIssue: "EXPIRED" };
    expect(await foundBy("connections", set(expired))).toEqual(["harbor", "owner"]);
    expect(h.count("connection_problems")).toBe(1);
    // The event comes late.
    expect(await toldOf(() => h.account.expire(connection, h.location))).toEqual([]);
  });

  it("reaches the shop that the event names, and the shops whose listings use the account", async () => {
    const { h, toldOf, connection } = await chain();
    expect(await toldOf(() => h.account.expire(connection, h.locations[1]))).toEqual(["harbor", "mill", "owner"]);
  });

  it("is found when the webhook of a disconnection is dropped", async () => {
    const { h, chat, foundBy, connection } = await chain();
    expect(await foundBy("connections", () => h.account.disconnect(connection, h.location))).toEqual([
      "harbor",
      "owner",
    ]);
    expect(chat.accepted[0].body.priority).toBe(4);
  });

  it("is found when only a listing shows it", async () => {
    const { h, foundBy } = await chain();
    const google = h.account.listings.get(7001).get(SITES[0].id);
    expect(await foundBy("listings", () => (google.connectedAccountId = null))).toEqual(["harbor", "owner"]);
  });

  it("is told when only an event shows it, once across a restart, unless the failure is transient", async () => {
    const { h, toldOf } = await chain();
    const fail = (failure_type) => () =>
      h.send(envelope("connection.google_verification_failed", 0, 7002, { platform: "google", failure_type }));
    expect(await toldOf(fail("rejected"))).toEqual(["mill", "owner"]);
    expect(await toldOf(() => h.restart())).toEqual([]);
    expect(await toldOf(fail("transient"))).toEqual([]);
  });
});

it("names the part of a filter that left a row out", async () => {
  const h = await backfilled();
  h.account.addReview(h.location, { rating: 3 });
  await h.run(5 * SECOND);
  const id = h.value("SELECT max(id) FROM changes");
  const partOf = (settings, row = id, stream = "changes") => judgeFor(h.db, configured(settings), stream)(row);
  expect([
    partOf({ match: ["post.*"] }),
    partOf({ backfill: false }, 1),
    partOf({ alerts: ALL }),
    partOf({ locations: ["KC-2"] }),
    partOf({ where: "NULL" }),
    partOf({}, 1, "events"),
    partOf({ match: ["review.*"], locations: ["KC-1"], where: "1" }),
    partOf({}, id + 1),
  ]).toEqual(["match", "backfill", "alerts", "locations", "where", "stream", null, undefined]);
});

it.each([
  [{ alerts: ["bad_review"] }, "must be one of broken_connections, flagged_reviews, bad_reviews, failing_listings"],
  [{ alerts: "bad_reviews" }, "must be a list of one or more of broken_connections, flagged_reviews, bad_reviews"],
  [{ locations: [] }, "must be a list of one or more location numbers"],
  [{ alerts: ALL, backfill: true }, "cannot be true with alerts"],
  [{ alerts: ALL, stream: "problems" }, "does not apply to problems"],
  [{ match: ["review.*"], stream: "none" }, "has nothing to filter"],
  [{ hours: "08:00-20:00" }, "is only for chat and email"],
  [{ type: "slack", hours: "nights" }, 'must be hours such as "08:00-20:00"'],
  [{ type: "slack", stream: "events", remind_after: "1d" }, 'needs stream = "changes"'],
  [{ stream: "events", alerts: ["removed_reviews"] }, "no event tells of those"],
])("refuses %j", (settings, reason) => {
  expect(parsed(settings).error.issues.map(({ message }) => message)).toEqual([expect.stringContaining(reason)]);
});

it("warns of a location that the mirror lacks, and tries a filter on history", async () => {
  const h = await backfilled();
  const settings = { type: "slack", alerts: ["bad_reviews"], locations: [7001, "kc-2", "KC-9"] };
  await h.restart({ destination: [{ name: "a", url: "http://127.0.0.1/a", ...settings }] });
  const unknown = `"KC-9" in the locations of destination "a" is no location's number or store id`;
  expect(await h.status()).toMatchObject({
    ok: true,
    warnings: [{ code: "unknown_location", problem: `${unknown}.` }],
  });

  const all = h.count("changes");
  const counted = (count) =>
    `destination "a" matches ${count} of the last ${all} changes, counting ${count} from the backfill, which it is not sent`;
  expect(checkFilter(configured(settings), h.db, true)).toEqual([
    { level: "ok", text: expect.stringMatching(/^destination "a" takes \d+ of the \d+ open alerts?$/) },
  ]);
  expect(checkReaders({ destination: [configured(settings)], alerts: { words: [] } }, drizzle(h.db))).toContainEqual({
    level: "note",
    text: `${unknown}: check its spelling`,
  });
  expect(checkFilter(configured({ type: "slack" }), h.db, true)).toEqual([{ level: "ok", text: counted(all) }]);
});
