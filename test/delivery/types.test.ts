import { hash } from "node:crypto";
import { describe, expect, it } from "vitest";
import { checkSettings } from "../../src/cli/check/destinations.ts";
import { channelTo, oneDestination } from "../../src/delivery/destination.ts";
import { WORLD } from "../../src/lib/http-client.ts";
import { message } from "../../src/messages/message.ts";
import { describeReport } from "../../src/messages/reports.ts";
import { recorder } from "../support/destination.ts";
import { busiest, HOUR, inboxOnly, MINUTE, SECOND, serve } from "../support/harness.ts";

const LINK = "https://maps.example.com/review?id=1&hl=en";
const HOSTILE = "hello @channel <users/all> <b>x</b> **bold** _it_ [x](https://evil.example) &\n# Heading";

/** What a destination of this type is sent for one message. */
async function sent(type, told, more = {}) {
  const chat = await recorder();
  const destination = oneDestination.parse({ name: "team", type, url: chat.url + (more.query ?? ""), ...more.keys });
  await channelTo(destination).send(WORLD, { webhookId: "msg_1", instance: "bakery", message: () => told });
  return chat.accepted[0];
}

async function following(type, keys = {}, path = "") {
  const h = await inboxOnly();
  const chat = await recorder(h.world.clock);
  await h.restart({ destination: [{ name: "team", type, url: chat.url + path, stream: "events", ...keys }] });
  await h.run(SECOND);
  let count = 0;
  return { h, chat, notify: () => h.send({ event: "campaign.sent", count: count++ }) };
}

const withoutEntities = (text) => text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
const widgetsOf = (body) => body.cardsV2[0].card.sections[0].widgets;

describe("a reviewer's text", () => {
  const told = message(`Chick-fil-A #12 <users/all>`, [HOSTILE], LINK, true);

  it("goes to Teams only in runs, which are not Markdown", async () => {
    const { type, attachments } = (await sent("teams", told)).body;
    const [{ contentType, content }] = attachments;
    expect([type, contentType, content.version]).toEqual(["message", "application/vnd.microsoft.card.adaptive", "1.4"]);
    expect(content.body.map(({ type, inlines: [run] }) => [type, run.type, run.text])).toEqual(
      [told.title, ...told.lines, "bakery"].map((text) => ["RichTextBlock", "TextRun", text]),
    );
    expect(content.actions).toEqual([{ type: "Action.OpenUrl", title: "Open", url: LINK }]);
  });

  it("goes to Google Chat in a card, where it mentions nobody", async () => {
    const { body, text } = await sent("google_chat", told);
    const [, lines, , button] = widgetsOf(body);
    expect(body).not.toHaveProperty("text");
    expect(text).not.toMatch(/<users|<b>x/);
    expect(withoutEntities(lines.textParagraph.text.replace("<br>", "\n"))).toBe(HOSTILE);
    expect(button.buttonList.buttons[0].onClick.openLink.url).toBe(LINK);
  });

  it("is complete and harmless on a Slack-compatible server, which shows only `text`", async () => {
    const { text } = (await sent("slack", told)).body;
    expect(text).not.toMatch(/@channel|<users|\*|_it_|\]\(|^#/m);
    expect(text.replaceAll("\u200b", "")).toMatch(/^Chick-fil-A #12 .*\nhello @channel .*\n# Heading\n/);
    expect(text).toContain("<https://maps.example.com/review?id=1&amp;hl=en|Open>");
  });

  it("puts no backslash in a Discord title", async () => {
    expect((await sent("discord", told)).body.embeds[0]).toMatchObject({ title: told.title, url: LINK });
  });

  it.each(["http://intranet/1", "https://a_b.example.com/", "https://me@example.com/"])(
    "leaves out the link %s, for which Discord could refuse the message",
    async (link) => {
      expect((await sent("discord", message("Title", [], link))).body.embeds[0]).not.toHaveProperty("url");
    },
  );
});

it("makes each link of a report clickable, but not a review that is an address, nor a link with markup", async () => {
  const link = "https://maps.example.com/a-b?id=1&hl=en";
  const rows = [
    ["Harbor", "https://evil.example", link],
    ["Mill", "Cold.", "https://maps.example.com/[a](https://evil.example)"],
  ];
  const told = describeReport({ name: "a", title: "A", ran_at: "", columns: ["shop", "review", "url"], rows });
  const [teams, google, discord, slack] = await Promise.all(
    ["teams", "google_chat", "discord", "slack"].map((type) => sent(type, told)),
  );
  expect(teams.text.match(/(?<="url":")[^"]+/g)).toEqual([link]);
  expect(
    widgetsOf(google.body)[1]
      .textParagraph.text.match(/(?<=href=")[^"]+/g)
      .map(withoutEntities),
  ).toEqual([link]);
  expect(discord.body.embeds[0].description.match(/https:\S+/g)).toEqual([link]);
  const open = `<${link.replace("&", "&amp;")}|Open>`;
  expect(slack.body.text.match(/<.*?>/g)).toEqual([open]);
  expect(slack.body.blocks.slice(1, -1).map(({ text }) => [text.type, text.text])).toEqual([
    ["plain_text", "• Harbor\nReview: https://evil.example"],
    ["mrkdwn", open],
    ["plain_text", `• Mill\nReview: Cold.\n${rows[1][2]}`],
  ]);
});

it("keeps a report of many links within Slack's 50 blocks, and loses none", async () => {
  const rows = Array.from({ length: 60 }, (_, n) => [`${n}`, `https://a.example/${n}`]);
  const told = describeReport({ name: "a", title: "A", ran_at: "", columns: ["shop", "url"], rows });
  const { blocks } = (await sent("slack", told)).body;
  expect(blocks.length).toBeLessThanOrEqual(50);
  expect(JSON.stringify(blocks).match(/https:[\w./]+/g)).toEqual(rows.map(([, url]) => url));
});

describe.each([
  ["one long line", ['&*"<'.repeat(624)]],
  ["many lines", Array(499).fill('&*"<')],
])("2,500 bytes that all need escaping, as %s", (_, lines) => {
  const told = message("Report", lines);
  const whole = lines.join("");
  const joined = (texts) => texts.join("").replace(/\n|<br>| · /g, "");

  it("are whole in Slack", async () => {
    const texts = (await sent("slack", told)).body.blocks.slice(1, -1).map(({ text }) => text.text);
    expect(joined(texts.map(withoutEntities))).toBe(whole);
    expect(Math.max(...texts.map(({ length }) => length))).toBeLessThanOrEqual(3000);
  });

  it("are whole in Discord", async () => {
    const stars = message(
      "Report",
      lines.map((line) => "*".repeat(line.length)),
    );
    const texts = (await sent("discord", stars)).body.embeds.map(({ description }) => description);
    expect(joined(texts)).toBe("\\*".repeat(whole.length));
    expect(Math.max(...texts.map(({ length }) => length))).toBeLessThanOrEqual(4096);
  });

  it("are whole in ntfy, Teams and Google Chat", async () => {
    const [ntfy, teams, google] = await Promise.all(["ntfy", "teams", "google_chat"].map((type) => sent(type, told)));
    const paragraphs = teams.body.attachments[0].content.body.slice(1, -1);
    expect(joined([ntfy.body.message])).toBe(whole);
    expect(joined(paragraphs.map(({ inlines }) => inlines[0].text))).toBe(whole);
    expect(withoutEntities(joined([widgetsOf(google.body)[1].textParagraph.text]))).toBe(whole);
    expect(Buffer.byteLength(ntfy.text)).toBeLessThan(8192);
    for (const { text } of [teams, google]) expect(Buffer.byteLength(text)).toBeLessThan(28_000);
  });
});

it("waits 1.9 s when Discord means that, on the URL that Discord hands out", async () => {
  const { h, chat, notify } = await following("discord", {}, "/api/webhooks/1/token?thread_id=2");
  chat.respond = ({ url }) => {
    const wait = url.pathname.includes("/api/v10/") ? 1.9 : 1900;
    const headers = { "retry-after": String(Math.ceil(wait)) };
    return chat.attempts.length > 1 ? 200 : Response.json({ retry_after: wait }, { status: 429, headers });
  };
  await notify();
  await h.run(MINUTE);
  expect(chat.attempts.map(({ at }) => at - chat.attempts[0].at)).toEqual([0, 1900]);
  expect(chat.accepted[0].url.search).toBe("?thread_id=2&wait=true");
});

it.each([
  ["teams", { error: { code: "WorkflowTriggerIsNotEnabled" } }, "the workflow is turned off"],
  ["google_chat", { error: { details: [{ reason: "API_KEY_INVALID" }] } }, "the key in the url"],
  ["discord", { code: 220001 }, "thread_id"],
  ["slack", { id: "web.incoming_webhook.invalid.app_error" }, "does not exist"],
])("keeps the queue when %s's 400 is about the hook and not the message", async (type, body, explanation) => {
  const { h, chat, notify } = await following(type);
  chat.respond = () => Response.json(body, { status: 400 });
  await notify();
  await h.run(MINUTE);
  expect((await h.status()).destinations).toMatchObject([
    { state: "disabled", waiting: { size: 1 }, last_error: expect.stringContaining(explanation) },
  ]);
});

it.each([
  ["teams", 25, 5 * MINUTE, 5 * SECOND],
  ["discord", 30, MINUTE, SECOND],
  ["google_chat", 1, SECOND, SECOND * 0.7],
])("sends %s at most %i in %i ms", async (type, most, windowMs, gapMs) => {
  const { h, chat, notify } = await following(type);
  for (let count = 0; count < 35; count++) await notify().then(() => h.run(gapMs));
  await h.run(HOUR);
  expect(chat.accepted).toHaveLength(35);
  expect(busiest(chat.accepted, windowMs)).toBeLessThanOrEqual(most);
});

it.each([503, 500])("uses none of an allowance on attempts that end in %i", async (status) => {
  const { h, chat, notify } = await following("teams");
  chat.respond = () => status;
  for (let count = 0; count < 10; count++) await notify();
  await h.run(20 * SECOND);
  expect(chat.attempts.length).toBeGreaterThan(4);
  expect(busiest(chat.attempts, SECOND)).toBe(1);
  chat.respond = null;
  await h.admin("/v1/destinations/team/retry", {});
  await h.run(15 * SECOND);
  expect(chat.accepted).toHaveLength(10);
});

it("uses none of an allowance on connections that are refused", async () => {
  const { url, close } = await serve(() => new Response());
  await close();
  const { h, notify } = await following("teams", { url });
  for (let count = 0; count < 10; count++) await notify();
  await h.run(20 * SECOND);
  expect((await h.status()).destinations).toMatchObject([
    { state: "paused", last_error: expect.stringContaining("ECONNREFUSED") },
  ]);
  let accepted = 0;
  await serve(() => Response.json(++accepted), { port: Number(new URL(url).port) });
  await h.admin("/v1/destinations/team/retry", {});
  await h.run(15 * SECOND);
  expect(accepted).toBe(10);
});

describe("a setting that is accepted", () => {
  const told = message("Title", ["Line"], LINK, true);

  it("takes effect on ntfy, where a field in the body would override it", async () => {
    const keys = { headers: { "X-Priority": "5", Title: "Mine" } };
    const { headers, body } = await sent("ntfy", told, { keys, query: "?tags=cake" });
    expect(headers).toMatchObject({ "x-priority": "5", title: "Mine" });
    expect(body).toEqual({ topic: "private-path", message: "Title\nLine", click: LINK });
  });

  it.each([
    ["http", { headers: { "Webhook-Id": "mine" } }, "the header webhook-id has no effect"],
    ["slack", { headers: { "Content-Length": "1" } }, "the header content-length has no effect"],
    ["ntfy", { headers: { "X-Message": "mine" } }, "the header x-message has no effect"],
    ["teams", { backfill: true }, "backfill has no effect"],
  ])("but cannot take effect on %s is named by check, and is a warning", async (type, keys, sentence) => {
    const { h, chat, notify } = await following(type, keys);
    await notify();
    await h.run(SECOND);
    const { ok, warnings } = await h.status();
    expect([ok, chat.accepted.length]).toEqual([true, 1]);
    expect(warnings).toContainEqual(
      expect.objectContaining({ code: "setting_ignored", problem: expect.stringContaining(sentence) }),
    );
    const destination = oneDestination.parse(h.settings.destination[0]);
    expect(checkSettings(destination)).toContainEqual({ level: "note", text: expect.stringContaining(sentence) });
  });
});

it("knows a destination by the fingerprint that earlier releases stored", async () => {
  const { h, chat } = await following("slack");
  expect(h.value("SELECT fingerprint FROM destinations")).toBe(hash("sha256", `slack ${chat.url}`).slice(0, 6));
});

it("disables a Teams workflow that is not open to anyone", async () => {
  const { h, chat, notify } = await following("teams");
  chat.respond = () => Response.json({ error: { code: "DirectApiAuthorizationRequired" } }, { status: 401 });
  await notify();
  await h.run(MINUTE);
  expect((await h.status()).destinations).toMatchObject([
    { state: "disabled", last_error: expect.stringContaining("let anyone trigger it") },
  ]);
});

it("gives all Teams destinations one pace", async () => {
  const { h, chat, notify } = await following("teams");
  await h.restart({
    destination: ["a", "b", "c"].map((name) => ({ name, type: "teams", url: `${chat.url}/${name}`, stream: "events" })),
  });
  for (let count = 0; count < 12; count++) await notify();
  await h.run(HOUR);
  expect(chat.accepted).toHaveLength(36);
  expect(busiest(chat.accepted, 5 * MINUTE)).toBeLessThanOrEqual(25);
});

describe("what waits for a retry", () => {
  async function failedThrice() {
    const team = await following("slack");
    team.chat.respond = () => 500;
    await team.notify();
    await team.h.run(6 * MINUTE);
    return team;
  }

  it("follows at once when the destination takes another message", async () => {
    const { h, chat, notify } = await failedThrice();
    chat.respond = null;
    await notify();
    await h.run(3 * SECOND);
    expect(chat.accepted).toHaveLength(2);
  });

  it("does not use up its attempts while others get through, and keeps the destination from being ok", async () => {
    const { h, chat } = await failedThrice();
    chat.respond = ({ text }) => (/campaign/i.test(text) ? 500 : 200);
    for (let count = 0; count < 12; count++) await h.send({ event: "idea.new", count }).then(() => h.run(5 * SECOND));
    expect([chat.accepted.length, h.value("SELECT max(attempts) FROM deliveries")]).toEqual([12, 4]);
    expect((await h.status()).destinations).toMatchObject([{ state: "failing", dead: 0 }]);
  });
});
