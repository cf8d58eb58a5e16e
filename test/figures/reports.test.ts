import { expect, it } from "vitest";
import { daysUpTo, monthBefore } from "../../src/figures/periods.ts";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { recorder } from "../support/destination.ts";
import { DAY, HOUR, MINUTE, NO_SWEEPS } from "../support/harness.ts";
import { mailServer } from "../support/mail.ts";
import { chatServer, withReaders } from "../support/readers.ts";
import { chain, expectedFigures, ZONE } from "./chain.ts";

const shifted = (day, days) => new Date(Date.parse(day) + days * DAY).toISOString().slice(0, 10);
const near = (value) => (value === null ? null : expect.closeTo(value, 1.9));

it("gives the figures of the provider's records for each week and month, however late it is run", async () => {
  const [app, server, chat] = [await recorder(), await mailServer(), await chatServer()];
  const mailbox = (name, more) => ({
    name,
    type: "email",
    url: server.url,
    from: "a@example.com",
    to: `${name}@example.com`,
    stream: "none",
    ...more,
  });
  const destination = [
    { name: "app", url: app.url, stream: "none" },
    mailbox("owner"),
    mailbox("mill", { locations: ["KC-2"] }),
    chat.reader("chat", { stream: "none" }),
  ];
  const report = [
    { name: "weekly", to: ["app", "owner", "mill", "chat"], timezone: ZONE },
    { name: "monthly", to: ["app", "owner"], timezone: ZONE },
  ];
  const h = await chain({
    at: "2026-02-28T12:00:00Z",
    until: "2026-04-01T05:00:00Z",
    settings: { sweeps: NO_SWEEPS, destination, report },
  });
  await h.start();
  await h.reconcile({}, 10 * MINUTE);
  h.account.archive(h.locations[2]);
  await h.run(5 * MINUTE);
  // It is off until a Wednesday, for five Mondays and two firsts of the month.
  await h.stop();
  await h.run(Date.parse("2026-04-01T18:00:00Z") - h.world.clock.now());
  await h.start();
  await h.run(10 * MINUTE);

  const periodsOf = (name) =>
    app.accepted.filter(({ body }) => body.type === `report.${name}`).map(({ body }) => body.data.rows);
  const datesOf = ([{ first_day, last_day }]) => [first_day, last_day];
  const mondays = ["2026-02-23", "2026-03-02", "2026-03-09", "2026-03-16", "2026-03-23"];
  expect(periodsOf("weekly").map(datesOf)).toEqual(mondays.map((monday) => [monday, shifted(monday, 6)]));
  expect(periodsOf("monthly").map(datesOf)).toEqual([
    ["2026-02-01", "2026-02-28"],
    ["2026-03-01", "2026-03-31"],
  ]);
  for (const [name, unit] of [
    ["weekly", "week"],
    ["monthly", "month"],
  ])
    for (const rows of periodsOf(name)) {
      const [first, last] = datesOf(rows);
      const firstBefore = unit === "week" ? shifted(first, -7) : `${shifted(first, -1).slice(0, 8)}01`;
      expect(rows.reduce((sum, row) => sum + row.new_reviews, 0)).toBe(
        expectedFigures(h, h.locations, first, last).reviews,
      );
      for (const row of rows) {
        const shop = h.locations.filter(({ storeId }) => storeId === row.store_id);
        const [now, before] = [
          expectedFigures(h, shop, first, last),
          expectedFigures(h, shop, firstBefore, shifted(first, -1)),
        ];
        expect(row).toMatchObject({
          shop: shop[0].name,
          new_reviews: now.reviews,
          rating: near(now.rating),
          bad_reviews: now.bad || null,
          percent_answered: now.percentAnswered,
          median_hours_to_answer: near(now.medianHours),
          [`reviews_the_${unit}_before`]: before.reviews,
          [`rating_the_${unit}_before`]: near(before.rating),
        });
      }
    }

  const mailOf = (to, subject) =>
    server.mails.find((mail) => mail.recipients[0].startsWith(to) && mail.subject === subject);
  for (const [to, shops, subject, first, last] of [
    ["owner", h.locations, "Weekly report, 2–8 March 2026", "2026-03-02", "2026-03-08"],
    ["mill", [h.locations[1]], "Weekly report, 23–29 March 2026", "2026-03-23", "2026-03-29"],
    ["owner", h.locations, "Monthly report, March 2026", "2026-03-01", "2026-03-31"],
  ]) {
    const { reviews, rating, answered, percentAnswered, medianHours } = expectedFigures(h, shops, first, last);
    const { text, html } = mailOf(to, subject);
    expect(text).toContain(`had ${reviews} new reviews, rated ${rating.toFixed(1)} ★`);
    expect(text).toContain(
      `${answered} (${percentAnswered}%) have been answered, typically after ${medianHours < 48 ? `${Math.round(medianHours)} hours` : `${Math.round(medianHours / 24)} days`}.`,
    );
    expect([html.includes("Time to answer"), /Harbor|Depot/.test(text)]).toEqual([shops.length > 1, shops.length > 1]);
  }
  const { bad } = expectedFigures(
    h,
    h.locations,
    "2000",
    "2100",
    (review) => !review.responses.some(({ interactionStatus }) => interactionStatus !== "FAILED"),
  );
  expect(mailOf("owner", "Monthly report, March 2026").text).toContain(`${bad} bad reviews have no answer.`);
  expect(chat.accepted[0].body.title).toBe("Weekly report, 23 February – 1 March 2026");
  expect(chat.accepted[0].body.message.split("\n").length).toBeLessThan(10);
});

it("leads with the worst that is open, however old, and says nothing is only when nothing is", async () => {
  const { h, chat, told } = await withReaders({ ann: { stream: "none" } });
  const send = async (name) => {
    await h.admin(`/v1/reports/${name}/send`, {});
    await h.run(MINUTE);
    return chat.accepted.pop().body.message;
  };
  await h.reload({ report: ["weekly", "open"].map((name) => ({ name, to: "ann", schedule: "off" })) });
  expect(await send("weekly")).toContain("Nothing is open.");
  h.locations[1].googleVerificationStatus = { status: "SUSPENDED", message: null };
  await h.reconcile({ family: "locations" }, MINUTE);
  await h.stop();
  await h.run(31 * DAY);
  await h.start();
  await told(() => h.account.submit(h.location, SITES[1], "No website."));
  for (const name of ["weekly", "open"])
    expect((await send(name)).match(/^• .*/gm)).toEqual([
      expect.stringMatching(/Mill Pond: .*suspended \(31 days\)/),
      expect.stringContaining("No website."),
    ]);
});

it.each([
  [daysUpTo(Date.parse("2026-03-09T12:00:00Z"), ZONE, 1, 1), "2026-03-08T05:00:00.000Z", 23],
  [daysUpTo(Date.parse("2026-09-06T12:00:00Z"), "America/Santiago", 1), "2026-09-06T04:00:00.000Z", 23],
  [daysUpTo(Date.parse("2026-01-01T12:00:00Z"), "Pacific/Kiritimati", 1), "2026-01-01T10:00:00.000Z", 24],
  [monthBefore(Date.parse("2026-01-01T00:00:00Z"), "Asia/Kathmandu", 1), "2025-11-30T18:15:00.000Z", 31 * 24],
])("cuts %j at the zone's own midnights", ({ from, to }, start, hours) => {
  expect([from, (Date.parse(to) - Date.parse(from)) / HOUR]).toEqual([start, hours]);
});
