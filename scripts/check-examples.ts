// Puts the provider's published examples through the real receiver and REST client, and checks the rows.
// Usage: npm run check:examples -- FOLDER, where FOLDER holds webhooks/ and rest/.

import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { MINUTE, SECOND } from "../src/lib/clock.ts";
import { SWEEP_NAMES } from "../src/mirror/resources/index.ts";
import { postWebhook } from "../src/sandbox/provider/webhooks.ts";
import { fakeWorld, startService } from "./support.ts";

const [folder] = process.argv.slice(2);
if (!folder) throw new Error("name the folder that holds webhooks/ and rest/");
const SECRET = "examples";
const textOf = (file: string): string => readFileSync(join(folder, file), "utf8");
const dataOf = (key: string) => JSON.parse(textOf(`rest/${key}.json`)).data[key];

/** The example that answers each read, by the last part of its path. */
const EXAMPLES: Record<string, string> = {
  locations: "allLocations",
  "locations-by-ids": "getLocationsByIds",
  premium: "listingsForLocation",
  reviews: "interactions",
  rollup_interactions: "rollupInteractions",
  reviewDetails: "interactionDetails",
  "connected-accounts": "connectedAccountsInfo",
  posts: "postsByLocation",
  "bulk-posts": "rollupSocialPosts",
  "review-analytics-overview": "interactionsAnalyticsStats",
};

/** A service with no sweeps, whose provider answers with the examples, or with `override`. */
async function start(override: (read: string) => Response | undefined = () => undefined) {
  const world = fakeWorld("2026-07-20T00:00:00Z", ({ url }) => {
    const read = new URL(url).pathname.split("/").at(-1) ?? "";
    return override(read) ?? new Response(textOf(`rest/${EXAMPLES[read]}.json`));
  });
  const sweeps = Object.fromEntries(SWEEP_NAMES.map((name) => [name, "off"]));
  const settings = { sweeps, provider: { key: "key", plan: "growth" } };
  const { service, url, sqlite } = await startService(world, SECRET, settings);
  const rows = (sql: string): unknown[][] => sqlite.prepare(sql).raw().all() as unknown[][];
  const send = (body: string) => postWebhook(world, url, SECRET, body);
  return { world, service, sqlite, rows, send };
}

const READS_BY_FAMILY: Record<string, string[]> = {
  profile: [],
  connection: ["connections", "listings"],
  listing: ["listings"],
  interaction: ["review"],
  review_analytics: ["stats"],
};

for (const file of readdirSync(join(folder, "webhooks"))) {
  test(`webhooks/${file}`, async (t) => {
    const { world, service, rows, send } = await start();
    t.after(() => service.stop());
    const text = textOf(`webhooks/${file}`);
    const { event, nonce, location_id, data } = JSON.parse(text);
    const answer = await send(text);
    await world.run(SECOND / 2);
    assert.equal(answer.status, 200);
    if (nonce) {
      assert.equal(answer.text, createHmac("sha256", SECRET).update(nonce).digest("hex"));
      assert.deepEqual(rows("SELECT * FROM events"), []);
      return;
    }

    const location = data.business_id?.toString() ?? location_id;
    const kinds = READS_BY_FAMILY[event.split(".")[0]];
    assert.deepEqual(rows("SELECT type, location_id, body, status FROM events"), [
      [event, location, text, kinds ? "dispatched" : "ignored"],
    ]);
    const keyOf = (kind: string): string =>
      kind === "review" ? (data.interaction.parent_id ?? data.interaction.id) : kind === "connections" ? "" : location;
    const expected = kinds ? ["location", ...kinds].map((kind) => [kind, keyOf(kind)]) : [];
    if (event.includes("google_verification")) expected.push(["location_list", ""]);
    assert.deepEqual(rows("SELECT kind, key FROM reads").sort(), expected.sort());
  });
}

test("every example of a read that is made", async (t) => {
  const asked = new Set<string>();
  const { world, service, sqlite, rows, send } = await start((read) => void asked.add(read));
  t.after(() => service.stop());
  const [{ node: listed }] = dataOf("allLocations").edges;
  const id = String(listed.databaseId);
  const [detailed] = dataOf("interactionDetails").interactions;
  const [{ node: rolledUp }] = dataOf("rollupInteractions").edges;
  const [{ node: atLocation }] = dataOf("interactions").edges;
  const reconcile = async (body: object): Promise<void> => {
    const headers = {
      authorization: `Bearer ${readFileSync(`${sqlite.name}.token`, "utf8").trim()}`,
      "content-type": "application/json",
    };
    await world.fetch(`${service.urls.admin}/v1/reconcile`, { method: "POST", headers, body: JSON.stringify(body) });
    await world.run(5 * MINUTE);
  };
  const review = (reviewId: string) =>
    rows(
      `SELECT location_id, site, author_name, rating, content, posted_at, responded FROM reviews WHERE id = '${reviewId}'`,
    );
  const asRow = (r: typeof detailed) => [
    [id, r.source, r.authorName, r.rating, r.content, new Date(r.date).toISOString(), Number(r.responded)],
  ];

  await send(
    JSON.stringify({ event: "interaction.review", location_id: id, data: { interaction: { id: detailed.id } } }),
  );
  await reconcile({});
  assert.deepEqual(rows("SELECT id, name, store_id, city, state, phone, archived FROM locations"), [
    [id, listed.name, listed.storeId, listed.city, listed.stateIso, listed.phone, 0],
  ]);
  assert.deepEqual(JSON.parse(String(rows("SELECT record FROM locations"))), {
    ...listed,
    ...dataOf("getLocationsByIds")[0],
  });
  assert.deepEqual(
    rows("SELECT location_id, site_id, site_name, sync_status, url FROM listings ORDER BY rowid"),
    dataOf("listingsForLocation").map((l: typeof listed) => [
      id,
      l.site.databaseId,
      l.site.name,
      l.syncStatus,
      l.listingUrl,
    ]),
  );
  assert.deepEqual(rows("SELECT sync_status FROM listing_problems ORDER BY 1").flat(), ["FAILED", "REQUIRING_ACTION"]);
  assert.deepEqual([review(detailed.id), review(rolledUp.id)], [asRow(detailed), asRow(rolledUp)]);
  assert.deepEqual(rows("SELECT id, review_id, content FROM review_responses"), [
    [detailed.responses[0].id, detailed.id, detailed.responses[0].content],
  ]);

  const posts = [...dataOf("postsByLocation").records, ...dataOf("rollupSocialPosts").records];
  assert.deepEqual(
    rows("SELECT id, status, record FROM posts ORDER BY rowid"),
    posts.map((post) => [post.id, post.status, JSON.stringify(post)]),
  );
  assert.deepEqual(
    rows("SELECT post_id, location_id FROM post_locations ORDER BY rowid"),
    posts.flatMap((post) => post.locationIds.map((location: number) => [post.id, String(location)])),
  );
  const [account] = dataOf("connectedAccountsInfo").records;
  assert.deepEqual(rows("SELECT id, status FROM connected_accounts"), [[account.connectedAccountId, account.status]]);
  const stat = (name: string): number =>
    dataOf("interactionsAnalyticsStats").stats.find((s: typeof listed) => s.name === name).value;
  assert.deepEqual(rows("SELECT location_id, total_reviews, overall_rating FROM review_stats"), [
    [id, stat("total-reviews"), stat("overall-rating")],
  ]);
  // The two views of the location do not overwrite each other, and the rollup's missing pages delete nothing.
  assert.deepEqual(rows("SELECT type FROM changes WHERE type NOT LIKE '%.created'"), []);
  assert.deepEqual(rows("SELECT error FROM sweeps WHERE name = 'reviews_full'"), [
    ["incomplete answer: the cursor repeats"],
  ]);

  await reconcile({ location: id });
  assert.deepEqual(review(atLocation.id), asRow(atLocation));
  assert.deepEqual([...asked].sort(), Object.keys(EXAMPLES).sort());
});

test("rest/error.429.json is waited out", async (t) => {
  const body = textOf("rest/error.429.json");
  let requests = 0;
  const { world, service, send } = await start(() => (requests++ ? undefined : new Response(body, { status: 429 })));
  t.after(() => service.stop());
  await send(textOf("webhooks/profile.created.json"));
  await world.run(JSON.parse(body).error.retry_after_seconds * SECOND);
  assert.equal(requests, 1);
  await world.run(3 * SECOND);
  assert.ok(requests > 1);
});
