import { expect, it, vi } from "vitest";
import { recorder } from "../support/destination.ts";
import { backfilled, DAY, HOUR, MINUTE, SECOND } from "../support/harness.ts";

async function withApp(more = {}, options = {}) {
  const h = await backfilled(options);
  const [app, other] = [await recorder(h.world.clock), await recorder(h.world.clock)];
  await h.reload({
    destination: [
      { name: "app", url: app.url, ...more },
      { name: "other", url: other.url },
    ],
  });
  await h.run(SECOND);
  return { h, app, other };
}

/** The answer waits for the workers, which wait for fake time. */
async function resend(h, body, name = "app") {
  let answer = null;
  const asked = h.admin(`/v1/destinations/${name}/resend`, body).then((given) => (answer = given));
  while (!answer) await h.run(10);
  return asked;
}

const sent = (app) => app.accepted.map(({ body }) => body);

it("gives a new consumer every live record, with its location, even where backfill is off", async () => {
  const { h, app, other } = await withApp({ backfill: false });
  const [gone] = h.column("SELECT id FROM reviews");
  h.db.prepare("UPDATE reviews SET deleted_at = 'then' WHERE id = ?").run(gone);
  const answer = await resend(h, { state: true });
  await h.run(MINUTE);

  const tables = [
    "locations",
    "connected_accounts",
    "reviews",
    "review_responses",
    "listings",
    "posts",
    "review_stats",
  ];
  const live = tables.reduce((sum, table) => sum + h.count(`${table} WHERE deleted_at IS NULL`), 0);
  expect([answer, sent(app).length, other.attempts]).toEqual([{ count: live, finished: true, missing: [] }, live, []]);
  const id = h.value("SELECT max(id) FROM changes");
  const reviews = sent(app)
    .filter(({ type }) => type === "review.created")
    .map(({ data }) => data);
  expect(reviews.sort((a, b) => (a.resource_id < b.resource_id ? -1 : 1))).toEqual(
    h.all("SELECT * FROM reviews WHERE deleted_at IS NULL ORDER BY id").map((row) => ({
      id,
      resource_id: row.id,
      location_id: row.location_id,
      source: "backfill",
      record: JSON.parse(row.record),
      previous: null,
      location: expect.objectContaining({ id: row.location_id }),
      row: expect.objectContaining({ id: row.id, rating: row.rating, url: row.url }),
    })),
  );
});

it("sends only the state that its filters allow", async () => {
  const where = "changes.record ->> 'rating' >= 4 AND location_id IN (SELECT id FROM locations)";
  const { h, app } = await withApp({ match: ["review.*"], locations: ["7001"], where });
  await resend(h, { state: true });
  await h.run(MINUTE);
  const wanted = h.column("SELECT id FROM reviews WHERE rating >= 4 AND location_id = '7001' ORDER BY id");
  expect(wanted).not.toEqual([]);
  expect(
    sent(app)
      .map(({ data }) => data.resource_id)
      .sort(),
  ).toEqual(wanted);
});

it("survives a crash halfway, and keeps a later change behind the state that it replaces", async () => {
  const where = "type GLOB 'review.*' AND (resource_id NOT GLOB 'copy-*' OR resource_id GLOB '*00')";
  const { h, app, other } = await withApp({ where });
  // More than one batch comes before the real reviews' turn.
  h.db.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1200)
    INSERT INTO reviews (id, responded, synced_at, seen_ms, record) SELECT '0copy-' || i, 0, '', 0, '{}' FROM n;
    UPDATE reviews SET id = substr(id, 2) WHERE id GLOB '0copy-*';
    CREATE TRIGGER halfway BEFORE INSERT ON snapshots WHEN new.resource_id = 'copy-900' BEGIN SELECT raise(FAIL, 'stop'); END`);
  app.respond = () => 503;
  const asked = h.admin("/v1/destinations/app/resend", { state: true });
  while (h.count("snapshots") === 0) await h.run(10);
  const review = h.account.reviews.at(7001).find(({ rating }) => rating > 1);
  h.account.editReview(review, { rating: 1 });
  await h.run(MINUTE);
  expect(sent(other).map(({ type }) => type)).toContain("review.updated");

  await h.crash();
  expect(await asked).toMatchObject({ finished: false });
  h.db.exec("DROP TRIGGER halfway");
  app.respond = null;
  await h.run(5 * MINUTE);
  const created = sent(app).filter(({ type }) => type === "review.created");
  expect(new Set(created.map(({ data }) => data.resource_id)).size).toBe(created.length);
  expect(created).toHaveLength(h.count("reviews") - 1200 + 12);
  const story = sent(app).filter(({ data }) => data.resource_id === review.id);
  expect(story.map(({ type }) => type)).toEqual(["review.created", "review.updated"]);
  expect(story[1].data.id).toBeGreaterThan(story[0].data.id);
});

/** Its `where` uses a table of the owner's, which a resend loses as soon as it has begun. */
async function withBrokenResend(body, { isBehind = false } = {}) {
  const { h, app, other } = await withApp();
  const mend = () => h.db.exec("CREATE TABLE wanted AS SELECT 'location.created' AS type");
  mend();
  h.settings.destination[0].where = "type IN (SELECT type FROM wanted)";
  await h.reload();
  await h.run(SECOND);
  if (isBehind) h.db.exec("UPDATE destinations SET cursor = 0 WHERE name = 'app'");
  const asked = h.admin("/v1/destinations/app/resend", body);
  await vi.waitUntil(() => h.count("destinations WHERE resend IS NOT NULL"), { interval: 5 });
  h.db.exec("DROP TABLE wanted");
  h.account.addReview(h.location);
  await h.run(2 * MINUTE);
  expect(await asked).toMatchObject({ count: 0, finished: false });
  return { h, app, other, mend };
}

it.each([
  [{ state: true }, { isBehind: false }, 2],
  [{ since: "2020-01-01" }, { isBehind: false }, 2],
  [{ state: true }, { isBehind: true }, 4],
])("holds a resend of %j (%j) alone while its where is broken", async (body, options, owed) => {
  const { h, app, other, mend } = await withBrokenResend(body, options);
  expect((await h.admin("/v1/status")).problems.map(({ code }) => code)).toEqual(["destination_held"]);
  const startedAt = h.world.clock.now();
  const { count } = await resend(h, { state: true }, "other");
  expect(h.world.clock.now() - startedAt).toBeLessThan(SECOND);
  await h.run(SECOND);
  expect(sent(other).filter(({ data }) => data.source === "backfill")).toHaveLength(count);
  expect(app.attempts).toEqual([]);

  mend();
  await h.run(2 * MINUTE);
  expect(sent(app).map(({ type }) => type)).toEqual(Array(owed).fill("location.created"));
  expect((await h.admin("/v1/status")).problems).toEqual([]);
});

it("ends a resend when its destination changes stream, so that the new stream is not held", async () => {
  const { h, app } = await withBrokenResend({ state: true });
  Object.assign(h.settings.destination[0], { stream: "events", where: "status <> 'malformed'" });
  await h.reload();
  await h.run(SECOND);
  await h.send({ event: "campaign.sent" });
  await h.run(SECOND);
  expect(sent(app).map(({ type }) => type)).toEqual(["campaign.sent"]);
});

it("refuses to begin with a where that has broken unnoticed", async () => {
  const { h } = await withApp();
  h.db.exec("CREATE TABLE wanted (type)");
  h.settings.destination[0].where = "type IN (SELECT type FROM wanted)";
  await h.reload();
  await h.run(SECOND);
  h.db.exec("DROP TABLE wanted");
  expect((await resend(h, { state: true })).detail).toContain("no such table: wanted");
});

it("sends the stream again from a time, under new ids, and says what retention has taken", async () => {
  const { h, app } = await withApp({ stream: "events" });
  await h.reload({ retention: { events: "1h" } });
  const times = [];
  for (const [count, waitMs] of [2 * HOUR + MINUTE, MINUTE, MINUTE].entries()) {
    times.push(new Date(h.world.clock.now()).toISOString());
    await h.send({ event: "campaign.sent", count });
    await h.run(waitMs);
  }
  expect(await resend(h, { since: times[2] })).toEqual({ count: 1, finished: true, missing: [] });
  await h.run(SECOND);
  const early = await resend(h, { since: new Date(h.world.clock.now() - DAY).toISOString() });
  expect(early).toMatchObject({ count: 2, missing: [expect.stringContaining(`events up to ${times[0]}`)] });
  await h.run(SECOND);
  expect(
    sent(app)
      .map(({ data }) => data.body.count)
      .sort(),
  ).toEqual([0, 1, 1, 2, 2, 2]);
  expect(new Set(app.accepted.map(({ headers }) => headers["webhook-id"])).size).toBe(6);
});

it("needs a yes for chat, and refuses what it cannot do", async () => {
  const { h, app } = await withApp({ type: "slack", match: ["location.*"] });
  expect((await resend(h, { state: true })).detail).toContain("add --yes");
  expect((await resend(h, { state: true }, "ap")).detail).toContain('no destination in the settings is named "ap"');
  expect((await resend(h, {})).detail).toContain("either state or since");
  expect(await resend(h, { state: true, yes: true })).toMatchObject({ count: 2 });
  await h.run(MINUTE);
  expect(app.accepted).toHaveLength(2);
});

it("keeps no copy of a review that is forgotten while its state waits", async () => {
  const { h, app } = await withApp({ match: ["review.*"] });
  const review = h.account.addReview(h.location, { authorName: "Quillon Varga", content: "Marzipan everywhere" });
  await h.run(MINUTE);
  app.respond = () => 503;
  await resend(h, { state: true });
  expect(h.count("snapshots WHERE record LIKE '%Quillon%'")).toBe(1);
  await h.admin("/v1/forget", { review: review.id, erase: true });
  expect(h.count("snapshots WHERE record LIKE '%Quillon%' OR record LIKE '%Marzipan%'")).toBe(0);
});
