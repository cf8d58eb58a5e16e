import { expect, it } from "vitest";
import { readSettings } from "../../src/config/settings-file.ts";
import { problem, verdictOf } from "../../src/problems/problems.ts";
import { fileOf } from "../support/harness.ts";

const remedyFor = (path, environment, raised) =>
  verdictOf([raised], readSettings(path, environment)).problems[0].remedy;

it("a remedy says to restart where a reload would change nothing", () => {
  const file = fileOf("");
  expect(remedyFor(file, {}, problem("no_secret"))).toMatch(/run `listingsd reload`\.$/);
  expect(remedyFor(undefined, {}, problem("no_secret"))).toContain("restart with `--config FILE`");
  expect(remedyFor(file, { LISTINGSAPI_WEBHOOK_SECRET: "old" }, problem("wrong_secret", 3))).toContain(
    "comes from LISTINGSAPI_WEBHOOK_SECRET, so change that, and restart",
  );
  expect(
    remedyFor(undefined, { LISTINGSAPI_WEBHOOK_SECRET_FILE: fileOf("old") }, problem("wrong_secret", 3)),
  ).toContain("is in the file that LISTINGSAPI_WEBHOOK_SECRET_FILE names");
});
