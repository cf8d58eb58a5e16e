import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, readlinkSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import Sqlite from "better-sqlite3";
import { expect, it, onTestFinished } from "vitest";
import { HANDSHAKE, reviewEvent, STORED_IDS } from "../support/events.ts";
import { temporaryFolder } from "../support/harness.ts";
import { steadyLoad } from "../support/load.ts";
import { eventually, finished, LISTINGSD, launch, site } from "../support/process.ts";
import { lacks } from "../support/programs.ts";
import { rawConnection, requestHead } from "../support/sockets.ts";

it("loses no acknowledged event and leaves no work stuck, however often it is killed", async () => {
  const s = await site({}, { locations: 2 });
  const load = steadyLoad(
    s,
    () => reviewEvent({ id: s.account.quietly(() => s.account.addReview(s.locations[0])).id }),
    8,
  );
  for (const count of [10, 400, 150, 250]) {
    const service = await s.serve();
    await load.more(count);
    service.child.kill("SIGKILL");
    await service.exit;
  }
  await load.stop();
  await s.serve();
  // A count that was taken while reviews arrived is repeated three minutes later, which is not work stuck.
  const reads = "SELECT count(*) FROM reads WHERE NOT (kind = 'review_counts' AND due_ms IS coalesce(again_ms, 0))";
  const waiting = `SELECT (SELECT count(*) FROM events WHERE status = 'pending') + (${reads})`;
  await eventually(async () => (await s.json("status")).queues.spill.size).toBe(0);
  await eventually(() => s.column(waiting)).toEqual([0]);

  const [stored, mirrored] = [s.column(STORED_IDS), s.column("SELECT id FROM reviews")].map((ids) => new Set(ids));
  expect(load.acknowledged.filter((id) => !stored.has(id) || !mirrored.has(id))).toEqual([]);
  expect(s.column("PRAGMA integrity_check")).toEqual(["ok"]);
});

it.skipIf(lacks("strace"))("syncs the inbox file between reading a webhook and answering 200", async () => {
  const s = await site();
  const trace = `${s.folder}/trace`;
  await s.serve(["strace", "-y", "-s", "20", "-e", "trace=read,write,writev,pwrite64,fsync,fdatasync", "-o", trace]);
  // Twice, because starting a WAL syncs it whatever the setting.
  for (const _ of [1, 2]) await s.send({ event: "campaign.sent", _ });
  await eventually(() => readFileSync(trace, "utf8").split("HTTP/1.1 200").length).toBe(3);

  const calls = readFileSync(trace, "utf8").split("POST /webhooks").at(-1).split("HTTP/1.1 200")[0].split("\n");
  // What is written after the sync is only the note that the event has been moved.
  const onFile = calls.filter((call) => call.includes("listingsd.db.inbox-wal>"));
  expect(onFile.join("\n")).toMatch(/^(pwrite64.*\n)+f(data)?sync.* = 0$/m);
});

it.skipIf(lacks("strace"))("answers a burst of new connections while searches crawl over a slow disk", async () => {
  const s = await site({ admin: { token: "token" } });
  const first = await s.serve();
  first.child.kill();
  await first.exit;
  s.column(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60000)
            INSERT INTO events (received_at, status, body) SELECT '2999', 'ignored', hex(zeroblob(200)) FROM n RETURNING 1`);
  await s.serve([
    "strace",
    "-f",
    "--seccomp-bpf",
    "-o",
    "/dev/null",
    "-e",
    "trace=pread64",
    "-e",
    "inject=pread64:delay_exit=100",
  ]);

  const search = (query) => fetch(`${s.adminUrl}/v1/events?${query}`, { headers: { authorization: "Bearer token" } });
  const searches = ["type=none", "type=none&latest=true"].map(search);
  const burst = Array.from({ length: 100 }, async (_, id) => {
    const body = JSON.stringify({ event: "campaign.sent", id });
    const { socket, answer } = await rawConnection(s.url);
    socket.write(requestHead(s.simulator.secret, body) + body);
    return answer();
  });
  expect(await Promise.race([Promise.all(burst), ...searches])).toEqual(
    burst.map(() => expect.stringContaining("200 OK")),
  );
  for (const answer of await Promise.all(searches)) expect((await answer.json()).data).toEqual([]);
});

it("acknowledges while another process holds the write lock across a kill, and stores each event once", async () => {
  const s = await site({ receiver: { duplicate_window: "0s" } });
  const first = await s.serve();
  const browser = new Sqlite(s.database).exec("BEGIN IMMEDIATE");
  expect((await s.send(reviewEvent({ id: "before" }))).status).toBe(200);
  first.child.kill("SIGKILL");
  await first.exit;
  await s.serve();
  expect((await s.send(reviewEvent({ id: "after" }))).status).toBe(200);
  browser.close();
  await eventually(() => s.column(STORED_IDS)).toEqual(["before", "after"]);
});

it("finishes the request in flight on SIGTERM, and exits 0 despite one that never ends", async () => {
  const s = await site();
  const service = await s.serve();
  const body = JSON.stringify(reviewEvent({ id: "in flight" }));
  const [sender, stalled] = [await rawConnection(s.url), await rawConnection(s.url)];
  for (const { socket } of [sender, stalled]) socket.write(requestHead(s.simulator.secret, body) + body.slice(0, 10));
  await s.send(HANDSHAKE);
  service.child.kill("SIGTERM");
  await eventually(() =>
    fetch(s.url, { headers: { connection: "close" } }).then(
      () => "open",
      () => "closed",
    ),
  ).toBe("closed");
  sender.socket.write(body.slice(10));
  expect(await sender.answer()).toMatch(/^HTTP\/1.1 200/);
  expect(await service.exit).toBe(0);
  await s.serve();
  await eventually(() => s.column(STORED_IDS)).toEqual(["in flight"]);
});

it("refuses a second serve on the same database, by any path", async () => {
  const s = await site();
  await s.serve();
  symlinkSync(s.database, `${s.folder}/alias.db`);
  const second = await finished([...LISTINGSD, "serve"], { env: { ...s.env, LISTINGSD_DB: `${s.folder}/alias.db` } });
  expect(second).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^listingsd: another listingsd is already using .*\n$/),
  });
  expect((await s.send(reviewEvent())).status).toBe(200);
});

it.skipIf(process.platform !== "linux")(
  "keeps its locks through status and backup, so an outside reader cannot remove the WAL",
  async () => {
    const s = await site();
    const { child } = await s.serve();
    await s.send(reviewEvent({ id: "a" }));
    expect([(await s.run("status")).code, (await s.run("backup", `${s.folder}/copy.db`)).code]).toEqual([0, 0]);
    s.column("SELECT count(*) FROM events");
    await s.send(reviewEvent({ id: "b" }));
    const open = readdirSync(`/proc/${child.pid}/fd`).flatMap((fd) => {
      try {
        return readlinkSync(`/proc/${child.pid}/fd/${fd}`);
      } catch {
        return [];
      }
    });
    expect(open).toContain(`${s.database}-wal`);
    await eventually(() => s.column(STORED_IDS)).toEqual(["a", "b"]);
  },
);

it("runs an SQLite in which two processes can safely write and checkpoint together", async () => {
  const s = await site();
  await s.serve();
  const [major, minor, patch] = (await s.json("status")).storage.sqlite_version.split(".").map(Number);
  expect(major * 1e6 + minor * 1e3 + patch).toBeGreaterThanOrEqual(3_051_003);
});

/** A real full disk where this user may mount one, and else a limit on file size, which fails writes in the same way. */
function smallDisk() {
  const folder = temporaryFolder();
  if (spawnSync("mount", ["-t", "tmpfs", "-o", "size=16m", "tmpfs", folder]).status !== 0) {
    const limit = (size) => (pid) => execFileSync("prlimit", ["--pid", String(pid), `--fsize=${size}:`]);
    return { folder, wrapper: ["sh", "-c", 'trap "" XFSZ; exec "$@"', "sh"], fill: limit(1), free: limit("unlimited") };
  }
  onTestFinished(() => void execFileSync("umount", ["--lazy", folder]));
  const fill = () => expect(() => writeFileSync(`${folder}/ballast`, Buffer.alloc(17e6))).toThrow("ENOSPC");
  return { folder, wrapper: [], fill, free: () => rmSync(`${folder}/ballast`) };
}

it.skipIf(lacks("prlimit"))(
  "answers 503 and fails health on a full disk, then recovers and sweeps with no restart",
  async () => {
    const disk = smallDisk();
    const s = await site(
      { database: `${disk.folder}/listingsd.db`, sweeps: { listings: "0 0 1 1 *" } },
      { locations: 1 },
    );
    const { child } = await s.serve(disk.wrapper);
    const health = async () => (await fetch(new URL("/healthz", s.url))).status;
    await s.backfilled();

    disk.fill(child.pid);
    const answers = new Map();
    for (let count = 0; count < 30; count++)
      answers.set(`r${count}`, (await s.send(reviewEvent({ id: `r${count}`, content: "x".repeat(9000) }))).status);
    expect([[...answers.values()].at(-1), await health()]).toEqual([503, 503]);
    expect((await s.json("status")).problems.map(({ code }) => code)).toContain("cannot_store");
    s.account.quietly(() => (s.account.listings.get(7001).get(1).syncStatus = "FAILED"));

    disk.free(child.pid);
    await eventually(health).toBe(200);
    await eventually(() => s.column("SELECT count(*) FROM listing_problems")).toEqual([1]);
    await eventually(() => s.column(STORED_IDS)).toEqual([...answers.keys()].filter((id) => answers.get(id) === 200));
  },
);

it.skipIf(lacks("systemd-socket-activate"))(
  "answers every webhook through restarts when systemd holds the socket",
  async () => {
    const s = await site();
    // As systemd does: the shell keeps the socket, and hands it to one service after another.
    const loop = `for run in 1 2 3 4 5; do sh -c 'echo $$ > pid; LISTEN_PID=$$ exec "$@"' sh "$@" serve; echo "exit $?"; done`;
    const activate = ["systemd-socket-activate", "-l", `127.0.0.1:${s.port}`, "-E", "LISTINGSD_CONFIG"];
    const manager = launch([...activate, "sh", "-c", loop, "sh", ...LISTINGSD], { env: s.env, cwd: s.folder });
    await eventually(() => manager.stderr).toContain("Listening on");
    await once(connect(s.port, "127.0.0.1").end(), "connect");

    const load = steadyLoad(s, reviewEvent, 4);
    for (let run = 1; run <= 4; run++) {
      await eventually(() => manager.stdout.split('"listening"').length - 1).toBe(run);
      await load.more(50);
      process.kill(Number(readFileSync(`${s.folder}/pid`, "utf8")), "SIGTERM");
    }
    await eventually(() => manager.stdout.split('"listening"').length - 1).toBe(5);
    await load.stop();
    expect(load.failed).toBe(0);
    expect(manager.stdout.match(/^exit \d+/gm)).toEqual(Array(4).fill("exit 0"));
    await eventually(() => s.column(STORED_IDS).sort()).toEqual(load.acknowledged.sort());
  },
);
