import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { recorder } from "../support/destination.ts";
import { HANDSHAKE, reviewEvent } from "../support/events.ts";
import { backfilled, DAY, HOUR, MINUTE, NO_SWEEPS, post, SECOND, temporaryFolder } from "../support/harness.ts";
import { lacks } from "../support/programs.ts";

describe("the heartbeat", () => {
  async function beating(sweeps = NO_SWEEPS) {
    const watcher = await recorder();
    const h = await backfilled({ settings: { sweeps, heartbeat: { url: watcher.url } } });
    async function beatsIn(durationMs) {
      watcher.attempts.length = 0;
      await h.run(durationMs);
      return watcher.attempts.length;
    }
    return { h, watcher, beatsIn };
  }

  async function missThreeReviews(h) {
    for (let count = 0; count < 3; count++) h.account.quietly(() => h.account.addReview(h.location));
    await h.reconcile({ family: "reviews" });
  }

  it("is fetched each minute, despite a stray bad signature", async () => {
    const { h, beatsIn } = await beating();
    await post(h.url, reviewEvent(), "a scanner's guess");
    for (let count = 0; count < 10; count++) await post(h.url, "", null);
    expect(await beatsIn(10 * MINUTE)).toBe(10);
  });

  it.each([
    ["events", [reviewEvent(), reviewEvent(), reviewEvent()]],
    ["one handshake", [HANDSHAKE]],
  ])("goes on when %s cast doubt on the secret, until sweeps bear that out", async (_, bodies) => {
    const { h, beatsIn } = await beating();
    for (const body of bodies) await post(h.url, body, "the dashboard's new secret");
    expect([await beatsIn(10 * MINUTE), await h.warnings()]).toEqual([10, ["wrong_secret"]]);
    await missThreeReviews(h);
    expect([await beatsIn(10 * MINUTE), await h.problems(), await h.warnings()]).toEqual([
      0,
      ["wrong_secret", "no_webhooks"],
      [],
    ]);
    await h.send(HANDSHAKE);
    expect(await beatsIn(2 * MINUTE)).toBe(2);
  });

  it("is not stopped by a stranger's handshake, even across a restart", async () => {
    const { h, beatsIn } = await beating();
    await post(h.url, HANDSHAKE, null, { "x-listingsapi-signature": "x" });
    await h.restart();
    expect([await beatsIn(10 * MINUTE), await h.problems(), await h.warnings()]).toEqual([10, [], ["wrong_secret"]]);
  });

  it("stays stopped for a wrong secret through our own check and a restart, until the secret is changed", async () => {
    const { h, beatsIn } = await beating();
    await post(h.url, HANDSHAKE, "the dashboard's new secret");
    await missThreeReviews(h);
    expect((await post(h.url, HANDSHAKE, h.simulator.secret, { "user-agent": "listingsd" })).status).toBe(200);
    await h.run(SECOND);
    await h.restart();
    expect([await beatsIn(10 * MINUTE), (await h.status()).receiver.last_handshake_at]).toEqual([0, null]);
    await h.restart({ receiver: { secret: "the dashboard's new secret" } });
    expect(await h.problems()).not.toContain("wrong_secret");
    await post(h.url, HANDSHAKE, "the dashboard's new secret");
    expect(await beatsIn(2 * MINUTE)).toBe(2);
  });

  it("shows in status when it is not accepted", async () => {
    const { h, watcher, beatsIn } = await beating();
    watcher.respond = () => 404;
    await beatsIn(MINUTE);
    expect((await h.status()).heartbeat).toEqual({ accepted_at: expect.any(String), error: "HTTP 404" });
  });

  it("stops when the key is revoked, and stays stopped through a restart", async () => {
    const { h, beatsIn } = await beating({});
    h.intercept = () => new Response(null, { status: 401 });
    await h.run(15 * MINUTE);
    await h.restart();
    expect(await beatsIn(10 * MINUTE)).toBe(0);
  });

  it("stops when sweeps keep finding changes and no webhook comes, until one does", async () => {
    const { h, beatsIn } = await beating({ ...NO_SWEEPS, reviews: "0 * * * *" });
    await h.send(HANDSHAKE);
    await h.run(DAY);
    for (let count = 0; count < 3; count++) h.account.quietly(() => h.account.addReview(h.location));
    await h.run(HOUR);
    expect([await beatsIn(10 * MINUTE), await h.problems()]).toEqual([0, ["no_webhooks"]]);
    expect([await beatsIn(DAY + HOUR), await h.problems()]).toEqual([0, ["no_webhooks"]]);
    await h.send(HANDSHAKE);
    expect(await beatsIn(2 * MINUTE)).toBe(2);
  });
});

it("logs a repeated error once in ten minutes, with a count", async () => {
  const h = await backfilled();
  for (let minute = 0; minute <= 10; minute++) await post(h.url, "", null).then(() => h.run(MINUTE));
  expect(h.logs.filter(({ msg }) => msg.startsWith("refused")).map(({ repeats }) => repeats)).toEqual([undefined, 9]);
});

describe("the metrics", () => {
  async function scrape() {
    const [app, gone] = [await recorder(), await recorder()];
    gone.respond = () => 410;
    const h = await backfilled({
      settings: {
        backup: { folder: temporaryFolder() },
        destination: [
          { name: 'my "app"', url: app.url },
          { name: "gone", url: gone.url, stream: "events" },
        ],
      },
    });
    await h.send({ event: "campaign.sent" });
    await post(h.url, HANDSHAKE, "a guess");
    await h.run(SECOND);
    return (await h.fetchAdmin("/metrics")).text();
  }
  const rules = /```yaml\n(.*?)```/s.exec(readFileSync("docs/monitoring.md", "utf8"))[1];

  it("give the figures of status, and every one that the manual's alert rules use", async () => {
    const metrics = await scrape();
    const expected = [
      "listingsd_webhooks_acknowledged_total 1",
      'listingsd_problem{code="destination_disabled"} 1',
      'listingsd_warning{code="wrong_secret"} 1',
      "listingsd_warnings 1",
      'listingsd_destination_up{destination="my \\"app\\""} 1',
    ];
    expect(metrics.split("\n")).toEqual(expect.arrayContaining(expected));
    for (const [name] of rules.matchAll(/listingsd_\w+/g)) expect(metrics).toContain(`# TYPE ${name} `);
  });

  it.skipIf(lacks("promtool"))("pass promtool, as do the alert rules", async () => {
    const file = `${temporaryFolder()}/rules.yml`;
    writeFileSync(file, rules);
    expect(spawnSync("promtool", ["check", "metrics"], { input: await scrape(), encoding: "utf8" })).toMatchObject({
      status: 0,
      stderr: "",
    });
    expect(spawnSync("promtool", ["check", "rules", file]).status).toBe(0);
  });
});
