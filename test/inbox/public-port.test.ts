import { createHmac } from "node:crypto";
import { describe, expect, it } from "vitest";
import { EVENT_TYPES } from "../../src/provider/events.ts";
import { sign } from "../../src/provider/signature.ts";
import { sample } from "../../src/sandbox/provider/payloads.ts";
import { HANDSHAKE, reviewEvent, submissionEvent } from "../support/events.ts";
import { DAY, inboxOnly, MINUTE, post, SECOND } from "../support/harness.ts";
import { rawConnection, requestHead } from "../support/sockets.ts";

describe("the signature", () => {
  it("answers the handshake as OpenSSL computes it, every time, and stores no event", async () => {
    const h = await inboxOnly({ receiver: { secret: "example-secret" } });
    const header = { "x-listingsapi-signature": "sha256=nn6PMfkbIDwYAuVdpxS2XLVD1kbsFnqxwci7d1vle10=" };
    for (const _ of [1, 2]) {
      const answer = await post(h.url, HANDSHAKE, null, header);
      expect(await answer.text()).toBe("fff1e4437ff38e8de22609b54d8dd250d77e7256b13bfb8265c52baf445405a3");
    }
    await h.run(SECOND);
    expect(h.count("events")).toBe(0);
    expect((await h.status()).receiver.last_handshake_at).toBe("2026-03-02T10:01:00.000Z");
  });

  it("refuses what is not rightly signed, handshakes too, and counts it by reason", async () => {
    const h = await inboxOnly();
    const body = JSON.stringify(HANDSHAKE);
    const hex = createHmac("sha256", h.simulator.secret).update(body).digest("hex");
    const answers = [
      await post(h.url, body, null),
      await post(h.url, body, "another-secret"),
      await post(h.url, body, null, { "x-listingsapi-signature": `sha256=${hex}` }),
      await post(h.url, reviewEvent(), null, { "x-listingsapi-signature": "sha256=é" }),
    ];
    for (const answer of answers) {
      expect(answer.status).toBe(401);
      expect(await answer.text()).not.toMatch(/[0-9a-f]{64}/);
    }
    expect(h.count("events")).toBe(0);
    expect((await h.status()).receiver.rejections).toMatchObject({ no_header: 1, mismatch: 2, looks_like_hex: 1 });
  });

  it("starts with no secret, answers 401 and says what to do", async () => {
    const h = await inboxOnly({ receiver: { secret: "" } });
    const answer = await post(h.url, reviewEvent(), "anything");
    expect(answer.status).toBe(401);
    expect(await answer.text()).toContain("LISTINGSAPI_WEBHOOK_SECRET");
    expect(await h.problems()).toEqual(["no_secret"]);
  });

  it.each([
    ["an escaped line separator", '{"event":"x","text":"a\\u2028b"}', ""],
    ["a number that would not survive parsing", '{ "event": "x", "rating": 5.0 }', ""],
    ["a byte-order mark", '{"event":"x"}', "\ufeff"],
  ])("verifies the raw bytes of a body with %s, and stores them as sent", async (_, json, prefix) => {
    const h = await inboxOnly();
    expect((await h.send(prefix + json)).status).toBe(200);
    expect(h.all("SELECT type, body, raw FROM events")).toEqual([{ type: "x", body: json, raw: null }]);
  });

  it("verifies a body with an emoji split across chunks", async () => {
    const h = await inboxOnly();
    const body = Buffer.from('{"event":"x","text":"🥐"}');
    const { socket, answer } = await rawConnection(h.url);
    socket.write(requestHead(h.simulator.secret, body, "Transfer-Encoding: chunked"));
    for (const part of [body.subarray(0, -4), body.subarray(-4), Buffer.alloc(0)]) {
      socket.write(Buffer.concat([Buffer.from(`${part.length.toString(16)}\r\n`), part, Buffer.from("\r\n")]));
    }
    expect(await answer()).toMatch(/^HTTP\/1.1 200/);
    expect(h.value("SELECT body ->> 'text' FROM events")).toBe("🥐");
  });
});

describe("what is stored", () => {
  it("takes all 18 events, each with its location", async () => {
    const h = await inboxOnly();
    for (const type of EVENT_TYPES) await h.send(sample(type, 0, 7001, h.account.random));
    expect(h.all("SELECT type, location_id, status FROM events")).toEqual(
      EVENT_TYPES.map((type) => ({ type, location_id: "7001", status: "pending" })),
    );
    await h.run(SECOND);
    expect(h.count("events WHERE status = 'dispatched'")).toBe(18);
  });

  it.each([
    ["a numeric location", { event: "interaction.review", location_id: 42 }, "42", "pending"],
    ["a null location", { event: "interaction.review", location_id: null }, null, "pending"],
    [
      "only a base64 location",
      { event: "listing.submission", data: { location_id: btoa("Location:9") } },
      "9",
      "pending",
    ],
    ["the other spelling of a snapshot", { event: "analytics.daily_snapshot", location_id: "5" }, "5", "pending"],
    ["an unknown event", { event: "campaign.sent", location_id: "5" }, "5", "ignored"],
    ["an event named like a built-in", { event: "constructor" }, null, "ignored"],
    ["a handshake with no nonce", { event: "endpoint.verification" }, null, "ignored"],
    ["an event that is not a string", { event: 7 }, null, "malformed"],
    ["an array", [1], null, "malformed"],
  ])("keeps %s", async (_, payload, location_id, status) => {
    const h = await inboxOnly();
    expect((await h.send(payload)).status).toBe(200);
    expect(h.all("SELECT location_id, status, body FROM events")).toEqual([
      { location_id, status, body: JSON.stringify(payload) },
    ]);
  });

  it.each([
    ["text", Buffer.from("event=x")],
    ["nothing", Buffer.alloc(0)],
    ["JSON that is not UTF-8", Buffer.from('{"event":"caf\xe9"}', "latin1")],
  ])("keeps the bytes of %s", async (_, bytes) => {
    const h = await inboxOnly();
    expect((await h.send(bytes)).status).toBe(200);
    expect(h.all("SELECT status, body, raw FROM events")).toEqual([{ status: "malformed", body: null, raw: bytes }]);
  });
});

describe("the duplicate window", () => {
  const duplicates = (h) => h.column("SELECT duplicates FROM events ORDER BY id");

  it("counts repeats on the first row, together or after a restart, but not for ever", async () => {
    const h = await inboxOnly();
    const event = reviewEvent();
    await Promise.all([h.send(event), h.send(event), h.send(event)]);
    await h.run(4 * MINUTE);
    await h.restart();
    await h.send(event);
    expect(duplicates(h)).toEqual([3]);
    await h.run(MINUTE);
    await h.send(event);
    expect(duplicates(h)).toEqual([3, 0]);
  });

  it("never drops by id and event", async () => {
    const h = await inboxOnly();
    for (const content of ["Good.", "Bad."]) await h.send(reviewEvent({ id: "same", content }));
    expect(duplicates(h)).toEqual([0, 0]);
  });

  it("takes a submission for a repeat only if no other for that listing came between", async () => {
    const h = await inboxOnly();
    for (const status of ["success", "incomplete"]) await h.send(submissionEvent(status));
    await h.restart();
    for (const event of [submissionEvent("success"), submissionEvent("canceled", 1), submissionEvent("success")])
      await h.send(event);
    expect(duplicates(h)).toEqual([0, 0, 1, 0]);
  });

  it("stores a body again if its first row has been deleted", async () => {
    const h = await inboxOnly();
    const event = reviewEvent();
    await h.send(event);
    h.db.exec("DELETE FROM events");
    await h.send(event);
    expect(h.column("SELECT id FROM events")).toEqual([2]);
  });
});

describe("the routes", () => {
  it.each(["/hooks/in", "/hooks/in/"])("serves %s with and without the slash, and never redirects", async (path) => {
    const h = await inboxOnly({ receiver: { path } });
    for (const url of [h.url, `${h.url}/`, `${h.url}?from=dashboard`]) {
      expect(await post(url, reviewEvent(), h.simulator.secret)).toMatchObject({ status: 200, redirected: false });
    }
    expect(h.count("events")).toBe(3);
  });

  it("serves only the webhook and health", async () => {
    const h = await inboxOnly();
    const statusOf = async (path) => (await fetch(new URL(path, h.url), { headers: { connection: "close" } })).status;
    expect(await statusOf("/healthz")).toBe(200);
    for (const path of ["/", "/webhooks", "/metrics", "/v1/status", "/v1/events"])
      expect(await statusOf(path)).toBe(404);
  });
});

describe("a webhook that is lost for an ordinary reason", () => {
  const signed = (h, path, method = "POST") => {
    const body = JSON.stringify(reviewEvent());
    const headers = { "x-listingsapi-signature": sign(h.simulator.secret, body), connection: "close" };
    return fetch(new URL(h.url).origin + path, { method, body, headers });
  };
  async function cutOff(h) {
    const { socket } = await rawConnection(h.url);
    socket.end(`${requestHead(h.simulator.secret, "0123456789")}01234`);
  }

  it.each([
    ["wrong_path", "such as POST /.", (h) => signed(h, "/")],
    ["wrong_path", "such as POST //webhooks", (h) => signed(h, "//webhooks")],
    ["wrong_path", "such as POST /listings/webhooks", (h) => signed(h, "/listings/webhooks")],
    ["wrong_path", "such as PUT /webhooks", (h) => signed(h, "/webhooks", "PUT")],
    ["no_header", "no signature", (h) => post(h.url, reviewEvent(), null)],
    ["cut_off", "broke off", cutOff],
    ["wrong_protocol", "protocol", (h) => fetch(h.url.replace("http:", "https:")).catch(() => {})],
  ])("is counted as %s, and is a warning for a day (%s)", async (code, words, send) => {
    const h = await inboxOnly();
    await send(h);
    await expect
      .poll(() => h.status())
      .toMatchObject({
        ok: true,
        warnings: [{ code, problem: expect.stringContaining(words) }],
        receiver: { rejections: { [code]: 1 } },
      });
    await h.run(DAY);
    expect(await h.warnings()).toEqual([]);
  });

  it("is told from a scanner, whose words are never shown", async () => {
    const h = await inboxOnly();
    await post(new URL("/wp-login.php", h.url), "", null);
    expect(await h.warnings()).toEqual([]);
    await post(new URL("/call-this-number", h.url), "", "a guess");
    expect(JSON.stringify(await h.status())).not.toContain("call-this-number");
  });
});
