import { expect, it } from "vitest";
import { Pacer } from "../src/pacer.ts";
import { MINUTE } from "../src/support/clock.ts";

// The service's fake time stands still during a slice, so these use a clock that a slice can move.
it.each([
  ["for half of a long slice", [40, 40], [20, 20]],
  ["once short slices add up", [3, 3, 3, 3, 3], [3, 3]],
  ["only briefly after a stall, so that a stop is not held up", [MINUTE], [250]],
])("rests %s", async (_, slices, expected) => {
  let now = 0;
  const rests = [];
  const after = (delayMs, callback) => {
    rests.push(delayMs);
    callback();
  };
  const pacer = new Pacer({ monotonic: () => now, after });
  await Promise.all(slices.map((heldMs) => pacer.run(() => (now += heldMs))));
  expect(rests).toEqual(expected);
});
