import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { readSettings } from "../../src/config/settings-file.ts";
import { difference } from "../../src/mirror/records/shape.ts";
import { SHAPES } from "../../src/mirror/resources/index.ts";
import { EDITS, makeEdit } from "../support/activity.ts";
import { backfilled, inboxOnly, MINUTE, SECOND } from "../support/harness.ts";

const TABLES = {
  locations: "location",
  listings: "listing",
  reviews: "review",
  review_responses: "review_response",
  posts: "post",
  connected_accounts: "connected_account",
  review_stats: "review_stats",
};
const idOf = (row) => row.id ?? row.location_id;

function rowsIn(h, table, where = "deleted_at IS NULL") {
  const rows = h.all(`SELECT * FROM ${table} WHERE ${where} ORDER BY rowid`);
  return rows.map(({ seen_ms, record, ...columns }) => ({ ...columns, record: JSON.parse(record) }));
}

async function* pagesOf(h, path) {
  let page = await h.admin(path);
  yield page;
  while (page.data.length > 0) {
    page = await h.admin(`${path}&after=${page.next}`);
    yield page;
  }
}

async function walk(h, path) {
  const rows = [];
  for await (const { data } of pagesOf(h, path)) rows.push(...data);
  return rows;
}

it("gives each table's documented columns, in pages and by id", async () => {
  const h = await backfilled();
  for (const edit of ["reply", "addPost", "connect"]) makeEdit(h.account, edit);
  await h.run(2 * MINUTE);
  for (const table of Object.keys(TABLES)) {
    const rows = rowsIn(h, table);
    expect(await walk(h, `/v1/${table}?limit=5`)).toEqual(rows);
    expect(await h.admin(`/v1/${table}/${encodeURIComponent(idOf(rows[0]))}`)).toEqual(rows[0]);
  }
});

it("narrows to a location, where a post that spans locations is at each of them", async () => {
  const h = await backfilled({ account: { locations: 3, reviews: 12 } });
  const shared = h.account.addPost(h.locations.slice(0, 2), "Two shops");
  await h.run(2 * MINUTE);
  const at = (table, index) => walk(h, `/v1/${table}?limit=2&location=${h.locations[index].databaseId}`);
  expect(await at("reviews", 1)).toEqual(rowsIn(h, "reviews", `location_id = '${h.locations[1].databaseId}'`));
  expect(await at("locations", 1)).toMatchObject([{ id: String(h.locations[1].databaseId) }]);
  const posts = await Promise.all([0, 1, 2].map((index) => at("posts", index)));
  expect(posts.map((rows) => rows.map(idOf).includes(shared.id))).toEqual([true, true, false]);
});

it("lists a shared post's changes at each of its locations, up to its deletion", async () => {
  const h = await backfilled({ account: { locations: 3, reviews: 3 } });
  const { changes_after } = await h.admin("/v1/posts");
  const shared = h.account.addPost(h.locations.slice(0, 2), "Two shops");
  await h.run(2 * MINUTE);
  h.account.deletePost(shared);
  await h.reconcile({ family: "posts" }, 5 * MINUTE);
  async function typesAt({ databaseId }) {
    const { data } = await h.admin(`/v1/changes?after=${changes_after}&location=${databaseId}`);
    return data.map(({ type }) => type);
  }
  const life = ["post.created", "post.deleted"];
  expect(await Promise.all(h.locations.map(typesAt))).toEqual([life, life, []]);
});

it("leaves out a deleted row, but gives it by id and goes on from it", async () => {
  const h = await backfilled();
  const { data, next } = await h.admin("/v1/reviews?limit=1");
  h.db.prepare("UPDATE reviews SET deleted_at = '2026-03-02', record = 'edited by hand' WHERE id = ?").run(data[0].id);
  expect((await h.admin("/v1/reviews")).data).toEqual(rowsIn(h, "reviews"));
  expect((await h.admin(`/v1/reviews?after=${next}`)).data).toEqual(rowsIn(h, "reviews"));
  expect(await h.admin(`/v1/reviews/${data[0].id}`)).toEqual({ ...data[0], deleted_at: "2026-03-02", record: {} });
});

it("ends a page early when its rows are large, and skips none", async () => {
  const h = await backfilled();
  h.db.exec("UPDATE reviews SET content = hex(zeroblob(400000)) WHERE rowid <= 4");
  expect((await h.admin("/v1/reviews")).data).toHaveLength(3);
  expect((await walk(h, "/v1/reviews?limit=100")).map(idOf)).toEqual(rowsIn(h, "reviews").map(idOf));
});

it("refuses a bad request with its cause", async () => {
  const [h, other] = [await inboxOnly(), await backfilled()];
  const empty = await h.admin("/v1/reviews");
  expect(await h.admin(`/v1/reviews?after=${empty.next}`)).toEqual({ data: [], next: empty.next, changes_after: 0 });
  for (const [path, status, hint] of [
    ["/v1/reviews?after=12", 400, "`next` of a page of /v1/reviews"],
    [`/v1/posts?after=${empty.next}`, 400, "`next` of a page of /v1/posts"],
    [`/v1/reviews?after=${(await other.admin("/v1/reviews")).next}`, 410, "start again"],
    ["/v1/reviews?limit=1001", 400, "limit"],
    ["/v1/reviews?location=KC-12", 404, "location's number"],
    ["/v1/connected_accounts?location=7001", 400, "location"],
    ["/v1/reviews/nothing", 404, "no review with that id"],
    ["/v1/changes?after=99", 410, "GET /v1/<table>"],
  ])
    expect(await h.admin(path), path).toMatchObject({ status, detail: expect.stringContaining(hint) });
});

it("lets a copy that is paged while the mirror changes catch up from changes_after", {
  timeout: 5 * MINUTE,
}, async () => {
  const edits = fc.array(fc.constantFrom(...Object.keys(EDITS)), { minLength: 30, maxLength: 30 });
  const property = fc.asyncProperty(fc.nat(), fc.integer({ min: 2, max: 5 }), edits, async (seed, limit, edits) => {
    const h = await backfilled({ seed });
    const waiting = [...edits];
    const copies = [];
    for (const [table, name] of Object.entries(TABLES)) {
      const copy = { table, name, records: new Map(), after: undefined };
      copies.push(copy);
      for await (const { data, changes_after } of pagesOf(h, `/v1/${table}?limit=${limit}`)) {
        copy.after ??= changes_after;
        for (const row of data) copy.records.set(idOf(row), row.record);
        for (const edit of waiting.splice(0, 1)) makeEdit(h.account, edit);
        if (table === "reviews" && waiting.length > 0) {
          // One review goes behind the cursor and one changes ahead of it, which paging by offset would get wrong.
          const known = h.locations.flatMap(({ databaseId }) => h.account.reviews.at(databaseId));
          const behind = known.find(({ id }) => copy.records.has(id));
          if (behind) h.account.reviews.remove(behind);
          makeEdit(h.account, "editReview");
          await h.reconcile({ family: "reviews" }, 2 * MINUTE);
        }
        await h.run(5 * SECOND);
      }
    }
    await h.reconcile({}, 3 * MINUTE);
    expect(h.news()).toContain("review.deleted sweep");

    for (const { table, name, records, after } of copies) {
      const { data } = await h.admin(`/v1/changes?type=${name}.*&limit=1000&after=${after}`);
      for (const { type, resource_id, record } of data) {
        if (type.endsWith(".deleted")) records.delete(resource_id);
        else records.set(resource_id, record);
      }
      const rows = rowsIn(h, table);
      const shape = SHAPES.find((each) => each.name === name);
      expect([...records.keys()].sort()).toEqual(rows.map(idOf).sort());
      expect(rows.flatMap((row) => difference(shape, records.get(idOf(row)), row.record) ?? [])).toEqual([]);
    }
    await h.stop();
  });
  await fc.assert(property, { seed: 20260302, numRuns: Number(process.env.PROPERTY_RUNS ?? 4), endOnFailure: true });
});

describe("admin.read_token", () => {
  const reader = { authorization: "Bearer only-reads" };

  it("is good for every GET and no POST", async () => {
    const h = await inboxOnly({ admin: { read_token: "only-reads" } });
    for (const [template, { post }] of Object.entries((await h.admin("/v1/openapi.json")).paths)) {
      const { status } = await h.fetchAdmin(template.replace(/\{\w+\}/, "1"), post && {}, reader);
      if (post) expect(status, template).toBe(403);
      else expect([401, 403], template).not.toContain(status);
    }
    expect((await h.fetchAdmin("/", undefined, { authorization: `Basic ${btoa("a:only-reads")}` })).status).toBe(200);
  });

  it("comes and goes with a reload, and lets nobody in when it is blank", async () => {
    const h = await inboxOnly();
    const statusFor = async (headers) => (await h.fetchAdmin("/v1/reviews", undefined, headers)).status;
    expect(await statusFor(reader)).toBe(401);
    await h.reload({ admin: { read_token: "only-reads" } });
    expect(await statusFor(reader)).toBe(200);
    await h.reload({ admin: { read_token: "" } });
    expect([await statusFor(reader), await statusFor({})]).toEqual([401, 401]);
  });

  it("can come from the environment", () => {
    expect(readSettings(undefined, { LISTINGSD_ADMIN_READ_TOKEN: "x" }).given).toEqual({ admin: { read_token: "x" } });
  });
});
