// A person's own page, from the link in their mail.

import { existsSync, rmSync, statSync } from "node:fs";
import { chromium } from "playwright-core";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { freePort } from "../../scripts/free-port.ts";
import { chosenBy, tryDestinations } from "../../src/cli/check/destinations.ts";
import { parseConfig } from "../../src/config/config.ts";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { WorkersThread } from "../../src/service/workers.ts";
import { DAY, HOUR, MINUTE, post } from "../support/harness.ts";
import { sectionIn, wordsIn } from "../support/page.ts";
import { withPeople } from "../support/people.ts";
import { lacks, pathOf } from "../support/programs.ts";

const HEAD = "email,locations,remind_after,only_after";
const ANN = "ann@example.com,KC-1,1d,";
const OTHERS = ['area@example.com,"KC-1,KC-2",,2d', "bo@example.com,KC-2,,"];
const SPAM = "Buy <b>followers</b> <script>alert(1)</script> now";

async function withPages(sheet = [ANN, ...OTHERS]) {
  const rig = await withPeople([HEAD, ...sheet], { account: { locations: 2, reviews: 0 } });
  const { h, server } = rig;
  const listen = `127.0.0.1:${await freePort()}`;
  const report = [{ name: "weekly", to: ["people"] }];
  await h.restart({ receiver: { listen }, people: { ...h.settings.people, page_url: `http://${listen}/` }, report });
  const mailTo = (name) => server.mails.findLast(({ recipients }) => recipients[0].startsWith(`${name}@`));
  const linkOf = (name) => /http\S+\/my\/\S+/.exec(mailTo(name).text)[0];
  async function review(shop, fields) {
    const added = h.account.addReview(shop, { rating: 1, ...fields });
    await h.run(2 * MINUTE);
    return added;
  }
  async function sendReport() {
    await h.admin("/v1/reports/weekly/send", {});
    await h.run(2 * MINUTE);
  }
  return { ...rig, mailTo, linkOf, review, sendReport };
}

const at = (link, query) => link.split("?")[0] + query;

async function load(url, method = "GET") {
  const answer = await fetch(url, { method, redirect: "manual" });
  return { status: answer.status, html: await answer.text(), headers: Object.fromEntries(answer.headers) };
}

it.skipIf(lacks("chromium"))(
  "leads from a mail on a phone to the alert, which can be dismissed and reopened",
  async () => {
    const { h, server, mailTo, linkOf, review, sendReport, mailed } = await withPages();
    await review(h.locations[1], { content: "The pond was cold." });
    await review(h.location, { authorName: "Spammer", content: SPAM });
    const browser = await chromium.launch({
      executablePath: pathOf("chromium"),
      args: ["--disable-quic", "--disable-gpu"],
    });
    onTestFinished(() => browser.close());
    const page = await browser.newPage({ viewport: { width: 360, height: 700 } });
    const hosts = new Set();
    page.on("request", (request) => hosts.add(new URL(request.url()).host));
    async function shown(name) {
      if (process.env.SCREENSHOTS)
        await page.screenshot({ path: `${process.env.SCREENSHOTS}-${name}.png`, fullPage: true });
      expect(await page.evaluate("document.documentElement.scrollWidth"), name).toBe(360);
      return page.locator("body").innerText();
    }

    const link = linkOf("ann");
    await page.setContent(mailTo("ann").html);
    expect(await shown("mail")).toContain("dismiss alerts in your name");
    await page.getByRole("link", { name: "Open this alert on your page" }).click();
    await page.getByText("Open since").waitFor();
    expect(await shown("alert")).toContain(SPAM);
    await page.getByRole("link", { name: "Home" }).click();
    await page.getByText("What is open (1)").waitFor();
    expect(await shown("home")).not.toMatch(/Mill Pond|pond was|Service/);
    await page.getByRole("button", { name: "Dismiss" }).click();
    await page.getByRole("button", { name: "Reopen" }).waitFor();
    expect(await shown("dismissed")).toContain("Dismissed with the link of ann@example.com");

    server.mails.length = 0;
    expect(await mailed(undefined, 2 * DAY + HOUR)).toEqual([expect.stringMatching(/^area: .*Mill Pond/)]);
    await sendReport();
    await page.goto(linkOf("area"));
    expect(await shown("area")).toMatch(/Dismissed \(1\).*followers.*with the link of ann@example.com/s);
    expect(await page.getByRole("button", { name: /Dismiss|Reopen/ }).count()).toBe(0);
    const ofAdmin = await (await h.fetchAdmin("/")).text();
    expect(sectionIn(ofAdmin, "Dismissed")).toContain("with the link of ann@example.com");
    expect(ofAdmin).not.toContain('method="post"');

    server.mails.length = 0;
    await page.goto(link);
    await page.getByRole("button", { name: "Reopen" }).click();
    await page.getByText("Open since").waitFor();
    expect(await mailed(undefined, 2 * DAY + HOUR)).toContainEqual(expect.stringMatching(/^area: .*Harbor/));
    expect([[...hosts], await page.context().cookies()]).toEqual([[new URL(link).host], []]);
  },
  90_000,
);

describe("another's shop", () => {
  const SECRET = /Mill|Pond|KC-2|7002|Zebedee|5555550199/i;

  /** Both shops get the same troubles, so that every view has something that it could leak. */
  async function trouble({ h, review }, shop, word, phone) {
    const edited = await review(shop, { rating: 2, authorName: word, content: `${word} edited` });
    await review(shop, { authorName: word, content: `${word} dismissed` });
    const id = h.value("SELECT max(id) FROM alerts");
    expect((await h.fetchAdmin(`/v1/alerts/${id}/dismiss`, {})).status).toBeLessThan(300);
    h.account.editReview(edited, { content: `${word} again` });
    h.account.editLocation(shop, { phone });
    h.account.submit(shop, SITES[1], `${word} has no website`);
    await review(shop, { rating: 5, authorName: word });
  }

  const unescaped = (text) => text.replaceAll("&amp;", "&");
  const withoutTimes = (html) => html.replace(/<time.*?<\/time>/g, "");

  /** Loads a page within the stated rate. */
  async function paced(h, link, query, method) {
    const answer = await load(at(link, query), method);
    if (answer.status !== 429) return answer;
    await h.run(MINUTE);
    return paced(h, link, query, method);
  }

  /** Follows each link, and sends each search form as it is and with each of its choices. */
  async function crawl(h, link) {
    const pages = new Map([["?", ""]]);
    const actions = new Set();
    for (const query of pages.keys()) {
      const { status, html } = await paced(h, link, query);
      expect(status, query).toBe(200);
      pages.set(query, withoutTimes(html));
      const found = [...html.matchAll(/href="(\?[^"]*)"/g)].map(([, href]) => unescaped(href));
      for (const [form, page] of html.matchAll(/<form role="search">.*?value="(\w+)".*?<\/form>/gs)) {
        found.push(`?page=${page}&q=e`, `?page=${page}&removed=1`, `?page=${page}&unanswered=1`);
        for (const [select, name] of form.matchAll(/<select name="(\w+)".*?<\/select>/gs))
          for (const [, value] of select.matchAll(/value="(\w+)"/g)) found.push(`?page=${page}&${name}=${value}`);
      }
      for (const each of found) if (!pages.has(each)) pages.set(each, "");
      for (const [, action] of html.matchAll(/action="(\?[^"]*)"/g)) actions.add(unescaped(action));
    }
    return { pages, actions };
  }

  async function expectNoMillPond(h, link) {
    const { pages, actions } = await crawl(h, link);
    for (const [query, html] of pages) expect(html, query).not.toMatch(SECRET);
    const alerts = h.all("SELECT id, resource_id, closed_at FROM alerts WHERE location_id = '7002'");
    expect(alerts.length).toBeGreaterThan(2);
    const views = ["", "shops", "reviews", "alerts", "dismissed", "edits", "profile", "service"];
    const refused = [
      ...views.flatMap((page) => ["7002", "KC-2", "kc-2"].map((shop) => [`?page=${page}&shop=${shop}`])),
      ...alerts.flatMap(({ id }) => [
        ...views.map((page) => [`?page=${page}&shop=7001&alert=${id}`]),
        [`?alert=${id}&do=dismiss`, "POST"],
        [`?alert=${id}&do=reopen`, "POST"],
      ]),
    ];
    for (const [query, method] of refused) {
      const { status, html } = await paced(h, link, query, method);
      expect([status, SECRET.test(wordsIn(html))], query).toEqual([404, false]);
    }
    const ignored = ["?page=service", "?event=1", "?change=1", ...alerts.map((each) => `?id=${each.resource_id}`)];
    for (const query of ignored) expect(withoutTimes((await paced(h, link, query)).html), query).toBe(pages.get("?"));
    expect((await paced(h, link, "?page=reviews&q=Zebedee")).html).toContain("No review matches");
    expect((await paced(h, link, "?page=shops&q=KC-2")).html).toContain("No shop matches");
    expect(h.all("SELECT id, resource_id, closed_at FROM alerts WHERE location_id = '7002'")).toEqual(alerts);
    return { pages, actions };
  }

  it("changes no byte of any view, so it is in no total, and none of its ids opens anything", async () => {
    const rig = await withPages();
    const { h, linkOf } = rig;
    await trouble(rig, h.location, "Agnes", "5555550100");
    const before = await crawl(h, linkOf("ann"));
    await trouble(rig, h.locations[1], "Zebedee", "5555550199");
    const { pages, actions } = await expectNoMillPond(h, linkOf("ann"));
    expect(pages.size).toBeGreaterThan(20);
    expect(pages).toEqual(before.pages);
    expect([...actions].join()).toMatch(/do=dismiss.*do=reopen/);
    for (const action of actions) expect((await paced(h, linkOf("ann"), action, "POST")).status).toBe(303);
  }, 60_000);

  it("is gone from an old link once the sheet is narrowed", async () => {
    const rig = await withPages(["ann@example.com,all,,"]);
    const { h, linkOf, writeSheet } = rig;
    await trouble(rig, h.location, "Agnes", "5555550100");
    await trouble(rig, h.locations[1], "Zebedee", "5555550199");
    const link = linkOf("ann");
    expect((await load(at(link, "?shop=KC-2"))).html).toContain("Zebedee");
    writeSheet([HEAD, ANN]);
    await h.reload();
    await expectNoMillPond(h, link);
  }, 60_000);
});

describe("a link", () => {
  async function withLink() {
    const rig = await withPages();
    const added = await rig.review(rig.h.location, { authorName: "Spammer", content: SPAM });
    const link = rig.linkOf("ann");
    const isOpen = () => rig.h.count("open_alerts") === 1;
    return { ...rig, link, added, isOpen };
  }

  async function expectEnded(link) {
    const sent = async (...request) => {
      const { headers, ...rest } = await load(...request);
      return { ...rest, ...headers, date: null };
    };
    const wrong = await sent(new URL("/my/wrong", link));
    expect(wrong).toMatchObject({ status: 404, html: expect.stringContaining("check --send") });
    expect([await sent(link), await sent(`${link}&do=dismiss`, "POST")]).toEqual([wrong, wrong]);
  }

  it("ends when its owner leaves the sheet", async () => {
    const { h, link, writeSheet, isOpen } = await withLink();
    writeSheet([HEAD, ...OTHERS]);
    await h.reload();
    await expectEnded(link);
    expect(isOpen()).toBe(true);
  });

  it("outlasts a restart, and ends after 35 days", async () => {
    const { h, link } = await withLink();
    await h.stop();
    await h.run(35 * DAY - HOUR);
    await h.start();
    expect((await load(link)).status).toBe(200);
    await h.run(HOUR);
    await expectEnded(link);
  });

  it("ends when the key is deleted and the settings are reloaded, and the next mail has one that works", async () => {
    const { h, link, linkOf, review } = await withLink();
    expect(statSync(`${h.database}.link-key`).mode & 0o777).toBe(0o600);
    rmSync(`${h.database}.link-key`);
    await h.reload();
    await expectEnded(link);
    await review(h.location, {});
    expect((await load(linkOf("ann"))).status).toBe(200);
  });

  it("does not work with any character changed", async () => {
    const { link, isOpen } = await withLink();
    const [start, end] = [link.indexOf("/my/") + 4, link.indexOf("?")];
    for (let index = start; index < end; index++)
      await expectEnded(link.slice(0, index) + (link[index] === "1" ? "2" : "1") + link.slice(index + 1));
    expect(isOpen()).toBe(true);
  });

  it("only reads if it is a report's or a test mail's, and changes nothing by a GET", async () => {
    const { h, link, linkOf, mailTo, sendReport, isOpen } = await withLink();
    await sendReport();
    expect(mailTo("ann").text).toContain("but change nothing");
    const ofReport = linkOf("ann");
    const config = parseConfig(h.written());
    await tryDestinations(config, chosenBy("ann@example.com", config.destination));
    expect(mailTo("ann").subject).toContain("Test");
    const dismiss = `${new URL(link).search}&do=dismiss`;
    for (const each of [ofReport, linkOf("ann")]) {
      expect((await load(each)).html).toContain("What is open (1)");
      expect((await load(each + dismiss, "POST")).status).toBe(403);
    }
    await expectEnded(ofReport.replace("-r", "-d") + dismiss);
    expect([(await load(at(link, dismiss))).status, isOpen()]).toEqual([200, true]);
  });

  it("is not cached, framed, indexed, logged or stored", async () => {
    const { h, link, server, review } = await withLink();
    const { headers } = await load(link);
    expect(headers).toMatchObject({
      "cache-control": "no-store",
      "referrer-policy": "no-referrer",
      "x-robots-tag": "noindex, nofollow",
      "content-security-policy": expect.stringMatching(/^default-src 'none'.*frame-ancestors 'none'/),
    });
    await post(link, {}, h.simulator.secret);
    expect(await h.warnings()).toContain("wrong_path");
    server.refuse = (stage) => (stage === "data" ? `554 5.7.1 ${link} is listed` : null);
    await review(h.location, {});
    const kept = JSON.stringify([h.logs, await h.status(), h.all("SELECT * FROM deliveries")]);
    expect(kept).toContain("is listed");
    expect(kept).not.toContain(new URL(link).pathname.slice(-32));
  });

  it("is refused when too large or too frequent, which costs nobody else anything", async () => {
    const { h, link, linkOf, review } = await withLink();
    await review(h.locations[1], {});
    expect((await load(`${link}&q=${"x".repeat(5000)}`)).status).toBe(413);
    const statuses = [];
    for (let count = 0; count < 61; count++) statuses.push((await load(link)).status);
    expect(statuses).toEqual([...Array(60).fill(200), 429]);
    expect((await load(linkOf("bo"))).status).toBe(200);
    await h.run(MINUTE);
    expect((await load(link)).status).toBe(200);
  });

  it("waits its turn, with room for 4 pages of one person and 32 in all", async () => {
    const names = [..."abcdefghi"];
    const { h, linkOf, review } = await withPages(names.map((name) => `${name}@example.com,KC-1,,`));
    await review(h.location, {});
    let letBuild = () => {};
    const mayBuild = new Promise((resolve) => (letBuild = resolve));
    const { buildPage } = WorkersThread.prototype;
    vi.spyOn(WorkersThread.prototype, "buildPage").mockImplementation(async function (request) {
      await mayBuild;
      return buildPage.call(this, request);
    });
    const all = [];
    for (const name of names.slice(0, 8)) {
      const own = Array.from({ length: 5 }, async () => (await load(linkOf(name))).status);
      expect(await Promise.race(own)).toBe(429);
      all.push(...own);
    }
    expect((await load(linkOf("i"))).status).toBe(503);
    letBuild();
    expect((await Promise.all(all)).sort()).toEqual([...Array(32).fill(200), ...Array(8).fill(429)]);
  });

  it("says when the mirror is behind", async () => {
    const { h, link } = await withLink();
    expect((await load(link)).html).not.toContain("This may be out of date");
    h.intercept = () => new Response("", { status: 503 });
    await h.reconcile({}, 2 * HOUR);
    for (const view of [link, at(link, "")]) expect((await load(view)).html).toContain("This may be out of date");
  });

  it("gets 503 while the workers are down", async () => {
    const { h, link } = await withLink();
    await h.restart({ retention: { events: "soon" } });
    expect([(await load(link)).status, (await load(new URL("/my/wrong", link))).status]).toEqual([503, 404]);
  });

  it("shows nothing of a review that has been forgotten", async () => {
    const { h, link } = await withLink();
    await load(`${link}&do=dismiss`, "POST");
    const views = [link, ...["", "?page=reviews", "?page=dismissed", "?shop=KC-1"].map((query) => at(link, query))];
    for (const view of views) expect((await load(view)).html).toContain("followers");
    expect((await h.fetchAdmin("/v1/forget", { review: h.value("SELECT id FROM reviews"), erase: true })).status).toBe(
      200,
    );
    for (const view of views) expect((await load(view)).html).not.toMatch(/followers|Spammer/);
  });

  it("gets the port's usual 404 without page_url, and no mail has one", async () => {
    const { h, link, mailTo, review } = await withLink();
    rmSync(`${h.database}.link-key`);
    await h.reload({ people: { file: h.settings.people.file } });
    expect(await load(link)).toMatchObject({ status: 404, html: "not found\n" });
    await review(h.location, {});
    expect([mailTo("ann").text.includes("/my/"), existsSync(`${h.database}.link-key`)]).toEqual([false, false]);
  });
});

it("takes a page_url with a path, and refuses one that is unsafe or that clashes with the receiver", async () => {
  const { h, linkOf, review } = await withPages();
  const withUrl = (page_url, path) =>
    h.reload({ people: { ...h.settings.people, page_url }, receiver: { ...h.settings.receiver, path } });
  expect((await withUrl("http://example.com")).detail).toContain("people.page_url must start with https://");
  expect((await withUrl("https://example.com/?a")).detail).toContain("must be only the public address");
  expect((await withUrl("https://example.com", "/my/hooks")).detail).toContain("receiver.path is under it");
  for (const end of ["/webhooks", "/my/"])
    expect((await withUrl(`https://example.com${end}`)).detail).toContain("give only what comes before that");
  await withUrl("https://example.com/north/");
  await review(h.location, {});
  expect(linkOf("ann")).toMatch(/^https:\/\/example.com\/north\/my\/[\w-]+\?alert=\d+$/);
});
