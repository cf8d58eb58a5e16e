// The steps in which the operator stops and starts the service.

import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { SECOND } from "../../src/lib/clock.ts";
import type { Step } from "./site.ts";

const LONGER_THAN_WATCHDOG_MS = 35 * SECOND;

export const ready: Step = async (site, machine) => {
  // curl fails if the admin port is closed, and asks sooner than `listingsd status` can.
  await machine.run("systemctl restart listingsd; curl --silent http://127.0.0.1:8788; listingsd status");
  await machine.run("systemctl restart listingsd; systemctl reload listingsd");
  assert.equal(await site.property("NRestarts"), "0");
  await site.untilHeadline(/No problems/);
  return "status and reload work straight after a restart, and systemctl status says there are no problems";
};

export const mistakes: Step = async (site, machine) => {
  const untilError = (text: string): Promise<void> => site.untilJournal(`--priority err --grep '${text}'`);
  await site.configure({ retention: { events: "soon" } });
  await machine.refuses("systemctl reload listingsd");
  await untilError("old settings stay.*retention.events");
  await site.send();

  await machine.run("systemctl restart listingsd");
  await site.untilHeadline(/retention\.events/);
  await untilError("workers are down.*retention.events");
  const id = await site.send();

  await site.configure({ receiver: { path: "webhooks" } });
  await machine.refuses("systemctl restart listingsd");
  await untilError("receiver.path must be");
  await site.configure();
  await site.untilHeadline(/No problems/);
  await site.untilStored([id]);
  return "wrong settings fail a reload, show in systemctl status and journalctl -p err, and fail a start if in [receiver]";
};

export const restart: Step = async (site, machine) => {
  const sent = await site.losingNothing(() => machine.run("for _ in 1 2 3; do systemctl restart listingsd; done"));
  return `all ${sent} webhooks sent across three restarts were acknowledged and stored`;
};

export const upgrade: Step = async (site, machine) => {
  await machine.run("cp released/* /etc/systemd/system; systemctl daemon-reload; systemctl restart listingsd");
  assert.equal(await site.property("Type"), "exec");
  const sent = await site.losingNothing(async () => {
    const pid = await site.property("MainPID");
    await machine.run("systemctl reload listingsd; ./listingsd-linux-x64 install");
    // The running process knows nothing of the new unit's watchdog, and must not be killed by it.
    await delay(LONGER_THAN_WATCHDOG_MS);
    assert.equal(await site.property("MainPID"), pid);
    await site.follow("install", "Upgrading");
  });
  assert.equal(await site.property("Type"), "notify");
  return `an earlier release's units ran this binary, install replaced them, and all ${sent} webhooks meanwhile were stored`;
};
