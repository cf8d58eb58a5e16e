// The `[alerts]` settings: which reviews are bad, and which are flagged.

import { describe, expect, it } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { DAY, HOUR, MINUTE } from "../support/harness.ts";
import { withPeople } from "../support/people.ts";
import { saying, withListeners } from "../support/readers.ts";

const BOTH = { alerts: ["bad_reviews", "flagged_reviews"] };
const WORDS = ["allerg*", "food poisoning", "rat"];

async function watching(alerts, readers = { ann: BOTH }) {
  const all = await withListeners(readers);
  const { h } = all;
  await h.reload({ alerts });
  await h.run(MINUTE);
  const write = (content, rating = 5, more = {}) => h.account.addReview(h.location, { rating, content, ...more });
  return { ...all, write, open: () => h.column("SELECT kind FROM open_alerts ORDER BY 1") };
}

describe("alerts.words", () => {
  it("matches whole words and phrases in any case and accents, and takes nothing for a pattern", async () => {
    const cases = [
      ["allerg*", "An ALLÉRGIC reaction", "hypoallergenic"],
      ["food poisoning", "Got food\npoisoning!", "food, no poisoning"],
      ["rat", "A *rat*'s tail", "a great rating"],
      ["Crème brûlée", "creme-brulee", "creme"],
      ["straße", "STRASSE", "strasser"],
      ["smørrebrød", "smorrebrod", "smør"],
      ["hair* in", "two hairs in it", "hair on it"],
      ["(x+)+y", "x y", "xxxxxxy"],
      ["食中毒", "昨日食中毒になった", "中毒"],
      ["🤮", "well🤮", "😀"],
    ];
    const { h, write } = await watching({ words: cases.map(([word]) => word) }, {});
    for (const text of cases.flatMap(([, ...texts]) => texts)) write(text);
    await h.run(MINUTE);
    const flagged = h.all("SELECT content, what FROM open_alerts a JOIN reviews r ON r.id = a.resource_id");
    const found = flagged.map(({ content, what }) => [/mentions "(.*)"/.exec(what)[1], content]);
    expect(found.sort()).toEqual(cases.map(([word, text]) => [word, text]).sort());
  });

  it("tells once of a review that is both bad and flagged, and reminds once", async () => {
    const readers = { ann: { ...BOTH, remind_after: "1d" }, bob: { alerts: ["bad_reviews"] } };
    const { heard, write, open } = await watching({ words: WORDS }, readers);
    expect(await heard(() => write("Saw a rat.", 1))).toEqual({
      ann: [saying('mentions "rat"', "★☆☆☆☆", "Saw a rat")],
      bob: [saying("New bad review")],
    });
    expect(open()).toEqual(["bad_reviews", "flagged_reviews"]);
    expect(await heard(undefined, 2 * DAY)).toEqual({ ann: [saying("Reminder", 'mentions "rat"')] });
  });

  it("counts such a review once on the page", async () => {
    const { h, heard, write } = await watching({ words: WORDS });
    await heard(() => [write("A rat.", 1), write("An allergy.", 5)]);
    const page = await (await h.fetchAdmin("/?page=alerts")).text();
    expect(page.match(/\d-star review on Google mentions/g).sort()).toEqual([saying("1-star"), saying("5-star")]);
    expect(page).toEqual(saying("1 unanswered bad review", "1 flagged review"));
    expect(page.match(/A rat/g)).toHaveLength(1);
  });

  it("flags a new review whose title comes only with a later read", async () => {
    const { h, heard, write } = await watching({ words: WORDS });
    const review = write("Lovely.");
    await heard();
    expect(await heard(() => h.account.editReview(review, { title: "A rat" }))).toEqual({ ann: [saying('"rat"')] });
  });

  it("gives a bad and flagged review one row of a list", async () => {
    const { heard, write } = await watching({ words: WORDS });
    const { ann } = await heard(() => [1, 2, 3, 4, 5, 6, 7].map((n) => write(`Rat ${n}.`, 1)), 10 * MINUTE);
    expect(ann.join().match(/Rat \d/g)).toHaveLength(7);
  });

  it("tells of an old review only when it gains a word, and again for each further word", async () => {
    const { h, heard, write, open } = await watching({ words: WORDS });
    const old = write("A rat.", 5, { title: "Hm", postedAt: h.world.clock.now() - 90 * DAY });
    await heard();
    const edit = (fields) => heard(() => h.account.editReview(old, fields));
    expect([await edit({ content: "A big rat." }), open()]).toEqual([{}, []]);
    expect(await edit({ title: "Allergy!" })).toEqual({ ann: [saying('"allerg\\*"')] });
    expect(await edit({ content: "A huge rat." })).toEqual({});
    expect(await edit({ content: "Food poisoning." })).toEqual({ ann: [saying("food poisoning", "got worse")] });
  });

  it("closes on an answer or when the word goes, but not when the stars are raised", async () => {
    const { h, heard, write } = await watching({ words: WORDS });
    const [raised, answered, reworded] = [1, 5, 5].map((rating) => write("A rat.", rating));
    await heard();
    h.account.editReview(raised, { rating: 5 });
    h.account.reply(answered, "Sorry.");
    h.account.editReview(reworded, { content: "A cat." });
    expect([await heard(), h.column("SELECT resource_id FROM open_alerts")]).toEqual([{}, [raised.id]]);
  });

  it("mails those in the sheet by default, and leaves no trace of the word once the review is forgotten", async () => {
    const { h, mailed } = await withPeople(["email,locations", "ann@example.com,KC-1"]);
    await h.reload({ alerts: { words: WORDS } });
    const review = h.account.addReview(h.location, { rating: 1, content: "I am allergic.", authorName: "Bo" });
    expect(await mailed()).toEqual(['ann: 1-star review mentions "allerg*" at Harbor Street: "I am allergic." (Bo)']);
    await h.admin("/v1/forget", { review: review.id, erase: true });
    await h.run(MINUTE);
    expect(JSON.stringify([h.all("SELECT * FROM alerts"), h.all("SELECT * FROM tellings")])).not.toContain("allerg");
    expect(h.column("SELECT kind FROM open_alerts")).toEqual(["bad_reviews"]);
  });
});

it("tells of three stars with alerts.stars = 3, also from webhooks, and counts them as bad in a report", async () => {
  const readers = { ann: BOTH, raw: { stream: "events", alerts: ["bad_reviews"] } };
  const { h, heard, write } = await watching({ stars: 3 }, readers);
  expect(await heard(() => [3, 4].map((rating) => write("So-so.", rating)))).toEqual({
    ann: [saying("★★★☆☆")],
    raw: [saying("★★★☆☆")],
  });
  await heard(() => h.reload({ report: [{ name: "weekly", to: ["ann"] }] }), DAY);
  expect(await heard(() => h.admin("/v1/reports/weekly/send", {}), MINUTE)).toEqual({ ann: [saying("1 was bad")] });
});

it("gives what a change of the settings finds as one list, and closes what no longer counts", async () => {
  const { h, heard, write, open } = await watching({});
  await heard(() => [write("So-so.", 3), write("A rat.", 5)], HOUR);
  const change = (alerts) => heard(() => h.reload({ alerts }), 2 * HOUR);
  expect(await change({ stars: 3, words: WORDS })).toEqual({ ann: [saying("Still open", "So-so", "A rat")] });
  expect([await heard(() => h.restart(), 2 * HOUR), open()]).toEqual([{}, ["bad_reviews", "flagged_reviews"]]);
  expect([await change({ stars: 2, words: [] }), open()]).toEqual([{}, []]);
});

it.each([
  [{ alerts: { stars: 5 } }, "must be 1, 2, 3 or 4"],
  [{ alerts: { words: "rat" } }, "must be a list"],
  [{ alerts: { words: ["*allerg"] } }, "only at the end of a word"],
  [{ alerts: { words: ["rat, mice"] } }, "give each its own quotes"],
  [{ alerts: { words: ["?!"] } }, "has no letter or digit"],
  [
    { destination: [{ name: "a", url: "http://a.invalid", stream: "events", alerts: ["flagged_reviews"] }] },
    "no event",
  ],
])("refuses %j", (given, fault) => {
  expect(() => parseConfig({ given, folder: "." })).toThrow(fault);
});
