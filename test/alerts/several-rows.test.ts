// One person may have several rows in the sheet.

import { expect, it } from "vitest";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { DAY, HOUR } from "../support/harness.ts";
import { withPeople } from "../support/people.ts";
import { saying } from "../support/readers.ts";

const sheetOf = (...rows) => [
  "email,locations,alerts,only_after,remind_after",
  ...rows.map((row) => `ann@example.com,${row}`),
];

it("gives each kind the wait and the reminder of its own row", async () => {
  const { h, mailed } = await withPeople(sheetOf("all,failing_listings,,1d", "all,bad_reviews,3d,"));
  h.account.addReview(h.location, { rating: 1 });
  h.account.submit(h.location, SITES[1], "No website.");
  expect(await mailed(undefined, DAY - HOUR)).toEqual([saying("Bing")]);
  expect(await mailed(undefined, 2 * DAY)).toEqual([saying("Re: ", "Bing")]);
  expect(await mailed(undefined, 2 * HOUR)).toEqual([saying("1-star review")]);
  expect(await mailed(undefined, 3 * DAY)).toEqual([]);
});

it("tells once, by the soonest of the rows that take an alert, whose reminder applies too", async () => {
  const { h, mailed } = await withPeople(sheetOf("all,bad_reviews,3d,", "KC-2,bad_reviews,,1d"));
  for (const shop of h.locations) h.account.addReview(shop, { rating: 1 });
  expect(await mailed()).toEqual([saying("Mill Pond")]);
  expect(await mailed(undefined, 2 * DAY)).toEqual([saying("Re: ", "Mill Pond")]);
  expect(await mailed(undefined, 5 * DAY)).toEqual([saying("Harbor Street")]);
});

it("does not give one row's kinds to another row's shops", async () => {
  const { h, mailed } = await withPeople(sheetOf("KC-1,bad_reviews,,", "KC-2,failing_listings,,"));
  expect(await mailed(() => h.locations.map((shop) => h.account.addReview(shop, { rating: 1 })))).toEqual([
    saying("1-star review", "Harbor Street"),
  ]);
  expect(await mailed(() => h.locations.map((shop) => h.account.submit(shop, SITES[1], "No website.")))).toEqual([
    saying("Bing", "Mill Pond"),
  ]);
});

it("tells what was waiting as soon as a new row asks for it sooner", async () => {
  const { h, mailed, writeSheet } = await withPeople(sheetOf("all,bad_reviews,3d,"));
  expect(await mailed(() => h.account.addReview(h.location, { rating: 1 }))).toEqual([]);
  writeSheet(sheetOf("all,bad_reviews,3d,", "KC-1,bad_reviews,,"));
  expect(await mailed(() => h.reload())).toEqual([saying("1-star review", "Harbor Street")]);
  expect(await mailed(undefined, 4 * DAY)).toEqual([]);
});

it.each([
  ["hours", "08:00-18:00", "09:00-17:00"],
  ["timezone", "Europe/Paris", "America/Chicago"],
])("refuses rows that differ in %s", async (column, one, other) => {
  const { h, writeSheet } = await withPeople(sheetOf("all,bad_reviews,,"));
  writeSheet([`email,locations,${column}`, `ann@example.com,KC-1,${one}`, `ann@example.com,KC-2,${other}`]);
  expect(JSON.stringify(await h.reload())).toEqual(saying("row 3", "row 2", column));
});
