import { setTimeout as delay } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import type { Site } from "../rig.ts";
import { record, slowestDuring } from "./measure.ts";

export async function locks(site: Site): Promise<void> {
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
