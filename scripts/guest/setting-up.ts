// The steps that follow the manual, from a bare machine and back to one.

import assert from "node:assert/strict";
import { SECOND } from "../../src/lib/clock.ts";
import { handshakeAnswer } from "../../src/provider/signature.ts";
import { handshake as challenge } from "../../src/sandbox/provider/payloads.ts";
import { Random } from "../../src/sandbox/provider/random.ts";
import { SECRET, until } from "../bench/rig.ts";
import { DATABASE, REVIEWS, SETTINGS, type Step } from "./site.ts";

export const install: Step = async (site, machine) => {
  await site.follow("install", "Set-up, in the dashboard's order", site.settings({ receiver: {} }));
  await site.untilHeadline(/secret/);
  assert.equal((await site.post({ event: "guest.check" })).status, 401);
  await site.configure();
  await machine.run("sudo listingsd reload");
  await until(async () => Number(await site.query("SELECT count(*) FROM reviews")) === REVIEWS, "reviews", 3 * SECOND);
  const systemd = await machine.run("systemctl show --value --property Version");
  return `under systemd ${systemd}, it named the missing secret, took it at a reload, and filled the mirror`;
};

export const handshake: Step = async (site, machine) => {
  const payload = challenge(Date.now(), new Random("guest"));
  assert.deepEqual(await site.post(payload), { status: 200, text: handshakeAnswer(SECRET, payload.nonce) });
  await machine.run("sudo listingsd check");
  assert(JSON.parse(await machine.run("sudo listingsd status --json")).receiver.last_handshake_at);
  return "it was answered through a tunnel, status shows it, and check passes";
};

export const check: Step = async (site, machine) => {
  await machine.run(`chown root: ${SETTINGS}`);
  await site.configure({ receiver: { secret: SECRET, listen: "127.0.0.1:9797" } });
  const findings = await machine.refuses("sudo listingsd check");
  assert.match(findings, /the user listingsd cannot read/);
  assert.match(findings, /listens on 127.0.0.1:8787, but receiver.listen is 127.0.0.1:9797/);

  await machine.run("sudo listingsd install; sudo listingsd install; sudo systemctl restart listingsd");
  await machine.run("curl --fail http://127.0.0.1:9797/healthz");
  await site.configure();
  await site.follow("install", "Upgrading");
  await site.send();
  return "it names settings that only root can read and a socket left behind, and install, run twice, mends both";
};

export const backup: Step = async (site, machine) => {
  const folder = "/mnt/backup/listingsd";
  await site.configure({ backup: { folder, schedule: "* * * * *" } });
  await site.follow("backup", "Scheduled backups");
  const copies = async (): Promise<string[]> => (await machine.run(`find ${folder} -name '*.db' | sort`)).split("\n");
  const id = await site.send();
  const holdsEvent = async (copy: string): Promise<boolean> =>
    copy !== "" && (await site.query("SELECT body FROM events", `file:${copy}?immutable=1`)).includes(id);
  await until(async () => holdsEvent((await copies()).slice(1).at(-1) ?? ""), "a second copy", 5 * SECOND);
  await site.configure();
  await site.follow("install", "Upgrading");
  return "the hardened unit wrote a copy at once, and a later one on schedule that holds a new event";
};

export const credential: Step = async (site, machine) => {
  const [first, second] = ["first-credential", "second-credential"];
  await site.configure({ receiver: {} });
  await site.follow("install", "Secrets as systemd credentials", `${first}\n`);
  await site.send(first);
  await machine.run("sudo systemctl reload listingsd");
  await site.send(first);
  await machine.write("/etc/credstore/listingsd-secret", second);
  await machine.run("sudo systemctl restart listingsd");
  await site.send(second);
  await machine.run("sudo LISTINGSAPI_WEBHOOK_SECRET_FILE=/etc/credstore/listingsd-secret listingsd check");
  const shown = await machine.run("sudo listingsd status; systemctl show listingsd; journalctl -u listingsd");
  assert(!shown.includes(first) && !shown.includes(second));
  await site.configure();
  await machine.run("systemctl revert listingsd; systemctl restart listingsd");
  return "a secret that only root can read came through _FILE, outlasted a reload, changed at a restart, and was not shown";
};

export const removal: Step = async (site, machine) => {
  await site.follow("install", "Removing");
  assert.equal(await machine.run("systemctl list-units --all --no-legend 'listingsd*'"), "");
  assert.equal(await machine.run("find /etc/systemd /etc/sysusers.d /usr/local /var/cache -name 'listingsd*'"), "");
  await assert.rejects(site.send());
  await machine.run(`test -s ${SETTINGS}; test -s ${DATABASE}`);
  return "no unit, binary or open port is left, and the settings and the database are";
};
