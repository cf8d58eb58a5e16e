import { chromium } from "playwright-core";
import { expect, it, onTestFinished } from "vitest";
import { recorder } from "../support/destination.ts";
import { reviewEvent } from "../support/events.ts";
import { useClockInSql } from "../support/fake-world.ts";
import { backfilled, inboxOnly, MINUTE, NO_SWEEPS, SECOND, TOKEN } from "../support/harness.ts";
import { sectionIn, troubledChain, wordsIn } from "../support/page.ts";
import { lacks, pathOf } from "../support/programs.ts";
import { withReaders } from "../support/readers.ts";

it.skipIf(lacks("chromium"))(
  "leads from the shops to one shop, a story and the service, keeps a reviewer's text as text, and fits every width",
  async () => {
    const app = await recorder();
    const h = await backfilled({ settings: { destination: [{ name: "app", url: app.url }] } });
    onTestFinished(useClockInSql(h.world.clock));
    app.respond = () => 410;
    const content = `<img src=x onerror="document.title='owned'"> ${"w".repeat(200)}`;
    h.account.addReview(h.location, { content, rating: 1, authorName: "<script>", permalink: "javascript:alert(1)" });
    await h.run(MINUTE);

    const browser = await chromium.launch({
      executablePath: pathOf("chromium"),
      args: ["--disable-quic", "--disable-gpu"],
    });
    onTestFinished(() => browser.close());
    const page = await browser.newPage({ httpCredentials: { username: "me", password: TOKEN } });
    await page.clock.install();
    const [loaded, complaints] = [[], []];
    page
      .on("request", (request) => loaded.push(new URL(request.url()).origin))
      .on("console", (message) => complaints.push(message.text()));
    const overflowing =
      "[...document.querySelectorAll('html, section')].filter((e) => e.scrollWidth > e.clientWidth).length";
    async function expectPage(headings) {
      await page.getByRole("heading", { name: headings.at(-1) }).waitFor();
      expect(await page.locator("h2").allTextContents()).toEqual(headings);
      expect(await page.locator("main").textContent()).toContain("<img src=x onerror=");
      expect(await page.locator("img, body script, [href^=javascript]").count()).toBe(0);
      for (const width of [320, 705, 760, 820, 1000, 1200]) {
        await page.setViewportSize({ width, height: 400 });
        expect([width, await page.evaluate(overflowing)]).toEqual([width, 0]);
      }
    }

    await page.goto(h.service.urls.admin);
    expect(await page.title()).toBe("listingsd: 1 problem");
    await expectPage(["What is open (1)", "Ratings of all shops", "Shops (2)"]);
    for (const [colorScheme, paper] of [
      ["light", "rgb(244, 246, 248)"],
      ["dark", "rgb(18, 22, 28)"],
    ] as const) {
      await page.emulateMedia({ colorScheme });
      expect(await page.evaluate("getComputedStyle(document.body).backgroundColor")).toBe(paper);
    }

    // A refresh brings news, and leaves the keyboard where it was.
    await page.getByRole("link", { name: "Harbor Street" }).last().focus();
    h.account.addReview(h.location, { rating: 2 });
    await h.run(MINUTE);
    await page.clock.runFor(30 * SECOND);
    await page.getByText("2 unanswered bad reviews").waitFor();
    await page.keyboard.press("Enter");
    await expectPage([
      "Kettle & Crumb Harbor Street",
      "What is open (2)",
      "Ratings",
      "Latest reviews",
      "Listings",
      "Who hears about this shop",
      "Removed reviews",
      "Edited reviews",
      "Earlier values of the profile",
    ]);

    // What is selected stays, and says so when it has fallen behind. The rest goes on.
    await page.locator(".quote").first().selectText();
    h.account.addReview(h.location, { rating: 2, content: "A third." });
    await h.run(MINUTE);
    await page.clock.runFor(30 * SECOND);
    await page.locator("article", { hasText: "A third." }).waitFor();
    expect(await page.locator(".held h2").allTextContents()).toEqual(["What is open (2)"]);

    await page.getByRole("link", { name: "1-star review" }).click();
    await expectPage(["A review of Kettle & Crumb Harbor Street", "What happened"]);
    expect(await page.locator("ol").textContent()).toContain("app: waiting: the destination is disabled");

    await page.getByRole("link", { name: "Service" }).click();
    await expectPage([
      "1 problem",
      "Webhooks by hour",
      "Requests to the provider",
      "Sweeps",
      "Service",
      "Reports",
      "Destinations",
      "Recent changes",
      "Recent webhooks",
    ]);
    expect(await page.locator("svg rect").count()).toBe(24);
    expect([[...new Set(loaded)], complaints]).toEqual([[h.service.urls.admin], []]);

    await page.goto(h.service.urls.admin);
    await page.locator(".verdict").selectText();
    app.respond = null;
    await h.admin("/v1/destinations/app/enable", {});
    await h.run(MINUTE);
    await page.clock.runFor(30 * SECOND);
    await page.getByText("The service is working").waitFor();

    const { h: chain, bad } = await troubledChain();
    await page.setViewportSize({ width: 320, height: 600 });
    const lists = [
      "alerts",
      "reviews",
      "shops",
      "service",
      "edits&shop=KC-1",
      "profile&shop=KC-1",
      "reviews&shop=KC-1&removed=1",
    ];
    for (const query of [
      "",
      "shop=KC-1",
      `id=${bad[0].id}`,
      `shop=${"x".repeat(80)}`,
      ...lists.map((list) => `page=${list}`),
    ]) {
      await page.goto(`${chain.service.urls.admin}/?${query}`);
      await page.evaluate("document.querySelectorAll('details').forEach((each) => { each.open = true; })");
      expect([query, await page.evaluate(overflowing)]).toEqual([query, 0]);
    }
    await page.getByLabel("Removed").uncheck();
    await page.getByLabel("Words or author").fill("stale");
    await page.getByRole("button", { name: "Show" }).click();
    await page.getByRole("heading", { name: "Reviews (1)", exact: true }).waitFor();

    const stranger = await browser.newPage();
    await stranger.setContent(await (await h.fetchAdmin("/?shop=KC-1", undefined, {})).text());
    expect(await stranger.getByRole("link", { name: "Sign in" }).getAttribute("href")).toBe("");
  },
);

const SERVICE = "/?page=service";
const htmlOf = async (h, path = SERVICE) => (await h.fetchAdmin(path)).text();
const sectionOf = async (h, heading, path = SERVICE) => sectionIn(await htmlOf(h, path), heading);

async function withAlerts() {
  const chat = await recorder();
  const destination = [{ name: "chat", url: chat.url, alerts: ["bad_reviews"] }];
  const h = await backfilled({ settings: { sweeps: NO_SWEEPS, destination } });
  onTestFinished(useClockInSql(h.world.clock));
  return { chat, h };
}

it("keeps a bad review in view behind routine changes, with its shop, its alert and a link to its story", async () => {
  const { h } = await withAlerts();
  const review = h.account.addReview(h.location, { rating: 1, content: "Burnt." });
  await h.run(10 * SECOND);
  for (let count = 0; count < 15; count++) h.account.addReview(h.location, { rating: 5, content: "Lovely." });
  await h.run(10 * SECOND);

  expect(await sectionOf(h, "Recent changes")).not.toContain("Burnt.");
  expect(wordsIn(await sectionOf(h, "Recent changes"))).not.toContain("Delivered");
  const open = await sectionOf(h, "What is open", "/");
  const shop = h.value("SELECT name FROM locations WHERE id = ?", String(h.location.databaseId));
  for (const part of ["1-star review", shop, " chat "]) expect(wordsIn(open)).toContain(part);
  expect(open).not.toContain("5-star");
  const story = wordsIn(await htmlOf(h, `/${/href="([^"]+)"/.exec(open)[1]}`));
  expect(story).toMatch(
    new RegExp(`A review of ${shop} .*Burnt.*A webhook came.*Reading from.*A change was seen.*chat: delivered`),
  );
  expect(story).not.toContain(review.id);
});

it("shows who got a change as an alert, and counts the open alerts that it has no room for", async () => {
  const { h } = await withAlerts();
  for (let count = 0; count < 12; count++) h.account.addReview(h.location, { rating: 1 });
  await h.run(MINUTE);
  expect(wordsIn(await sectionOf(h, "Recent changes"))).toContain("Delivered to chat");
  expect(wordsIn(await sectionOf(h, "What is open", "/"))).toContain("And 2 more");

  for (const review of h.account.reviews.at(h.location.databaseId).filter(({ rating }) => rating === 1))
    h.account.reply(review, "Sorry.");
  await h.run(MINUTE);
  expect(wordsIn(await sectionOf(h, "What is open", "/"))).toContain("Nothing is open");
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
  expect(wordsIn(page)).toContain("As of Mon 2 Mar 2026, 10:01 UTC");
  expect(wordsIn(page)).not.toMatch(/spill|WAL|inbox|handshake/);
  expect(page).not.toContain("light-dark(");
});

it("shows a shop's figures as the views give them, who hears of it, and what has been removed or edited", async () => {
  const { h, swept } = await withReaders({
    ann: { alerts: ["bad_reviews"], locations: ["KC-1"], only_after: "2d" },
    bob: { alerts: ["bad_reviews"], locations: ["KC-2"] },
  });
  onTestFinished(useClockInSql(h.world.clock));
  await h.reload({ sweeps: { ...NO_SWEEPS, timezone: "Asia/Tokyo" } });
  const [edited, removed] = ["Fine.", "Gone soon."].map((content) =>
    h.account.addReview(h.location, { rating: 4, content }),
  );
  await h.run(MINUTE);
  await swept("reviews", () => {
    h.account.editReview(edited, { rating: 3, content: "Less fine." });
    h.account.reply(edited, "We will do better.");
    h.account.reviews.remove(removed);
  });
  h.account.editLocation(h.location, { phone: "2075550000", name: h.locations[1].name });
  await h.run(MINUTE);

  const shop = wordsIn(await htmlOf(h, "/?shop=kc-1"));
  expect(shop).toMatch(/As of Mon 2 Mar 2026, 19:\d\d GMT\+9 \(Asia\/Tokyo\)/);
  expect(shop).toMatch(/Who hears .* ann Bad reviews If still open after 2 days Removed/);
  expect(shop).toMatch(/Latest reviews .*Less fine.*We will do better.*Removed reviews .*Gone soon/);
  expect(shop).toMatch(/Edited reviews .*Text: Less fine. It was: Fine. Earlier values .*Phone: 2075550000 \(was /);
  expect(shop).not.toContain("bob");
  const rating = h.value("SELECT rating FROM monthly_ratings WHERE store_id = 'KC-1' AND month = '2026-03'");
  expect(shop).toContain(`March 2026 ${rating.toFixed(1)} ★ from 1 review 0 100%`);
  expect(wordsIn(await htmlOf(h, "/"))).toMatch(
    /Mill Pond \(12 Harbor Street, Portland\) Store KC-1 .* Nothing 3\.0 ★ from 1 review .*Mar 3\.0 from 1/,
  );
  expect((await h.fetchAdmin("/?shop=123")).status).toBe(404);
});

it("says what still works when the settings have a fault", async () => {
  const { h, chat } = await withAlerts();
  chat.respond = () => 503;
  const { id } = h.account.addReview(h.location, { rating: 1 });
  await h.run(MINUTE);
  await h.restart({ destination: [{ name: "chat", url: "nowhere" }] });
  expect(wordsIn(await htmlOf(h, "/"))).toMatch(/1 problem\. A destination is held.* the others go on.*Shops \(2\)/);
  expect(wordsIn(await sectionOf(h, "Destinations"))).toContain("chat held, for a fault in its settings");
  expect(wordsIn(await htmlOf(h, `/?id=${id}`))).toContain("chat: waiting: it is held");

  await h.restart({ sweeps: { timezone: "Mars" } });
  expect(wordsIn(await htmlOf(h, "/"))).toMatch(
    /Webhooks are still received.*no alert or report is sent.*sweeps\.timezone/,
  );
});
