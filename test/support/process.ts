// Runs listingsd as people do. LISTINGSD_TEST_BINARY names a packaged binary to test in place of the source.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import Sqlite from "better-sqlite3";
import { stringify } from "smol-toml";
import { expect, onTestFinished } from "vitest";
import { freePort } from "../../scripts/free-port.ts";
import { systemClock } from "../../src/lib/clock.ts";
import { post, ROOMY, serve, temporaryFolder } from "./harness.ts";
import { QuirkySimulator } from "./simulator.ts";

export const BINARY = process.env.LISTINGSD_TEST_BINARY && resolve(process.env.LISTINGSD_TEST_BINARY);
export const LISTINGSD = BINARY ? [BINARY] : [process.execPath, process.env.LISTINGSD_TEST_SCRIPT];
/** As a clone or an npm install runs it. It is slow to start, so few tests use it. */
export const FROM_SOURCE = BINARY ? [BINARY] : [process.execPath, resolve("bin/listingsd.js")];

export function eventually(read) {
  return expect.poll(read, { timeout: 40_000, interval: 50 });
}

/** Starts a program, which is killed when the test ends. It inherits none of listingsd's variables. */
export function launch([program, ...args], { cwd = temporaryFolder(), env = {} } = {}) {
  const { PATH, HOME } = process.env;
  const child = spawn(program, args, { cwd, env: { PATH, HOME, ...env }, detached: true });
  const running = {
    child,
    stdout: "",
    stderr: "",
    exit: once(child, "close").then(([code, signal]) => code ?? signal),
  };
  for (const stream of ["stdout", "stderr"])
    child[stream].setEncoding("utf8").on("data", (text) => (running[stream] += text));
  onTestFinished(async () => {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, "SIGKILL");
    await running.exit;
  });
  return running;
}

export async function finished(command, options = {}) {
  const running = launch(command, options);
  const code = await running.exit;
  return { code, stdout: running.stdout, stderr: running.stderr };
}

/** A folder with a settings file, and a simulated provider in real time. */
export async function site(settings = {}, size = undefined) {
  const folder = temporaryFolder();
  const simulator = new QuirkySimulator({ clock: systemClock, fetch }, { seed: 1, limits: ROOMY });
  const [port, adminPort] = [await freePort(), await freePort()];
  const limits = { per_minute: ROOMY.minute, per_hour: ROOMY.hour, per_day: ROOMY.day };
  const provider = { url: (await serve(simulator.rest.fetch)).url, key: size ? simulator.key : "", ...limits };
  const path = join(folder, "settings.toml");
  const env = { LISTINGSD_CONFIG: path };
  const here = {
    folder,
    simulator,
    port,
    env,
    account: simulator.account,
    locations: simulator.account.populate({ locations: 0, reviews: 0, ...size }),
    url: `http://127.0.0.1:${port}/webhooks`,
    adminUrl: `http://127.0.0.1:${adminPort}`,
    database: resolve(folder, settings.database ?? "listingsd.db"),
    configure(changes) {
      Object.assign(settings, changes);
      const receiver = { listen: `127.0.0.1:${port}`, secret: simulator.secret, ...settings.receiver };
      const admin = { listen: `127.0.0.1:${adminPort}`, ...settings.admin };
      writeFileSync(path, stringify({ ...settings, receiver, admin, provider: { ...provider, ...settings.provider } }));
    },
    run: (...args) => finished([...LISTINGSD, ...args], { env }),
    json: async (...args) => JSON.parse((await here.run(...args, "--json")).stdout),
    async serve(wrapper = []) {
      const service = launch([...wrapper, ...LISTINGSD, "serve"], { env });
      await eventually(() => service.stdout + service.stderr).toContain('"listening"');
      return service;
    },
    send: (body) => post(here.url, body, simulator.secret),
    column(sql) {
      const sqlite = new Sqlite(here.database);
      const values = sqlite.prepare(sql).pluck().all();
      sqlite.close();
      return values;
    },
    backfilled: () =>
      eventually(() => here.column("SELECT count(*) FROM sweeps WHERE succeeded_at NOT NULL")).toEqual([8]),
  };
  here.configure({});
  simulator.webhooks.url = here.url;
  return here;
}
