import { describe, expect, it, vi } from "vitest";
import { channelTo, oneDestination } from "../../src/delivery/destination.ts";
import { WORLD } from "../../src/lib/http-client.ts";
import { message } from "../../src/messages/message.ts";
import { recorder } from "../support/destination.ts";
import { backfilled, HOUR, inboxOnly, MINUTE, SECOND, serve } from "../support/harness.ts";
import { mailServer, PASSWORD } from "../support/mail.ts";

const FROM = "alerts@example.com";
const LETTER = { webhookId: "msg_1", instance: "bakery", message: () => message("Hello", []) };

const shops = (count, more = { stream: "events" }) =>
  Array.from({ length: count }, (_, index) => ({
    name: `shop${index}`,
    type: "email",
    to: `shop${index}@example.com`,
    ...more,
  }));
const channelFor = (url, more = {}) =>
  channelTo({
    ...oneDestination.parse({ name: "shop", type: "email", url, from: FROM, to: "ann@example.com" }),
    ...more,
  });
const withoutLogin = (url) => url.replace(/\/\/.*@/, "//");

async function started(mail, destination) {
  const h = await inboxOnly({ mail: { from: FROM, ...mail }, destination });
  await h.run(SECOND);
  let count = 0;
  return { h, notify: () => h.send({ event: "campaign.sent", count: count++ }) };
}

describe("the destinations on one server", () => {
  it("try a wrong password once in each pause, raise one problem, and send at once when it is mended", async () => {
    const inbox = await mailServer();
    const { h, notify } = await started({ url: inbox.url.replace("p#ss", "") }, shops(25));
    const chat = await recorder(h.world.clock);
    await h.restart({
      destination: [...shops(25), { name: "chat", type: "slack", url: chat.url, stream: "problems" }],
    });
    await notify();
    await h.run(12 * MINUTE);
    expect(inbox.logins).toHaveLength(3);
    const { problems, destinations } = await h.status();
    expect(problems).toMatchObject([
      {
        code: "destination_failing",
        problem: expect.stringMatching(/mail server 127.0.0.1:.*SMTP 535.*25 deliveries to 25 destinations/),
        remedy: expect.stringContaining("Correct the user and password in url."),
      },
    ]);
    expect(destinations.filter(({ state }) => state === "paused")).toHaveLength(25);
    expect(chat.accepted).toHaveLength(1);

    await h.admin("/v1/destinations/shop7/retry", {});
    await h.run(5 * SECOND);
    expect(inbox.logins).toHaveLength(4);

    await h.reload({ mail: { from: FROM, url: inbox.url } });
    await h.run(SECOND);
    expect([inbox.mails.length, await h.problems()]).toEqual([1, []]);
    await h.run(2 * MINUTE);
    expect([inbox.mails.length, chat.accepted.length]).toEqual([25, 2]);
  });

  it.each(["421 4.7.0", "554 5.7.1 Relay access denied", "550 5.1.1", "450 4.2.0"])(
    "are not held up by one recipient who always gets %s",
    async (reply) => {
      const inbox = await mailServer();
      inbox.refuse = (stage, address) => (stage === "to" && address === "shop0@example.com" ? reply : null);
      const { h, notify } = await started({ url: inbox.url }, shops(3));
      for (const mails of [2, 4]) {
        await notify();
        await h.run(10 * SECOND);
        expect(inbox.mails).toHaveLength(mails);
        await h.run(6 * MINUTE);
      }
      expect((await h.status()).problems).toMatchObject([{ problem: expect.stringContaining('"shop0"') }]);
    },
  );

  it("share one login, which ends with QUIT", async () => {
    const inbox = await mailServer();
    const { h, notify } = await started({ url: inbox.url }, shops(6));
    await notify();
    await h.run(MINUTE);
    await vi.waitUntil(() => inbox.quits === 1);
    expect([inbox.mails.length, inbox.logins.length]).toEqual([6, 1]);
  });

  it("pause together after three mails are refused, raise one problem, and lose none", async () => {
    const inbox = await mailServer();
    inbox.refuse = (stage) => (stage === "data" ? "550 Not today" : null);
    const { h, notify } = await started({ url: inbox.url }, shops(20));
    await notify();
    await h.run(6 * MINUTE);
    expect(inbox.offered.length).toBeLessThan(16);
    expect(new Set(inbox.offered.map(({ messageId }) => messageId)).size).toBe(inbox.offered.length);
    expect((await h.status()).problems).toMatchObject([{ problem: expect.stringMatching(/mail server.*Not today/) }]);
    inbox.refuse = null;
    await h.reload();
    await h.run(MINUTE);
    expect(inbox.mails).toHaveLength(20);
  });

  it("leave a refused address for five minutes, doubling to an hour", async () => {
    const inbox = await mailServer();
    const { h, notify } = await started({ url: inbox.url }, shops(1));
    const [startMs, minutes] = [h.world.clock.now(), []];
    inbox.refuse = (stage) => {
      if (stage !== "to") return null;
      minutes.push(Math.round((h.world.clock.now() - startMs) / MINUTE));
      return "550 Unrouteable address";
    };
    await notify();
    await notify();
    await h.run(200 * MINUTE);
    expect(minutes).toEqual([0, 5, 15, 35, 75, 135, 195]);
  });

  it("let a new alert go ahead of everyone's list of history, its own reader's too", async () => {
    const inbox = await mailServer();
    const h = await backfilled();
    h.account.addReview(h.locations[1], { rating: 1 });
    await h.run(MINUTE);
    const zoe = { name: "zoe", type: "email", to: "zoe@example.com", alerts: ["bad_reviews"] };
    const others = shops(30, { alerts: ["bad_reviews"], locations: ["KC-2"] });
    await h.restart({ mail: { from: FROM, url: inbox.url }, destination: [...others, zoe] });
    await h.world.run(2 * HOUR, () => inbox.mails.length > 1);
    h.account.addReview(h.location, { rating: 1 });
    await h.run(8 * SECOND);
    const toZoe = inbox.mails.find(({ recipients }) => recipients.includes("zoe@example.com"));
    expect(toZoe.subject).toContain("Harbor Street");
    expect(inbox.mails.length).toBeLessThan(10);
  });

  it("let an alert go ahead of the reports that wait", async () => {
    const inbox = await mailServer();
    const h = await backfilled();
    await h.restart({
      mail: { from: FROM, url: inbox.url },
      destination: [
        ...shops(30, { stream: "none" }),
        { name: "zoe", type: "email", to: "zoe@example.com", alerts: ["bad_reviews"] },
      ],
      report: [{ name: "one", schedule: "0 * * * *", query: "SELECT 1 AS one", to: shops(30).map(({ name }) => name) }],
    });
    const reports = () => inbox.mails.filter(({ recipients }) => recipients[0] !== "zoe@example.com");
    await h.world.run(2 * HOUR, () => reports().length > 1);
    const before = inbox.mails.length;
    h.account.addReview(h.location, { rating: 1 });
    await h.run(8 * SECOND);
    expect(inbox.mails.slice(before).map(({ subject }) => subject)).toContainEqual(
      expect.stringContaining("1-star review"),
    );
    expect(reports().length).toBeLessThan(10);
    await h.run(2 * MINUTE);
    expect(reports()).toHaveLength(30);
  });
});

it.each([
  ["login", "535 5.7.139 basic authentication is disabled", /mail\.oauth/],
  ["from", "550 5.7.30", /mail\.oauth/],
  ["login", "504 5.7.4", /mail\.oauth/],
  ["login", "534 5.7.9", /app password/],
  ["from", "550 Access denied - Invalid HELO name", /allow this machine/],
  ["data", "554 5.2.252 SendAsDenied", /change from/],
  ["data", "550 The from address does not match a verified Sender Identity", /change from/],
  ["data", `554 Email address is not verified: ${FROM}`, /change from/],
  ["data", "550 5.7.26 Unauthenticated email", /SPF and DKIM/],
  ["data", "554 5.2.0 Nein", /no, \*\*\*$/],
  ["to", "550 Sender verify failed", /change from/],
  ["to", "550 5.1.1 Sender address rejected: User unknown", /change from/],
  ["to", "554 5.7.1 Relay access denied", /put a login in url/],
  ["to", "504 5.5.2 Helo command rejected", /allow this machine/],
])(
  "goes by the step, and gives the words and a remedy, when at %s the server answers %s",
  async (at, reply, remedy) => {
    const inbox = await mailServer();
    inbox.refuse = (stage) => (stage === at ? reply : null);
    const { kind, error } = await channelFor(inbox.url).send(WORLD, LETTER);
    expect(kind).toBe({ to: "put_off", data: "refused" }[at] ?? "unavailable");
    expect(error).toContain(reply);
    expect(error).toMatch(remedy);
    expect(error).not.toContain("hunter2");
  },
);

it("cuts a server's words short, and leaves out what a terminal would act on and the login in any form", async () => {
  const inbox = await mailServer();
  inbox.refuse = () => `535 \u202e me@example.com ${btoa(`\0me@example.com\0${PASSWORD}`)} ${"x".repeat(400)}`;
  expect((await channelFor(inbox.url).send(WORLD, LETTER)).error).toMatch(/^SMTP 535 +\*\*\* \*\*\* x{200,300}…/);
});

describe("a relay", () => {
  // 127.0.0.2 is loopback too, but is not one of the names that are trusted as this machine.
  it.each([
    ["a certificate of its own", {}, true],

    ["no TLS", { disabledCommands: ["STARTTLS"] }, false],
  ])("with no login and %s gets the mail, and a real domain as the greeting", async (_, options, secure) => {
    const inbox = await mailServer({ host: "127.0.0.2", authOptional: true, ...options });
    expect(await channelFor(withoutLogin(inbox.url)).send(WORLD, LETTER)).toMatchObject({ kind: "delivered" });
    expect(inbox.greetings).toEqual([{ name: "example.com", secure }]);
  });

  it("that is named with smtps:// must have a trusted certificate, or is said not to", async () => {
    const inbox = await mailServer({ host: "127.0.0.2", authOptional: true, secure: true });
    expect((await channelFor(withoutLogin(inbox.url)).send(WORLD, LETTER)).error).toMatch(/certificate/);
  });

  it.each([
    ["wants a login", withoutLogin, /530.*log in/],
    ["does not speak TLS from the start", (url) => url.replace("smtp:", "smtps:"), /whether that port speaks TLS/],
  ])("that %s is said to", async (_, mistyped, cause) => {
    const inbox = await mailServer();
    expect((await channelFor(mistyped(inbox.url)).send(WORLD, LETTER)).error).toMatch(cause);
  });

  it.each([
    ["smtp://relay.example:465", { secure: true }],
    ["smtps://relay.example:587", { secure: false, requireTLS: true }],
  ])("at %s is spoken to as its port asks, and has ten minutes to answer", async (url, options) => {
    const mailer = vi.fn(async () => ({ sendMail: async () => ({}) }));
    await channelFor(url).send({ ...WORLD, mailer }, LETTER);
    expect(mailer.mock.calls).toMatchObject([[{ ...options, socketTimeout: 10 * MINUTE }]]);
  });
});

describe("mail.oauth", () => {
  async function withTokens(options) {
    const inbox = await mailServer(options);
    const endpoint = { forms: [], refusal: null };
    const { url, close } = await serve(async (request) => {
      endpoint.forms.push(Object.fromEntries(new URLSearchParams(await request.text())));
      if (endpoint.refusal) return Response.json(endpoint.refusal, { status: 401 });
      inbox.tokens.push(`hunter2-token-${endpoint.forms.length}`);
      return Response.json({ access_token: inbox.tokens.at(-1), expires_in: 3599 });
    });
    const oauth = { token_url: url, client_id: "app", client_secret: PASSWORD, scope: "mail" };
    return { inbox, endpoint, close, mail: { url: withoutLogin(inbox.url), oauth } };
  }

  it("shares one token until it nears its end or is refused, and never shows it", async () => {
    const { inbox, endpoint, mail } = await withTokens();
    const { h, notify } = await started(mail, shops(3));
    const counts = async () => {
      await notify();
      await h.run(15 * SECOND);
      return [inbox.mails.length, endpoint.forms.length];
    };
    expect(await counts()).toEqual([3, 1]);
    expect(endpoint.forms).toEqual([
      { grant_type: "client_credentials", client_id: "app", client_secret: PASSWORD, scope: "mail" },
    ]);
    expect(inbox.logins[0]).toEqual({ username: FROM, secure: true });
    await h.run(56 * MINUTE);
    expect(await counts()).toEqual([6, 2]);
    inbox.tokens.length = 0;
    expect(await counts()).toEqual([9, 3]);
    expect(JSON.stringify([await h.status(), h.logs]) + h.db.serialize().toString()).not.toContain("hunter2");
  });

  it("pauses the server when the secret has expired", async () => {
    const { endpoint, mail } = await withTokens();
    endpoint.refusal = { error: "invalid_client", error_description: `AADSTS7000222: ${PASSWORD}` };
    const { h, notify } = await started(mail, shops(3));
    await notify();
    await h.run(6 * MINUTE);
    const status = await h.status();
    expect(status.problems).toMatchObject([{ problem: expect.stringContaining("client secret has expired") }]);
    expect(endpoint.forms).toHaveLength(2);
    expect(JSON.stringify([status, h.logs])).not.toContain("hunter2");
  });

  it("is tried by a login alone, which names an endpoint that cannot be reached", async () => {
    const { inbox, mail, close } = await withTokens();
    const attempt = () => channelFor(mail.url, { oauth: { ...mail.oauth } }).login.attempt(WORLD);
    expect([await attempt(), inbox.logins.length]).toEqual([null, 1]);
    await close();
    expect(await attempt()).toContain("no token from mail.oauth.token_url: no connection");
  });

  it("gives no token to a server whose certificate cannot be trusted", async () => {
    const { inbox, mail } = await withTokens({ host: "127.0.0.2" });
    expect(await channelFor(mail.url, { oauth: mail.oauth }).login.attempt(WORLD)).toContain("CERT");
    expect(inbox.logins).toEqual([]);
  });
});
