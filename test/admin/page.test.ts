import { chromium } from "playwright-core";
import { expect, it, onTestFinished } from "vitest";
import { recorder } from "../support/destination.ts";
import { reviewEvent } from "../support/events.ts";
import { backfilled, inboxOnly, MINUTE, NO_SWEEPS, SECOND, TOKEN } from "../support/harness.ts";
import { lacks, pathOf } from "../support/programs.ts";

it.skipIf(lacks("chromium"))(
  "shows problems first, keeps a reviewer's text as text, leads to a story, and fits every width",
  async () => {
    const app = await recorder();
    const h = await backfilled({ settings: { destination: [{ name: "app", url: app.url }] } });
    app.respond = () => 410;
    const content = `<img src=x onerror="document.title='owned'"> ${"w".repeat(200)}`;
    h.account.addReview(h.location, { content, rating: 1 });
    await h.run(MINUTE);

    const browser = await chromium.launch({
      executablePath: pathOf("chromium"),
      args: ["--disable-quic", "--disable-gpu"],
    });
    onTestFinished(() => browser.close());
    const page = await browser.newPage({ httpCredentials: { username: "me", password: TOKEN } });
    const [loaded, complaints] = [[], []];
    page
      .on("request", (request) => loaded.push(request.url()))
      .on("console", (message) => complaints.push(message.text()));
    await page.goto(h.service.urls.admin);

    expect(await page.title()).toBe("listingsd: 1 problem");
    expect(await page.locator("h2").allTextContents()).toEqual([
      "1 problem",
      "Open alerts",
      "Webhooks by hour",
      "Requests to the provider",
      "Sweeps",
      "Service",
      "Destinations",
      "Recent changes",
      "Recent webhooks",
    ]);
    expect(await page.locator("section").last().textContent()).toContain("<img src=x onerror=");
    expect(await page.locator("img, script, form").count()).toBe(0);
    expect(await page.locator("svg rect").count()).toBe(24);
    expect([loaded, complaints]).toEqual([[`${h.service.urls.admin}/`], []]);
    const overflowing =
      "[...document.querySelectorAll('html, section')].filter((e) => e.scrollWidth > e.clientWidth).length";
    async function expectToFit() {
      for (const width of [360, 705, 760, 820, 1000, 1200]) {
        await page.setViewportSize({ width, height: 800 });
        expect([width, await page.evaluate(overflowing)]).toEqual([width, 0]);
      }
    }
    await expectToFit();

    for (const [colorScheme, paper] of [
      ["light", "rgb(244, 246, 248)"],
      ["dark", "rgb(18, 22, 28)"],
    ] as const) {
      await page.emulateMedia({ colorScheme });
      expect(await page.evaluate("getComputedStyle(document.body).backgroundColor")).toBe(paper);
    }

    await page.locator("td a").first().click();
    await page.waitForSelector("ol");
    expect(await page.locator("ol").textContent()).toContain("app: waiting: the destination is disabled");
    expect(await page.locator("img, script, form").count()).toBe(0);
    await expectToFit();
  },
);

const htmlOf = async (h, path = "/") => (await h.fetchAdmin(path)).text();
const wordsIn = (html) =>
  html
    .replace(/<style>.*<\/style>|<[^>]+>/gs, " ")
    .replaceAll("&quot;", '"')
    .replaceAll("&amp;", "&")
    .replace(/\s+/g, " ");
const sectionOf = async (h, heading) =>
  (await htmlOf(h)).split("<section").find((part) => part.includes(`<h2>${heading}`));

async function withAlerts() {
  const chat = await recorder();
  const destination = [{ name: "chat", url: chat.url, alerts: ["bad_reviews"] }];
  return { chat, h: await backfilled({ settings: { sweeps: NO_SWEEPS, destination } }) };
}

it("keeps a bad review in view behind routine changes, with its shop, its alert and a link to its story", async () => {
  const { h } = await withAlerts();
  const review = h.account.addReview(h.location, { rating: 1, content: "Burnt." });
  await h.run(10 * SECOND);
  for (let count = 0; count < 15; count++) h.account.addReview(h.location, { rating: 5, content: "Lovely." });
  await h.run(10 * SECOND);

  expect(await sectionOf(h, "Recent changes")).not.toContain("Burnt.");
  expect(wordsIn(await sectionOf(h, "Recent changes"))).not.toContain("Delivered");
  const open = await sectionOf(h, "Open alerts");
  const shop = h.value("SELECT name FROM locations WHERE id = ?", String(h.location.databaseId));
  for (const part of ["1-star review", shop, "chat: delivered"]) expect(wordsIn(open)).toContain(part);
  expect(open).not.toContain("5-star");
  const story = wordsIn(await htmlOf(h, `/${/href="([^"]+)"/.exec(open)[1]}`));
  expect(story).toMatch(
    new RegExp(`story of review ${review.id} .*interaction.review.* read .*review.created.*chat: delivered`),
  );
});

it("shows who got a change as an alert, and counts the open alerts that it has no room for", async () => {
  const { h } = await withAlerts();
  for (let count = 0; count < 12; count++) h.account.addReview(h.location, { rating: 1 });
  await h.run(MINUTE);
  expect(wordsIn(await sectionOf(h, "Recent changes"))).toContain("Delivered to chat");
  expect(wordsIn(await sectionOf(h, "Open alerts"))).toContain(`And ${h.count("open_alerts") - 10} more`);
});

it("lists the latest webhooks, and what each led to", async () => {
  const { h } = await withAlerts();
  const review = h.account.addReview(h.location, { rating: 5 });
  await h.run(10 * SECOND);
  h.account.editReview(review, {});
  await h.run(10 * SECOND);
  await h.send(reviewEvent({ id: "late", location: String(h.location.databaseId) }));
  await h.run(3 * SECOND);

  const rows = (await sectionOf(h, "Recent webhooks")).split("<tr>").slice(2).map(wordsIn);
  expect(rows).toEqual(
    ["A read, which is waiting", "No change", "New review at"].map((led) => expect.stringContaining(led)),
  );
});

it("warns that a destination of changes gets nothing without a key", async () => {
  const { url } = await recorder();
  const h = await inboxOnly({
    destination: [
      { name: "app", url },
      { name: "raw", url, stream: "events" },
    ],
  });
  expect(await h.warnings()).toEqual(["destination_needs_key"]);
  const page = wordsIn(await htmlOf(h));
  expect(page).toContain('Destination "app" will get nothing');
  expect(page).not.toContain("No problems");
});

it("warns of a failing destination with an alert waiting, until it answers", async () => {
  const { h, chat } = await withAlerts();
  chat.respond = () => 503;
  h.account.addReview(h.location, { rating: 1 });
  await h.run(30 * SECOND);
  expect([await h.problems(), await h.warnings()]).toEqual([[], ["destination_failing"]]);
  expect(wordsIn(await htmlOf(h))).toMatch(
    /"chat" is failing \(HTTP 503.*\), with 1 delivery waiting for up to 2\d seconds/,
  );
  chat.respond = null;
  await h.run(2 * MINUTE);
  expect(await h.warnings()).toEqual([]);
});

it("warns of a failing heartbeat, and goes on trying it", async () => {
  const watcher = await recorder();
  watcher.respond = () => 404;
  const h = await inboxOnly({ heartbeat: { url: watcher.url } });
  await h.run(2 * MINUTE);
  expect(await h.warnings()).toEqual(["heartbeat_failing"]);
  expect(await htmlOf(h)).toContain("not been accepted for 2 minutes (HTTP 404)");
  watcher.respond = null;
  await h.run(MINUTE);
  expect(await h.warnings()).toEqual([]);
});

it("shows an imported review as history, with its date", async () => {
  const { h } = await withAlerts();
  const { id } = h.account.addReview(h.location, { rating: 1, postedAt: Date.parse("2023-05-04T12:00:00Z") });
  await h.run(10 * SECOND);
  const [newest] = (await sectionOf(h, "Recent changes")).split("<tr>").slice(2);
  expect(wordsIn(newest)).toMatch(/Imported review at .* History from 2023-05-04/);
  expect(h.count("open_alerts WHERE resource_id = ?", id)).toBe(0);
});

it("answers a cancelled sign-in, and a story that is not there, with a page", async () => {
  const h = await inboxOnly();
  const answer = await h.fetchAdmin("/", undefined, {});
  expect([answer.status, answer.headers.get("content-type")]).toEqual([401, "text/html; charset=utf-8"]);
  expect(answer.headers.get("www-authenticate")).toContain("Basic");
  const page = await answer.text();
  expect(page).toContain("listingsd.db.token");
  for (const secret of [TOKEN, h.folder]) expect(page).not.toContain(secret);
  expect(wordsIn(await htmlOf(h, "/?event=9"))).toContain("There is no event 9");
  expect(await htmlOf(h, `/?id=${encodeURIComponent("a<img src=x>b")}`)).not.toContain("<img");
});

it("says when it was drawn, in plain words, and in colours that older browsers know", async () => {
  const h = await inboxOnly();
  await h.send(reviewEvent());
  const page = await htmlOf(h);
  expect(wordsIn(page)).toContain("As of 2026-03-02 10:01:00 UTC");
  expect(wordsIn(page)).not.toMatch(/spill|WAL|inbox|handshake/);
  expect(page).not.toContain("light-dark(");
});
