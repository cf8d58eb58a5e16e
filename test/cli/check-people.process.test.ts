import { writeFileSync } from "node:fs";
import { expect, it } from "vitest";
import { recorder } from "../support/destination.ts";
import { mailServer } from "../support/mail.ts";
import { site } from "../support/process.ts";

const from = "alerts@example.com";
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index + 1));

function withPeople(s, url, rows, more = {}) {
  writeFileSync(`${s.folder}/people.csv`, ["name,email,locations,only_after", ...rows].join("\n"));
  s.configure({ mail: { url, from }, people: { file: "people.csv" }, ...more });
}

it("says what is wrong first, then who hears about each shop, in a few lines for 250 people", async () => {
  const [inbox, chat, s] = [await mailServer(), await recorder(), await site({}, { locations: 8, reviews: 8 })];
  const service = await s.serve();
  await s.backfilled();
  service.child.kill();
  await service.exit;
  const managers = times(248, (n) => `,m${n}@example.com,KC-${2 + (n % 6)},`);
  withPeople(s, inbox.url, [...managers, ',north@example.com,"KC-1, KC-99",2d', ",ann@example.com,kc-1,"], {
    provider: { per_minute: 10, per_hour: 600, per_day: 7200 },
    destination: [{ name: "maine", type: "slack", url: chat.url, alerts: ["failing_listings"], where: "id > 0" }],
    report: [
      { name: "weekly", to: ["people", "maine"] },
      ...times(57, (n) => ({ name: `r${n}`, schedule: "@daily", query: `SELECT ${n}`, to: ["ann@example.com"] })),
      { name: "wrong", schedule: "@daily", query: "SELECT nothing_such", to: ["people", "maine"] },
    ],
  });

  const { code, stdout } = await s.run("check");
  const lines = stdout.trim().split("\n");
  expect(lines.map(([mark]) => mark).join("")).toMatch(/^✗!+✓+$/);
  expect(lines.length).toBeLessThan(25);
  for (const line of [
    '✗ report "wrong": the query failed: no such column',
    "! nobody hears of bad reviews at KC-8: ",
    '! "KC-99" in the locations of destination "north@example.com"',
    '! provider.plan is "launch", which has at most 4 locations, but the account has 8',
    `! destination "maine" gets every shop's rows in reports`,
    'has 250 people, and these columns are ignored: "name"',
    "✓ alerts about every shop go to maine (only failing_listings; if its filter passes)",
    "✓ alerts about KC-1 go to north@example.com (after 2 days), ann@example.com\n",
  ])
    expect(stdout).toContain(line);
  expect([code, inbox.logins.length, inbox.mails]).toEqual([1, 1, []]);

  const { findings } = await s.json("check");
  expect(findings).toContainEqual({
    level: "ok",
    text: expect.stringMatching(/^alerts about KC-7 .*m245@example.com$/),
  });
  expect(findings).toContainEqual({
    level: "ok",
    text: 'report "weekly" would send 1 row now to m1@example.com, of its own shops',
  });
});

it("--send mails the one who is named, and otherwise nobody in the sheet", async () => {
  const [inbox, s] = [await mailServer(), await site()];
  const destination = ["office", "shop"].map((name) => ({ name, type: "email", to: `${name}@example.com` }));
  withPeople(s, inbox.url, [",ann@example.com,KC-1,", ",bo@example.com,all,"], { destination });
  async function mailedBy(...args) {
    await s.run("check", "--send", ...args);
    return inbox.mails.splice(0).flatMap(({ recipients }) => recipients);
  }
  expect(await mailedBy()).toEqual(["office@example.com", "shop@example.com"]);
  expect(await mailedBy("Ann@example.com")).toEqual(["ann@example.com"]);
  expect(await mailedBy("shop")).toEqual(["shop@example.com"]);
  expect(await s.run("check", "--send", "cy")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no destination "cy"'),
  });

  inbox.logins.length = 0;
  s.configure({ mail: { url: inbox.url.replace("p#ss", "wrong"), from } });
  expect([await mailedBy(), inbox.logins.length]).toEqual([[], 1]);
});
