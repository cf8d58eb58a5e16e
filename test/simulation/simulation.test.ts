import { expect, it } from "vitest";
import { RULE_NAMES, rulesReachedIn } from "./reach.ts";
import { simulate } from "./story.ts";

const SEEDS = [1, 6, 13];

const runs = new Map();

function simulated(seed) {
  if (!runs.has(seed)) runs.set(seed, simulate(seed));
  return runs.get(seed);
}

it.each(SEEDS)("tells the right readers the truth once, and ends with a true mirror, in seed %i", async (seed) => {
  expect((await simulated(seed)).failure).toBe("");
});

it("reaches every kind of alert and every rule with those seeds", async () => {
  const reached = [];
  for (const seed of SEEDS) reached.push(...rulesReachedIn((await simulated(seed)).seen));
  expect(RULE_NAMES.filter((name) => !reached.includes(name))).toEqual([]);
});
