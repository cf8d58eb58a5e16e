// An alert keeps its row and its age, and is told again only when it gets worse.

import { describe, expect, it } from "vitest";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { interaction } from "../../src/sandbox/provider/payloads.ts";
import { recorder } from "../support/destination.ts";
import { DAY, HOUR, MINUTE, prepared } from "../support/harness.ts";
import { chatServer, saying, withListeners } from "../support/readers.ts";

const BAD = { alerts: ["bad_reviews"] };
const [ONE_STAR, TWO_STARS] = [/★☆☆☆☆ by|1-star/, /★★☆☆☆ by|2-star/];

describe("a bad review that is lowered", () => {
  it("is told again, keeps its row and its age, and stays open for 30 days from then", async () => {
    const { h, heard } = await withListeners({ ann: BAD });
    const open = () => h.all("SELECT id, opened_at FROM open_alerts");
    const review = h.account.addReview(h.location, { rating: 2 });
    expect(await heard(undefined, 5 * DAY)).toEqual({ ann: [saying(TWO_STARS)] });
    const opened = open();
    expect(await heard(() => h.account.editReview(review, { rating: 1 }))).toEqual({ ann: [saying(ONE_STAR)] });
    expect([await heard(undefined, 29 * DAY), open()]).toEqual([{}, opened]);
    expect([await heard(undefined, DAY + HOUR), open()]).toEqual([{}, []]);
  });

  it("reaches a reader of new reviews that was outside its hours, with today's stars", async () => {
    const { h, heard } = await withListeners({ ann: { ...BAD, match: ["review.created"], hours: "12:00-18:00" } });
    const review = h.account.addReview(h.location, { rating: 2 });
    expect([await heard(), await heard(() => h.account.editReview(review, { rating: 1 }))]).toEqual([{}, {}]);
    expect(await heard(undefined, 3 * HOUR)).toEqual({ ann: [saying(ONE_STAR)] });
  });

  it("does not start the wait of only_after again", async () => {
    const { h, heard } = await withListeners({ ann: { ...BAD, only_after: "3d" } });
    const review = h.account.addReview(h.location, { rating: 2 });
    expect(await heard(undefined, 2 * DAY)).toEqual({});
    expect(await heard(() => h.account.editReview(review, { rating: 1 }), DAY - HOUR)).toEqual({});
    expect(await heard(undefined, 2 * HOUR)).toEqual({ ann: [saying(ONE_STAR)] });
  });
});

it("lists a bad review that was raised with today's stars, and does not tell of it again", async () => {
  const { h, heard, setReaders } = await withListeners({ ann: BAD });
  const review = h.account.addReview(h.location, { rating: 1 });
  await heard();
  expect(await heard(() => h.account.editReview(review, { rating: 2 }))).toEqual({});
  expect(h.column("SELECT what FROM open_alerts")).toEqual([saying(TWO_STARS)]);
  expect(await heard(() => setReaders({ ann: BAD, bob: BAD }))).toEqual({ bob: [saying(TWO_STARS)] });
});

it("counts a bad review that the install finds as old as the review is", async () => {
  const h = await prepared({ account: { locations: 1, reviews: 0 } });
  const chat = await chatServer();
  const postedAt = h.world.clock.now() - 10 * DAY;
  h.account.addReview(h.location, { rating: 1, postedAt });
  await h.run(MINUTE);
  await h.start({ destination: [chat.reader("ann", { ...BAD, only_after: "2d" })] });
  await h.run(2 * HOUR);
  expect(h.column("SELECT opened_at FROM open_alerts").map(Date.parse)).toEqual([postedAt]);
  expect(chat.take()).toEqual([saying("Still open", "1 bad review")]);
});

it("tells of new words in an answered review for 30 days after the answer, and leaves it closed", async () => {
  const { h, heard, openAt } = await withListeners({ ann: { ...BAD, remind_after: "1h" } });
  const [soon, late] = h.locations.map((shop) => h.account.addReview(shop, { rating: 1, content: "Cold." }));
  await heard();
  await heard(() => [soon, late].map((review) => h.account.reply(review, "Sorry.")), 29 * DAY);
  const complain = (review) => heard(() => h.account.editReview(review, { content: "Cold. And no refund." }), 2 * DAY);
  expect(await complain(soon)).toEqual({ ann: [saying("Harbor Street", "no refund")] });
  expect([await complain(late), openAt("bad_reviews")]).toEqual([{}, []]);
});

it("takes a refused reply for no answer, and closes both alerts when a later one is published", async () => {
  const { h, heard } = await withListeners({ ann: { ...BAD, remind_after: "1d" } });
  const kinds = () => h.column("SELECT kind FROM open_alerts ORDER BY 1");
  const review = h.account.addReview(h.location, { rating: 1 });
  await heard();
  const refused = Object.assign(h.account.reply(review, "Sorry."), { interactionStatus: "FAILED" });
  expect([await heard(), kinds()]).toEqual([{}, ["bad_reviews", "refused_posts"]]);
  expect(await heard(undefined, DAY + HOUR)).toEqual({ ann: [expect.not.stringContaining("has a reply")] });

  const published = { ...refused, id: "second", content: "So sorry.", interactionStatus: "CONFIRMED" };
  published.date = new Date(h.world.clock.now()).toISOString();
  h.account.reviews.setReplies(review, [refused, published]);
  expect([await heard(() => h.send(interaction(h.world.clock.now(), review, published))), kinds()]).toEqual([{}, []]);
});

it("tells once of a listing that fails several times in a day, and again after a day of being live", async () => {
  const { h, heard, openAt } = await withListeners({ ann: { alerts: ["failing_listings"] } });
  const submit = (error, waitMs = HOUR) => heard(() => h.account.submit(h.location, SITES[1], error), waitMs);
  expect(await submit("No website.")).toEqual({ ann: [saying("No website")] });
  for (const _ of [1, 2]) expect([await submit(null), await submit("No website.")]).toEqual([{}, {}]);
  expect([h.count("alerts"), openAt("failing_listings")]).toEqual([1, ["KC-1"]]);
  expect([await submit(null, DAY + HOUR), await submit("No website.")]).toEqual([{}, { ann: [saying("No website")] }]);
});

it.each(["with", "without"])("takes a review that comes back under a new id %s a webhook for the same", async (way) => {
  const { h, heard, found, openAt } = await withListeners({ ann: { alerts: ["bad_reviews", "removed_reviews"] } });
  const review = h.account.addReview(h.location, { rating: 1, interactionId: "site-1" });
  expect(await heard()).toEqual({ ann: [saying(ONE_STAR)] });
  const again = { ...review, id: "00000000-0000-4000-8000-000000000001" };
  h.account.reviews.remove(review);
  h.account.reviews.add(again);
  if (way === "with") expect(await heard(() => h.send(interaction(h.world.clock.now(), again)))).toEqual({});
  expect([await found(["reviews"], () => {}), await heard(undefined, HOUR)]).toEqual([{}, {}]);
  expect(h.value("SELECT deleted_at FROM reviews WHERE id = ?", review.id)).not.toBeNull();
  expect(openAt("bad_reviews")).toEqual(["KC-1"]);
  expect([await heard(() => h.account.reply(again, "Sorry.")), openAt("bad_reviews")]).toEqual([{}, []]);
});

it("takes a recommendation that its webhook rates 2 of 10 for a bad review, and leaves its rating null", async () => {
  const { h, heard, found, openAt } = await withListeners({ ann: BAD });
  function recommend(rating) {
    const fields = { rating: null, source: "facebook.com", category: "Recommendation", content: "I went once." };
    const review = h.account.quietly(() => h.account.addReview(h.location, fields));
    const event = interaction(h.world.clock.now(), review);
    Object.assign(event.data.interaction, { rating, category: "Recommendation" });
    return heard(() => h.send(event));
  }
  expect([await recommend(10), await recommend(2)]).toEqual([{}, { ann: [saying("does not recommend")] }]);
  expect([await found(["reviews"], () => {}), openAt("bad_reviews")]).toEqual([{}, ["KC-1"]]);
  expect(h.column("SELECT rating FROM reviews WHERE site = 'facebook.com'")).toEqual([null, null]);
});

it("sends a new app only the alerts that open or get worse from then on", async () => {
  const { h, heard } = await withListeners({});
  const app = await recorder();
  const review = h.account.addReview(h.location, { rating: 2 });
  await h.run(21 * DAY);
  await h.reload({ destination: [{ name: "app", url: app.url, ...BAD }] });
  await heard(() => h.account.editReview(review, { content: "Sold out by eight." }));
  expect(app.accepted).toEqual([]);
  await heard(() => h.account.editReview(review, { rating: 1 }));
  expect(app.accepted.map(({ body }) => [body.type, body.data.record.rating])).toEqual([["review.updated", 1]]);
});
