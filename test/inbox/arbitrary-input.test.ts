import fc from "fast-check";
import { expect, it } from "vitest";
import { parse } from "../../src/mirror/records/shape.ts";
import { SHAPES } from "../../src/mirror/resources/index.ts";
import { EVENT_TYPES, parseWebhook } from "../../src/provider/events.ts";
import { sign, signatureFault } from "../../src/provider/signature.ts";
import { recorder } from "../support/destination.ts";
import { backfilled, edited, MINUTE, NO_SWEEPS, SECOND } from "../support/harness.ts";

const SEEDED = { seed: 20260302, numRuns: 400 };
const anything = fc.jsonValue({ maxDepth: 2 });

/** Objects with the right keys and arbitrary values, which get further than plain noise does. */
const withKeys = (keys, more = {}) =>
  fc.record({ ...Object.fromEntries(keys.split(" ").map((key) => [key, anything])), ...more }, { requiredKeys: [] });

const event = fc
  .tuple(
    fc.constantFrom(...EVENT_TYPES, "other.thing"),
    withKeys("location_id status live_link error_message", {
      data: withKeys("business_id site connected_account_id platform reason source changed_fields average_rating", {
        interaction: withKeys("id parent_id rating content permalink author_name"),
      }),
    }),
  )
  .map(([type, fields]) => ({ ...fields, event: type }));
const body = fc.oneof(
  fc.uint8Array(),
  fc.oneof(anything, event).map((value) => Buffer.from(JSON.stringify(value))),
);

it("accepts exactly the right signature, and throws on none", () => {
  const property = fc.property(body, fc.string({ unit: "binary" }), (bytes, header) => {
    expect(signatureFault("secret", bytes, sign("secret", bytes))).toBeNull();
    expect(signatureFault("secret", bytes, header)).not.toBeNull();
    expect(signatureFault("secret", Buffer.concat([bytes, Buffer.from(" ")]), sign("secret", bytes))).toBe("mismatch");
  });
  fc.assert(property, SEEDED);
});

it("parses any bytes as a webhook, keeping only a numeric location", () => {
  fc.assert(
    fc.property(body, (bytes) => void expect(parseWebhook(bytes).subject.locationId ?? "0").toMatch(/^\d+$/)),
    SEEDED,
  );
});

it("accounts for every item given to a record parser", () => {
  const item = fc.oneof(anything, withKeys("id databaseId site connectedAccountId name rating date responses stats"));
  const property = fc.property(item, (value) => {
    for (const parsed of SHAPES.map((shape) => parse(shape, [value], "1"))) {
      expect(parsed.records.length + parsed.unreadable.length).toBe(value === null ? 0 : 1);
    }
  });
  fc.assert(property, SEEDED);
});

it("stores every correctly signed body, and dispatches, lists and forwards it", async () => {
  const [app, chat] = [await recorder(), await recorder()];
  const destination = [
    { name: "app", url: app.url, stream: "events" },
    { name: "chat", type: "discord", url: chat.url, stream: "events" },
  ];
  const h = await backfilled({ settings: { sweeps: NO_SWEEPS, receiver: { duplicate_window: "0s" }, destination } });
  const deep = Buffer.from(`{"event":"profile.updated","data":${"[".repeat(50_000)}${"]".repeat(50_000)}}`);
  const bodies = [deep, ...fc.sample(body, { ...SEEDED, numRuns: 250 })];
  for (const bytes of bodies) {
    expect((await h.send(bytes)).status).toBe(200);
    // Slower than Discord's pace, so that none is folded into a summary.
    await h.run(4 * SECOND);
  }
  await h.run(MINUTE);

  const stored = h.all("SELECT body, raw FROM events ORDER BY id").map(({ body, raw }) => raw ?? Buffer.from(body));
  expect(stored.map((bytes) => bytes.toString("hex"))).toEqual(
    bodies.map((bytes) => Buffer.from(bytes).toString("hex")),
  );
  expect(h.count("events WHERE status = 'pending'")).toBe(0);
  expect([app.accepted.length, chat.accepted.length]).toEqual([bodies.length, bodies.length]);
  expect((await h.admin("/v1/events?limit=1000")).data.length).toBe(bodies.length);
  expect(h.logs.filter(({ level }) => level === "error")).toEqual([]);
});

it("mirrors or reports records whose fields hold anything, and can describe every change", async () => {
  const chat = await recorder();
  const destination = [{ name: "chat", type: "slack", url: chat.url, backfill: true }];
  const h = await backfilled({ account: { locations: 1, reviews: 3 }, settings: { sweeps: NO_SWEEPS, destination } });
  const values = fc.sample(anything, { ...SEEDED, numRuns: 500 });
  values.push({ toString: null }, JSON.parse('{"__proto__":{"a":1}}'));
  const { random } = h.account;
  const extras = ["bizUrl", "displayStatus", "postLinks", "title"];
  const corrupt = (value) => {
    if (typeof value !== "object" || value === null) return;
    Object.values(value).forEach(corrupt);
    if (value.id || value.connectedAccountId || "value" in value) {
      value[random.pick([...Object.keys(value), ...extras])] = random.pick(
        random.chance(0.3) ? values.slice(-2) : values,
      );
    }
  };
  h.intercept = ({ next }) => edited(next, corrupt).catch(() => null);
  for (let round = 0; round < 40; round++) await h.reconcile({}, 30 * SECOND);

  expect(h.news().length).toBeGreaterThan(100);
  expect(h.column("SELECT DISTINCT last_error FROM deliveries WHERE status = 'dead'")).toEqual([]);
  expect(h.logs.filter(({ level }) => level === "error")).toEqual([]);
  expect((await h.fetchAdmin("/")).status).toBe(200);
});
