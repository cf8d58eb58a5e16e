// What the first recipe tells people when listingsd itself cannot be sure.

import { readFileSync, writeFileSync } from "node:fs";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { parse } from "smol-toml";
import { describe, expect, it } from "vitest";
import { checkReaders } from "../../src/cli/check/readers.ts";
import { oneDestination } from "../../src/delivery/destination.ts";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { recorder } from "../support/destination.ts";
import { backfilled, DAY, HOUR, MINUTE } from "../support/harness.ts";
import { mailServer } from "../support/mail.ts";
import { withReaders } from "../support/readers.ts";

const [SHEET, SETTINGS] = [...readFileSync("docs/recipes.md", "utf8").matchAll(/```(?:csv|toml)\n(.*?)```/gs)].map(
  ([, text]) => text,
);
/** The recipe's report goes at 08:00 in New York. */
const REPORT_TIME = Date.parse("2026-03-02T13:00:00Z");

async function withRecipe({ beforeReportMs = 5 * DAY, locations = 3, ...more } = {}) {
  const at = new Date(REPORT_TIME - beforeReportMs).toISOString();
  const h = await backfilled({ at, settings: {}, account: { locations, reviews: 0 } });
  const server = await mailServer();
  const { mail, people, report } = parse(SETTINGS);
  writeFileSync(`${h.folder}/people.csv`, SHEET);
  await h.restart({ mail: { ...mail, url: server.url }, people, report, ...more });
  await h.run(MINUTE);
  async function mailed(edit = () => {}, waitMs = MINUTE) {
    await edit();
    await h.run(waitMs);
    return server.mails
      .splice(0)
      .map(({ recipients, subject, text }) => ({ to: recipients[0].split("@")[0], subject, text }));
  }
  return { h, server, mailed };
}

const mail = (to, subject, text = "") => ({
  to,
  subject: expect.stringContaining(subject),
  text: expect.stringContaining(text),
});
const refuse = (h, status) => () => (h.intercept = () => new Response(null, { status }));
const page = async (h, query) => (await h.fetchAdmin(`/${query}`)).text();

it("reads what it missed in a stop before it sends a reminder or a report", async () => {
  const { h, mailed } = await withRecipe({ beforeReportMs: 3 * DAY });
  const answered = h.account.addReview(h.location, { rating: 1 });
  expect(await mailed()).toEqual([mail("harbor", "")]);
  await h.stop();
  h.account.reply(answered, "Sorry.");
  await h.run(3 * DAY);
  h.account.addReview(h.locations[1], { rating: 1 });
  const mails = await mailed(() => h.start(), 10 * MINUTE);
  expect(mails.filter(({ subject }) => subject.includes("Harbor Street") && /review/i.test(subject))).toEqual([]);
  expect(mails.filter(({ to }) => to === "owner")).toMatchObject([
    { text: expect.stringMatching(/Needs attention.*Mill Pond: 1-star review/s) },
  ]);
  expect(mails.filter(({ text }) => text.includes("out of date"))).toEqual([]);
});

describe("the owner is told once, within two hours,", () => {
  it.each([
    [401, "key refused"],
    [503, "provider down"],
  ])("when the provider answers %i, and again when that is over", async (status, words) => {
    const { h, mailed } = await withRecipe();
    expect(await mailed(refuse(h, status), 59 * MINUTE)).toEqual([]);
    expect(await mailed(undefined, HOUR)).toEqual([mail("owner", `Problem: ${words}`)]);
    expect(await mailed(() => h.restart(), 3 * HOUR)).toEqual([]);
    expect(await mailed(() => (h.intercept = null), HOUR)).toEqual([mail("owner", `Cleared: ${words}`)]);
    expect(await mailed(refuse(h, status), 2 * HOUR)).toEqual([]);
  });

  it("of a bad review at a shop that is not in the sheet, whatever a where might take", async () => {
    const chat = await recorder();
    const praise = { name: "praise", type: "slack", url: chat.url, where: "record ->> 'rating' = 5" };
    const { h, mailed } = await withRecipe({ locations: 4, destination: [praise] });
    const complain = (shop) => () => h.account.addReview(shop, { rating: 1 });
    expect(await mailed(complain(h.locations[3]), 2 * HOUR)).toEqual([mail("owner", "", "Nobody else is told")]);
    expect(await mailed(complain(h.location))).toEqual([mail("harbor", "")]);
    expect(await h.warnings()).toContain("location_uncovered");
  });

  it("of a bad review whose shop cannot be read", async () => {
    const { h, mailed } = await withRecipe();
    h.intercept = ({ path }) => (path.includes("/locations") ? new Response(null, { status: 404 }) : null);
    const shop = h.account.quietly(() => h.account.addLocation());
    expect(await mailed(() => h.account.addReview(shop, { rating: 1 }), 55 * MINUTE)).toEqual([]);
    expect(await mailed(undefined, 10 * MINUTE)).toContainEqual(mail("owner", "", "Nobody else is told"));
  });

  it("of a new store id and who lost the shop, and then of its bad reviews", async () => {
    const { h, mailed } = await withRecipe();
    expect(await mailed(() => h.account.editLocation(h.location, { storeId: "ME-1" }), 3 * MINUTE)).toEqual([
      mail("owner", "store id changed", "harbor@example.com, north@example.com"),
    ]);
    expect(await mailed(() => h.account.addReview(h.location, { rating: 2 }))).toEqual([
      mail("owner", "", "Nobody else"),
    ]);
  });

  it("of a failing listing and a refused post", async () => {
    const { h, mailed } = await withRecipe();
    h.account.submit(h.location, SITES[1], "No website.");
    const mails = await mailed(
      () => h.account.publishPost(h.account.addPost([h.location], "Pies"), "Too small."),
      3 * MINUTE,
    );
    expect(mails).toEqual([mail("owner", "", "No website."), mail("owner", "", "Too small.")]);
  });
});

it("tells the owner of each manager whose mailbox is gone", async () => {
  const { h, server, mailed } = await withRecipe();
  server.refuse = (stage, address) => (stage === "to" && /^(harbor|bay|south)/.test(address) ? "550 5.1.1" : null);
  const owners = async (shop, waitMs) =>
    (await mailed(() => h.account.addReview(shop, { rating: 1 }), waitMs)).filter(({ to }) => to === "owner");
  expect(await owners(h.locations[0], 26 * HOUR)).toEqual([mail("owner", "Problem", "harbor@")]);
  expect(await owners(h.locations[2], 2 * HOUR)).toEqual([mail("owner", "Problem", "bay@")]);
});

it("leaves problems to a heartbeat", async () => {
  const { url } = await recorder();
  const { h, mailed } = await withRecipe({ heartbeat: { url } });
  expect(await mailed(refuse(h, 401), 2 * HOUR)).toEqual([]);
});

it("says how old its data is in a reminder, a report, the page, the status and a gauge", async () => {
  const app = await recorder();
  const report = [
    { name: "weekly", to: ["owner@example.com", "app"] },
    { name: "open", to: ["mill@example.com"] },
  ];
  const destination = [{ name: "app", url: app.url, stream: "none" }];
  const { h, mailed } = await withRecipe({ beforeReportMs: DAY - 2 * HOUR, report, destination });
  await mailed(() => h.account.addReview(h.location, { rating: 1 }), DAY - 5 * HOUR);
  expect(await h.status()).toMatchObject({ behind_since: null });
  const revokedAt = h.world.clock.now();
  const early = await mailed(refuse(h, 401), REPORT_TIME + 110 * MINUTE - revokedAt);
  expect(early).toEqual([mail("owner", "Problem")]);

  const late = await mailed(undefined, HOUR);
  const notice = "This may be out of date: the provider refuses the API key. The data is from Mon 2 Mar 2026, 0";
  expect(late.map(({ to }) => to).sort()).toEqual(["harbor", "mill", "owner"]);
  for (const { text } of late)
    expect([text.split("\n\n")[1].startsWith(notice), text.includes("Nothing")]).toEqual([true, false]);

  const { behind_since } = await h.status();
  expect(Math.abs(Date.parse(behind_since) - revokedAt)).toBeLessThan(15 * MINUTE);
  expect(app.accepted.map(({ body }) => body.data.behind_since)).toEqual([behind_since]);
  expect((await h.admin("/v1/alerts")).behind).toContain("refuses the API key");
  expect(await page(h, "metrics")).toMatch(/^listingsd_mirror_behind_seconds \d{5}$/m);
  for (const query of [
    "",
    "?shop=KC-2",
    "?id=7001",
    ...["service", "alerts", "reviews", "shops", "edits&shop=KC-2"].map((name) => `?page=${name}`),
  ]) {
    const text = await page(h, query);
    expect(
      [text.includes("This may be out of date"), /Nothing is open|>Nothing<|service is working/.test(text)],
      query,
    ).toEqual([true, false]);
  }
});

it("is not behind for one read that keeps failing", async () => {
  const { h } = await withReaders({}, { settings: {} });
  h.intercept = ({ path }) => (path.includes("/7002/listings") ? new Response(null, { status: 500 }) : null);
  await h.run(5 * HOUR);
  expect([await h.problems(), (await h.status()).behind_since]).toEqual([["reads_parked"], null]);
});

it("has check name the kinds that no reader takes, and say if nobody would hear of a problem", async () => {
  const h = await backfilled();
  const reader = oneDestination.parse({
    name: "a",
    type: "slack",
    url: h.url,
    alerts: ["bad_reviews", "profile_changes"],
    only_after: "2d",
    locations: ["KC-*"],
  });
  expect(
    checkReaders({ destination: [reader], alerts: { words: [] } }, drizzle(h.db)).filter(
      ({ level }) => level === "note",
    ),
  ).toEqual([
    {
      level: "note",
      text: expect.stringContaining(
        "no reader takes broken_connections, failing_listings, refused_posts, profile_changes, removed_reviews:",
      ),
    },
    { level: "note", text: expect.stringContaining("nobody would hear of a problem") },
  ]);
});
