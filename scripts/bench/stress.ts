// The slowest answer that a good webhook gets while something is going wrong, and how quickly the process starts and stops.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import Sqlite from "better-sqlite3";
import { SIGNATURE_HEADER, sign } from "../../src/provider/signature.ts";
import { iso } from "../../src/support/clock.ts";
import { numeral } from "../../src/support/text.ts";
import { printTargets } from "./report.ts";
import { reviewBody, SECRET, Server, Site, TOKEN, until } from "./rig.ts";

const targets: Parameters<typeof printTargets>[0] = [];
function record(what: string, measured: number, limit: number, unit = "ms"): void {
  console.log(`${what}: ${numeral(measured)} ${unit}`);
  targets.push([`${what} ≤ ${numeral(limit)} ${unit}`, numeral(measured), measured <= limit]);
}

async function timed(action: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await action();
  return performance.now() - startedAt;
}

/** Sends a webhook on a new connection every 20 ms for as long as `trouble` lasts. A refusal counts as for ever. */
async function slowestDuring({ port }: Site, trouble: () => Promise<unknown>): Promise<number> {
  const answers: Promise<number>[] = [];
  const sender = setInterval(() => {
    const body = reviewBody();
    const headers = { [SIGNATURE_HEADER]: sign(SECRET, body), connection: "close" };
    const send = async (): Promise<void> => {
      if (!(await fetch(`http://127.0.0.1:${port}/webhooks`, { method: "POST", body, headers })).ok)
        throw new Error("refused");
    };
    answers.push(timed(send).catch(() => Number.POSITIVE_INFINITY));
  }, 20);
  await trouble();
  clearInterval(sender);
  return Math.max(...(await Promise.all(answers)));
}

async function openSockets({ port }: Site, count: number, first: string): Promise<Socket[]> {
  const sockets: Socket[] = [];
  while (sockets.length < count) {
    const socket = connect(port, "127.0.0.1").on("error", () => {});
    await once(socket, "connect");
    socket.resume().write(first);
    sockets.push(socket);
  }
  return sockets;
}
const headOf = (length: number): string => `POST /webhooks HTTP/1.1\r\nHost: a\r\nContent-Length: ${length}\r\n\r\n`;

async function startAndRest(site: Site): Promise<void> {
  await (await site.start()).stop();
  const server = new Server(site.command, site.port, site.folder);
  record("start to listening", await timed(() => server.listening()), 1000);
  await delay(10_000);
  record("memory at rest", server.megabytes("VmRSS"), 150, "MB");
  await openSockets(site, 1, headOf(100));
  await delay(100);
  record("SIGTERM to exit, with a stalled sender", await timed(() => server.stop()), 5000);
}

async function abuse(site: Site): Promise<void> {
  const server = await site.start();
  async function hoard(): Promise<void> {
    const sockets = [
      ...(await openSockets(site, 5000, "")),
      ...(await openSockets(site, 500, headOf(1e6) + "a".repeat(500_000))),
    ];
    await until(() => sockets.every(({ destroyed }) => destroyed), "the service to close them all");
  }
  record("5,000 idle connections and 500 slow senders", await slowestDuring(site, hoard), 1000);
  const flood = (): Promise<unknown> =>
    promisify(execFile)("wrk", ["-t1", "-c256", "-d8s", "-s", join(import.meta.dirname, "forgeries.lua"), server.url]);
  record("a flood of bad signatures", await slowestDuring(site, flood), 1000);
  record("peak memory through both", server.megabytes("VmHWM"), 350, "MB");
  await server.stop();
}

async function locks(site: Site): Promise<void> {
  let server = await site.start();
  const browser = new Sqlite(site.database).exec("BEGIN IMMEDIATE");
  const before = await slowestDuring(site, () => delay(4000));
  await server.stop();
  server = await site.start();
  const release = (): Promise<unknown> => delay(3000).then(() => browser.exec("ROLLBACK") && delay(1000));
  record("a write lock, before and after a restart", Math.max(before, await slowestDuring(site, release)), 2000);

  browser.exec("BEGIN; SELECT count(*) FROM events");
  site.fillEvents(100_000);
  const finishReading = (): Promise<unknown> => delay(3000).then(() => browser.exec("ROLLBACK") && delay(3000));
  record("a long read ending on a 100 MB WAL", await slowestDuring(site, finishReading), 2000);
  browser.close();
  await server.stop();
}

async function restarts(site: Site): Promise<void> {
  const loop = `for run in $(seq 11); do sh -c 'echo $$ > pid; LISTEN_PID=$$ exec "$@"' sh "$@"; done`;
  const activate = [
    "env",
    "SYSTEMD_LOG_LEVEL=warning",
    "systemd-socket-activate",
    "-l",
    `127.0.0.1:${site.port}`,
    "sh",
    "-c",
    loop,
    "sh",
  ];
  const manager = await new Server([...activate, ...site.command], site.port, site.folder).listening();
  const terminate = (): boolean => process.kill(Number(readFileSync(join(site.folder, "pid"), "utf8")));
  async function tenTimes(): Promise<void> {
    for (let count = 0; count < 10; count++) {
      terminate();
      await delay(1000);
      await manager.listening();
    }
  }
  record("ten restarts behind systemd's socket", await slowestDuring(site, tenTimes), 5000);
  terminate();
  await manager.stop();
}

/** For strace: 0.1 ms more for each page that SQLite reads. */
const SLOW_READS = ["-o", "/dev/null", "-e", "trace=pread64", "-e", "inject=pread64:delay_exit=100"];

async function millionRows(site: Site): Promise<void> {
  await (await site.start()).stop();
  const old = iso(Date.now() - 1e9);
  site.fillEvents(1_000_000);
  const review = "(SELECT record FROM reviews LIMIT 1)";
  site.fill(
    1e6,
    "changes (changed_at, type, resource_id, source, record)",
    `?, 'review.created', i, 'sweep', ${review}`,
    old,
  );
  const columns =
    "deliveries (created_at, finished_at, destination, webhook_id, stream, row_id, type, subject, status, queued_ms)";
  site.fill(1e6, columns, "@old, @old, 'app', i, 'changes', i, 'review.created', i, 'delivered', 0", { old });
  let server = await site.start();
  const filters = ["limit=1000", "type=none", "location=none&latest=true", "since=2999-01-01"];
  const paths = [
    "/",
    "/metrics",
    "/v1/status",
    ...["events", "changes", "deliveries"].flatMap((log) => filters.map((filter) => `/v1/${log}?${filter}`)),
  ];
  async function ask(...wanted: string[]): Promise<void> {
    for (const path of wanted) {
      const answer = await fetch(site.adminUrl + path, { headers: { authorization: `Bearer ${TOKEN}` } });
      if (!answer.ok) throw new Error(`${path}: ${await answer.text()}`);
      await answer.arrayBuffer();
    }
  }
  record("admin requests at a million rows a table", await slowestDuring(site, () => ask(...paths)), 250);

  const slowDisk = spawn("strace", [...SLOW_READS, "-p", String(server.child.pid)]);
  await once(slowDisk.stderr, "data");
  const tenthOfTheLog = "/v1/events?type=none&after=900000";
  record("a search of the events on a slow disk", await slowestDuring(site, () => ask(tenthOfTheLog)), 1000);
  slowDisk.kill();
  await server.stop();

  server = await (await site.configure({ retention: { changes: "1d", deliveries: "1d" } })).start();
  record("pruning those rows", await slowestDuring(site, () => delay(10_000)), 250);
  await server.stop();
}

for (const scenario of [startAndRest, abuse, locks, restarts, millionRows])
  await scenario(await new Site().configure());
printTargets(targets);
process.exit();
