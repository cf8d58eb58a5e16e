// Runs listingsd against real Postfix, Exim and ntfy. They get a network with only loopback, and end when this does.
// Usage, as root on Debian, with micromamba: check-mail.ts

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { openReadOnly } from "../src/db/open.ts";
import { LISTINGSD, SECRET, until } from "./bench/rig.ts";
import { download, HOST, prepare, REFUSED, relent, startExim, startNtfy, startPostfix } from "./check-mail-servers.ts";
import { scratchFolder } from "./support.ts";

const [, script = "", folder] = process.argv;
if (!folder) {
  const scratch = scratchFolder();
  download(scratch);
  const apart = ["--net", "--mount", "--pid", "--mount-proc", "--kill-child"];
  const again = [process.execPath, ...process.execArgv, script, scratch];
  process.exit(spawnSync("unshare", [...apart, ...again], { stdio: "inherit" }).status ?? 1);
}

prepare(folder);
const servers = { postfix: await startPostfix(folder), exim: await startExim(folder) };
const ntfy = await startNtfy(folder);

/** For each case: the mail's settings, and the words in which each server refuses it. */
const CASES = {
  accepted: { to: ["ann@shop.test"], words: null },
  unknown: {
    to: ["ann@shop.test", "nobody@shop.test", "bob@shop.test"],
    words: /550.*(User unknown|Unrouteable address)/,
  },
  later: { to: ["bob@shop.test", REFUSED.later], words: /45\d.*Come back later/ },
  data: { to: ["ann@shop.test"], from: REFUSED.data, words: /550.*No verified identity/ },
  sender: { to: ["bob@shop.test"], from: REFUSED.sender, words: /550.*Not one of ours/ },
};
const mails = Object.entries(servers).flatMap(([server, { port }]) =>
  Object.entries(CASES).map(([name, { words, ...mail }]) => {
    // A refused sender pauses its whole server, so it goes by another of the server's names.
    const url = `smtp://${name === "sender" ? "127.0.0.1" : HOST}:${port}`;
    return { words, settings: { name: `${server}-${name}`, type: "email", url, from: "alerts@shop.test", ...mail } };
  }),
);
const refusals = [
  ...mails.flatMap(({ words, settings }) => (words ? [{ name: settings.name, words }] : [])),
  { name: "phone", words: /HTTP 40[13] \w+: (unauthorized|forbidden)/ },
];

const database = join(folder, "listingsd.db");
const env = { PATH: process.env.PATH, LISTINGSD_CONFIG: join(folder, "listingsd.toml") };
const [program = "", ...start] = LISTINGSD;

function configure(token: string): void {
  const phone = { name: "phone", type: "ntfy", url: ntfy.url, headers: { authorization: `Bearer ${token}` } };
  const destination = [...mails.map(({ settings }) => settings), phone].map((each) => ({ ...each, stream: "events" }));
  writeFileSync(env.LISTINGSD_CONFIG, stringify({ receiver: { secret: SECRET }, destination }), { mode: 0o600 });
}

function listingsd(...args: string[]): string {
  const { stdout, stderr } = spawnSync(program, [...start, ...args], { env, encoding: "utf8" });
  return stdout + stderr;
}

function assertRefusalsIn(command: string[]): void {
  const text = listingsd(...command);
  for (const { name, words } of refusals) {
    const about = name.endsWith("-sender") ? `${name}|mail server 127.0.0.1` : name;
    assert.match(text, new RegExp(`(${about}).*${words.source}`));
  }
  assert.doesNotMatch(text, /tk_/);
  console.log(`ok  ${command.join(" ")} gives each server's own words`);
}

/** How many mails each server has taken for each address. */
async function assertTaken(expected: Record<string, number>, what: string): Promise<void> {
  const addresses = Object.entries(expected).flatMap(([name, count]) => Array(count).fill(`${name}@shop.test`));
  for (const [name, { taken }] of Object.entries(servers)) {
    await until(() => taken().length >= addresses.length, `${name}'s mails`);
    assert.deepEqual(taken().sort(), addresses.sort());
  }
  console.log(`ok  ${what}`);
}

function deliveries(where: string): string[] {
  const sqlite = openReadOnly(database);
  const rows = sqlite.prepare<[], string>(
    `SELECT destination || ' ' || status FROM deliveries WHERE ${where} ORDER BY 1`,
  );
  const found = rows.pluck().all();
  sqlite.close();
  return found;
}

configure(`tk_${"b".repeat(29)}`);
let log = "";
const service = spawn(program, [...start, "serve"], { env });
for (const stream of [service.stdout, service.stderr]) stream.on("data", (text) => (log += text));
await until(() => log.includes('"listening"'), "the service");
listingsd("send", "interaction.review");
await until(() => deliveries("last_error NOT NULL").length === refusals.length, "the refusals", 500);
await assertTaken({ ann: 2, bob: 2 }, "the good addresses have their mail");
assertRefusalsIn(["status"]);
assertRefusalsIn(["deliveries"]);
assertRefusalsIn(["check", "--send"]);
await assertTaken({ ann: 4, bob: 4 }, "the good addresses have the test message");

relent(folder);
configure(ntfy.token);
listingsd("reload");
await assertTaken({ ann: 5, bob: 5, busy: 1 }, "after a reload, what was refused arrives, and nobody gets a repeat");
const polled = await fetch(`${ntfy.url}/json?poll=1`, { headers: { authorization: `Bearer ${ntfy.token}` } });
assert.equal((await polled.text()).match(/"event":"message"/g)?.length, 1);
console.log("ok  with the right token, ntfy has the message");
assert.deepEqual(deliveries("status <> 'delivered'"), ["exim-unknown pending", "postfix-unknown pending"]);
console.log("ok  only the unknown address still waits, and nothing has died");
process.exit(0);
