import { chromium } from "playwright-core";
import { expect, it, onTestFinished } from "vitest";
import { ALERT_NAMES } from "../../src/alerts/kinds/index.ts";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { useClockInSql } from "../support/fake-world.ts";
import { DAY, HOUR, MINUTE } from "../support/harness.ts";
import { withPeople } from "../support/people.ts";
import { lacks, pathOf } from "../support/programs.ts";

const LONG_WORD = "Donaudampfschifffahrtsgesellschaftskapitänsbäckerei";
const SHEET = [
  "email,locations,alerts,only_after,remind_after",
  `owner@example.com,all,"${ALERT_NAMES}",,1d`,
  "shop@example.com,KC-1,bad_reviews,2d,",
];

it.skipIf(lacks("chromium"))(
  "fits every kind of mail on a narrow phone, with long names",
  async () => {
    const { h, server, writeSheet } = await withPeople(["email,locations", "owner@example.com,all"], {
      at: "2026-02-27T10:00:00Z",
      account: { locations: 4, reviews: 200 },
    });
    onTestFinished(useClockInSql(h.world.clock));
    const schedule = "0 12 2 3 *";
    const own = {
      name: "own",
      schedule,
      to: ["people"],
      query: "SELECT location_id, content, url, author_name, rating FROM reviews LIMIT 3",
    };
    writeSheet(SHEET);
    const routine = {
      name: "routine",
      type: "email",
      to: "routine@example.com",
      stream: "events",
      match: ["connection.*"],
    };
    await h.restart({
      destination: [routine],
      report: [...["weekly", "monthly", "open"].map((name) => ({ name, schedule, to: ["people"] })), own],
    });

    const after = (edit, waitMs = HOUR) => Promise.resolve(edit()).then(() => h.run(waitMs));
    const content = `Waited twenty minutes for a cold coffee.\nSee https://example.com/${"w".repeat(90)}`;
    await h.run(HOUR);
    h.location.name = `Kettle & Crumb ${LONG_WORD} at the Old Harbor Shopping Centre`;
    await after(() => h.reconcile({ family: "locations" }));
    const review = h.account.addReview(h.location, { rating: 2, content, authorName: LONG_WORD });
    await h.run(MINUTE);
    await after(() => h.account.editReview(review, { rating: 1 }));
    await after(() => h.account.submit(h.location, SITES[1], `No website for ${LONG_WORD}.`));
    await after(() => h.account.publishPost(h.account.addPost(h.locations, LONG_WORD), "The image is too small."));
    await after(() => h.account.expire(h.account.connect(h.location), h.location));
    h.account.quietly(() => [1, 2, 1, 2, 3, 3].map((shop) => h.account.addReview(h.locations[shop], { rating: 1 })));
    await after(() => h.reconcile({ family: "reviews" }), 3 * DAY);

    const browser = await chromium.launch({
      executablePath: pathOf("chromium"),
      args: ["--disable-quic", "--disable-gpu"],
    });
    onTestFinished(() => browser.close());
    const page = await browser.newPage({ viewport: { width: 320, height: 500 } });
    const overflowing = `[...document.querySelectorAll("html, td, th, a")].filter((each) =>
      each.scrollWidth > each.clientWidth + 1 || each.getBoundingClientRect().right > 320).length`;
    const headings = [];
    for (const { subject, html, recipients } of server.mails) {
      // Some mail programs drop the style sheet.
      for (const shown of [html.replace(/<style>.*<\/style>/s, ""), html]) {
        await page.setContent(shown);
        expect(await page.evaluate(overflowing), subject).toBe(0);
      }
      headings.push(`${recipients[0].split("@")[0]}: ${await page.locator("h1").textContent()}`);
    }
    const kinds = [
      ...["The name changed", "New bad review", "Got worse", "Bing listing", "Post refused", "Google", "6 bad reviews"],
      ...[
        "Reminder",
        "shop: Unanswered",
        "owner: .*week",
        "shop: .*week",
        "February",
        "still open",
        "owner: own",
        "routine: ",
      ],
    ];
    expect(headings).toEqual(expect.arrayContaining(kinds.map((kind) => expect.stringMatching(new RegExp(kind, "i")))));
  },
  60_000,
);
