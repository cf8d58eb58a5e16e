import { expect, it } from "vitest";
import { DAY, MINUTE } from "../support/harness.ts";
import { htmlAt, linkIn, sectionIn, troubledChain, wordsIn } from "../support/page.ts";
import { withReaders } from "../support/readers.ts";

it("leads from the front page to every row of a list that is cut, and narrows and sorts the lists", async () => {
  const { h } = await troubledChain();
  const follow = (html, words) => htmlAt(h, linkIn(html, words));
  const front = await htmlAt(h, "/");

  const alerts = await follow(front, "27 unanswered bad reviews");
  expect(
    [alerts, await follow(alerts, "Next")].map((page) => page.split("2-star review on Google").length - 1),
  ).toEqual([25, 2]);
  expect(wordsIn(await follow(front, "See all"))).toContain("Page 1 of 2");

  const shop = await follow(sectionIn(front, "Shops"), "The Old Kettle");
  const unanswered = await follow(shop, /^39 unanswered reviews/);
  expect(wordsIn(unanswered)).toContain("Reviews (39)");
  expect(wordsIn(await follow(unanswered, "Next"))).toMatch(
    /Éclair was 100% stale .* Unanswered · Answer on Google .* The site refused this reply, so it is not published/,
  );
  expect(wordsIn(shop)).not.toContain("2075551000");
  expect(wordsIn(await follow(sectionIn(shop, "Earlier values"), "See all 7"))).toContain("Phone: 2075551000");
  expect(wordsIn(await follow(sectionIn(shop, "Edited reviews"), "See all 7"))).toContain("It was: Visit 0.");

  for (const [query, count] of [
    ["q=éCLAIR", 2],
    ["q=éclair+cold", 1],
    ["q=éclair&unanswered=1&stars=1&shop=KC-1&from=", 1],
    ["q=éclair&shop=KC-2", 0],
    ["q=%25", 1],
    ["q=é*", 0],
    ["q=wolfe", 27],
    ["stars=bad", 29],
    ["stars=4", 3],
    ["removed=1&q=visit+11", 1],
  ])
    expect(/Reviews \((\d+)\)/i.exec(await htmlAt(h, `/?page=reviews&${query}`))?.[1] ?? "0", query).toBe(`${count}`);

  const shopsAt = async (query) => (await htmlAt(h, `/?page=shops&${query}`)).match(/(?<=Store )KC-\d/g);
  expect(await shopsAt("")).toEqual(["KC-1", "KC-2", "KC-3"]);
  expect(await shopsAt("sort=name")).toEqual(["KC-2", "KC-1", "KC-3"]);
  expect(await shopsAt("q=harbor+STREET")).toEqual(["KC-1"]);
  expect(await shopsAt("q=archived")).toEqual(["KC-3"]);
  expect(wordsIn(await htmlAt(h, "/?shop=KC-3"))).toMatch(/Archived .* Last 7 days 5\.0 ★ from 1 review/);

  // Only the first shop has five reviews on each side, and no line crosses the second's empty months.
  expect(wordsIn(sectionIn(front, "Shops")).match(/(Up|Down) from \S+/g)).toEqual(["Down from 5.0"]);
  const quiet = await htmlAt(h, "/?shop=KC-2");
  expect(quiet.match(/<(line|circle) class="(un)?sure"/g).sort()).toEqual([
    ...Array(3).fill('<circle class="unsure"'),
    '<line class="unsure"',
  ]);

  for (const [query, status] of [
    ["shop=KC-99", 404],
    ["page=reviews&from=2026-02-30", 400],
    ["page=reviews&p=0", 400],
    ["page=edits", 400],
    ["page=reviews&p=99", 200],
  ]) {
    const answer = await h.fetchAdmin(`/?${query}`);
    expect([answer.status, (await answer.text()).includes("SELECT")], query).toEqual([status, false]);
  }
});

it("leads with an old suspension, and shows a listing that needs action and a disabled reader as they are", async () => {
  const { h, chat, told, swept } = await withReaders({ ann: { type: "slack", alerts: ["bad_reviews"] } });
  await swept("locations", () => {
    h.location.googleVerificationStatus = { status: "SUSPENDED", message: null };
  });
  await h.stop();
  await h.run(31 * DAY);
  await h.start();
  await swept("listings", () => {
    const [listing] = h.account.listings.get(h.location.databaseId).values();
    listing.actionRequired = true;
  });
  chat.respond = () => 410;
  await told(() => h.account.addReview(h.location, { rating: 1 }), MINUTE);

  expect(wordsIn(sectionIn(await htmlAt(h, "/"), "What is open"))).toMatch(/suspended.* 31 days ago .*1-star review/);
  const shop = await htmlAt(h, "/?shop=KC-1");
  expect(wordsIn(sectionIn(shop, "Listings"))).toContain("Needs action");
  expect(wordsIn(sectionIn(shop, "Who hears"))).toContain("ann Bad reviews Not now: sending to them is disabled");
});
