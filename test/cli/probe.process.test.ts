import { expect, it } from "vitest";
import { site } from "../support/process.ts";

it("check --provider announces its cost, then gives a verdict on each assumption", async () => {
  const here = await site({}, { locations: 2, reviews: 150 });
  here.simulator.quirks.idsParameter = "locationIds";
  const { code, stdout, stderr } = await here.run("check", "--provider");
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  expect(stdout).toMatch(/^This will spend at most 30 read-only requests/);
  expect(stdout).toMatch(/^confirmed +The rollup comes 100 to a page$/m);
  expect(stdout).toMatch(/^differs +Locations by id takes `ids`: it takes `locationIds`\n +What listingsd does: /m);
  expect(stdout).toMatch(/^could not tell +Locations come 100 to a page: /m);
  expect(stdout).toMatch(/^Spent \d+ requests \(confirmed: \d+, differs: 1, /m);
  expect(stdout).not.toContain(here.folder);

  here.configure({ provider: { key: "revoked" } });
  const refused = await here.run("check", "--provider", "--json");
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("at most 30") });
  expect(JSON.parse(refused.stdout)).toMatchObject({ ok: false, requests: 1, stopped: expect.stringContaining("401") });
});
