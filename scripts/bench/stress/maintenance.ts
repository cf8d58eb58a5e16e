import { appendFileSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Status } from "../../../src/admin/status/schema.ts";
import { DAY, iso, MINUTE, SECOND } from "../../../src/lib/clock.ts";
import { type Server, type Site, until } from "../rig.ts";
import { buildLargeMirror } from "./large-mirror.ts";
import { record, slowestDuring, timed } from "./measure.ts";

/** The most memory that any living child of the server has had. */
function childMegabytes({ child: { pid } }: Server): number {
  try {
    const peaks = readdirSync(`/proc/${pid}/task`)
      .flatMap((thread) => readFileSync(`/proc/${pid}/task/${thread}/children`, "utf8").match(/\d+/g) ?? [])
      .map((child) => Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${child}/status`, "utf8"))?.[1] ?? 0));
    return Math.round((Math.max(0, ...peaks) * 1024) / 1e6);
  } catch {
    // A thread or a child ended while it was being read.
    return 0;
  }
}

/** Times a job of the service's own, from the end of the reload at which it is found to be due until `status` has its outcome. */
async function measureJob(
  site: Site,
  name: string,
  makeDue: () => void,
  isDone: (status: Status) => boolean,
): Promise<void> {
  await buildLargeMirror(site);
  const server = await site.start();
  makeDue();
  let peak = 0;
  let tookMs = 0;
  const watcher = setInterval(() => (peak = Math.max(peak, childMegabytes(server))), 20);
  const slowest = await slowestDuring(site, async () => {
    await site.ask("/v1/reload", "POST");
    tookMs = await timed(() => until(async () => isDone(JSON.parse(await site.ask("/v1/status"))), name, 250));
  });
  clearInterval(watcher);
  const { storage } = JSON.parse(await site.ask("/v1/status")) as Status;
  console.log(
    `${name}: ${Math.round(storage.database_bytes / 1e6)} MB, the service at ${server.megabytes("VmRSS")} MB`,
  );
  record(`${name}: time`, tookMs, MINUTE);
  record(`${name}: peak memory of its process`, peak || Number.NaN, 250, "MB");
  record(`${name}: slowest answer`, slowest, 5 * SECOND);
  await server.stop();
}

export function backup(site: Site): Promise<void> {
  const setFolder = (): void => {
    mkdirSync(join(site.folder, "backups"));
    appendFileSync(join(site.folder, "settings.toml"), '\n[backup]\nfolder = "backups"\n');
  };
  return measureJob(site, "a scheduled backup", setFolder, (status) => Boolean(status.backup?.last));
}

export function damageCheck(site: Site): Promise<void> {
  const startedAt = iso(Date.now());
  const missOneNight = (): void =>
    void site.value("REPLACE INTO state (key, value) VALUES ('ran:inspection', ?)", String(Date.now() - 2 * DAY));
  return measureJob(site, "the daily check", missOneNight, ({ storage }) => (storage.checked_at ?? "") > startedAt);
}
