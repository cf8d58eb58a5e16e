import { expect, it } from "vitest";
import { ASSUMPTIONS } from "../../src/cli/check/probe/assumptions.ts";
import { type ProbeReport, probe } from "../../src/cli/check/probe/probe.ts";
import { HOUR, MINUTE, SECOND } from "../../src/lib/clock.ts";
import { type Limits, PLANS } from "../../src/provider/client.ts";
import { FakeWorld } from "../support/fake-world.ts";
import { serve } from "../support/harness.ts";
import { type Quirks, QuirkySimulator } from "../support/simulator.ts";

interface Scene {
  quirks?: Partial<Quirks>;
  size?: { locations: number; reviews: number };
  /** The provider's. The settings always say Launch. */
  limits?: Limits;
  prepare?: (simulator: QuirkySimulator) => void;
  /** Answers in the simulator's place. */
  intercept?: (url: URL, count: number) => Response | undefined;
}

async function probed({ quirks, size = { locations: 101, reviews: 250 }, limits = PLANS.launch, ...scene }: Scene) {
  const world = new FakeWorld(Date.parse("2026-03-02T10:01:00Z"));
  const simulator = new QuirkySimulator(world, { seed: 1, limits, quirks });
  const { account, key } = simulator;
  // The newest location is the one that is tried, so it gets a full page of reviews. Two are close to midnight.
  const location = account.populate(size).at(-1);
  for (let index = 0; location && size.reviews > 0 && index < 100; index++) {
    const postedAt = Date.parse("2026-02-28T23:30:00Z") - index * 49 * HOUR;
    account.quietly(() => account.addReview(location, { postedAt }));
  }
  scene.prepare?.(simulator);
  const requests: { method: string; at: number }[] = [];
  const { url } = await serve((request: Request) => {
    requests.push({ method: request.method, at: world.clock.monotonic() });
    return scene.intercept?.(new URL(request.url), requests.length) ?? simulator.rest.fetch(request);
  });
  let isDone = false;
  const running = probe(world, { url, key, limits: PLANS.launch, share: 0.8 }).finally(() => (isDone = true));
  await world.run(2 * HOUR, () => isDone);
  const report = await running;

  expect(report.assumptions.map(({ name }) => name).sort()).toEqual(Object.keys(ASSUMPTIONS).sort());
  expect(requests.map(({ method }) => method)).toEqual(Array(report.requests).fill("GET"));
  expect(report.requests).toBeLessThanOrEqual(30);
  const personal =
    /simulated-|kettle|crumb|\b7\d{3}\b|4100|[\da-f]{8}-|TG9j|\.example|Riser|coffee|not valid|\d{4}-\d\d/i;
  expect(JSON.stringify(report).replaceAll("7200", "")).not.toMatch(personal);
  return { ...report, gaps: requests.slice(1).map(({ at }, index) => at - (requests[index]?.at ?? 0)) };
}

function named({ assumptions }: ProbeReport, wanted: string): string[] {
  return assumptions.filter(({ result }) => result === wanted).map(({ name }) => name);
}

const tooMany = (seconds: number) =>
  Response.json({ error: { code: "RATE_LIMITED" } }, { status: 429, headers: { "retry-after": String(seconds) } });

it("confirms the usual provider, within what a running service leaves of the plan", async () => {
  const report = await probed({});
  expect(named(report, "differs")).toEqual([]);
  expect(named(report, "could not tell")).toEqual(["archived_unlisted"]);
  expect(report).toMatchObject({ requests: 20, stopped: null });
  expect(new Set(report.gaps)).toEqual(new Set([30 * SECOND]));
});

const PAGES = ["location_page", "review_page", "location_review_page"];

it.each<[Partial<Quirks>, string[]]>([
  [{ idsParameter: "locationIds" }, ["ids_parameter"]],
  [{ sortOrder: "bare" }, []],
  [{ sortOrder: "array" }, ["sort_wording"]],
  [{ sortOrder: "ignored" }, ["newest_first", "last_responded"]],
  [{ refusal: "200" }, ["refusal"]],
  [{ maxPageSize: 30 }, PAGES],
  [{ missingId: "null" }, ["unknown_id"]],
  [{ missingId: "error" }, ["unknown_id"]],
  [{ rateHeaders: false }, ["rate_headers"]],
  [{ ignoredFilters: ["ratingFilters"] }, ["rating_filter"]],
  [{ ignoredFilters: ["dates"] }, ["end_date", "start_date"]],
  [{ dateFilter: { offsetHours: 0, endInclusive: false } }, ["utc_days"]],
  [{ dateFilter: { offsetHours: -8, endInclusive: true } }, ["utc_days"]],
  [{ dateFilter: { offsetHours: 13, endInclusive: true } }, ["utc_days"]],
  [{ totalCount: "absent" }, ["total_count"]],
  [{ totalCount: "inflated" }, ["total_count"]],
  [{ totalCount: "erratic" }, ["total_count"]],
  [{ nestsReplies: true }, ["unnested_replies"]],
  [{ restlessField: "authorAvatar" }, ["steady_fields"]],
  [{ refusedLocation: 7101 }, ["location_reads"]],
  [{ listLagMs: HOUR, postLagMs: HOUR }, []],
  [
    { maxPageSize: 20, oversizedPage: "refused", sortOrder: "array", idsParameter: "locationIds", refusal: "200" },
    [...PAGES, "account_page", "bulk_post_page", "sort_wording", "ids_parameter", "refusal"],
  ],
])("with %j, finds just these differences: %j", async (quirks, expected) => {
  const report = await probed({ quirks });
  expect(named(report, "differs").sort()).toEqual(expected.toSorted());
  expect(report.stopped).toBeNull();
});

it.each([true, false])("notices whether archived locations are listed: %s", async (listsArchived) => {
  const prepare = ({ account }: QuirkySimulator) =>
    Object.assign(account.locations.get(7101) ?? {}, { archived: true });
  const report = await probed({ quirks: { listsArchived }, prepare });
  expect(named(report, "differs")).toEqual(listsArchived ? ["archived_unlisted"] : []);
});

it("counts one day's reviews when the newest come too fast to count from a start date", async () => {
  const prepare = ({ account }: QuirkySimulator) =>
    account.quietly(() => {
      for (const location of [...account.locations.values()].slice(0, 30)) account.addReview(location, { rating: 1 });
    });
  const report = await probed({ size: { locations: 30, reviews: 900 }, prepare });
  expect(named(report, "confirmed")).toContain("total_count");
});

it("confirms nothing about records on an empty account", async () => {
  const report = await probed({ size: { locations: 0, reviews: 0 } });
  expect(named(report, "differs")).toEqual([]);
  expect(named(report, "confirmed")).toEqual(["rate_headers", "plan", "refusal", "sort_wording", "account_page"]);
});

it("goes on when the key may read only locations and listings, and repeats no message", async () => {
  const denied = { errors: [{ message: "SY90003: Kettle & Crumb may not read this" }] };
  const report = await probed({
    intercept: ({ pathname }) =>
      /locations(-by-ids)?$|premium/.test(pathname) ? undefined : Response.json(denied, { status: 403 }),
  });
  expect(named(report, "differs")).toEqual([]);
  expect(named(report, "confirmed")).toContain("listing_sites");
  expect(report.assumptions).toContainEqual(expect.objectContaining({ seen: expect.stringContaining("403 SY90003") }));
});

it("waits out a 429, and then repeats the request", async () => {
  const report = await probed({ intercept: (_, count) => (count === 2 ? tooMany(90) : undefined) });
  expect(report.gaps[1]).toBe(90 * SECOND);
  expect(report.requests).toBe(21);
  expect(named(report, "could not tell")).toEqual(["archived_unlisted"]);
});

it("waits when the headers say that the minute is used up", async () => {
  const report = await probed({ limits: { ...PLANS.launch, minute: 1 } });
  expect(new Set(report.gaps)).toEqual(new Set([MINUTE]));
  expect(named(report, "differs")).toEqual(["plan"]);
});

it.each([
  [1, 30, "all 30 requests are spent"],
  [3600, 1, "try again in 1 hour"],
])("stops when every answer is a 429 for %i seconds", async (seconds, requests, reason) => {
  const report = await probed({ intercept: () => tooMany(seconds) });
  expect(report).toMatchObject({ requests, stopped: expect.stringContaining(reason) });
  expect(named(report, "could not tell")).toHaveLength(report.assumptions.length);
});
