// How fast webhooks are acknowledged, beside three other receivers, and how fast deliveries go out.
// Usage: ack.ts [--rounds N] [RECEIVER...]

import { execFile, spawnSync } from "node:child_process";
import { createHmac } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs, promisify } from "node:util";
import { WORLD } from "../../src/lib/http-client.ts";
import { numeral } from "../../src/lib/text.ts";
import { SIGNATURE_HEADER, sign } from "../../src/provider/signature.ts";
import { postWebhook } from "../../src/sandbox/provider/webhooks.ts";
import { freePort } from "../free-port.ts";
import { scratchFolder } from "../support.ts";
import { median, printTable, printTargets, type Target } from "./report.ts";
import { chosenFrom, reviewBody, SECRET, Server, Site, standIn, until } from "./rig.ts";

const { values, positionals } = parseArgs({
  options: { rounds: { type: "string", default: "3" } },
  allowPositionals: true,
});
const ROUNDS = Number(values.rounds);
const [WARM_UP_SECONDS, SECONDS] = [2, 5];
/** On a busy machine, a round that would end later than this is left out. */
const ROUNDS_END_BY_MS = 240_000;
const DELIVERIES = 20_000;

for (const program of ["wrk", "webhook"]) {
  if (spawnSync(program, ["--version"]).error) throw new Error(`${program} is missing: apt-get install wrk webhook`);
}

/** Signed in advance, so that the load generator spends its core on sending. */
function writeRequests(count: number, signer: (body: string) => string): string {
  const path = join(scratchFolder(), "requests");
  writeFileSync(
    path,
    Array.from({ length: count }, reviewBody)
      .map((body) => `${signer(body)} ${body}\n`)
      .join(""),
  );
  return path;
}
const signed = writeRequests(300_000, (body) => sign(SECRET, body));
// Debian's webhook knows only hex signatures.
const signedInHex = writeRequests(20_000, (body) => createHmac("sha256", SECRET).update(body).digest("hex"));

interface Run {
  /** In the warm-up too. */
  acknowledged: number;
  rate: number;
  p99: number;
  megabytes: number;
  /** How long after the load the last event reached the database. */
  drainMs?: number;
}

async function load(server: Server, file = signed, connection = "keep-alive"): Promise<Run> {
  async function wrk(seconds: number, skip: number): Promise<number[]> {
    const script = resolve(import.meta.dirname, "requests.lua");
    const args = [
      "-t1",
      "-c64",
      `-d${seconds}s`,
      "--timeout",
      "10s",
      "-s",
      script,
      server.url,
      "--",
      file,
      String(skip),
      connection,
    ];
    const { stdout } = await promisify(execFile)("wrk", args);
    return stdout.trim().split("\n").at(-1)?.split(" ").map(Number) ?? [];
  }
  const [warmedUp = 0] = await wrk(WARM_UP_SECONDS, 0);
  const [requests = 0, micros = 0, p99 = 0, failed] = await wrk(SECONDS, warmedUp + 200);
  if (failed !== 0) throw new Error(`${failed} requests failed`);
  return {
    acknowledged: warmedUp + requests,
    rate: requests / (micros / 1e6),
    p99: p99 / 1000,
    megabytes: server.megabytes("VmHWM"),
  };
}

async function listingsd(site: Site, connection?: string): Promise<Run> {
  const server = await site.start();
  const before = site.value("SELECT coalesce(max(id), 0) FROM events");
  const run = await load(server, signed, connection);
  const loadEndedAt = performance.now();
  await site.settled("spill");
  const drainMs = performance.now() - loadEndedAt;
  await server.stop();
  const stored = site.value("SELECT count(*) FROM events WHERE id > ? AND duplicates = 0", before);
  if (stored < run.acknowledged) throw new Error("fewer events were stored than were acknowledged");
  // So that the next round on this site meets the same database, and no repeats.
  site.value("DELETE FROM events WHERE id > ?", before);
  site.value("DELETE FROM reads");
  return { ...run, drainMs };
}

async function rival(command: (port: number, folder: string) => string[], file?: string): Promise<Run> {
  const [port, folder] = [await freePort(), scratchFolder()];
  const server = await new Server(command(port, folder), port, folder).listening();
  const run = await load(server, file);
  await server.stop();
  rmSync(folder, { recursive: true });
  return run;
}

function inNode(kind: string): (port: number) => string[] {
  return (port) => [
    process.execPath,
    "--import",
    import.meta.resolve("tsx"),
    resolve(import.meta.dirname, "rivals.ts"),
    kind,
    String(port),
    SECRET,
  ];
}

function debianWebhook(port: number, folder: string): string[] {
  writeFileSync(join(folder, "append"), '#!/bin/sh\nprintf "%s\\n" "$1" >> events && exec sync --data events\n', {
    mode: 0o755,
  });
  const hook = {
    id: "webhooks",
    "execute-command": join(folder, "append"),
    // Without this it answers before the script has run.
    "include-command-output-in-response": true,
    "pass-arguments-to-command": [{ source: "entire-payload" }],
    "trigger-rule": {
      match: { type: "payload-hmac-sha256", secret: SECRET, parameter: { source: "header", name: SIGNATURE_HEADER } },
    },
    "trigger-rule-mismatch-http-response-code": 401,
  };
  writeFileSync(join(folder, "hooks.json"), JSON.stringify([hook]));
  return ["webhook", "-hooks", "hooks.json", "-ip", "127.0.0.1", "-port", String(port), "-urlprefix", ""];
}

async function deliveriesPerSecond(): Promise<number> {
  let received = 0;
  const url = await standIn(async (request) => {
    await request.text();
    received++;
    return new Response();
  });
  const secret = `whsec_${Buffer.alloc(32, 1).toString("base64")}`;
  const site = await new Site().configure({ destination: [{ name: "app", url, secret, stream: "events" }] });
  const server = await site.start();
  site.fillEvents(DELIVERIES - 1);
  const startedAt = performance.now();
  await postWebhook(WORLD, server.url, SECRET, reviewBody());
  await until(() => received >= DELIVERIES, "the deliveries");
  const rate = DELIVERIES / ((performance.now() - startedAt) / 1000);
  await server.stop();
  return rate;
}

async function siteWithMillionEvents(): Promise<Site> {
  const site = await new Site().configure();
  await (await site.start()).stop();
  site.fillEvents(1_000_000);
  return site;
}
let full: Promise<Site> | undefined;

const CONTENDERS = {
  listingsd: async () => listingsd(await new Site().configure()),
  bare: () => rival(inNode("bare")),
  "hand-written": () => rival(inNode("hand-written")),
  webhook: () => rival(debianWebhook, signedInHex),
  "new-connections": async () => listingsd(await new Site().configure(), "close"),
  "million-stored": async () => {
    full ??= siteWithMillionEvents();
    return listingsd(await full);
  },
};
type Name = keyof typeof CONTENDERS;
const names = chosenFrom(CONTENDERS, positionals);

const rounds: Record<Name, Run>[] = [];
for (let round = 1; round <= ROUNDS; round++) {
  const startedAt = performance.now();
  const runs = {} as Record<Name, Run>;
  for (const name of names) runs[name] = await CONTENDERS[name]();
  console.log(`round ${round} of ${ROUNDS}: ${names.map((name) => numeral(runs[name].rate)).join(" / ")} a second`);
  rounds.push(runs);
  const now = performance.now();
  if (now + (now - startedAt) > ROUNDS_END_BY_MS) break;
}

const typical = (name: Name, figure: keyof Run): number =>
  median(rounds.map((runs) => runs[name][figure] ?? Number.NaN));
printTable(
  ["receiver", "events a second", "p99 ms", "peak MB", "drained in ms"],
  names.map((name) => [
    name,
    ...(["rate", "p99", "megabytes", "drainMs"] as const).map((figure) =>
      numeral(typical(name, figure)).replace("NaN", "-"),
    ),
  ]),
);

function ratio(name: Name, to: Name, target: number): Target[] {
  if (!names.includes(name) || !names.includes(to)) return [];
  const measured = median(rounds.map((runs) => runs[name].rate / runs[to].rate));
  return [[`${name} ÷ ${to} ≥ ${target}`, measured.toFixed(2), measured >= target]];
}
const targets = [
  ...ratio("listingsd", "bare", 0.7),
  ...ratio("listingsd", "hand-written", 3),
  ...ratio("listingsd", "webhook", 10),
  ...ratio("million-stored", "listingsd", 0.67),
];
if (names.includes("listingsd")) {
  const [p99, megabytes] = [typical("listingsd", "p99"), typical("listingsd", "megabytes")];
  targets.push(
    ["p99 under 35 ms", numeral(p99), p99 < 35],
    ["memory under 250 MB", numeral(megabytes), megabytes < 250],
  );
}
if (positionals.length === 0) {
  const deliveries = await deliveriesPerSecond();
  targets.push(["500 deliveries a second", numeral(deliveries), deliveries >= 500]);
}
printTargets(targets);
process.exit();
