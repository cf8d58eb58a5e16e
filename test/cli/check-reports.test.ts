import { describe, expect, it } from "vitest";
import { checkSchedule } from "../../src/cli/check/reports.ts";

const NOW = Date.parse("2026-03-05T10:00:00Z");
const check = (schedule, timezone = undefined) =>
  checkSchedule({ name: "r", title: "r", query: "SELECT 1", to: [], schedule, timezone }, "Europe/London", NOW);
const runsOn = (runs) => ({ level: "ok", text: `report "r" runs next on ${runs}` });

describe("a report's schedule in `check`", () => {
  it("says that two day fields mean either day, and offers a pattern for the first Monday", () => {
    const [runs, advice] = check("0 8 1-7 * 1");
    expect(runs).toEqual(runsOn("Fri 6 Mar 2026 08:00, Sat 7 Mar 2026 08:00, Mon 9 Mar 2026 08:00 (Europe/London)"));
    expect(advice).toEqual({ level: "note", text: expect.stringContaining("every day that matches either one") });

    const [, offered] = /as in "(.*MON#1)"/.exec(advice.text);
    expect(check(offered)).toEqual([
      runsOn("Mon 6 Apr 2026 08:00, Mon 4 May 2026 08:00, Mon 1 Jun 2026 08:00 (Europe/London)"),
    ]);
  });

  it("counts and shows the runs in the report's own time zone", () => {
    expect(check("0 8 * * *", "America/New_York")).toEqual([
      runsOn("Thu 5 Mar 2026 08:00, Fri 6 Mar 2026 08:00, Sat 7 Mar 2026 08:00 (America/New_York)"),
    ]);
  });

  it.each([
    ["0 0 8 1-7 * MON", ["ok", "note"]],
    ["0 8 1-7 * +1", ["ok"]],
    ["0 8 ? * MON", ["ok"]],
    ["0 8 1 * *", ["ok"]],
    ["@weekly", ["ok"]],
    ["off", []],
  ])("gives %s the findings %j", (schedule, levels) => {
    expect(check(schedule).map(({ level }) => level)).toEqual(levels);
  });
});
