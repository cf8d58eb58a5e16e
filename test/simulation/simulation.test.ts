import { expect, it } from "vitest";
import { simulate } from "./story.ts";

it.each([2, 3, 37])(
  "tells the right readers once, and ends with a true mirror, in the world of seed %i",
  async (seed) => {
    const { seen, failure } = await simulate(seed);
    expect(failure).toBe("");
    expect(seen.attempts.length).toBeGreaterThan(20);
  },
);
