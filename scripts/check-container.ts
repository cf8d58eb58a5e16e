// Builds the Containerfile and runs the image as an engine would, with no engine and no registry.
// Usage, as root, after `npm run package`: check-container.ts [FOLDER], where FOLDER holds a Debian to use as the base.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { WORLD } from "../src/lib/http-client.ts";
import { PLANS } from "../src/provider/client.ts";
import { Simulator } from "../src/sandbox/provider/simulator.ts";
import { postWebhook } from "../src/sandbox/provider/webhooks.ts";
import { reviewBody, SECRET, standIn, until } from "./bench/rig.ts";
import { freePort } from "./free-port.ts";
import { scratchFolder } from "./support.ts";

interface Image {
  User: string;
  Env: string[];
  WorkingDir: string;
  Volumes: Record<string, object>;
  Entrypoint: string[];
  Cmd: string[];
  Healthcheck: { Test: ["CMD-SHELL", string] };
}

const folder = scratchFolder();
const root = join(folder, "bundle/rootfs");
const volume = join(folder, "volume");
const secrets = join(folder, "secrets");
const settings = join(folder, "settings");

function run(program: string, ...args: string[]): string {
  return execFileSync(program, args, { encoding: "utf8", stdio: "pipe", maxBuffer: 1e8 }).trim();
}

function buildah(...args: string[]): string {
  const storage = ["--storage-driver", "vfs", "--root", join(folder, "images"), "--runroot", join(folder, "run")];
  return run("buildah", ...storage, ...args);
}

async function step<Result>(what: string, action: () => Result): Promise<Awaited<Result>> {
  const result = await action();
  console.log(`✓ ${what}`);
  return result;
}

function build(debian: string): Image {
  const base = buildah("from", "scratch");
  buildah("add", base, debian, "/");
  buildah("commit", "--rm", base, "localhost/base");
  // The OCI format has no place for a health check.
  const options = ["--format=docker", "--isolation=chroot", "--pull-never", "--build-arg=BASE=localhost/base"];
  buildah("build", ...options, `--build-arg=ARCH=${process.arch}`, "--tag=listingsd", ".");
  buildah("push", "--disable-compression", "listingsd", `oci:${folder}/oci:latest`);
  run("umoci", "unpack", "--image", `${folder}/oci:latest`, join(folder, "bundle"));
  return JSON.parse(buildah("inspect", "--type=image", "listingsd")).Docker.config;
}

const debian = process.argv[2] ?? join(folder, "debian");
if (!process.argv[2]) await step("made a base", () => run("debootstrap", "--variant=minbase", "bookworm", debian));
const image = await step("built the image", () => build(debian));
const [user = "", group = ""] = image.User.split(":");
const [mountPoint = "", ...otherVolumes] = Object.keys(image.Volumes);
// An engine gives a new volume the owner and mode of the folder in the image.
run("cp", "-a", join(root, mountPoint), volume);

const simulator = new Simulator(WORLD, { seed: 1, limits: PLANS.launch });
simulator.account.populate({ locations: 1, reviews: 3 });
const delivered: string[] = [];
const destination = await standIn(async (request) => {
  delivered.push(await request.text());
  return new Response("ok");
});
mkdirSync(settings);
mkdirSync(secrets);
writeFileSync(join(secrets, "webhook"), `${SECRET}\n`);
writeFileSync(join(secrets, "slack"), `${destination}\n`);
// The container shares this machine's network, so it is given free ports on loopback.
const listen = `127.0.0.1:${await freePort()}`;
const variables = [
  ...image.Env,
  `LISTINGSD_LISTEN=${listen}`,
  `LISTINGSD_ADMIN_LISTEN=127.0.0.1:${await freePort()}`,
  `LISTINGSD_PROVIDER_URL=${await standIn(simulator.rest.fetch)}`,
  `LISTINGSAPI_KEY=${simulator.key}`,
  "LISTINGSAPI_WEBHOOK_SECRET_FILE=/run/secrets/webhook",
  "SLACK_URL_FILE=/run/secrets/slack",
];

/** bubblewrap's arguments for a command in the container. Only the volume can be written to. */
function contained(...command: string[]): string[] {
  const mounts = ["--ro-bind", root, "/", "--bind", volume, mountPoint, "--dev", "/dev", "--proc", "/proc"];
  const settingsMount = ["--ro-bind", settings, "/etc/listingsd"];
  const secretMounts = ["--tmpfs", "/run", "--ro-bind", secrets, "/run/secrets", "--remount-ro", "/run"];
  const asProcessOne = ["--unshare-pid", "--as-pid-1", "--chdir", image.WorkingDir];
  const asUser = ["setpriv", "--reuid", user, "--regid", group, "--clear-groups", "--pdeathsig", "KILL"];
  const program = [...asUser, "env", "-i", ...variables, ...command];
  return ["--die-with-parent", ...mounts, ...settingsMount, ...secretMounts, ...asProcessOne, ...program];
}

/** Asynchronous, so that the stand-ins go on answering. */
async function inside(...command: string[]): Promise<{ code: number; output: string }> {
  const child = spawn("bwrap", contained(...command));
  const [[code], stdout, stderr] = await Promise.all([once(child, "close"), text(child.stdout), text(child.stderr)]);
  return { code, output: stdout + stderr };
}

const isHealthy = async (): Promise<boolean> => (await inside("sh", "-c", image.Healthcheck.Test[1])).code === 0;

async function start(): Promise<{ pid: number; exited: Promise<unknown[]> }> {
  const child = spawn("bwrap", contained(...image.Entrypoint, ...image.Cmd), {
    stdio: ["ignore", "ignore", "inherit"],
  });
  const exited = once(child, "exit");
  await until(() => child.exitCode !== null || isHealthy(), "the health check", 200);
  assert.equal(child.exitCode, null);
  return { pid: Number(readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, "utf8")), exited };
}

async function countOf(table: string): Promise<number> {
  const { output } = await inside("listingsd", "query", `SELECT count(*) AS n FROM ${table}`, "--csv");
  return Number(/^\d+$/m.exec(output.replaceAll("\r", ""))?.[0]);
}

async function succeeds(...args: string[]): Promise<void> {
  const { code, output } = await inside("listingsd", ...args);
  assert.equal(code, 0, output);
}

async function sendWebhook(): Promise<void> {
  assert.equal((await postWebhook(WORLD, `http://${listen}/webhooks`, SECRET, reviewBody())).status, 200);
}

await step("it has one volume, the system's authorities, and a root that cannot be written to", async () => {
  assert.deepEqual(otherVolumes, []);
  assert.match(readFileSync(join(root, "etc/ssl/certs/ca-certificates.crt"), "utf8"), /BEGIN CERTIFICATE/);
  assert.match((await inside("touch", "/tmp/file")).output, /Read-only file system/);
});
await step("the health check fails while nothing listens", async () => assert(!(await isHealthy())));
const first = await step("it starts from variables alone, and the health check passes", start);
await step("it is process 1, and not root", () => {
  const status = readFileSync(`/proc/${first.pid}/status`, "utf8");
  assert.match(status, /^NSpid:.*\t1$/m);
  assert.match(status, /^Uid:\t[1-9]/m);
});
await step("a webhook is kept, with the secret read from a file", sendWebhook);
await step("the mirror fills, and query and status work", async () => {
  await until(async () => (await countOf("locations")) === 1, "the backfill", 1000);
  await succeeds("status");
});
await step("SIGTERM stops it with exit code 0, within an engine's 10 s", async () => {
  const signalledAt = performance.now();
  process.kill(first.pid, "SIGTERM");
  assert.deepEqual(await first.exited, [0, null]);
  assert(performance.now() - signalledAt < 10_000);
});
const chat = `[[destination]]\nname = "chat"\ntype = "slack"\nstream = "events"\nurl = "\${SLACK_URL}"\n`;
writeFileSync(join(settings, "listingsd.toml"), chat);
const second = await step("a second container finds the event in the volume", async () => {
  const container = await start();
  assert.equal(await countOf("events"), 1);
  return container;
});
await step("it forwards to a destination in a mounted settings file, and reload and backup work", async () => {
  await succeeds("reload");
  await sendWebhook();
  await until(() => delivered.length > 0, "the delivery");
  await succeeds("backup", "copy.db");
});
process.kill(second.pid, "SIGTERM");
await second.exited;
process.exit();
