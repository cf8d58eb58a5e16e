import { once } from "node:events";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import Sqlite from "better-sqlite3";
import { describe, expect, it, onTestFinished } from "vitest";
import { freePort } from "../../scripts/free-port.ts";
import { systemClock } from "../../src/lib/clock.ts";
import { recorder } from "../support/destination.ts";
import { reviewEvent } from "../support/events.ts";
import { ROOMY, serve, temporaryFolder } from "../support/harness.ts";
import { eventually, FROM_SOURCE, finished, LISTINGSD, launch, site } from "../support/process.ts";
import { lacks } from "../support/programs.ts";
import { QuirkySimulator } from "../support/simulator.ts";

describe("serve", () => {
  it("starts with no settings, says which secret and key to add, and makes a private token", async () => {
    const cwd = temporaryFolder();
    const env = {
      LISTINGSD_LISTEN: `127.0.0.1:${await freePort()}`,
      LISTINGSD_ADMIN_LISTEN: `127.0.0.1:${await freePort()}`,
    };
    // An empty file stands in for none, so that the settings of an installed service are never picked up.
    const service = launch([...LISTINGSD, "serve", "--config", "/dev/null"], {
      cwd,
      env: { ...env, LISTINGSD_DB: "listingsd.db" },
    });
    await eventually(() => service.stdout).toMatch(/LISTINGSAPI_KEY.*LISTINGSAPI_WEBHOOK_SECRET.*\n/s);
    expect(
      service.stdout
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line).level),
    ).toEqual(["warn", "info", "warn"]);
    expect(statSync(`${cwd}/listingsd.db.token`).mode & 0o777).toBe(0o600);
    expect(service.stdout).not.toContain(readFileSync(`${cwd}/listingsd.db.token`, "utf8").trim());
  });

  it.each([
    ["a bad setting", () => ({ receiver: { path: "hooks" } }), "receiver.path must be a plain path"],
    ["a database that cannot be written", () => ({ database: "no/such/folder.db" }), "cannot use the database"],
    ["a port in use", (taken) => ({ receiver: { listen: new URL(taken).host } }), "the port is in use"],
  ])("explains %s in one line", async (_, settings, explanation) => {
    const s = await site(settings((await serve(() => new Response())).url));
    const { code, stderr } = await s.run("serve");
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^listingsd: [^\n]+\n$/)]);
    expect(stderr).toContain(explanation);
  });
});

it("demo runs to the end with the mirror equal to the provider", async () => {
  const { code, stdout } = await finished([...FROM_SOURCE, "demo"], { env: { TMPDIR: temporaryFolder() } });
  expect(stdout).toMatch(
    /backfilled.*answers 503.*received "New bad review.*dropped.*healed by a sweep.*The mirror equals the provider.*sqlite3 /s,
  );
  expect(code).toBe(0);
});

it("send posts a signed event or the handshake, and says what came back", async () => {
  const s = await site();
  await s.serve();
  expect(await s.run("send", "profile.updated", "--location", "12")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("HTTP 200"),
  });
  expect(s.column("SELECT type || location_id FROM events")).toEqual(["profile.updated12"]);
  expect((await s.run("send", "handshake")).stdout).toContain("The handshake passed");
  const { url } = await serve(() => new Response("\u001b[2Jwrong"));
  expect(await s.run("send", "handshake", "--url", url)).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(":  [2Jwrong\nThe handshake failed"),
  });
});

describe("check", () => {
  it("tries the key, counts each filter's matches, and sends test messages", async () => {
    const [app, chat] = [await recorder(), await recorder()];
    chat.respond = () => 404;
    const s = await site({}, { locations: 2, reviews: 30 });
    await s.serve();
    await s.backfilled();
    s.configure({
      destination: [
        { name: "app", url: app.url, match: ["review.*"], where: "record ->> 'rating' > 0" },
        { name: "typo", type: "slack", url: chat.url, backfill: true, where: "record ->> 'raiting' > 0" },
      ],
    });
    const { code, stdout } = await s.run("check", "--send");
    const total = s.column("SELECT count(*) FROM changes")[0];
    expect(stdout).toContain("✓ API key works: the account lists 2 locations");
    expect(stdout).toMatch(/✓ sweeps need .* and 30 reviews/);
    expect(stdout).toContain(`✓ destination "app" matches 30 of the last ${total} changes`);
    expect(stdout).toContain(`! destination "typo" matches 0 of the last ${total} changes: check the spelling`);
    expect(stdout).toContain('✗ destination "typo" did not take a test message (HTTP 404 Not Found)');
    expect(stdout).not.toContain("private-path");
    expect([code, app.accepted[0].body.type]).toEqual([1, "test"]);
  });

  it("says when a destination could never fire, and takes a 200 whose body breaks off", async () => {
    const abrupt = createServer((socket) =>
      socket.once("data", () => socket.end("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nok")),
    );
    onTestFinished(() => void abrupt.close());
    await once(abrupt.listen(0, "127.0.0.1"), "listening");
    const destination = [{ name: "app", url: `http://127.0.0.1:${abrupt.address().port}`, match: ["interaction.*"] }];
    expect((await (await site({ destination })).run("check", "--send")).stdout).toMatch(
      /! destination "app": there are no changes while the mirror is off.*✓ destination "app" accepted/s,
    );
    const mirroring = await site({ destination }, { locations: 1 });
    expect((await mirroring.run("check")).stdout).toMatch(
      /! sweeps need .* check again after the backfill.*no type of change matches "interaction\.\*"/s,
    );
  });

  it("says when the key is for another account than the mirror's", async () => {
    const s = await site({}, { locations: 2, reviews: 3 });
    await s.serve();
    await s.backfilled();
    const other = new QuirkySimulator({ clock: systemClock, fetch }, { seed: 9, limits: ROOMY, account: 2 });
    other.account.populate({ locations: 1, reviews: 0 });
    s.configure({ provider: { url: (await serve(other.rest.fetch)).url, key: other.key } });
    const { code, stdout } = await s.run("check");
    expect(stdout).toMatch(/✗ API key is for another account .*reconcile --allow-deletions/);
    expect([code, stdout.includes("API key works")]).toEqual([1, false]);
  });

  it("makes one request, and lists every problem with its remedy", async () => {
    const provider = await recorder();
    provider.respond = () =>
      Response.json({ error: { code: "SY90005", message: "No such key: revoked-key" } }, { status: 401 });
    const s = await site({
      receiver: { secret: "" },
      provider: { key: "revoked-key", url: provider.url, per_day: 100 },
      destination: [{ name: "app", url: provider.url, where: "nonsense(" }],
    });
    const { ok, findings } = await s.json("check");
    expect(findings.filter(({ level }) => level === "problem").map(({ text }) => text)).toEqual([
      expect.stringContaining("LISTINGSAPI_WEBHOOK_SECRET"),
      expect.stringContaining("No such key: [key]): copy a live key"),
      expect.stringMatching(/do not fit the budget: sweeps need about 577 requests a day .* may use 60/),
      expect.stringContaining('destination "app": where is not a valid condition'),
    ]);
    expect([ok, provider.attempts.length]).toEqual([false, 1]);
  });
});

it("status, the lists and the repairs work from the terminal", async () => {
  const app = await recorder();
  const s = await site({ destination: [{ name: "app", url: app.url, match: ["review.created"] }] }, { locations: 1 });
  expect(await s.run("status")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("the service is not running"),
  });
  const service = await s.serve();
  await s.backfilled();
  expect(await s.run("status")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/no problems.*Last event +never.*reviews_full +idle/s),
  });

  const tail = launch([...LISTINGSD, "changes", "--follow", "--type", "review.*"], { env: s.env });
  await eventually(() => tail.stdout).toContain("WHAT");
  app.respond = () => 410;
  s.account.quietly(() =>
    s.account.addReview(s.locations[0], { rating: 1, content: "Awful\u001b[2J\u009b\u202e\nreally" }),
  );
  expect(await s.run("reconcile", "reviews")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("reviews_full: done\nReconciled."),
  });
  await eventually(() => tail.stdout).toMatch(/review.created +7001 +sweep +1★ Awful \[2J really\n/);
  const asJson = (await s.run("changes", "--json", "--type", "review.*")).stdout;
  expect(asJson).toContain("Awful\\u001b[2J\\u009b\\u202e\\nreally");

  expect(await s.run("status")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/listingsd --config \S+ retry destination app --enable/),
  });
  app.respond = null;
  expect((await s.run("retry", "destination", "app", "--enable")).stdout).toBe("Trying 1 delivery again.\n");
  expect((await s.run("deliveries", "--since", "1h")).stdout).toMatch(
    /app +review.created +delivered +1 +HTTP 410 Gone/,
  );
  const [{ resource_id }] = (await s.json("changes", "--type", "review.created", "--limit", "1")).data;
  expect((await s.run("explain", resource_id)).stdout).toMatch(
    /change \d+, review.created\n.*Awful.*\n {2}✓ app: delivered at/,
  );
  expect(await s.run("explain")).toMatchObject({ code: 1, stderr: expect.stringContaining("--event N") });
  expect(await s.json("retry", "delivery", "1")).toEqual({ count: 1 });
  await eventually(() => app.accepted.length).toBe(2);
  expect((await s.run("reconcile", "--location", "7001")).stdout).toContain("location 7001: done");
  expect(await s.run("events", "--limit", "0")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^listingsd: limit: /),
  });

  const [printedTime] = /\d{4}-\d\d-\d\d \S+/.exec(tail.stdout);
  const abroad = { env: { ...s.env, TZ: "America/New_York" } };
  expect((await finished([...LISTINGSD, "changes", "--since", printedTime], abroad)).stdout).toContain("Awful");
  for (const end of ["10:00pm", "09:00pm"]) {
    const businessHours = [{ day: "FRIDAY", type: "OPEN", slots: [{ start: "11:00am", end }] }];
    s.account.quietly(() => s.account.editLocation(s.locations[0], { businessHours }));
    await s.run("reconcile", "locations");
  }
  expect((await s.run("changes")).stdout).toContain("Friday: 11:00am–9:00pm (was 11:00am–10:00pm)");
  service.child.kill();
  await eventually(() => tail.stderr).toContain("the service is down");
});

it("gives every command an example in its help", async () => {
  const names =
    "serve demo send check status reload events changes deliveries reconcile retry backup restore install".split(" ");
  for (const name of names)
    expect((await finished([...LISTINGSD, name, "--help"])).stdout).toContain(`Example:\n  listingsd ${name}`);
});

it("backs up while serving, and restores with ids far ahead and every sweep due", async () => {
  const s = await site({}, { locations: 1, reviews: 5 });
  const backup = `${s.folder}/backup.db`;
  const service = await s.serve();
  await s.backfilled();
  await s.send({ event: "campaign.before" });
  expect((await s.run("backup", backup)).code).toBe(0);
  expect((await s.run("backup", s.database, "--force")).stderr).toContain("the service's own file");
  expect((await s.run("backup", s.folder, "--force")).stderr).toContain("is a folder");
  await s.send({ event: "campaign.after" });
  expect((await s.run("restore", backup)).stderr).toContain("stop it first");
  service.child.kill("SIGKILL");
  await service.exit;

  writeFileSync(`${s.folder}/other.db`, "not a database, though long enough to be taken for one".repeat(9));
  expect((await s.run("restore", s.folder)).stderr).toContain("is a folder");
  expect((await s.run("restore", `${s.folder}/other.db`)).stderr).toContain("is not a listingsd database");
  writeFileSync(`${s.folder}/damaged.db`, readFileSync(backup).fill(0xff, 12 * 4096, 13 * 4096));
  expect((await s.run("restore", `${s.folder}/damaged.db`)).stderr).toContain("is damaged");
  const replicator = new Sqlite(s.database).exec("SELECT count(*) FROM events");
  expect((await s.run("restore", backup)).stderr).toContain("another program has");
  replicator.close();
  const { replaced } = await s.json("restore", backup);
  const [old] = s.account.reviews.at(7001);
  s.account.quietly(() => s.account.editReview(old, { content: "Edited meanwhile.", rating: (old.rating % 5) + 1 }));
  await s.serve();
  await s.send(reviewEvent({ id: old.id }));

  await eventually(() => s.column("SELECT type || ' ' || (id > 1e9) FROM events")).toEqual([
    "campaign.before 0",
    "campaign.after 1",
    "interaction.review 1",
  ]);
  await eventually(() => s.column("SELECT type FROM changes WHERE id > 1e9 ORDER BY type")).toEqual([
    "review.updated",
    "review_stats.updated",
  ]);
  const { stderr } = await s.run("events", "--after", "2");
  const [, resumesAfter] = /may be lost.* after=(\d+)/.exec(stderr);
  expect((await s.json("events", "--after", resumesAfter)).data).toMatchObject([
    { type: "campaign.after" },
    { type: "interaction.review" },
  ]);
  s.database = replaced;
  expect(s.column("SELECT type FROM events")).toEqual(["campaign.before", "campaign.after"]);
});

it.skipIf(lacks("sqlite3"))("runs the manual's queries in the system's sqlite3, and pasted into query", async () => {
  const s = await site({}, { locations: 2, reviews: 30 });
  await s.serve();
  await s.backfilled();
  const queries = [...readFileSync("docs/tables.md", "utf8").matchAll(/```sql\n(.*?)```/gs)].map(([, sql]) => sql);
  const result = await finished([
    "sqlite3",
    "-readonly",
    "-bail",
    s.database,
    `PRAGMA quick_check; ${queries.join("")}`,
  ]);
  expect(result).toMatchObject({ code: 0, stderr: "", stdout: expect.stringMatching(/^ok\n.*Kettle & Crumb/s) });
  const [withItsComment] = queries[0].split("\n\n");
  expect(await s.run("query", withItsComment, "--csv")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Kettle & Crumb"),
  });
});

it("fails a check whose reader has gone, as in `check | head`", async () => {
  const { child, exit } = launch([...LISTINGSD, "check"]);
  child.stdout.destroy();
  expect(await exit).toBe(1);
});
