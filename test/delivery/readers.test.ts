import { describe, expect, it } from "vitest";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { recorder } from "../support/destination.ts";
import { DAY, HOUR, MINUTE, prepared, SECOND } from "../support/harness.ts";
import { mailServer } from "../support/mail.ts";
import { chatServer, withReaders } from "../support/readers.ts";

const BAD = { alerts: ["bad_reviews"] };
const NEW_REVIEW = "ann: New bad review at Harbor Street";
const complain =
  (h, count = 1, shop = h.location) =>
  () =>
    Array.from({ length: count }, () => h.account.addReview(shop, { rating: 1 }));

describe("history", () => {
  it("is one list for a reader, and nothing for a program, at the install", async () => {
    const h = await prepared({ account: { locations: 2, reviews: 12 } });
    const [chat, app] = [await chatServer(), await recorder()];
    h.account.submit(h.location, SITES[1], "No website.");
    h.account.expire([...h.account.connections.values()][0], h.location);
    h.account.addReview(h.location, { rating: 1, postedAt: h.world.clock.now() - DAY });
    h.account.reply(h.account.addReview(h.location, { rating: 1, postedAt: h.world.clock.now() - DAY }), "Sorry.");
    await h.run(MINUTE);
    const alerts = ["bad_reviews", "failing_listings", "broken_connections"];
    await h.start({
      destination: [
        chat.reader("ann", { locations: ["KC-1"] }),
        chat.reader("mill", { locations: ["KC-2"] }),
        { name: "app", url: app.url, alerts },
      ],
    });
    await h.run(2 * HOUR);
    expect(chat.accepted[0].body.message).toMatch(/needs reconnecting.*1-star review.*Bing listing/s);
    expect([chat.take(), app.attempts]).toEqual([
      ["ann: Still open: 1 broken connection at Harbor Street, and 2 more alerts"],
      [],
    ]);
  });

  it("is one list of what is open for a reader that is new or takes more, and is not repeated", async () => {
    const { h, told, setReaders } = await withReaders({});
    const [answered] = complain(h, 3)();
    await told(complain(h, 1, h.locations[1]));
    await told(() => h.account.reply(answered, "Sorry."));
    expect(await told(() => setReaders({ ann: { ...BAD, locations: ["KC-1"] } }))).toEqual([
      "ann: Still open: 2 bad reviews at Harbor Street",
    ]);
    expect(await told(() => setReaders({ ann: BAD }))).toEqual(["ann: Still open: 1 bad review at Mill Pond"]);
    expect(await told(() => h.restart())).toEqual([]);
  });
});

describe("many alerts", () => {
  it("are one mail that lists 50 and attaches them all", async () => {
    const { h, told } = await withReaders({});
    const server = await mailServer();
    await h.reload({
      destination: [
        { name: "ann", type: "email", url: server.url, from: "a@example.com", to: "ann@example.com", ...BAD },
      ],
    });
    await told(complain(h, 1), 0);
    await h.run(10 * SECOND);
    h.account.quietly(complain(h, 60));
    await h.reconcile({ family: "reviews" });
    await expect.poll(() => h.run(SECOND).then(() => server.mails.length), { timeout: 20_000 }).toBe(2);
    const { subject, text, attachments } = server.mails[1];
    expect(subject).toBe("60 bad reviews at Kettle & Crumb Harbor Street");
    expect([text.match(/^• /gm).length, text.includes("and 10 more")]).toEqual([50, true]);
    expect(
      Buffer.from(attachments[0].content)
        .toString()
        .match(/https:/g),
    ).toHaveLength(60);
  });

  it("go over several messages to a chat, and then at most one list in five minutes", async () => {
    const { h, chat, told } = await withReaders({ ann: BAD });
    complain(h, 30)();
    await h.run(MINUTE);
    expect(chat.accepted.flatMap(({ body }) => body.message.match(/^https:/gm))).toHaveLength(30);
    const [first, ...rest] = chat.take();
    expect([first, rest.every((title) => title.startsWith("ann: Continued: "))]).toEqual([
      "ann: 30 bad reviews at Harbor Street",
      true,
    ]);
    expect([await told(complain(h), MINUTE), await told(complain(h), 2 * MINUTE)]).toEqual([[], []]);
    expect(await told(undefined, 20 * MINUTE)).toEqual(["ann: 2 bad reviews at Harbor Street"]);
    expect(await told(complain(h))).toEqual([NEW_REVIEW]);
  });

  it("leave what comes while one is being sent for the next, and count what does not fit by its kind", async () => {
    const { h, chat } = await withReaders({ ann: {} });
    complain(h, 52)();
    h.account.editLocation(h.location, { phone: "2075550000" });
    await h.world.run(MINUTE, () => chat.accepted.length > 0);
    complain(h)();
    await h.run(10 * MINUTE);
    expect(chat.accepted.at(-2).body.message).toContain(
      "… and 3 more: 2 bad reviews at Kettle & Crumb Harbor Street; The phone number changed at",
    );
    expect(chat.take().slice(-2)).toEqual([expect.stringMatching(/^ann: Continued: \d+ to 53 of 53$/), NEW_REVIEW]);
  });

  it.each([
    [{ phone: "2075550000" }, "ann: The phone number changed at 25 shops"],
    [{ temporarilyClosed: true }, "ann: Marked as temporarily closed: 25 shops"],
  ])("say what changed, for %j at every shop", async (fields, title) => {
    const { h, told } = await withReaders({ ann: {} }, { account: { locations: 25, reviews: 0 } });
    const [first, ...rest] = await told(
      () => h.locations.map((shop) => h.account.editLocation(shop, fields)),
      10 * MINUTE,
    );
    expect([first, rest.filter((each) => !each.includes("Continued"))]).toEqual([title, []]);
  });

  it("are one message with a count, for deletions that were held and then allowed", async () => {
    const { h, chat, told, swept } = await withReaders(
      { ann: { alerts: ["removed_reviews"] } },
      { account: { locations: 1, reviews: 450 } },
    );
    expect(
      await swept("reviews", () => h.account.reviews.at(7001).map((review) => h.account.reviews.remove(review))),
    ).toEqual([]);
    await h.admin("/v1/deletions/allow", {});
    await h.run(HOUR);
    expect(chat.accepted[0].body.message).not.toContain("•");
    expect(await told()).toEqual(["ann: 450 reviews removed at Harbor Street"]);
  });
});

describe("waiting", () => {
  it("holds all but reports outside a reader's hours, over a restart and a change of the clocks, and that is no problem", async () => {
    const hours = { hours: "Mon-Fri 08:00-20:00", timezone: "America/New_York" };
    const { h, chat, told } = await withReaders(
      { ann: { match: ["review.created"], ...hours } },
      { at: "2026-03-07T02:00:00Z" },
    );
    const [review] = complain(h)();
    await told(() => h.account.addReview(h.location, { rating: 5 }));
    await told(() => h.account.reply(review, "Sorry."), DAY);
    await h.restart();
    expect(await told(undefined, Date.parse("2026-03-09T11:59:59Z") - h.world.clock.now())).toEqual([]);
    expect(await h.status()).toMatchObject({ ok: true, warnings: [], queues: { deliveries: { size: 0 } } });
    await h.run(5 * SECOND);
    expect(chat.accepted[0].body.message).toMatch(/Written Fri 6 Mar 2026, 21:0\d EST\nIt has a reply already/);
    expect(chat.take()).toEqual([NEW_REVIEW, "ann: New review at Harbor Street"]);
  });

  it("tells only of what is still open at the age of only_after", async () => {
    const { h, told } = await withReaders({ ann: { ...BAD, only_after: "2d" } });
    const [answered] = complain(h, 2)();
    expect(await told(undefined, DAY)).toEqual([]);
    await h.restart();
    expect(await told(() => h.account.reply(answered, "Sorry."), DAY - MINUTE)).toEqual([]);
    expect(await told(undefined, 5 * DAY)).toEqual(["ann: Unanswered bad review at Harbor Street"]);
  });

  it("sends nothing more of a shop that a reader has lost", async () => {
    const { h, chat, told, setReaders } = await withReaders({ ann: { locations: ["KC-*"] } });
    chat.respond = () => 503;
    await told(complain(h));
    await told(() => h.account.addReview(h.location, { rating: 5 }));
    await setReaders({ ann: { locations: ["KC-2"] } });
    chat.respond = null;
    expect([await told(undefined, HOUR), h.count("deliveries WHERE status = 'pending'")]).toEqual([[], 0]);
  });

  it("owes once more what has died, even if it has closed, when the reader recovers", async () => {
    const { h, chat, told } = await withReaders({ ann: BAD });
    chat.respond = () => 400;
    const [answered] = complain(h, 2)();
    await told();
    await told(() => h.account.reply(answered, "Sorry."));
    chat.respond = null;
    expect(await told(complain(h, 1, h.locations[1]))).toEqual([
      "ann: New bad review at Mill Pond",
      NEW_REVIEW,
      NEW_REVIEW,
    ]);
    expect(await h.admin("/v1/deliveries/replay", { since: "2026-01-01" })).toEqual({ count: 0 });
  });
});

it("sends a program the change that shows an alert, whatever its source, and resends what is open or has opened", async () => {
  const { h } = await withReaders({});
  const app = await recorder();
  await h.reload({ destination: [{ name: "app", url: app.url, ...BAD }] });
  const late = h.account.addReview(h.location, { rating: 1, postedAt: h.world.clock.now() - 8 * DAY });
  await h.run(10 * SECOND);
  const { id, changed_at, record } = h.all("SELECT * FROM changes ORDER BY id DESC")[0];
  expect(app.accepted.map(({ body }) => body)).toEqual([
    {
      type: "review.created",
      timestamp: changed_at,
      instance: "listingsd",
      data: {
        id,
        resource_id: late.id,
        location_id: "7001",
        source: "backfill",
        record: JSON.parse(record),
        previous: null,
        location: expect.objectContaining({ id: "7001" }),
        row: expect.objectContaining({ id: late.id }),
      },
    },
  ]);
  const [answered] = complain(h)();
  await h.run(10 * SECOND);
  h.account.reply(answered, "Sorry.");
  await h.run(10 * SECOND);
  for (const [request, ids] of [
    [{ state: true }, [late.id]],
    [{ since: "2026-01-01" }, [late.id, answered.id]],
  ]) {
    app.accepted.length = 0;
    await h.admin("/v1/destinations/app/resend", request);
    await h.run(SECOND);
    expect(app.accepted.map(({ body }) => body.data.resource_id).sort()).toEqual(ids.sort());
  }
});

it("tries match and where on each change that shows an alert, until one passes", async () => {
  const where = "record ->> 'content' LIKE '%mould%'";
  const { h, told } = await withReaders({ ann: { ...BAD, where }, bob: { ...BAD, match: ["listing.*"] } });
  const [review] = complain(h)();
  expect(await told()).toEqual([]);
  expect(await told(() => h.account.editReview(review, { content: "It had mould." }))).toEqual([NEW_REVIEW]);
  expect(await told(() => h.account.editReview(review, { content: "It had green mould." }))).toEqual([]);
});
