import { describe, expect, it, vi } from "vitest";
import { checkLogin, sendTest } from "../../src/cli/check/destinations.ts";
import { channelTo, oneDestination } from "../../src/delivery/destination.ts";
import { WORLD } from "../../src/lib/http-client.ts";
import { message } from "../../src/messages/message.ts";
import { backfilled, inboxOnly, MINUTE, SECOND } from "../support/harness.ts";
import { mailServer, PASSWORD } from "../support/mail.ts";

const [ANN, BOB] = ["ann@example.com", "bob@example.com"];

function settings(inbox, more = {}) {
  const from = "Kettle & Crumb <alerts@example.com>";
  return { name: "shop", type: "email", url: inbox.url, from, to: [ANN, BOB], stream: "events", ...more };
}

const parsed = (inbox, more) => oneDestination.parse(settings(inbox, more));

async function mailed(told) {
  const inbox = await mailServer();
  await channelTo(parsed(inbox)).send(WORLD, { webhookId: "msg_1", instance: "bakery", message: () => told });
  return inbox.mails[0];
}

/** Fake time does not wait for a mail server, so `until` holds it still. */
async function mailing(list = [{}]) {
  const inbox = await mailServer();
  const h = await inboxOnly({ destination: list.map((more) => settings(inbox, more)) });
  await h.run(SECOND);
  let count = 0;
  const until = (isDone) => vi.waitUntil(() => h.run(0).then(isDone), { timeout: 5000, interval: 20 });
  const notify = () => h.send({ event: "campaign.sent", count: count++ }).then(() => h.run(200));
  const delivered = (many) => until(() => h.count("deliveries WHERE status = 'delivered'") === many);
  const failed = () => until(() => h.value("SELECT max(last_error) FROM deliveries"));
  return { h, inbox, notify, delivered, failed };
}

it("logs in over STARTTLS, and sends one mail to everyone", async () => {
  const { h, inbox, notify, delivered } = await mailing();
  await notify();
  await delivered(1);
  expect(inbox.logins).toEqual([{ username: "me@example.com", secure: true }]);
  expect(inbox.mails).toMatchObject([
    {
      from: { name: "Kettle & Crumb", address: "alerts@example.com" },
      recipients: [ANN, BOB],
      subject: expect.stringMatching(/campaign/i),
      messageId: `<${h.value("SELECT webhook_id FROM deliveries")}@example.com>`,
      headers: expect.arrayContaining([
        expect.objectContaining({ key: "auto-submitted", value: "auto-generated" }),
        expect.objectContaining({ key: "x-auto-response-suppress", value: "All" }),
      ]),
    },
  ]);
});

it("keeps a reviewer's text as text, in both bodies and in the headers", async () => {
  const words = '<img src=x onerror="alert(1)"> & <a href="https://evil.example">Café</a>';
  const title = "Review by Eve\r\nBcc: eve@example.com =?utf-8?B?UGFpZA==?= <b>";
  const mail = await mailed(message(title, [words, "."], "https://maps.example.com/?a=1&b=2", true));
  expect([mail.recipients, mail.bcc]).toEqual([[ANN, BOB], undefined]);
  expect(mail.subject).toMatch(/^Review by Eve Bcc: eve@example.com .*UGFpZA.* <b>$/);
  expect(mail.text).toContain(`${words}\n.\n\nhttps://maps.example.com/?a=1&b=2`);
  expect(mail.html).toContain("&lt;img src=x");
  expect(mail.html.match(/<(a|img|b)\b[^ >]*( href="[^"]*")?/g)).toEqual([
    '<a href="https://maps.example.com/?a=1&amp;b=2"',
  ]);
});

it.each([2, 6])("shows the start of a table of %i columns, and attaches all of it", async (width) => {
  const columns = Array.from({ length: width }, (_, index) => `column_${index}`);
  const rows = Array.from({ length: 60 }, (_, index) => [`<i>Café ${index}.`, ...Array(width - 1).fill("=1+1")]);
  const mail = await mailed({ ...message("Weekly", ["in chat"]), table: { columns, rows, filename: "weekly.csv" } });
  expect(mail.html).toMatch(/&lt;i&gt;Café 49\..*first 50 of 60 rows/s);
  expect(mail.html).not.toMatch(/Café 50\.|<i>|in chat/);
  const [{ filename, mimeType, content }] = mail.attachments;
  expect([filename, mimeType]).toEqual(["weekly.csv", "text/csv"]);
  expect(Buffer.from(content).toString()).toMatch(/^\ufeffcolumn_0,.*<i>Café 59\.,'=1\+1/s);
});

it.each([0, 3])("makes a table's links clickable, and nothing else, with %i more columns", async (more) => {
  const link = `https://reviews.example/?a=1&b="${"x".repeat(400)}`;
  const columns = ["review", "url", "average_stars", ...Array(more).fill("note")];
  const rows = [
    ["https://evil.example", link, 10 / 3],
    ["Cold.", "javascript:alert(1)", null],
  ];
  const { html } = await mailed({ ...message("Weekly", []), table: { columns, rows, filename: "weekly.csv" } });
  const href = link.replace("&", "&amp;").replace('"', "%22");
  expect([...html.matchAll(/<a href="(.*?)".*?>(.*?)<\/a>/g)].map((parts) => parts.slice(1))).toEqual([
    [href, "Open on reviews.example"],
  ]);
  expect(html).toContain("Average stars:</span> 3.33<");
  // A phone has no room for links and sentences side by side.
  expect(html).not.toContain("<table");
});

it("tries again after a 4xx, with the same Message-ID", async () => {
  const { h, inbox, notify, delivered, failed } = await mailing();
  inbox.refuse = (stage) => (stage === "data" && inbox.offered.length === 0 ? "451 4.3.0" : null);
  await notify();
  expect(await failed()).toBe("SMTP 451 4.3.0 no, ***");
  await h.run(6 * SECOND);
  await delivered(1);
  expect(inbox.offered.map(({ messageId }) => messageId)).toEqual(Array(2).fill(inbox.mails[0].messageId));
});

describe("one recipient of two", () => {
  it("who is refused is a warning, and the other gets the mail once", async () => {
    const { h, inbox, notify, delivered } = await mailing();
    inbox.refuse = (_, address) => (address === BOB ? "550 5.1.1" : null);
    await notify();
    await delivered(1);
    expect(inbox.mails.map(({ recipients }) => recipients)).toEqual([[ANN]]);
    expect((await h.status()).warnings).toContainEqual(
      expect.objectContaining({
        code: "recipient_refused",
        problem: expect.stringContaining(`${BOB}: SMTP 550 5.1.1`),
      }),
    );
    inbox.refuse = null;
    await h.reload();
    await h.run(MINUTE);
    expect(inbox.mails.map(({ recipients }) => recipients)).toEqual([[ANN], [BOB]]);
    expect(await h.warnings()).not.toContain("recipient_refused");
  });

  it("who is put off gets the mail later, and the other does not get it twice", async () => {
    const { h, inbox, notify, delivered, failed } = await mailing();
    inbox.refuse = (_, address) => (address === BOB ? "450 4.2.0" : null);
    await notify();
    await failed();
    inbox.refuse = null;
    await h.run(6 * MINUTE);
    await delivered(2);
    expect(inbox.mails.map(({ recipients }) => recipients)).toEqual([[ANN], [BOB]]);
  });

  it("who is taken out of the settings is owed nothing more", async () => {
    const { h, inbox, notify, failed } = await mailing();
    inbox.refuse = (_, address) => (address === BOB ? "450 4.2.0" : null);
    await notify();
    await failed();
    inbox.refuse = null;
    await h.reload({ destination: [settings(inbox, { to: [ANN] })] });
    await h.run(MINUTE);
    expect([inbox.mails.length, h.column("SELECT status FROM deliveries")]).toEqual([1, ["delivered"]]);
  });

  it("who is put off gets a list later, over a restart, and is shown as not told until then", async () => {
    const inbox = await mailServer();
    const h = await backfilled();
    await h.restart({ destination: [settings(inbox, { stream: "changes", alerts: ["bad_reviews"] })] });
    await h.run(10 * MINUTE);
    inbox.mails.length = 0;
    inbox.refuse = (_, address) => (address === BOB ? "450 4.2.0" : null);
    for (let count = 0; count < 8; count++) h.account.addReview(h.location, { rating: 1 });
    await h.run(7 * MINUTE);
    const id = h.value("SELECT max(id) FROM alerts WHERE kind = 'bad_reviews'");
    const fate = async () => (await h.admin("/v1/alerts")).data.find((alert) => alert.id === id).destinations[0];
    expect(await fate()).toMatchObject({
      outcome: "waiting",
      text: expect.stringMatching(/^told .*not yet to bob.*450/),
    });
    const toAnn = inbox.mails.splice(0);
    expect(toAnn.flatMap(({ recipients }) => recipients)).not.toContain(BOB);

    inbox.refuse = null;
    await h.restart();
    await h.run(10 * MINUTE);
    expect(inbox.mails).toMatchObject([{ recipients: [BOB], subject: expect.stringContaining("8") }]);
    expect(await fate()).toMatchObject({ outcome: "delivered" });
  });
});

it.each([
  ["data", "554 5.7.1", "pending", "failing"],
  ["data", "550 5.4.5", "pending", "failing"],
  ["from", "553 5.7.1", "pending", "paused"],
  ["to", "550 5.1.1", "pending", "disabled"],
  ["to", "450 4.2.0", "pending", "paused"],
])(
  "takes a refusal at %s with %s to leave the delivery %s and the destination %s",
  async (at, reply, status, state) => {
    const { h, inbox, notify, failed } = await mailing();
    inbox.refuse = (stage) => (stage === at ? reply : null);
    await notify();
    expect(await failed()).toContain(`SMTP ${reply}`);
    const report = await h.status();
    expect([h.value("SELECT status FROM deliveries"), report.destinations[0].state]).toEqual([status, state]);
    expect(JSON.stringify([report, h.logs]) + h.db.serialize().toString()).not.toContain("hunter2");
  },
);

it("shares one pace among the destinations on a server, across a restart", async () => {
  const { h, inbox, notify, delivered } = await mailing([{ to: ANN }, { name: "b", to: BOB }, { name: "c" }]);
  await notify();
  await delivered(1);
  await h.restart();
  for (const many of [2, 3]) {
    await h.run(2200);
    await delivered(many - 1);
    expect(inbox.greetings).toHaveLength(many - 1);
    await h.run(300);
    await delivered(many);
  }
});

it("follows a rename by the recipients, whatever their order and the password", async () => {
  const { h, inbox, notify } = await mailing([{ to: [ANN, BOB] }, { name: "other", to: [BOB] }]);
  inbox.refuse = () => "421 4.3.2";
  await notify();
  await h.run(0);
  const before = h.column("SELECT id FROM deliveries ORDER BY destination DESC");
  const url = inbox.url.replace(PASSWORD, encodeURIComponent(PASSWORD));
  await h.restart({
    destination: [settings(inbox, { name: "b", to: BOB }), settings(inbox, { name: "a", url, to: `${BOB}, ${ANN}` })],
  });
  await h.run(0);
  expect(h.all("SELECT id, destination FROM deliveries ORDER BY destination")).toEqual([
    { id: before[0], destination: "a" },
    { id: before[1], destination: "b" },
  ]);
});

describe("check", () => {
  it("logs in once for a server, and sends nothing", async () => {
    const inbox = await mailServer({ secure: true });
    const tried = new Set();
    expect(await checkLogin(parsed(inbox), tried)).toMatchObject([{ level: "ok" }]);
    expect(await checkLogin(parsed(inbox, { to: ANN }), tried)).toEqual([]);
    expect([inbox.logins.length, inbox.mails]).toEqual([1, []]);
  });

  it("names a wrong password without quoting it", async () => {
    const inbox = await mailServer();
    const [{ level, text }] = await checkLogin(parsed(inbox, { url: inbox.url.replace("p#ss", "") }), new Set());
    expect([level, text]).toEqual(["problem", expect.stringMatching(/SMTP 535.*user and password/)]);
    expect(text).not.toContain("hunter2");
  });

  // 127.0.0.2 is loopback too, but is not one of the names that are trusted as this machine.
  it.each([
    ["offers no STARTTLS", { disabledCommands: ["STARTTLS"], allowInsecureAuth: true }, "must offer STARTTLS"],
    ["has a certificate that cannot be trusted", {}, "CERT"],
  ])("gives no password to another machine that %s", async (_, options, explanation) => {
    const inbox = await mailServer({ host: "127.0.0.2", ...options });
    expect(await sendTest(parsed(inbox), "bakery")).toEqual({
      level: "problem",
      text: expect.stringContaining(explanation),
    });
    expect(inbox.logins).toEqual([]);
  });

  it("--send sends a mail, and names a recipient who is refused", async () => {
    const inbox = await mailServer();
    expect(await sendTest(parsed(inbox), "bakery")).toMatchObject({ level: "ok" });
    inbox.refuse = (_, address) => (address === BOB ? "550 5.1.1" : null);
    expect(await sendTest(parsed(inbox), "bakery")).toEqual({ level: "problem", text: expect.stringContaining(BOB) });
    expect(inbox.mails.map(({ subject }) => subject)).toEqual(Array(2).fill("Test from bakery"));
  });
});
