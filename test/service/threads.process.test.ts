import { renameSync, rmSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { expect, it } from "vitest";
import { recorder } from "../support/destination.ts";
import { reviewEvent, STORED_IDS } from "../support/events.ts";
import { steadyLoad } from "../support/load.ts";
import { mailServer } from "../support/mail.ts";
import { eventually, LISTINGSD, launch, site } from "../support/process.ts";
import { lacks } from "../support/programs.ts";
import { rawConnection, requestHead } from "../support/sockets.ts";

const idsOf = ({ accepted }) => new Set(accepted.map(({ body }) => body.data.body.data.interaction.id));
const codesOf = async (s) => (await s.json("status")).problems.map(({ code }) => code);

it("adds, changes and removes destinations under a stream of webhooks, refusing none and losing no delivery", async () => {
  const [steady, added] = [await recorder(), await recorder()];
  const first = { name: "steady", url: steady.url, stream: "events" };
  const s = await site({ destination: [first] }, { locations: 1 });
  const service = await s.serve();
  const load = steadyLoad(s, reviewEvent, 2);
  const reloads = () => service.stdout.split("reloaded the settings").length - 1;

  s.configure({ destination: [first, { name: "added", url: added.url, stream: "events" }] });
  expect(await s.run("reload")).toMatchObject({ code: 0, stdout: "Reloaded the settings.\n" });
  await eventually(() => added.accepted.length).toBeGreaterThan(0);
  s.configure({ destination: [{ ...first, headers: { "x-version": "2" } }] });
  service.child.kill("SIGHUP");
  await eventually(reloads).toBe(2);
  s.configure({ sweeps: { posts: "hourly" } });
  expect(await s.run("reload")).toMatchObject({ code: 1, stderr: expect.stringContaining("sweeps.posts must be") });
  await load.stop();

  expect(load.failed).toBe(0);
  await eventually(() => [...idsOf(steady)].sort()).toEqual(load.acknowledged.sort());
  expect(steady.accepted.at(-1).headers["x-version"]).toBe("2");
  expect(s.column(STORED_IDS).sort()).toEqual(load.acknowledged.sort());
});

it("keeps webhooks with a misspelt setting, which status names and check refuses, and sends no heartbeat", async () => {
  const watcher = await recorder();
  const s = await site({ provider: { plann: "growth" }, heartbeat: { url: watcher.url } });
  await s.serve();
  expect((await s.send(reviewEvent({ id: "a" }))).status).toBe(200);
  const [status, check] = [await s.run("status"), await s.run("check")];
  for (const result of [status, check])
    expect(result).toMatchObject({ code: 1, stdout: expect.stringContaining("provider.plann is not") });
  expect(status.stdout).not.toMatch(/API key is not set|free 0 MB|never/);
  expect(watcher.attempts).toEqual([]);
  s.configure({ provider: {} });
  expect((await s.run("reload")).code).toBe(0);
  await eventually(() => s.column(STORED_IDS)).toEqual(["a"]);
});

/** Leaves a stopped service with two events that a destination's where could not judge. */
async function stoppedInEndlessWhere() {
  const where = "(WITH RECURSIVE n(i) AS (SELECT id UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n)";
  const app = await recorder();
  const s = await site({ destination: [{ name: "slow", url: app.url, stream: "events", where }] });
  const service = await s.serve();
  await s.send(reviewEvent({ id: "a" }));
  await eventually(async () => (await s.run("status")).stdout).toContain('the where of destination "slow"');
  expect((await s.send(reviewEvent({ id: "b" }))).status).toBe(200);
  service.child.kill();
  await service.exit;
  return { s, app };
}

it("names the destination whose where never ends, goes on receiving, and can still be stopped", async () => {
  const { s, app } = await stoppedInEndlessWhere();
  s.configure({ destination: [{ name: "slow", url: app.url, stream: "events" }] });
  await s.serve();
  await eventually(() => idsOf(app)).toEqual(new Set(["a", "b"]));
});

it("does not run a where that never ends again once its destination is removed, and keeps what it was owed", async () => {
  const { s } = await stoppedInEndlessWhere();
  s.configure({ destination: [] });
  await s.serve();
  await eventually(() => s.column(STORED_IDS)).toEqual(["a", "b"]);
  expect(await codesOf(s)).not.toContain("workers_down");
  expect(s.column("SELECT DISTINCT status FROM deliveries")).toEqual(["dead"]);
});

it.each([
  ["its log is removed", (s) => ["-wal", "-shm"].map((suffix) => rmSync(s.database + suffix))],
  ["a backup is moved over it", (s) => renameSync(`${s.folder}/backup.db`, s.database)],
])("refills the database when %s and the service is killed before it can notice", async (_, act) => {
  const s = await site();
  const service = await s.serve();
  await s.run("backup", `${s.folder}/backup.db`);
  const ids = Array.from({ length: 20 }, (_, index) => `r${index}`);
  for (const id of ids) await s.send(reviewEvent({ id }));
  await s.run("status");
  service.child.kill("SIGKILL");
  await service.exit;
  act(s);

  await s.serve();
  await eventually(() => s.column(STORED_IDS)).toEqual(ids);
  expect([s.column("PRAGMA integrity_check"), await codesOf(s)]).toEqual([["ok"], ["database_replaced"]]);
});

it.skipIf(lacks("prlimit"))("drops idle connections, and no webhook, when it is short of descriptors", async () => {
  const s = await site();
  await s.serve(["prlimit", "--nofile=128"]);
  for (let count = 0; count < 300; count++) {
    const { socket, answer } = await rawConnection(s.url);
    if (count % 2) continue;
    const body = JSON.stringify(reviewEvent());
    socket.write(requestHead(s.simulator.secret, body) + body);
    expect(await answer()).toMatch(/^HTTP\/1.1 200/);
  }
  expect(await codesOf(s)).toEqual([]);
});

it.skipIf(lacks("script"))("answers while its terminal is stopped with Ctrl-S", async () => {
  const s = await site();
  const terminal = launch(["script", "-qc", [...LISTINGSD, "serve"].join(" "), "/dev/null"], { env: s.env });
  await eventually(() => terminal.stdout).toContain("listening");
  terminal.child.stdin.write("\x13");
  // Each reload writes to the log.
  for (const id of ["a", "b"]) {
    expect((await s.run("reload")).code).toBe(0);
    expect((await s.send(reviewEvent({ id }))).status).toBe(200);
  }
  expect(terminal.stdout).not.toContain("reloaded");
  terminal.child.stdin.write("\x11");
  await eventually(() => terminal.stdout).toContain("reloaded");
  // The service has a session of its own, which the test's clean-up would not reach.
  terminal.child.stdin.write("\x03");
  await terminal.exit;
});

it("lists a stored body however deeply it nests, and however long its type is", async () => {
  const s = await site();
  await s.serve();
  await s.send(`{"event":"profile.updated","data":${"[".repeat(100_000)}${"]".repeat(100_000)}}`);
  await s.send({ event: `\u0000\ud800${"x".repeat(900_000)}` });
  await eventually(() => s.column("SELECT status FROM events")).toEqual(["malformed", "ignored"]);
  for (const args of [["events"], ["events", "--json"], ["status"]]) expect((await s.run(...args)).code).toBe(0);
});

it("lets a slow mail finish at a reload and at a stop, and takes webhooks meanwhile", async () => {
  const inbox = await mailServer();
  // Longer than a stuck thread is given.
  inbox.beforeAccepting = () => delay(4500);
  const mail = { name: "ann", type: "email", url: inbox.url, from: "a@example.com", to: "ann@example.com" };
  const s = await site({ destination: [{ ...mail, stream: "events" }] });
  const service = await s.serve();
  await s.send(reviewEvent({ id: "first" }));
  await eventually(() => inbox.offered.length).toBe(1);
  const reloading = s.run("reload");
  await delay(2000);
  expect((await s.send(reviewEvent({ id: "second" }))).status).toBe(200);
  expect(await reloading).toMatchObject({ code: 0 });

  await eventually(() => inbox.offered.length).toBe(2);
  service.child.kill("SIGTERM");
  await delay(500);
  expect((await s.send(reviewEvent({ id: "third" }))).status).toBe(200);
  expect(await service.exit).toBe(0);
  expect([inbox.mails.length, s.column("SELECT status FROM deliveries")]).toEqual([2, ["delivered", "delivered"]]);
});
