// The steps in which the process or the machine fails, and nobody is there to help.

import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { SECOND, seconds } from "../../src/lib/clock.ts";
import type { Step } from "./site.ts";

const ENDLESS = "(WITH RECURSIVE n(i) AS (SELECT id UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n)";

export const hang: Step = async (site, machine) => {
  await machine.run(`kill -STOP ${await site.property("MainPID")}`);
  const stoppedAt = performance.now();
  const sending = site.send();
  const [id, killedAfter] = await Promise.all([
    sending,
    site.untilJournal("--grep 'Watchdog timeout'").then(() => seconds(performance.now() - stoppedAt)),
  ]);
  assert(killedAfter < 60, `the watchdog took ${killedAfter} s`);
  await site.untilHeadline(/No problems/);
  await site.untilStored([id]);
  return `a frozen process was killed within ${killedAfter} s, and its successor stored the webhook that had waited`;
};

export const stuck: Step = async (site, machine) => {
  const destination = { name: "slow", url: "http://127.0.0.1:9001", stream: "events", where: ENDLESS };
  await site.configure({ destination: [destination] });
  await machine.run("systemctl reload listingsd");
  const pid = await site.property("MainPID");
  await site.send();
  await site.untilHeadline(/the where of destination "slow"/);
  await delay(40 * SECOND);
  const id = await site.send();
  assert.equal(await site.property("MainPID"), pid);
  await site.configure({ destination: [{ ...destination, where: "id < 0" }] });
  await machine.run("systemctl restart listingsd");
  await site.untilStored([id]);
  await site.configure();
  await machine.run("systemctl reload listingsd");
  return "systemctl status names a where that never ends, and the watchdog leaves the receiver running";
};

export const mount: Step = async (site, machine) => {
  const database = "/mnt/ssd/listingsd/listingsd.db";
  await site.configure({ database });
  await machine.run(`
    mke2fs -q -t ext4 /srv/ssd.img 300M
    echo "/srv/ssd.img /mnt/ssd ext4 loop,nofail" >> /etc/fstab
    systemctl daemon-reload
    systemctl start mnt-ssd.mount
    systemctl stop listingsd.socket listingsd
    listingsd install
    cp -a /var/lib/listingsd/listingsd.db* /mnt/ssd/listingsd
    systemctl stop mnt-ssd.mount
    mv /srv/ssd.img /srv/unplugged.img
    systemctl start listingsd.socket`);
  await machine.refuses("systemctl start listingsd");
  const [id] = await Promise.all([site.send(), machine.run("sleep 20; mv /srv/unplugged.img /srv/ssd.img")]);
  await site.untilHeadline(/No problems/);
  await site.untilStored([id], database);
  await site.configure();
  await site.follow("install", "Upgrading");
  return "with the database's disk missing for 20 s, a webhook waited, and was stored once the disk was back";
};

export const power: Step = async (site, machine) => {
  const { acknowledged } = await site.streamDuring(async () => {
    await delay(20 * SECOND);
    await machine.run("echo kept > synced; sync synced; echo lost > unsynced");
    await machine.cutPower();
  });
  await machine.boot();
  // The control: if this file had survived, the cut could not have shown a missing sync.
  await machine.run("test -s synced; test ! -s unsynced");
  await site.untilStored(acknowledged);
  assert.equal(await site.query("PRAGMA integrity_check"), "ok");
  await site.send();
  return `it started at boot with all ${acknowledged.length} acknowledged webhooks, while a file that was not synced was lost`;
};
