import { describe, expect, it } from "vitest";
import { checkSettings } from "../../src/cli/check/destinations.ts";
import { oneDestination } from "../../src/delivery/destination.ts";
import { SHAPE_NAMES } from "../../src/mirror/resources/index.ts";
import { EVENT_TYPES } from "../../src/provider/events.ts";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { sample } from "../../src/sandbox/provider/payloads.ts";
import { EDITS, makeEdit } from "../support/activity.ts";
import { recorder } from "../support/destination.ts";
import { backfilled, busiest, HOUR, MINUTE, SECOND } from "../support/harness.ts";

async function chatting(type, more = {}) {
  const h = await backfilled();
  const chat = await recorder(h.world.clock);
  await h.restart({ destination: [{ name: "team", type, url: chat.url, ...more }] });
  await h.run(SECOND);
  return { h, chat };
}

const ntfyTexts = (chat) => chat.accepted.map(({ body }) => `${body.title}\n${body.message}`);

describe("a reviewer's text", () => {
  const hostile =
    "<!channel> <https://evil.example|click> @everyone <@1> **bold** [x](https://evil.example) & \u001b[2J";
  const content = `${hostile} ${"<&*👩‍👩‍👧".repeat(3000)}`;
  async function messageFor(type) {
    const { h, chat } = await chatting(type);
    const review = h.account.addReview(h.location, { rating: 1, content, authorName: "<@here>" });
    await h.run(5 * SECOND);
    const [attempt] = chat.accepted;
    expect(attempt.text).not.toMatch(/\\u001b|\\ud8/);
    return { ...attempt, review };
  }

  it("stays text in Slack, and fits", async () => {
    const { body, review } = await messageFor("slack");
    const [header, ...sections] = body.blocks;
    const context = sections.pop();
    const shown = sections.map(({ text }) => text.text).join("");
    expect(header.text).toMatchObject({
      type: "plain_text",
      text: "New bad review at Kettle &amp; Crumb Harbor Street",
    });
    expect(sections.filter(({ text }) => text.type !== "plain_text" || text.text.length > 3000)).toEqual([]);
    expect(shown).toMatch(/^★☆☆☆☆ by &lt;@here&gt; on Google\nWritten .*UTC\n&lt;!channel&gt;.*(;|\*|👧)…$/su);
    expect(shown + body.text.replace(context.elements[0].text, "")).not.toMatch(/[<>]/);
    expect(context.elements[0].text).toBe(`<${review.permalink}|Open>`);
  });

  it("stays text in Discord, and fits", async () => {
    const { body, url, review } = await messageFor("discord");
    const [{ description, url: link }] = body.embeds;
    expect([url.search, link]).toEqual(["?wait=true", review.permalink]);
    expect(body.allowed_mentions).toEqual({ parse: [] });
    expect(description.replace(/\\./g, "")).not.toMatch(/[\\*<>@[\]]/);
    expect(description).toContain("\\*\\*bold\\*\\*");
    expect(description.length).toBeLessThanOrEqual(4096);
  });

  it("goes to ntfy's root as JSON, and fits", async () => {
    const { body, url, text, review } = await messageFor("ntfy");
    expect(url.pathname).toBe("/");
    expect(body).toMatchObject({ topic: "private-path", priority: 4, click: review.permalink });
    expect(body.message).toContain("@everyone <@1> **bold**");
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(4096);
  });

  it("is never linked unless the link is to the web", async () => {
    const { h, chat } = await chatting("ntfy");
    h.account.addReview(h.location, { permalink: "javascript:alert(1)" });
    await h.run(5 * SECOND);
    expect(chat.accepted[0].body).not.toHaveProperty("click");
  });
});

it("says what changed from what", async () => {
  const { h, chat } = await chatting("ntfy");
  const review = h.account.reviews.at(7001).find(({ rating }) => rating === 5);
  h.account.editReview(review, { rating: 2 });
  await h.run(5 * SECOND);
  h.account.submit(h.location, SITES[1], "No website.");
  await h.run(5 * SECOND);
  expect(ntfyTexts(chat)).toEqual([
    `Review lowered at Kettle & Crumb Harbor Street\n★★☆☆☆ by ${review.authorName} on Google (was ★★★★★)\nSince Mon 2 Mar 2026, 10:02 UTC\nIt has a reply already.\n${review.content}`,
    "Bing listing needs attention at Kettle & Crumb Harbor Street\nStatus: failed\nNo website.\nFix it in the Listings dashboard.\nSince Mon 2 Mar 2026, 10:02 UTC",
  ]);
});

it("has words for every type of change", async () => {
  const { h, chat } = await chatting("ntfy", { backfill: true });
  const settle = () => h.reconcile({}, 3 * MINUTE);
  for (const name of [...Object.keys(EDITS), "breakConnection", "breakConnection"]) {
    makeEdit(h.account, name);
    await settle();
  }
  // A random location may have had no post to publish.
  for (const edit of [EDITS.addPost, EDITS.publishPost]) {
    edit(h.account, h.location);
    await settle();
  }
  const answered = h.account.addReview(h.location);
  for (const content of ["Thanks.", "Edited."]) {
    h.account.reply(answered, content);
    await settle();
  }
  h.account.reviews.remove(answered);
  h.account.locations.delete(7002);
  await settle();

  const types = SHAPE_NAMES.flatMap((resource) =>
    ["created", "deleted", "updated"].map((verb) => `${resource}.${verb}`),
  );
  const toldOf = `SELECT DISTINCT c.type FROM deliveries d
    LEFT JOIN alert_evidence e ON d.stream = 'alerts' AND e.alert_id = d.row_id AND e.stream = 'changes'
    JOIN changes c ON c.id = iif(d.stream = 'changes', d.row_id, e.row_id) WHERE d.status = 'delivered'`;
  expect(h.column(toldOf).sort()).toEqual(types.sort());
  for (const text of ntfyTexts(chat)) {
    expect(text).toMatch(/Kettle & Crumb|hello@/);
    expect(text).not.toMatch(/undefined|null|\[object|[{}]/);
  }
});

it("has words for every type of event, with stars out of five", async () => {
  const { h, chat } = await chatting("ntfy", { stream: "events" });
  for (const type of EVENT_TYPES) await h.send(sample(type, 0, 7001, h.account.random));
  await h.run(5 * SECOND);
  const texts = ntfyTexts(chat);
  expect(new Set(texts).size).toBe(18);
  for (const text of texts) expect(text).toMatch(/^(?!.*(undefined|null|unknown)).*at Kettle & Crumb Harbor Street/s);
  expect(texts).toContainEqual(expect.stringMatching(/^Bad review at .*\n★☆☆☆☆ by/));
});

it("gets no backfill unless it asks", async () => {
  const { h, chat } = await chatting("slack");
  h.account.addReview(h.location, { postedAt: Date.parse("2020-01-01") });
  await h.run(MINUTE);
  expect([h.news(), chat.attempts]).toEqual([["review.created backfill"], []]);
});

it.each([
  [20, 20],
  [21, 1],
])("sends %i routine messages as %i, at Slack's pace", async (reviews, messages) => {
  const { h, chat } = await chatting("slack");
  for (let count = 0; count < reviews; count++) h.account.addReview(h.location, { rating: 5 });
  await h.run(MINUTE);
  expect([chat.accepted.length, busiest(chat.accepted, SECOND)]).toEqual([messages, 1]);
  expect(h.count("deliveries WHERE status = 'delivered'")).toBe(reviews);
  if (messages === 1)
    expect(chat.accepted[0].body.text).toMatch(/^21 routine updates\n.*\n21 new reviews\nThe first 10:\n.*★★★★★/);
});

it("lists each alert of a flood, with its link, and sums up only the rest", async () => {
  const { h, chat } = await chatting("ntfy");
  chat.respond = () => 503;
  const reviews = Array.from({ length: 150 }, (_, count) =>
    h.account.addReview(h.location, { rating: count % 5 ? 4 : 1 }),
  );
  await h.run(MINUTE);
  chat.respond = null;
  await h.run(10 * MINUTE);
  const links = h.column(
    "SELECT url FROM reviews WHERE rating = 1 AND id IN (SELECT value FROM json_each(?))",
    JSON.stringify(reviews.map(({ id }) => id)),
  );
  const [urgent, routine] = [4, 3].map((priority) => chat.accepted.filter(({ body }) => body.priority === priority));
  expect(links).toHaveLength(30);
  expect(urgent.flatMap(({ body }) => body.message.match(/^https:.*/gm)).sort()).toEqual(links.sort());
  expect(routine.map(({ body }) => body.title)).toEqual(["120 routine updates"]);
  expect(routine[0].body.message).not.toMatch(/★☆☆☆☆|listingsd/);
});

it("shows the part of a long text that changed", async () => {
  const { h, chat } = await chatting("ntfy");
  for (const end of ["Mondays.", "Sundays."]) {
    h.account.editLocation(h.location, { description: `${"Bread and buns. ".repeat(30)}Closed on ${end}` });
    await h.run(2 * MINUTE);
  }
  expect(ntfyTexts(chat)[1]).toMatch(/Description: …[^(]{20,60}on Sundays\. \(was ….*on Mondays\.\)$/);
});

it("keeps to ntfy's burst, and then to one in 5 s", async () => {
  const { h, chat } = await chatting("ntfy", { stream: "events" });
  for (let count = 0; count < 75; count++) await h.send({ event: "campaign.sent", count }).then(() => h.run(60));
  expect(chat.accepted).toHaveLength(60);
  await h.run(HOUR);
  expect([chat.accepted.length, busiest(chat.accepted.slice(60), 5 * SECOND)]).toEqual([75, 1]);
});

it.each([
  [403, {}, "pending"],
  [400, { "x-delay": "soon" }, "pending"],
  [400, {}, "dead"],
])(
  "gives ntfy's cause for a %i without the token, and with the headers %j leaves the message %s",
  async (status, more, fate) => {
    const { h, chat } = await chatting("ntfy", {
      stream: "events",
      headers: { authorization: "Bearer tk_hunter2", ...more },
    });
    chat.respond = () => Response.json({ error: "not with tk_hunter2" }, { status });
    await h.send({ event: "campaign.sent" });
    await h.run(MINUTE);
    expect(h.all("SELECT status, last_error FROM deliveries")).toEqual([
      { status: fate, last_error: expect.stringContaining(": not with ***") },
    ]);
  },
);

it.each([
  ["prod-1.westus.logic.azure.com", [{ text: expect.stringContaining("retired") }]],
  ["example.environment.api.powerplatform.com", []],
])("says whether a Teams URL on %s has been retired", (host, findings) => {
  const teams = oneDestination.parse({ name: "team", type: "teams", url: `https://${host}/workflows/1` });
  expect(checkSettings(teams)).toMatchObject(findings);
});

it("waits as long as Discord's fractional retry_after", async () => {
  const { h, chat } = await chatting("discord");
  chat.respond = () => (chat.attempts.length === 1 ? Response.json({ retry_after: 7.25 }, { status: 429 }) : 200);
  h.account.addReview(h.location);
  await h.run(MINUTE);
  expect(chat.attempts.map(({ at }) => at - chat.attempts[0].at)).toEqual([0, 7250]);
});

it.each([
  ["slack", 400, "dead", "ok"],
  ["slack", 403, "pending", "disabled"],
  ["slack", 404, "pending", "disabled"],
  ["discord", 400, "dead", "ok"],
  ["discord", 404, "pending", "disabled"],
  ["discord", 401, "pending", "disabled"],
  ["teams", 400, "dead", "ok"],
  ["teams", 404, "pending", "disabled"],
  ["google_chat", 400, "dead", "ok"],
  ["google_chat", 403, "pending", "disabled"],
  ["google_chat", 404, "pending", "failing"],
  ["ntfy", 413, "dead", "ok"],
  ["ntfy", 404, "pending", "failing"],
])("takes %s's %i to leave the delivery %s and the destination %s", async (type, answer, status, state) => {
  const { h, chat } = await chatting(type);
  chat.respond = () => answer;
  h.account.addReview(h.location);
  await h.run(MINUTE);
  expect([h.value("SELECT status FROM deliveries"), (await h.status()).destinations[0].state]).toEqual([status, state]);
});
