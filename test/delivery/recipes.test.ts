// The recipes are read from the manual, so that what is tested is what people copy.
import { readFileSync } from "node:fs";
import { parse } from "smol-toml";
import { expect, it, vi } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { recorder, SIGNING_SECRET } from "../support/destination.ts";
import { backfilled, HOUR, MINUTE, SECOND } from "../support/harness.ts";
import { mailServer } from "../support/mail.ts";

const manual = readFileSync("docs/recipes.md", "utf8");
const blocks = [...manual.matchAll(/```toml\n(.*?)```/gs)].map(([, toml]) => toml);
const inManual = blocks.flatMap((toml) => parse(toml).destination ?? []);
const [lastRelease, earlier] = ["recipes-0.1.0", "released-recipes"].map((name) =>
  parse(readFileSync(`test/fixtures/${name}.toml`, "utf8")),
);
const recipes = [...inManual, ...lastRelease.destination, ...earlier.destination];

async function cooking(name) {
  const h = await backfilled();
  const target = await recorder();
  const recipe = recipes.find((recipe) => recipe.name === name);
  await h.restart({ destination: [{ ...recipe, url: target.url, ...(recipe.secret && { secret: SIGNING_SECRET }) }] });
  /** How many messages the edit causes. */
  async function messagesAfter(edit) {
    const before = target.accepted.length;
    await edit();
    await h.run(2 * MINUTE);
    return target.accepted.length - before;
  }
  await h.run(SECOND);
  return { h, target, messagesAfter };
}

it("tests every recipe in the manual", () => {
  expect(inManual.map(({ name }) => name)).toEqual(["on-call", "managers", "head-office", "maine", "my-app"]);
  expect(blocks).toHaveLength(inManual.length + 1);
});

it("takes all of the last release's recipes together", () => {
  const destination = lastRelease.destination.map((each) => (each.secret ? { ...each, secret: SIGNING_SECRET } : each));
  const config = parseConfig({ given: { ...lastRelease, destination }, folder: "/" });
  expect([config.destination.length, config.report.map(({ query }) => query)]).toEqual([
    8,
    lastRelease.report.map(({ query }) => query.trim()),
  ]);
});

it("harbor-street and mill-pond: each manager is mailed that shop's bad reviews, and no others", async () => {
  const [h, inbox] = [await backfilled(), await mailServer()];
  const shops = recipes.filter(({ name }) => ["harbor-street", "mill-pond"].includes(name));
  await h.restart({ destination: shops.map((shop) => ({ ...shop, url: inbox.url })) });
  await h.run(SECOND);
  const reviews = h.locations.map((shop) => h.account.addReview(shop, { rating: 1 }));
  h.account.addReview(h.location, { rating: 4 });
  await h.run(5 * SECOND);
  // Fake time does not wait for a mail server.
  const isDone = () => h.count("deliveries WHERE status = 'delivered'") === 2;
  await vi.waitUntil(() => h.run(SECOND / 10).then(isDone), { timeout: 15_000 });

  expect(h.count("deliveries")).toBe(2);
  for (const [index, { to }] of shops.entries()) {
    expect(inbox.mails.find(({ recipients }) => recipients[0] === to[0])).toMatchObject({
      recipients: to,
      subject: expect.stringContaining(h.locations[index].name),
      text: expect.stringContaining(reviews[index].permalink),
    });
  }
});

it.each(["maine", "bad-reviews", "bad-reviews-maine"])("%s: new or newly lowered, and not again", async (name) => {
  const { h, messagesAfter } = await cooking(name);
  const { account, location } = h;
  let review: ReturnType<typeof account.addReview>;
  expect(await messagesAfter(() => account.addReview(location, { rating: 2 }))).toBe(1);
  expect(await messagesAfter(() => (review = account.addReview(location, { rating: 3 })))).toBe(0);
  expect(await messagesAfter(() => account.editReview(review, { rating: 2 }))).toBe(1);
  expect(await messagesAfter(() => account.editReview(review, { rating: 1 }))).toBe(1);
  expect(await messagesAfter(() => account.editReview(review, { rating: 2 }))).toBe(0);
  expect(await messagesAfter(() => account.editReview(review, { content: "Reworded." }))).toBe(0);
  expect(await messagesAfter(() => account.reply(review, "Sorry."))).toBe(0);
  account.reviews.remove(review);
  expect(await messagesAfter(() => h.reconcile())).toBe(0);
  expect(h.news()).toContain("review.deleted sweep");
  expect(await messagesAfter(() => account.addReview(h.locations[1], { rating: 1 }))).toBe(
    name === "bad-reviews" ? 1 : 0,
  );
});

it.each(["head-office", "failing-listings"])("%s: when a listing starts failing, and not again", async (name) => {
  const { h, messagesAfter } = await cooking(name);
  const submit = (error) => () => h.account.submit(h.location, SITES[1], error);
  expect(await messagesAfter(submit(null))).toBe(0);
  expect(await messagesAfter(submit("No website."))).toBe(1);
  expect(await messagesAfter(submit("No phone."))).toBe(0);
  expect(await messagesAfter(submit(null))).toBe(0);
});

it.each(["head-office", "broken-connections"])("%s: a broken connection, with its shop and reason", async (name) => {
  const { h, target, messagesAfter } = await cooking(name);
  const connection = h.account.connect(h.location);
  expect(await messagesAfter(() => h.account.expire(connection, h.location))).toBe(1);
  expect(target.accepted[0].body).toMatchObject({
    title: "Google needs signing in again at Kettle & Crumb Harbor Street",
    message: expect.stringMatching(
      /^The Google sign-in has expired.\nReconnect the account in the Listings dashboard.(\nSince .* UTC)?$/,
    ),
  });
});

it("managers: told when the day begins, and once more a day later of what is unanswered", async () => {
  // It is 05:00 in New York.
  const { h, target } = await cooking("managers");
  const [answered] = ["Answered.", "Overdue."].map((content) =>
    h.account.addReview(h.location, { rating: 1, content }),
  );
  const toldOf = (words) => target.accepted.filter(({ text }) => text.includes(words));
  await h.run(2 * HOUR);
  expect(target.accepted).toEqual([]);
  await h.run(2 * HOUR);
  h.account.reply(answered, "Sorry.");
  await h.run(25 * HOUR);
  expect(toldOf("Answered.")).toHaveLength(1);
  expect(toldOf("Overdue.").map(({ text }) => text.includes("Reminder"))).toEqual([false, true]);
});

it("on-call: when a problem is raised, and when it clears", async () => {
  const { h, target, messagesAfter } = await cooking("on-call");
  expect(await messagesAfter(() => h.restart({ retention: { events: "6m" } }))).toBe(1);
  expect(await messagesAfter(() => h.restart({ retention: { events: "6mo" } }))).toBe(1);
  expect(target.accepted.map(({ body }) => body.text.split("\n")[0])).toEqual([
    "Problem: retention unclear",
    "Cleared: retention unclear",
  ]);
});

it("my-app: everything", async () => {
  const { h, messagesAfter } = await cooking("my-app");
  expect(await messagesAfter(() => h.account.addLocation())).toBe(5);
  expect(h.news()).toHaveLength(5);
});
