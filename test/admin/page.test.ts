import { chromium } from "playwright-core";
import { expect, it, onTestFinished } from "vitest";
import { recorder } from "../support/destination.ts";
import { backfilled, MINUTE, TOKEN } from "../support/harness.ts";
import { lacks, pathOf } from "../support/programs.ts";

it.skipIf(lacks("chromium"))(
  "shows problems first, keeps a reviewer's text as text, and fits a desktop and a phone",
  async () => {
    const app = await recorder();
    const h = await backfilled({ settings: { destination: [{ name: "app", url: app.url }] } });
    app.respond = () => 410;
    const content = `<img src=x onerror="document.title='owned'"> ${"w".repeat(200)}`;
    h.account.addReview(h.location, { content });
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
      "Events by hour",
      "Request budget",
      "Sweeps",
      "Service",
      "Destinations",
      "Recent changes",
    ]);
    expect(await page.locator("section").last().textContent()).toContain("<img src=x onerror=");
    expect(await page.locator("img, script, form").count()).toBe(0);
    expect(await page.locator("svg rect").count()).toBe(24);
    expect([loaded, complaints]).toEqual([[`${h.service.urls.admin}/`], []]);
    for (const width of [1280, 360]) {
      await page.setViewportSize({ width, height: 800 });
      expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(width);
    }
  },
);
