import fc from "fast-check";
import { expect, it, vi } from "vitest";
import { differences, isFrozen, mirrored, truthOf } from "../../src/sandbox/audit.ts";
import { EDITS, makeEdit } from "../support/activity.ts";
import { backfilled, busiest, HOUR, MINUTE, NO_SWEEPS, SECOND } from "../support/harness.ts";

const LIMITS = { minute: 20, hour: 300, day: 3000 };
const SEEDED = { seed: 20260302, numRuns: Number(process.env.PROPERTY_RUNS ?? 12), endOnFailure: true };

// All time here is fake, so a busy machine may make a run slow but must not fail it.
vi.setConfig({ testTimeout: SEEDED.numRuns * MINUTE });

/** Longer than any webhook is delayed, and shorter than a request may take. */
const HOLD_MS = 15 * SECOND;
const REFUSED = 7002;
const QUIET_MS = 2 * HOUR;
/** The daily sweeps are made two-hourly, so that the quiet hours show every sweep. */
const SWEEPS = { reviews_full: "20 */2 * * *", stats: "50 */2 * * *" };
const RUNS_WHEN_QUIET = {
  locations: 8,
  connections: 8,
  reviews: 8,
  review_counts: 4,
  listings: 2,
  posts: 2,
  reviews_full: 1,
  stats: 1,
};

const wait = fc.record({ wait: fc.constantFrom(200, 2 * SECOND, 20 * SECOND, 70 * SECOND, 16 * MINUTE) });
const edit = (names) => fc.record({ edit: fc.constantFrom(...names) });
const editMidRead = (names) => fc.record({ editMidRead: fc.constantFrom(...names) });
const restart = fc.record({ restart: fc.constantFrom("restart", "crash") });
const fault = fc.record({
  fault: fc.constantFrom("429", "500", "503", "html", "slow", "omission"),
  times: fc.integer({ min: 1, max: 3 }),
});
const often = (arbitrary, weight) => ({ arbitrary, weight });
const stepsOf = (...kinds) => fc.array(fc.oneof(...kinds), { minLength: 40, maxLength: 60 });

const quirks = fc.record({
  maxPageSize: fc.constantFrom(5, 100),
  listsArchived: fc.boolean(),
  missingId: fc.constantFrom("omitted", "null", "error"),
  rateHeaders: fc.boolean(),
  postLagMs: fc.constantFrom(0, 30 * SECOND),
  sortOrder: fc.constantFrom("either", "ignored"),
  listLagMs: fc.constantFrom(0, 45 * SECOND),
  restlessField: fc.constantFrom(null, "signedLink"),
  refusedLocation: fc.constantFrom(null, REFUSED),
  ignoredFilters: fc.subarray(["ratingFilters", "dates"]),
});

const wrongIn = (h, copy = mirrored(h.db)) => differences(h.account, copy, h.simulator.quirks);

/** Plays the steps. Returns each record that was marked deleted while it was live at the provider. */
async function play(h, steps) {
  const faults = [];
  const omitted = new Set();
  let whileHeld = null;
  h.intercept = async ({ url, request, next }) => {
    if (whileHeld) {
      const answer = await next();
      whileHeld();
      whileHeld = null;
      await h.world.delay(request, HOLD_MS);
      return answer;
    }
    const fault = faults.shift();
    if (fault === "429") return new Response(null, { status: 429, headers: { "retry-after": "20" } });
    if (fault === "500" || fault === "503") return new Response(null, { status: Number(fault) });
    if (fault === "html") return new Response("<html>");
    if (!fault) return null;
    const body = await (await next()).json();
    if (fault === "slow") await h.world.delay(request, 3 * SECOND);
    // Once for each list, as a lagging replica might: a single miss must never delete.
    const list = Object.values(body.data ?? {})[0];
    if (fault === "omission" && !omitted.has(url.pathname) && !/by-ids|Details/.test(url.pathname)) {
      omitted.add(url.pathname);
      for (const items of [list, list?.edges, list?.records]) items?.shift?.();
    }
    return body.data || body.errors ? Response.json(body) : new Response(null, { status: 500 });
  };

  const wronglyDeleted = [];
  let checked = 0;
  /** When each record was last made anew, since an answer takes a moment to be stored. */
  const editedAt = new Map();
  const watch = () => {
    const sql = "SELECT id, type, resource_id FROM changes WHERE id > ? AND type LIKE '%.deleted'";
    for (const { id, type, resource_id } of h.all(sql, checked)) {
      checked = id;
      const key = `${type.split(".")[0]} ${resource_id}`;
      const live = truthOf(h.account).get(key);
      const isJustBack = h.world.clock.now() - editedAt.get(resource_id) <= HOLD_MS;
      if (live && !isJustBack && !isFrozen(h.account, key, live, h.simulator.quirks)) wronglyDeleted.push(key);
    }
    return false;
  };

  /** The second edit comes when the answer about the first is made but has not arrived. */
  const editTwice = async (name) => {
    const location = h.account.random.pick([...h.account.locations.values()].filter(({ archived }) => !archived));
    if (!location) return;
    const edit = () => editedAt.set(EDITS[name](h.account, location), h.world.clock.now());
    edit();
    whileHeld = edit;
    await h.run(MINUTE, () => watch() || whileHeld === null);
    whileHeld = null;
    await h.run(HOLD_MS, watch);
  };

  for (const step of steps) {
    if (step.editMidRead) await editTwice(step.editMidRead);
    if (step.edit) editedAt.set(makeEdit(h.account, step.edit), h.world.clock.now());
    if (step.fault) faults.push(...Array(step.times).fill(step.fault));
    if (step.wait) await h.run(step.wait, watch);
    if (step.reconcile) await h.admin("/v1/reconcile", {});
    if (step.restart) await h.run(step.settle ?? 0, watch).then(() => h[step.restart]());
  }
  faults.length = 0;
  const drain = async () => {
    await h.run(MINUTE, watch);
    // The refused location's reads end up parked, and their sweeps stay open.
    const refused = String(h.simulator.quirks.refusedLocation);
    const waiting = () =>
      h.count("reads WHERE NOT (key = ? AND state = 'parked')", refused) +
      h.count("absences WHERE state <> 'suspected'") +
      h.count(
        "sweeps WHERE phase <> 'idle' AND name NOT IN (SELECT ifnull(sweep, '') FROM reads WHERE key = ?)",
        refused,
      );
    await h.run(3 * HOUR, () => watch() || waiting() === 0);
    expect(waiting()).toBe(0);
  };
  await drain();
  return { wronglyDeleted, drain };
}

/** Lets the quiet hours pass. Returns when each sweep started in them, and how many requests they took. */
async function rest(h) {
  const lastStarts = () => h.all("SELECT name, started_ms FROM sweeps");
  const known = new Map(lastStarts().map(({ name, started_ms }) => [name, started_ms]));
  const starts = Object.fromEntries([...known.keys()].map((name) => [name, []]));
  const before = h.requests.length;
  await h.run(QUIET_MS, () => {
    for (const { name, started_ms } of lastStarts()) {
      if (started_ms !== known.get(name)) starts[name].push(started_ms);
      known.set(name, started_ms);
    }
    return false;
  });
  return { starts, requests: h.requests.length - before };
}

/** The cost of the quiet hours if every walk reads its whole list, as one must when reviews come in no order. */
function mostRequests({ account, simulator }) {
  const pages = (records) => Math.max(1, Math.ceil(records.size / simulator.quirks.maxPageSize));
  const [locations, reviews] = [account.locations.size, pages(account.reviews.byId)];
  const each = {
    locations: pages(account.locations) + 1,
    connections: pages(account.connections),
    reviews: 2 * reviews,
    review_counts: 2,
    listings: locations,
    posts: 2 * locations * pages(account.posts),
    reviews_full: reviews + 1,
    stats: locations,
  };
  return Object.entries(RUNS_WHEN_QUIET).reduce((sum, [name, runs]) => sum + runs * each[name], 0);
}

/** What a consumer has who follows `changes` from the start. */
function replayed(h) {
  const copy = new Map();
  for (const { type, resource_id, location_id, record } of h.all("SELECT * FROM changes ORDER BY id")) {
    const [resource, verb] = type.split(".");
    const key = `${resource} ${resource_id}`;
    expect(copy.has(key), `${type} ${resource_id}`).toBe(verb !== "created");
    if (verb === "deleted") copy.delete(key);
    else copy.set(key, { ...JSON.parse(record), ...(resource === "review" && { locationId: Number(location_id) }) });
  }
  return copy;
}

it("converges on the provider through lost, repeated and reordered webhooks, odd answers, faults and restarts", async () => {
  const reconcile = fc.constant({ reconcile: true });
  const steps = stepsOf(
    often(edit(Object.keys(EDITS)), 10),
    often(editMidRead(Object.keys(EDITS)), 1),
    often(wait, 5),
    often(fault, 2),
    often(restart, 1),
    often(reconcile, 1),
  );
  const property = fc.asyncProperty(fc.nat(), quirks, steps, async (seed, quirks, steps) => {
    const h = await backfilled({ seed, quirks, limits: LIMITS, settings: { sweeps: SWEEPS } });
    h.webhooks.mischief = { drop: 0.3, repeat: 0.2, maxDelayMs: 10 * SECOND };
    const { wronglyDeleted, drain } = await play(h, steps);
    await h.admin("/v1/reconcile", {});
    await drain();

    expect(wrongIn(h)).toEqual([]);
    expect(wronglyDeleted).toEqual([]);
    const copy = replayed(h);
    expect([...copy.keys()].sort()).toEqual([...mirrored(h.db).keys()].sort());
    expect(wrongIn(h, copy)).toEqual([]);

    const { starts, requests } = await rest(h);
    for (const [name, runs] of Object.entries(RUNS_WHEN_QUIET)) {
      const gaps = starts[name].slice(1).map((at, index) => at - starts[name][index]);
      expect(starts[name], name).toHaveLength(runs);
      expect(Math.max(0, ...gaps), name).toBeLessThanOrEqual(QUIET_MS / runs + MINUTE);
    }
    expect(requests).toBeLessThanOrEqual(mostRequests(h));
    expect(busiest(h.requests, MINUTE)).toBeLessThanOrEqual(0.8 * LIMITS.minute);
    expect(busiest(h.requests, HOUR)).toBeLessThanOrEqual(0.8 * LIMITS.hour);
    expect(h.logs.filter(({ level }) => level === "error")).toEqual([]);
    await h.stop();
  });
  await fc.assert(property, SEEDED);
});

// A sweep would hide a broken second look, so here there are none, and every edit is one that sends an event.
it("converges on webhooks alone when none is lost", async () => {
  const announced = [
    "newReview",
    "editReview",
    "reply",
    "editLocation",
    "editLocation",
    "submitListing",
    "addPost",
    "deletePost",
    "connect",
  ];
  const outage = fault.filter(({ fault }) => fault !== "omission");
  const restartWhenQuiet = restart.map((step) => ({ ...step, settle: 11 * SECOND }));
  const steps = stepsOf(
    often(edit(announced), 8),
    often(editMidRead(announced), 3),
    often(wait, 6),
    often(outage, 1),
    often(restartWhenQuiet, 1),
  );
  const property = fc.asyncProperty(fc.nat(), quirks, steps, async (seed, quirks, steps) => {
    const h = await backfilled({
      seed,
      quirks,
      limits: LIMITS,
      settings: { sweeps: NO_SWEEPS, receiver: { duplicate_window: "0s" } },
    });
    h.webhooks.mischief = { drop: 0, repeat: 0.2, maxDelayMs: 10 * SECOND };
    await play(h, steps);
    expect(wrongIn(h).filter((line) => !line.startsWith("review_stats"))).toEqual([]);
    await h.stop();
  });
  await fc.assert(property, SEEDED);
});
