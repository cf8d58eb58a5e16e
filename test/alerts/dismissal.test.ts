// A dismissal closes an alert for everyone, and holds until the trouble gets worse or is over.

import { describe, expect, it } from "vitest";
import { SITES } from "../../src/sandbox/provider/bakery.ts";
import { DAY, HOUR, MINUTE } from "../support/harness.ts";
import { saying, withListeners } from "../support/readers.ts";

const NAGGED = { ann: { remind_after: "1d", alerts: ["bad_reviews", "flagged_reviews", "failing_listings"] } };

async function withAlert(cause, readers = NAGGED, settings = {}) {
  const all = await withListeners(readers);
  const { h, heard } = all;
  await h.reload(settings);
  const record = cause(h);
  await heard();
  const id = h.value("SELECT min(id) FROM open_alerts");
  const act = (verb, which = id) => h.admin(`/v1/alerts/${which}/${verb}`, {});
  return { ...all, record, id, act, open: () => h.column("SELECT kind FROM open_alerts ORDER BY 1") };
}

const spam = (h) => h.account.addReview(h.location, { rating: 2, content: "Buy pills." });

describe("a dismissed review", () => {
  it("brings no reminder and no escalation, whatever is read later, until it is reopened", async () => {
    const readers = { ...NAGGED, boss: { alerts: ["bad_reviews"], only_after: "2d" } };
    const { h, heard, record, act, open } = await withAlert(spam, readers);
    expect([await act("dismiss"), await act("dismiss")]).toEqual([{ count: 1 }, { count: 0 }]);
    expect(h.column("SELECT dismissed_by FROM alerts")).toEqual(["admin"]);
    expect(await heard(() => h.account.editReview(record, { content: "Buy more pills." }), 3 * DAY)).toEqual({});
    expect([await heard(() => h.restart({ alerts: { stars: 3 } }), 2 * HOUR), open()]).toEqual([{}, []]);

    expect(await heard(() => act("reopen"))).toEqual({ ann: [saying("Reminder")], boss: [saying("Unanswered")] });
    expect([open(), h.column("SELECT dismissed_by FROM alerts")]).toEqual([["bad_reviews"], [null]]);
  });

  it("opens and is told again when it is lowered", async () => {
    const { h, heard, record, act, open } = await withAlert(spam);
    await act("dismiss");
    expect(await heard(() => h.account.editReview(record, { rating: 1 }))).toEqual({ ann: [saying("lowered")] });
    expect(open()).toEqual(["bad_reviews"]);
  });

  it("goes as one with its flag, by either id", async () => {
    const { id, act, open } = await withAlert(spam, NAGGED, { alerts: { words: ["pills"] } });
    expect([await act("dismiss"), open()]).toEqual([{ count: 2 }, []]);
    expect([await act("reopen", id + 1), open()]).toEqual([{ count: 2 }, ["bad_reviews", "flagged_reviews"]]);
  });

  it.each([{ rating: 1 }, { content: "Buy pills. A rat." }])("opens whole if either gets worse: %j", async (edit) => {
    const { h, heard, record, id, act, open } = await withAlert(spam, NAGGED, { alerts: { words: ["pills", "rat"] } });
    await act("dismiss");
    expect(await (await h.fetchAdmin("/?page=dismissed")).text()).toContain(`listingsd alerts --reopen ${id + 1}`);
    expect(await heard(() => h.account.editReview(record, edit))).toEqual({ ann: [saying("got worse")] });
    expect(open()).toEqual(["bad_reviews", "flagged_reviews"]);
  });

  it("is still told to a reader who was outside their hours, as dismissed", async () => {
    const { heard, act } = await withAlert(spam, { ann: { alerts: ["bad_reviews"], hours: "12:00-18:00" } });
    expect(await heard(() => act("dismiss"), 3 * HOUR)).toEqual({ ann: [saying("since been dismissed")] });
  });

  it("is in the weekly report of its own shop's reader, even if it was dismissed on its last day", async () => {
    const readers = { ann: { stream: "none", locations: ["KC-1"] }, bob: { stream: "none", locations: ["KC-2"] } };
    const { h, heard, act } = await withAlert(spam, readers);
    await heard(undefined, 29.5 * DAY);
    await heard(() => act("dismiss"), DAY);
    await h.reload({ report: [{ name: "weekly", to: ["ann", "bob"] }] });
    expect(await heard(() => h.admin("/v1/reports/weekly/send", {}), MINUTE)).toEqual({
      ann: [saying("1 dismissed, by the operator")],
      bob: [expect.not.stringContaining("dismissed")],
    });
  });

  it("cannot be reopened once it has an answer, and an unknown id is refused", async () => {
    const { h, heard, record, id, act } = await withAlert(spam);
    await act("dismiss");
    await heard(() => h.account.reply(record, "No, thank you."));
    const statusOf = async (path) => (await h.fetchAdmin(`/v1/alerts/${path}`, {})).status;
    const statuses = [await statusOf(`${id}/reopen`), await statusOf("99/dismiss"), await statusOf("x/dismiss")];
    expect(statuses).toEqual([409, 404, 400]);
  });
});

it("keeps a dismissed listing closed past its retention, and tells of it if it is mended and fails again", async () => {
  const { h, heard, found, openAt } = await withListeners({ ann: { ...NAGGED.ann, locations: ["KC-1"] } });
  const listing = h.account.listings.get(7001).get(SITES[1].id);
  const becomes = (syncStatus) => found(["listings"], () => Object.assign(listing, { syncStatus }));
  await becomes("FAILED");
  await h.admin(`/v1/alerts/${h.value("SELECT id FROM open_alerts")}/dismiss`, {});
  await heard(() => h.db.exec("UPDATE alerts SET closed_at = '2025-01-01T00:00:00.000Z'"), 2 * HOUR);
  expect([await becomes("CANNOT_SUBMIT"), openAt("failing_listings")]).toEqual([{}, []]);
  await becomes("SYNCED");
  await h.run(DAY + HOUR);
  expect(await becomes("FAILED")).toEqual({ ann: [saying("listing needs attention")] });
});
