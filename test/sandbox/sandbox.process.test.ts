import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import Sqlite from "better-sqlite3";
import { stringify } from "smol-toml";
import { Webhook } from "standardwebhooks";
import { expect, it } from "vitest";
import { freePort } from "../../scripts/free-port.ts";
import { ALERT_NAMES } from "../../src/alerts/kinds/index.ts";
import { recorder } from "../support/destination.ts";
import { temporaryFolder } from "../support/harness.ts";
import { mailServer } from "../support/mail.ts";
import { eventually, finished, LISTINGSD, launch } from "../support/process.ts";

function user(toml, variables = {}) {
  const cwd = temporaryFolder();
  const env = { XDG_STATE_HOME: temporaryFolder(), TMPDIR: temporaryFolder(), ...variables };
  writeFileSync(join(cwd, "app.toml"), toml);
  const run = (...args) => finished([...LISTINGSD, ...args], { cwd, env });
  async function sandbox() {
    const running = launch([...LISTINGSD, "sandbox", "--config", "app.toml"], { cwd, env });
    await eventually(() => running.stdout + running.stderr).toContain("Ready, until");
    return running;
  }
  return { cwd, env, run, sandbox };
}

it("sends an app every documented type of change, signed, from the three lines in the manual", async () => {
  const app = await recorder();
  const [, toml] = /```toml\n(.*?)```/s.exec(readFileSync("docs/apps.md", "utf8"));
  expect(toml.trim().split("\n")).toHaveLength(3);
  const { run, sandbox } = user(toml.replace(/http:[^"]+/, app.url));
  const running = await sandbox();
  const webhook = new Webhook(/whsec_[\w+/=]+/.exec(running.stdout)[0]);

  const [, resources, verbs] = /\| (`location`, .*), a dot, and (.*?)\./.exec(readFileSync("docs/tables.md", "utf8"));
  const names = (text) => text.match(/\w+(?=`)/g);
  const types = names(resources).flatMap((resource) => names(verbs).map((verb) => `${resource}.${verb}`));
  expect(JSON.parse((await run("trigger", "--json")).stdout).types.sort()).toEqual([...types].sort());

  // The last two find nothing left to act on, and have to make it first.
  for (const type of [...types, "connected_account.updated", "location.deleted"]) {
    const { code, stdout, stderr } = await run("trigger", type, "--json");
    expect({ type, code, stderr }).toEqual({ type, code: 0, stderr: "" });
    const { id, results } = JSON.parse(stdout).entries.findLast((each) => each.type === type);
    expect(results).toEqual([{ destination: "app", status: "delivered" }]);
    const { text, headers } = app.accepted.find(({ body }) => body.data.id === id);
    expect(webhook.verify(text, headers)).toMatchObject({ type, instance: "sandbox" });
  }
  expect(running.stdout.match(/history → .*/g).at(-1)).toBe("history → app: delivered");
});

it("opens each kind of alert by its name, at a shop that a glob names", async () => {
  const chat = await recorder();
  const destination = ALERT_NAMES.map((name) => ({
    name,
    type: "slack",
    url: chat.url,
    alerts: [name],
    locations: ["N-*"],
  }));
  const { run, sandbox } = user(stringify({ destination }));
  expect((await sandbox()).stdout).toMatch(/Locations +\d+ \(N-1\)/);
  for (const kind of [...ALERT_NAMES, "broken_connections"]) {
    const { code, stdout, stderr } = await run("trigger", kind, "--location", "N-1");
    expect({ kind, code, stderr, stdout }).toEqual({
      kind,
      code: 0,
      stderr: "",
      stdout: expect.stringContaining(`${kind}: delivered`),
    });
  }
});

it("tries a shop's alerts as tests, explains each result, and leaves the real service alone", async () => {
  const [chat, app, real] = [await recorder(), await recorder(), await recorder()];
  const inbox = await mailServer();
  const email = { type: "email", url: inbox.url, from: "alerts@example.com", to: ["ann@example.com"] };
  app.respond = () => 503;
  const slack = { type: "slack", url: chat.url, alerts: ["bad_reviews"] };
  const settings = {
    database: "real.db",
    receiver: { listen: new URL(real.url).host, secret: "real-secret" },
    admin: { listen: new URL(real.url).host, token: "real-token" },
    provider: { url: real.url, key: "real-key" },
    heartbeat: { url: real.url },
    backup: { folder: "backups", schedule: "* * * * * *" },
    destination: [
      { name: "north", ...slack, locations: [1800289] },
      { name: "south", ...slack, locations: ["S-12"] },
      { name: "app", url: app.url, match: ["review.created"] },
      { name: "owner", ...email, alerts: ["bad_reviews"] },
    ],
    report: [{ name: "count", schedule: "0 0 1 1 *", query: "SELECT count(*) FROM locations", to: ["north"] }],
  };
  const variables = { LISTINGSD_DB: "other.db", LISTINGSD_PROVIDER_URL: real.url, LISTINGSAPI_KEY: "real-key" };
  const { cwd, env, run, sandbox } = user(stringify(settings), variables);
  const refusal = async (...args) => {
    const { code, stderr } = await run(...args);
    expect(code).toBe(1);
    return stderr;
  };
  expect(await refusal("trigger", "review.created")).toContain("no sandbox is running");
  const running = await sandbox();
  expect(running.stdout).toContain(new URL(chat.url).origin);

  const { stdout } = await run("trigger", "review.created", "--set", "rating=1", "--set", "content=Cold = sad");
  expect(stdout).toContain("north: delivered");
  expect(stdout).toContain("south: left out, this is at none of its `locations`");
  expect(stdout).toContain("app: waiting, HTTP 503");
  expect(chat.accepted.map(({ body }) => body.text)).toEqual([expect.stringMatching(/^\[.?Test\].*Cold = sad/s)]);
  expect(inbox.mails.map(({ subject }) => subject)).toEqual([expect.stringMatching(/^\[Test\] 1-star review/)]);
  await eventually(() => running.stdout).toMatch(
    /event +interaction\.review.*alert\.bad_reviews \d+ → north: delivered/s,
  );

  app.respond = null;
  const second = await run("trigger", "review.created", "--location", "s-12");
  expect(second.stdout).toContain("south: left out, this is none of its `alerts`");
  expect(second.stdout).toContain("app: delivered");

  expect(await refusal("trigger", "review.made")).toContain("is no type of change");
  expect(await refusal("trigger", "review.created", "--set", "stars=1")).toMatch(/no field "stars".*rating/);
  expect(await refusal("trigger", "review.created", "--set", "rating=9")).toContain("from 1 to 5");
  expect(await refusal("trigger", "review.created", "--location", "9")).toMatch(/no location "9".*1800289/);
  expect(await refusal("trigger", "review.updated", "--set", "rating=1")).toContain("no review.updated was logged");
  expect(await refusal("sandbox")).toContain("running already");

  const [aimed] = /LISTINGSD_DB=.*TOKEN=\S+/.exec(running.stdout);
  const listed = await finished(["sh", "-c", `${aimed} "$@" alerts --location 1800289`, "sh", ...LISTINGSD], { env });
  expect(listed.stdout).toMatch(/TOLD +REMINDED +OWED.*1-star review.* north, owner +- +- /s);

  const [, provider, key] = /Provider +(\S+\/api\/v4), with the key (\S+)/.exec(running.stdout);
  const locations = await fetch(`${provider}/locations`, { headers: { authorization: `API ${key}` } });
  expect((await locations.json()).data.allLocations.edges).toHaveLength(7);
  const [, admin, token] = /Admin +(\S+), with the token (\S+)/.exec(running.stdout);
  await fetch(`${admin}v1/reports/count/send`, { method: "POST", headers: { authorization: `Bearer ${token}` } });
  await eventually(() => chat.accepted[1]?.body.text).toMatch(/^\[.?Test\].* count/);

  const resend = (body) =>
    fetch(`${admin}v1/destinations/app/resend`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: JSON.stringify(body),
    });
  await resend({ state: true });
  await eventually(() => running.stdout).toMatch(/state of review \S+ → app: delivered/);
  const { id: oldest } = app.accepted.find(({ body }) => body.data.source === "backfill").body.data;
  expect(running.stdout).not.toContain(`review.created ${oldest} →`);
  await resend({ since: "2020-01-01" });
  const timesNarrated = () => running.stdout.split(`review.created ${oldest} → app: delivered`).length - 1;
  await eventually(timesNarrated).toBe(1);
  const [, database] = /LISTINGSD_DB='(.*?)'/.exec(running.stdout);
  const db = new Sqlite(database, { readonly: true });
  const resent = db
    .prepare("SELECT max(id) FROM deliveries WHERE stream = 'changes' AND row_id = ?")
    .pluck()
    .get(oldest);
  db.close();
  await fetch(`${admin}v1/deliveries/${resent}/replay`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}` },
  });
  await eventually(timesNarrated).toBe(2);

  settings.destination[0].where = "record ->> 'rating' = 2";
  writeFileSync(join(cwd, "app.toml"), stringify(settings));
  await fetch(`${admin}v1/reload`, { method: "POST", headers: { authorization: `Bearer ${token}` } });
  const reloaded = await run("trigger", "review.created", "--set", "rating=1");
  expect(reloaded.stdout).toContain("north: left out, its `where` does not hold");

  expect(existsSync(database)).toBe(true);
  running.child.kill("SIGINT");
  expect(await running.exit).toBe(0);
  expect(existsSync(dirname(database))).toBe(false);
  expect(readdirSync(join(env.XDG_STATE_HOME, "listingsd"))).toEqual(["sandbox.secret"]);
  expect(readdirSync(cwd)).toEqual(["app.toml"]);
  expect(real.attempts).toEqual([]);
  expect(running.stdout).not.toMatch(/real-|private-path/);
});

it("mails each person in the manual's sheet about their own shops only, from at most 20 lines of settings", async () => {
  const inbox = await mailServer();
  const manual = readFileSync("docs/recipes.md", "utf8");
  const [toml, csv] = ["toml", "csv"].map((kind) => new RegExp(`\`\`\`${kind}\\n(.*?)\`\`\``, "s").exec(manual)[1]);
  expect(toml.split("\n").length).toBeLessThanOrEqual(20);
  const { cwd, run, sandbox } = user(toml.replace(/smtp:[^"]+/, inbox.url));
  writeFileSync(join(cwd, "people.csv"), csv);
  const { stdout: atStart } = await sandbox();
  expect(atStart).toContain("goes to people.");
  const [, link, address] = /Page +(\S+) is that of (\S+)/.exec(atStart);
  expect(await (await fetch(link)).text()).toContain(`For ${address}.`);

  await run("trigger", "bad_reviews", "--location", "KC-2", "--set", "content=Stale scones.");
  const told = () =>
    inbox.mails.filter(({ text }) => text.includes("Stale scones.")).map(({ recipients }) => recipients);
  await eventually(told).toEqual([["mill@example.com"]]);

  await run("trigger", "flagged_reviews", "--location", "KC-2");
  const subject = expect.stringContaining('5-star review mentions "allergic reaction"');
  await eventually(() => inbox.mails.map((mail) => mail.subject)).toContainEqual(subject);
});

it("leads to a signed webhook that serve has stored, by the README's lines", async () => {
  const [, lines] = /## Receive webhooks.*?```sh\n(.*?)```/s.exec(readFileSync("README.md", "utf8"));
  const [, name, secret] = /^export (\w+)=(\S+)/.exec(lines);
  const [serve, send, query] = [...lines.matchAll(/^npx listingsd (\w+) ?"?(.*?)"? *(?:#.*)?$/gm)].map((found) =>
    found.slice(1).filter(Boolean),
  );
  const [listen, admin] = [`127.0.0.1:${await freePort()}`, "127.0.0.1:0"];
  const { cwd, env, run } = user("", { [name]: secret, LISTINGSD_LISTEN: listen, LISTINGSD_ADMIN_LISTEN: admin });
  launch([...LISTINGSD, ...serve], { cwd, env });
  await eventually(async () => (await run(...send)).code).toBe(0);
  await eventually(async () => (await run(...query)).stdout).toContain("interaction.review");
});

it("leads to a first mail by the README's settings and trigger", async () => {
  const inbox = await mailServer();
  const readme = readFileSync("README.md", "utf8");
  const [, toml] = /```toml\n(.*?)```/s.exec(readme);
  const [, trigger] = /^npx listingsd (trigger .*)$/m.exec(readme);
  const [, subject] = /"(\[Test\] .*?)"/.exec(readme);
  const { run, sandbox } = user(toml.replace(/smtp:[^"]+/, inbox.url));
  await sandbox();

  await run(...trigger.split(" "));
  await eventually(() => inbox.mails.map((mail) => mail.subject)).toEqual([expect.stringContaining(subject)]);
});

it("has a past with what owners look for, and tells nobody of it", async () => {
  const chat = await recorder();
  const destination = [
    { name: "alerts", type: "slack", url: chat.url, alerts: ALERT_NAMES },
    { name: "everything", type: "slack", url: chat.url },
  ];
  const { run, sandbox } = user(stringify({ destination }));
  const [, database] = /LISTINGSD_DB='(.*?)'/.exec((await sandbox()).stdout);
  const db = new Sqlite(database, { readonly: true });
  const count = (rows) => db.prepare(`SELECT count(*) FROM ${rows}`).pluck().get();
  const ago = (days) => `strftime('%FT%T', 'now', '-${days} days')`;
  expect({
    unanswered: count(`reviews WHERE rating <= 2 AND NOT responded AND posted_at BETWEEN ${ago(41)} AND ${ago(39)}`),
    edited: count("changes WHERE type = 'review.updated' AND previous ->> 'rating' = 2"),
    removed: count("reviews WHERE deleted_at IS NOT NULL"),
    refused: count("review_responses WHERE status = 'FAILED'"),
    quiet: count(`(SELECT 1 FROM reviews GROUP BY location_id HAVING max(posted_at) < ${ago(120)})`),
    archived: count("locations WHERE archived"),
    sharedNames: count("(SELECT 1 FROM locations GROUP BY name HAVING count(*) = 2)"),
    open: count("open_alerts"),
  }).toEqual({ unanswered: 2, edited: 2, removed: 2, refused: 2, quiet: 1, archived: 1, sharedNames: 1, open: 0 });
  db.close();

  await run("trigger", "bad_reviews", "--set", "content=Stale scones.");
  expect(chat.accepted.map(({ body }) => body.text)).toEqual(Array(2).fill(expect.stringContaining("Stale scones.")));
});
