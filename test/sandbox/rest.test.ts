import { expect, it } from "vitest";
import { HOUR } from "../../src/lib/clock.ts";
import { encodeId } from "../../src/provider/ids.ts";
import { FakeWorld } from "../support/fake-world.ts";
import { type Quirks, QuirkySimulator } from "../support/simulator.ts";

const ROLLUP = "/rollup_interactions";

function simulated(quirks: Partial<Quirks> = {}, ordinal = 1) {
  const world = new FakeWorld(Date.parse("2026-03-02T10:00:00Z"));
  const limits = { minute: 1000, hour: 1000, day: 1000 };
  const { account, rest, key } = new QuirkySimulator(world, { seed: 1, limits, quirks, account: ordinal });
  const location = account.populate({ locations: 2, reviews: 250 })[0] ?? expect.unreachable();
  async function get(path: string, query: Record<string, string> = {}) {
    const answer = await rest.request(`${path}?${new URLSearchParams(query)}`, {
      headers: { authorization: `API ${key}` },
    });
    const { data, errors } = JSON.parse(await answer.text());
    return { status: answer.status, errors, ...(Object.values(data ?? {})[0] as object) } as ReturnType<JSON["parse"]>;
  }
  return { world, account, location, get };
}

it.each([
  [ROLLUP, "either"],
  [ROLLUP, "ignored"],
  ["/locations/7001/reviews", "either"],
] as const)("pages and counts the matches of %s with sortOrder %s", async (path, sortOrder) => {
  const { account, get } = simulated({ sortOrder });
  const wanted = (path === ROLLUP ? [...account.reviews.byId.values()] : account.reviews.at(7001)).filter(
    ({ rating, date }) => rating <= 2 && date >= "2024" && date < "2025-07",
  );
  const query = { ratingFilters: "[1,2]", startDate: "2024-01-01", endDate: "2025-06-30", first: "7", after: "" };
  const seen: string[] = [];
  for (let more = true; more; ) {
    const { edges, pageInfo, totalCount } = await get(path, query);
    expect(totalCount).toBe(wanted.length);
    for (const { node } of edges) seen.push(node.id);
    query.after = edges.at(-1).cursor;
    more = pageInfo.hasNextPage;
  }
  expect(seen.sort()).toEqual(wanted.map(({ id }) => id).sort());
});

it.each([
  [0, true, "2026-03-01", 1],
  [0, false, "2026-03-01", 0],
  [5, true, "2026-03-01", 0],
  [-5, false, "2026-03-02", 1],
])("ends a range at UTC offset %i, inclusive %s, on %s", async (offsetHours, endInclusive, endDate, total) => {
  const { account, location, get } = simulated({ dateFilter: { offsetHours, endInclusive } });
  account.addReview(location, { postedAt: Date.parse("2026-03-01T22:00:00Z") });
  expect((await get(ROLLUP, { startDate: "2026-02-27", endDate })).totalCount).toBe(total);
});

it("keeps new records out of the lists and totals for a while, but not out of reads by id", async () => {
  const { world, account, location, get } = simulated({ listLagMs: HOUR });
  const [review, added] = [account.addReview(location), account.addLocation()];
  expect(await get(ROLLUP)).toMatchObject({ totalCount: 250 });
  expect((await get(ROLLUP)).edges[0].node.id).not.toBe(review.id);
  expect((await get("/locations")).pageInfo.total).toBe(2);
  expect((await get("/reviewDetails", { interactionIds: `["${review.id}"]` })).interactions).toHaveLength(1);
  expect((await get("/locations-by-ids", { ids: `["${encodeId("Location", 7003)}"]` }))[0].id).toBe(added.id);
  world.step(HOUR);
  expect(await get(ROLLUP, { first: "1" })).toMatchObject({ totalCount: 251, edges: [{ node: { id: review.id } }] });
  expect((await get("/locations")).pageInfo.total).toBe(3);
});

it("refuses a wording with HTTP 200, and one location with 401", async () => {
  const { get } = simulated({ refusal: "200", sortOrder: "array", refusedLocation: 7001 });
  expect(await get(ROLLUP, { sortOrder: "NEWEST_FIRST" })).toEqual({ status: 200, errors: [expect.anything()] });
  expect(await get("/locations/7001/posts")).toMatchObject({
    status: 401,
    errors: [{ message: expect.stringMatching(/^SY90001/) }],
  });
  expect((await get("/locations/7002/posts")).status).toBe(200);
});

it("gives a second account ids of its own", () => {
  const [first = [], second = []] = [1, 2].map((ordinal) => {
    const { account, location } = simulated({}, ordinal);
    const connectedTo = [...account.connections.values()].map(({ accountId }) => accountId);
    return [location.accountId, ...connectedTo, ...account.locations.keys(), ...account.reviews.byId.keys()];
  });
  expect(first.filter((id) => second.includes(id))).toEqual([]);
});
