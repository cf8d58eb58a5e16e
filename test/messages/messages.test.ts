// The snapshot shows every kind of message as its reader sees it. Read a change to it as a shop manager would.

import { expect, it } from "vitest";
import { EVENT_TYPES } from "../../src/provider/events.ts";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { envelope, sample } from "../../src/sandbox/provider/payloads.ts";
import { recorder } from "../support/destination.ts";
import { backfilled, MINUTE, SECOND } from "../support/harness.ts";

const WEEK = ["MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY", "SUNDAY"];
const hours = (fridayEnd) =>
  WEEK.map((day) => ({
    day,
    type: "OPEN",
    slots: [{ start: "11:00am", end: day === "FRIDAY" ? fridayEnd : "10:00pm" }],
  }));

async function reading(settings = {}) {
  const h = await backfilled();
  const chat = await recorder();
  const listen = async (more) => {
    await h.restart({ destination: [{ name: "team", type: "ntfy", url: chat.url, ...more }] });
    await h.run(SECOND);
  };
  await listen(settings);
  /** The messages that an edit causes. Those about different records may come in any order, so they are sorted. */
  async function textsOf(edit, waitMs = 70 * SECOND) {
    chat.accepted.length = 0;
    await edit();
    await h.run(waitMs);
    const texts = chat.accepted.map(({ body: { title, message, click, priority } }) =>
      [(priority > 3 ? "[urgent] " : "") + title, message !== title && message, click && `→ ${click}`]
        .filter(Boolean)
        .join("\n"),
    );
    return texts.sort();
  }
  return { h, listen, textsOf };
}

it("reads as the snapshot shows", async () => {
  const { h, listen, textsOf } = await reading();
  const { account, location } = h;
  const [connection] = account.connections.values();
  const page = [];
  const scene = async (heading, edit, waitMs = undefined) =>
    page.push(`=== ${heading}`, ...(await textsOf(edit, waitMs)));
  const swept = (family, edit) => () => {
    account.quietly(edit);
    return h.reconcile({ family }, 2 * MINUTE);
  };

  let review: ReturnType<typeof account.addReview>;
  await scene("A good review", () => (review = account.addReview(location, { rating: 5 })));
  await scene("It is lowered and reworded", () => account.editReview(review, { rating: 1, content: "Stale today." }));
  await scene("It is answered", () => account.reply(review, "We are sorry."));
  await scene("The reply is edited", () => account.reply(review, "We are very sorry."));
  await scene("The reply fails", () => {
    review.responses[0].interactionStatus = "FAILED";
    account.editReview(review, {});
  });
  await scene(
    "The review is removed",
    swept("reviews", () => account.reviews.remove(review)),
  );
  await scene("A recommendation with no stars and no author", () =>
    account.addReview(location, { rating: 0, authorName: "", content: "Go for the rye." }),
  );
  await scene("The totals move", () => account.snapshot(location));
  await textsOf(() => account.editLocation(location, { businessHours: hours("10:00pm") }));
  await scene("Friday's closing time", () => account.editLocation(location, { businessHours: hours("09:00pm") }));
  await scene("Other details", () => account.editLocation(location, { phone: "2075550199", temporarilyClosed: true }));
  await scene("A listing fails", () => account.submit(location, SITES[1], "The phone number is not valid."));
  await scene("It goes live", () => account.submit(location, SITES[1]));
  let post: ReturnType<typeof account.addPost>;
  await scene("A post for two shops", () => (post = account.addPost(h.locations, "Pie week")), 3 * MINUTE);
  await scene("It is refused", () => account.publishPost(post, "The picture is too small."), 3 * MINUTE);
  await scene("It is published", () => account.publishPost(post), 3 * MINUTE);
  await scene("It is deleted", () => account.deletePost(post), 5 * MINUTE);
  await scene("A sign-in expires", () => account.expire(connection, location));
  const mended = { status: "CONNECTED", connectivityIssue: null };
  await scene(
    "It is mended",
    swept("connections", () => Object.assign(connection, mended)),
  );
  await scene("The account is disconnected", () => account.disconnect(connection, location), 3 * MINUTE);
  const google = account.listings.get(7002).get(SITES[0].id);
  await textsOf(() => account.connect(h.locations[1]));
  await scene(
    "A listing loses its account",
    swept("listings", () => (google.connectedAccountId = null)),
  );
  await scene("A shop opens", () => account.addLocation());
  await scene("A shop is archived", () => account.archive(h.locations[1]));

  await listen({ alerts: ["bad_reviews", "failing_listings"], remind_after: "1h" });

  await scene(
    "Many bad reviews at once",
    () => [1, 1, 2, 1, 2, 1].map((rating) => account.addReview(location, { rating })),
    20 * MINUTE,
  );
  for (const each of account.reviews.at(7001).slice(-5)) account.reply(each, "We are sorry.");
  await scene("A reminder", () => {}, 45 * MINUTE);

  await listen({ stream: "events" });
  const send = (type, data) => () => h.send(envelope(type, 0, 7001, data));
  for (const type of EVENT_TYPES)
    await scene(`Event: ${type}`, () => h.send(sample(type, Date.parse("2026-03-01"), 7001, account.random)), SECOND);
  await scene("Event: a listing fails", () => account.submit(location, SITES[2], "No website."), SECOND);
  const transient = { platform: "google", failure_type: "transient" };
  await scene("Event: a transient failure", send("connection.google_verification_failed", transient), SECOND);
  const quiet = { period: "2026-03-01", total_reviews: 212, new_reviews_in_period: 0 };
  const averages = { average_rating: 0, previous_average_rating: 4.59 };
  await scene(
    "Event: a day with no reviews",
    send("review_analytics.daily_snapshot", { ...quiet, ...averages }),
    SECOND,
  );
  await scene("Event: an unknown one", send("campaign.sent", { recipients: 40 }), SECOND);
  await scene("Event: not JSON", () => h.send("{"), SECOND);

  await listen({ stream: "problems" });
  await scene("A problem is raised", () => h.restart({ retention: { events: "6m" } }));
  await scene("It clears", () => h.restart({ retention: { events: "6mo" } }), 2 * MINUTE);

  await listen({ stream: "none" });
  const query = "SELECT name AS shop, city, 3 AS unanswered FROM locations ORDER BY id LIMIT 2";
  const overdue =
    "SELECT 'Harbor Street' AS shop, 1 AS stars, 'Cold coffee.' AS review, 'https://reviews.example/1' AS url";
  const report = [
    { name: "monday", title: "Shops to call", schedule: "0 8 * * 1", query, to: ["team"] },
    { name: "overdue", title: "Still unanswered", schedule: "off", query: overdue, to: ["team"] },
  ];
  await h.restart({ report });
  await scene("A report", () => h.admin("/v1/reports/monday/send", {}), SECOND);
  await scene("A report of one row", () => h.admin("/v1/reports/overdue/send", {}), SECOND);
  h.settings.report = [];

  await listen({});
  await scene("A bad review", () => account.addReview(location, { rating: 1 }));
  const praise = { rating: 5, authorName: "Book Club" };
  await scene("Many routine changes at once", () =>
    Array.from({ length: 25 }, () => account.addReview(location, praise)),
  );

  await expect(`${page.join("\n\n")}\n`).toMatchFileSnapshot("messages.snapshot.txt");
});

it("tells apart shops that share a name, by address or else by store id", async () => {
  const { h, textsOf } = await reading({ alerts: ["bad_reviews"] });
  const [harbor, mill] = h.locations;
  async function titleAfter(fields) {
    await textsOf(() => h.account.editLocation(mill, fields));
    return (await textsOf(() => h.account.addReview(mill, { rating: 1 })))[0].split("\n")[0];
  }
  const { name, street, city } = harbor;
  expect(await titleAfter({ name })).toBe(`[urgent] New bad review at ${name} (13 Mill Pond, Burlington)`);
  expect(await titleAfter({ street, city })).toBe(`[urgent] New bad review at ${name} (KC-2)`);
});

it.each([
  [undefined, "New reply"],
  [["review.*"], "Review answered"],
])("makes one message of a reply, with match %j", async (match, title) => {
  const { h, textsOf } = await reading({ match });
  const review = h.account.reviews.at(7001).find(({ responded }) => !responded);
  expect(await textsOf(() => h.account.reply(review, "Thanks."))).toEqual([expect.stringMatching(`^${title} at`)]);
});
