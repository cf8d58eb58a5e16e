import { expect, it } from "vitest";
import { csvOf } from "../../src/lib/csv.ts";

it("leaves a signed number alone, and disarms a formula that begins like one", () => {
  expect(csvOf(["a"], [["-0.30"], ["+12%"], [-1], ["-1+A1"], ["=1"]])).toBe("\ufeffa\n-0.30\n+12%\n-1\n'-1+A1\n'=1\n");
});
