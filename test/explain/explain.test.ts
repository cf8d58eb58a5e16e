import { renameSync } from "node:fs";
import { expect, it } from "vitest";
import { encodeId } from "../../src/provider/ids.ts";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { recorder } from "../support/destination.ts";
import { reviewEvent } from "../support/events.ts";
import { backfilled, HOUR, inboxOnly, MINUTE, NO_SWEEPS, SECOND } from "../support/harness.ts";

const explain = (h, question) => h.admin(`/v1/explain?${new URLSearchParams(question)}`);
const outline = ({ steps }) => steps.map(({ kind, type }) => `${kind} ${type}`);
const fatesIn = ({ steps }) =>
  Object.fromEntries(steps.find(({ kind }) => kind === "change").destinations.map((fate) => [fate.destination, fate]));

/** A one-star review has arrived, with a destination for each of these filters. */
async function afterBadReview(filters, settings = {}) {
  const app = await recorder();
  app.respond = ({ url }) => (url.pathname.endsWith("down") ? 503 : 200);
  const destination = Object.entries<object>(filters).map(([name, filter]) => ({
    name,
    url: `${app.url}/${name}`,
    backfill: false,
    ...filter,
  }));
  const h = await backfilled({ settings: { sweeps: NO_SWEEPS, destination, ...settings } });
  const review = h.account.addReview(h.location, { rating: 1 });
  await h.run(10 * SECOND);
  return { h, app, review, destination };
}

it("tells a review's story in order, with its fate at each destination", async () => {
  const { h, review } = await afterBadReview({
    app: {},
    down: {},
    posts: { match: ["post.*"] },
    listings: { alerts: ["failing_listings"] },
    elsewhere: { locations: ["1"] },
    happy: { where: "record ->> 'rating' = 5" },
    broken: { where: "json(iif(type = 'review.created', 'x', '1'))" },
    raw: { stream: "events" },
    ops: { stream: "problems" },
  });
  const story = await explain(h, { id: review.id });

  expect(outline(story)).toEqual([
    "event interaction.review",
    "read done",
    "change review.created",
    "alert bad_reviews.opened",
  ]);
  expect(story.steps[0].destinations).toMatchObject([{ destination: "raw", outcome: "delivered" }]);
  expect(fatesIn(story)).toMatchObject({
    app: { outcome: "delivered" },
    down: { outcome: "waiting", text: expect.stringContaining("HTTP 503") },
    posts: { outcome: "left_out", filter: "match" },
    listings: { outcome: "left_out", filter: "alerts" },
    elsewhere: { outcome: "left_out", filter: "locations" },
    happy: { outcome: "left_out", filter: "where" },
    broken: { outcome: "failed", text: expect.stringMatching(/malformed JSON.*retry delivery \d+/) },
  });
  expect(story.notes).toEqual([{ code: "stream", text: expect.stringContaining("ops") }]);
});

it("tells who heard of an alert, who waits and why, and when it closed", async () => {
  const reader = { type: "slack", alerts: ["bad_reviews"] };
  const { h, review } = await afterBadReview({
    asleep: { ...reader, hours: "20:00-21:00", timezone: "UTC" },
    boss: { ...reader, only_after: "1d" },
    elsewhere: { ...reader, locations: ["KC-2"] },
    everything: { type: "slack" },
    manager: reader,
    program: { alerts: ["bad_reviews"] },
  });
  const expected = {
    everything: { outcome: "delivered" },
    manager: { outcome: "delivered" },
    program: { outcome: "delivered" },
    asleep: { outcome: "waiting", text: expect.stringContaining("`hours`") },
    boss: { outcome: "waiting", text: expect.stringContaining("`only_after`") },
    elsewhere: { outcome: "left_out", filter: "locations" },
  };
  const story = await explain(h, { id: review.id });
  expect(fatesIn(story)).toMatchObject(expected);
  expect(story.steps.at(-1).destinations).toMatchObject(
    Object.entries(expected).map(([destination, fate]) => ({ destination, ...fate })),
  );

  h.account.reply(review, "Sorry.");
  await h.run(10 * SECOND);
  const closing = (await explain(h, { id: review.id })).steps.find(({ type }) => type === "bad_reviews.closed");
  expect(closing.text).toBe("The review has a reply.");
});

it("shows a whole review, with its link", async () => {
  const h = await backfilled();
  const { id, content, permalink } = h.account.addReview(h.location, { content: `${"Dry. ".repeat(300)}The end.` });
  await h.run(10 * SECOND);
  const { text } = (await explain(h, { id })).steps.find(({ kind }) => kind === "change");
  for (const part of [content, permalink]) expect(text).toContain(part);
});

it("does not blame a filter that came later, and follows a rename", async () => {
  const { h, app, review, destination } = await afterBadReview({
    edited: { match: ["post.*"] },
    old: { match: ["post.*"] },
  });
  const [edited, old] = destination;
  await h.reload({
    destination: [
      { ...edited, match: ["review.*"] },
      { ...old, name: "renamed" },
      { name: "late", url: app.url },
    ],
  });
  await h.run(SECOND);
  expect(fatesIn(await explain(h, { id: review.id }))).toMatchObject({
    edited: { outcome: "unknown", text: expect.stringMatching(/changed since. Today's would send it/) },
    renamed: { outcome: "left_out", filter: "match" },
    late: { outcome: "not_configured" },
  });
});

it("includes what a resend of the state sent", async () => {
  const { h, review } = await afterBadReview({ app: { match: ["review.*"] } });
  let isQueued = false;
  const asked = h.admin("/v1/destinations/app/resend", { state: true }).then(() => (isQueued = true));
  while (!isQueued) await h.run(SECOND / 10);
  await asked;
  await h.run(10 * SECOND);
  const { steps } = await explain(h, { id: review.id });
  expect(steps.at(-1)).toMatchObject({ kind: "resend", destinations: [{ destination: "app", outcome: "delivered" }] });
});

it("finds a record by its id as people copy it", async () => {
  const { h, app, review } = await afterBadReview({ app: {} });
  const reply = h.account.reply(review, "Sorry.");
  await h.run(10 * SECOND);
  const webhookId = app.accepted[0].headers["webhook-id"];
  for (const id of [` "${review.id}",\n`, review.id.toUpperCase(), `\`${review.id}\`.`, reply.id, webhookId])
    expect([id, (await explain(h, { id })).about]).toEqual([id, `review ${review.id}`]);
  expect(outline(await explain(h, { id: review.id }))).toContain("change review_response.created");

  const { id: number, store_id } = h.all("SELECT id, store_id FROM locations")[0];
  const encoded = encodeId("Location", number);
  for (const id of [number, encoded, encodeURIComponent(encoded), store_id.toLowerCase()])
    expect([id, (await explain(h, { id })).about]).toEqual([id, `location ${number}`]);
});

it("leads from an event of each family to its change, and from every change back to its event", async () => {
  const h = await backfilled();
  const { account, location } = h;
  const connection = account.connect(location);
  await h.run(10 * SECOND);
  const causes = {
    "location.updated": () => account.editLocation(location, { phone: "5550100" }),
    "post.created": () => account.addPost([location], "Buns"),
    "connected_account.updated": () => account.expire(connection, location),
    "listing.updated": () => account.submit(location, SITES[1], "No such street"),
    "review_stats.updated": () => {
      account.addReview(location);
      account.snapshot(location);
    },
  };
  for (const [type, cause] of Object.entries(causes)) {
    cause();
    await h.run(10 * SECOND);
    const event = h.value("SELECT max(id) FROM events");
    const { steps } = await explain(h, { event });
    expect(steps[0]).toMatchObject({ kind: "event", id: event });
    const change = steps.find((step) => step.type === type)?.id;
    expect([type, change]).toEqual([type, expect.any(Number)]);
    expect((await explain(h, { change })).steps).toContainEqual(steps[0]);
  }
});

it("says that a read is waiting, then that it is parked, and why", async () => {
  const h = await backfilled();
  h.intercept = ({ path }) => (path.includes("reviewDetails") ? new Response("no", { status: 400 }) : null);
  const { id } = h.account.addReview(h.location);
  await h.run(3 * SECOND);
  expect((await explain(h, { id })).steps.at(-1)).toMatchObject({
    type: "waiting",
    text: expect.stringContaining("400"),
  });
  await h.run(15 * MINUTE, () => h.count("reads WHERE state = 'parked'") > 0);
  expect((await explain(h, { id })).steps.at(-1)).toMatchObject({
    type: "parked",
    text: expect.stringMatching(/400.*retry reads/),
  });
});

it("says what retention has removed", async () => {
  const { h, review } = await afterBadReview({ app: {} }, { retention: { events: "1h", deliveries: "1h" } });
  await h.run(2 * HOUR + MINUTE);
  const story = await explain(h, { id: review.id });
  expect(story.notes.map(({ text }) => text)).toEqual([
    expect.stringContaining("removed events"),
    expect.stringContaining("removed deliveries"),
  ]);
  expect(fatesIn(story).app).toMatchObject({ outcome: "unknown", text: expect.stringContaining("retention") });
  expect(await explain(h, { event: 1 })).toMatchObject({ status: 410, detail: expect.stringContaining("retention") });
});

it("says that a restore may have lost part of it", async () => {
  const h = await inboxOnly();
  const older = `${h.folder}/older.db`;
  h.db.prepare("VACUUM INTO ?").run(older);
  await h.send(reviewEvent({ id: "a" }));
  await h.run(MINUTE);
  await h.stop();
  renameSync(older, h.database);
  await h.start();
  await h.run(5 * SECOND);
  expect((await explain(h, { id: "a" })).notes).toMatchObject([{ code: "restore" }]);
});

it("tells a bounded part of a long story, from a log longer than one scan", async () => {
  const h = await inboxOnly();
  h.db.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 24000)
    INSERT INTO changes (changed_at, type, resource_id, source, record, previous)
    SELECT '2026-03-02T10:00:00.000Z', 'review.updated', iif(i % 200, 'other', 'busy'), 'sweep', '{}', '{}' FROM n`);
  const { steps, notes } = await explain(h, { id: "busy" });
  expect([steps.length, steps.at(-1).id, notes[0].code]).toEqual([50, 24_000, "shortened"]);
  expect((await explain(h, { change: 400 })).steps.map(({ id }) => id)).toEqual([200, 400]);
});

it("says that nothing is read without a key, and refuses what names nothing", async () => {
  const h = await inboxOnly();
  await h.send(reviewEvent({ id: "a" }));
  await h.send("not JSON");
  await h.run(SECOND);
  expect(outline(await explain(h, { id: "a" }))).toEqual(["event interaction.review", "read none"]);
  expect(outline(await explain(h, { event: 2 }))).toEqual(["event malformed"]);
  for (const [question, status, words] of [
    [{ id: "2" }, 404, "--event"],
    [{ id: "2" }, 404, "--change"],
    [{ id: "msg_x" }, 404, "webhook-id"],
    [{ id: " " }, 400, "empty"],
    [{ event: 9 }, 404, "no event 9"],
    [{ event: "x" }, 400, "number"],
    [{ id: "a", event: 1 }, 400, "exactly one"],
    [{}, 400, "exactly one"],
  ] as const)
    expect(await explain(h, question)).toMatchObject({ status, detail: expect.stringContaining(words) });
});
