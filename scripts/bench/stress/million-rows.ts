import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { iso } from "../../../src/lib/clock.ts";
import type { Site } from "../rig.ts";
import { record, slowestDuring } from "./measure.ts";

/** For strace: 0.1 ms more for each page that SQLite reads. */
const SLOW_READS = ["-f", "-o", "/dev/null", "-e", "trace=pread64", "-e", "inject=pread64:delay_exit=100"];

export async function millionRows(site: Site): Promise<void> {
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
  const filters = ["limit=1000", "type=none", "location=1&latest=true", "since=2999-01-01"];
  const paths = [
    "/",
    "/metrics",
    "/v1/status",
    ...["events", "changes", "deliveries"].flatMap((log) => filters.map((filter) => `/v1/${log}?${filter}`)),
  ];
  async function ask(...wanted: string[]): Promise<void> {
    for (const path of wanted) await site.ask(path);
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
