// The recipes are read from the manual, or from that of the last release, so that what is tested is what people copy.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "smol-toml";
import { expect, it } from "vitest";
import { recorder } from "../support/destination.ts";
import { backfilled, DAY, HOUR, MINUTE, SECOND } from "../support/harness.ts";
import { mailServer } from "../support/mail.ts";
import { eventually, finished, LISTINGSD } from "../support/process.ts";

const manual = readFileSync("docs/recipes.md", "utf8");
const released = parse(readFileSync("test/fixtures/recipes-0.1.0.toml", "utf8"));

/** It is shortly before 8 on a Monday in New York. SQLite's 'now' is real time, so that is what reviews are dated by. */
async function withReviews(reviews) {
  const h = await backfilled({ account: { locations: 2, reviews: 0 }, at: "2026-03-02T12:50:00Z" });
  const added = reviews.map(({ age, ...fields }) =>
    h.account.addReview(h.location, { postedAt: Date.now() - age, ...fields }),
  );
  await h.run(MINUTE);
  return { h, added };
}

function cook(h, name, url) {
  const report = released.report.find((each) => each.name === name);
  const destination = released.destination.find((each) => each.name === report.to[0]);
  return h.restart({ destination: [{ ...destination, url }], report: [report] });
}

it("weekly: the owner gets a mail at 8, local time, with a row for each shop attached", async () => {
  const { h } = await withReviews([
    { rating: 1, age: DAY },
    { rating: 4, age: 6 * DAY },
    { rating: 5, age: 8 * DAY },
  ]);
  const inbox = await mailServer();
  await cook(h, "weekly", inbox.url);
  await h.run(HOUR, () => h.count("reports") > 0);
  await h.run(SECOND);
  await eventually(() => inbox.mails).toHaveLength(1);
  const [{ subject, attachments }] = inbox.mails;
  expect([subject, h.column("SELECT ran_at FROM reports")]).toEqual([
    "Last week's reviews, by shop",
    ["2026-03-02T13:00:00.000Z"],
  ]);
  expect(attachments[0].filename).toBe("weekly-2026-03-02.csv");
  expect(new TextDecoder().decode(attachments[0].content).trim().split(/\r?\n/)).toEqual([
    "shop,reviews,rating,rating_before,bad_reviews,percent_answered,unanswered",
    `"${h.locations[0].name}, ${h.locations[0].city}, KC-1",2,2.5,5,1,0,3`,
    `"${h.locations[1].name}, ${h.locations[1].city}, KC-2",0,,,0,,0`,
  ]);
});

it("unanswered: a bad review is sent once, when it is a day old", async () => {
  const { h } = await withReviews([
    { rating: 1, age: 2 * DAY, content: "Overdue." },
    { rating: 1, age: HOUR, content: "Fresh." },
  ]);
  const chat = await recorder();
  await cook(h, "unanswered", chat.url);
  await h.run(HOUR);
  expect(chat.accepted.map(({ text }) => text.match(/Overdue|Fresh/g).at(-1))).toEqual(["Overdue"]);
});

it("the spreadsheet keeps accents, and runs no formula", async () => {
  const { h } = await withReviews([{ authorName: "Zoë", content: '=HYPERLINK("a")\nCafé', age: DAY }]);
  const [, command] = /```sh\nsudo listingsd (query --csv.*?)```/s.exec(manual);
  const options = { cwd: h.folder, env: { LISTINGSD_DB: h.database } };
  await finished(["sh", "-c", `"$@" ${command}`, "sh", ...LISTINGSD], options);
  const file = readFileSync(join(h.folder, "reviews.csv"), "utf8");
  expect(file).toMatch(/^\ufeffshop,city,store_id,day,site,rating,author_name,content,url\n/);
  expect(file).toContain(`,Zoë,"'=HYPERLINK(""a"")\nCafé",`);
});
