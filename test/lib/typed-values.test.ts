import { expect, it } from "vitest";
import { recipients } from "../../src/delivery/channels/email/settings.ts";
import { mailboxesIn } from "../../src/lib/addresses.ts";
import { parseHours } from "../../src/lib/hours.ts";
import { isWithin } from "../../src/lib/local-time.ts";
import { parseZone } from "../../src/lib/zones.ts";
import { timeComparisonIn } from "../../src/reports/time-comparison.ts";

it.each([
  ["8:00 – 20:00", "0123456 8-20"],
  ["fri-Mon 22:00-06:00", "5601 22-6"],
  ["Monday, Wed 9am to 5:30 PM", "13 9-17.5"],
  ["Mon-Fri 08:00-18:00, Sat 09:00-13:00", "12345 8-18, 6 9-13"],
  ["Weekdays: 9 a.m. - 5 p.m.; weekends 10am-noon", "12345 9-17, 60 10-12"],
  ["Mo-Sa 9-12, 13-17", "123456 9-12, 123456 13-17"],
  ["9am-5pm Tues & Thurs", "24 9-17"],
  ["Daily 0900-1730, Sundays closed", "123456 9-17.5"],
  ["9h-17h30", "0123456 9-17.5"],
  ["9-5pm", "0123456 9-17"],
  ["10am-2am", "0123456 10-2"],
  ["08:00-00:00", "0123456 8-0"],
  ["24/7", "0123456 0-24"],
])("reads the hours %j", (typed, meant) => {
  const spans = parseHours(typed).map(({ days, from, to }) => `${days.join("")} ${from / 60}-${to / 60}`);
  expect(spans.join(", ")).toBe(meant);
});

it.each([
  ["9:00-5:30", 'write "09:00-17:30", or "9:00am-5:30am"'],
  ["Mon–Fri 09:00-05:30", '"09:00-17:30"'],
  ["9-5", '"09:00-17:00"'],
  ["9am–5:30", '"09:00-17:30"'],
  ["8:00-9:00", '"08:00-21:00"'],
  ["1-5pm", '"13:00-17:00"'],
  ["1:00-5:00", '"13:00-17:00"'],
  ["5pm-11:00", '"17:00-23:00"'],
  ["08:00-25:00", "must be hours"],
  ["Mon-Fri 9-17, Sat", "must be hours"],
  ["9am-5pm EST", "must be hours"],
  ["closed", "must be hours"],
])("refuses the hours %j", (typed, offer) => expect(() => parseHours(typed)).toThrow(offer));

it("keeps each span to its own days", () => {
  const hours = parseHours("Mon-Fri 08:00-18:00, Sat 09:00-13:00");
  const times = ["06T17:00", "07T12:59", "07T13:00", "08T10:00"].map((at) => Date.parse(`2026-03-${at}Z`));
  expect(times.map((at) => isWithin(hours, at, "UTC"))).toEqual([true, true, false, false]);
});

it.each([
  ["UTC", "UTC"],
  ["US/Eastern", "US/Eastern"],
  ["America / New York", "America/New_York"],
])("reads the zone %j", (typed, zone) => expect(parseZone(typed)).toBe(zone));

it.each([
  ["BST", "Europe/London"],
  ["GMT", '"UTC"'],
  ["AST", "America/Halifax"],
  ["est", "America/New_York"],
  ["Eastern Time", "America/New_York"],
  ["new york", "America/New_York"],
  ["São Paulo", "America/Sao_Paulo"],
  ["AUS Eastern Standard Time", "Australia/Sydney"],
  ["W. Europe Standard Time", "Europe/Berlin"],
  ["(UTC-08:00) Pacific Time (US & Canada)", "America/Los_Angeles"],
  ["GMT+2", "name a city"],
  ["+02:00", "name a city"],
])("refuses the zone %j", (typed, offer) => expect(() => parseZone(typed)).toThrow(offer));

it.each([
  "a@x.com; Harbor Street <b@x.com>",
  '"Lee, Ann" <a@x.com>, "Bo; of b@y.com" <b@x.com>,',
  "Lee, Ann <a@x.com>; O'Neil, Bo (Mill) <b@x.com>; ",
  "a@x.com <a@x.com>\n'b@x.com'",
  "a@x.com<mailto:a@x.com>, Bo [mailto:b@x.com]",
  "\u200bmailto:a@x.com\u00a0b@x.com",
])("finds both addresses in %j", (typed) => {
  for (const found of [mailboxesIn(typed), recipients.parse(typed), recipients.parse([typed, "b@x.com"])])
    expect(found.map(({ address }) => address)).toEqual(["a@x.com", "b@x.com"]);
});

it.each(["ann; Bo <b@x.com>", "a.x.com, Bo <b@x.com>", "ann lee@x.com", "a@x.com <b@x.com>", "a@x,com", "a@x..com"])(
  "refuses the addresses %j",
  (typed) => expect(recipients.safeParse([typed]).success).toBe(false),
);

it.each([
  ["posted_at > datetime('now', '-1 day')", "strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '-1 day')"],
  ["DATETIME('now') <= r.posted_at", "'now')"],
  ["posted_at BETWEEN '2026-01-01' AND datetime('now')", "'now')"],
  ["max(posted_at) < CURRENT_TIMESTAMP", "'now')"],
  ["datetime(posted_at) > datetime('now')", undefined],
  ["datetime(posted_at) BETWEEN datetime('now', '-1 day') AND datetime('now')", undefined],
  ["SELECT datetime(posted_at) FROM reviews -- posted_at > datetime('now')", undefined],
])("points out a comparison of unlike times: %s", (sql, offer) =>
  expect(timeComparisonIn(sql)).toEqual(offer ? [expect.stringContaining(offer)] : []),
);
