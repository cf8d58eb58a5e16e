import { copyFileSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import { onTestFinished } from "vitest";
import { withSheet } from "../../src/config/settings-file.ts";
import { openStore } from "../../src/db/open.ts";
import { SECOND, systemClock } from "../../src/lib/clock.ts";
import { sendRequest } from "../../src/lib/network.ts";
import { SWEEP_NAMES } from "../../src/mirror/resources/index.ts";
import { PLANS } from "../../src/provider/client.ts";
import { sign } from "../../src/provider/signature.ts";
import { differences, mirrored } from "../../src/sandbox/audit.ts";
import { serveLocally } from "../../src/sandbox/provider/simulator.ts";
import { Receiver } from "../../src/service/receiver.ts";
import { FakeWorld, fastestFolder, sameThread } from "./fake-world.ts";
import { QuirkySimulator } from "./simulator.ts";

export { DAY, HOUR, MINUTE, SECOND } from "../../src/lib/clock.ts";

export const TOKEN = "test-admin-token";
export const ROOMY = { minute: 6000, hour: 360_000, day: 8_000_000 };
export const NO_SWEEPS = Object.fromEntries(SWEEP_NAMES.map((name) => [name, "off"]));
export const { launch: LAUNCH } = PLANS;

export function temporaryFolder(parent = tmpdir()) {
  const folder = mkdtempSync(join(parent, "listingsd-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** The path of a new temporary file. */
export function fileOf(contents) {
  const path = join(temporaryFolder(), "file");
  writeFileSync(path, contents);
  return path;
}

/** A real HTTP server on loopback, closed when the test ends. */
export async function serve(handler, { port = 0, tls = undefined } = {}) {
  const listener = await serveLocally(handler, port, tls);
  const close = () => {
    listener.server.closeAllConnections();
    return listener.close();
  };
  onTestFinished(close);
  return { url: listener.url, close };
}

export function post(url, body, secret, headers = {}) {
  const bytes = typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body);
  const signature = secret ? { "x-listingsapi-signature": sign(secret, bytes) } : {};
  return fetch(url, { method: "POST", body: bytes, headers: { connection: "close", ...signature, ...headers } });
}

/** The provider keeps no connection to the receiver open, so that a stop has none to wait for. */
function transport(url, init) {
  return sendRequest(url, {
    ...init,
    headers: { ...init.headers, ...(url.endsWith("/webhooks") && { connection: "close" }) },
  });
}

const statements = new WeakMap();

/** Prepared once for each connection, as a run's `isDone` asks the same thing after every timer. */
function statementFor(db, sql) {
  if (!statements.has(db)) statements.set(db, new Map());
  const known = statements.get(db);
  if (!known.has(sql)) known.set(sql, db.prepare(sql));
  return known.get(sql);
}

/** The real service and database, against the simulator over real HTTP, on fake time. */
class Harness {
  logs = [];
  /** Every REST request: its time and URL. */
  requests = [];
  /** May answer in the provider's place, or call `next` for the provider's own answer. */
  intercept = null;

  constructor({ seed = 1, limits = ROOMY, quirks = {}, settings = {}, at = "2026-03-02T10:01:00Z", ...rest }) {
    this.world = new FakeWorld(Date.parse(at), transport);
    this.simulator = new QuirkySimulator(this.world, { seed, limits, quirks });
    this.account = this.simulator.account;
    this.webhooks = this.simulator.webhooks;
    this.folder = temporaryFolder(fastestFolder());
    this.database = join(this.folder, "listingsd.db");
    Object.assign(this, {
      limits,
      settings: { ...settings },
      migrationsFolder: rest.migrationsFolder,
      installedAs: rest.installedAs,
    });
  }

  async answer(request) {
    const url = new URL(request.url);
    this.requests.push({ at: this.world.clock.monotonic(), url, path: url.pathname });
    const next = () => this.simulator.rest.fetch(request);
    return (await this.intercept?.({ url, path: url.pathname, request, next })) ?? next();
  }

  /** The settings as the service would find them on disk now. */
  written() {
    const { settings } = this;
    const { minute, hour, day } = this.limits;
    const provider = {
      url: this.providerUrl,
      key: this.simulator.key,
      per_minute: minute,
      per_hour: hour,
      per_day: day,
    };
    const given = {
      database: this.database,
      ...settings,
      receiver: { listen: "127.0.0.1:0", secret: this.simulator.secret, ...settings.receiver },
      provider: { ...provider, ...settings.provider },
      admin: { listen: "127.0.0.1:0", token: TOKEN, ...settings.admin },
    };
    return withSheet({ given: structuredClone(given), folder: this.folder });
  }

  async start(changes = {}) {
    Object.assign(this.settings, changes);
    const { world, installedAs } = this;
    this.service = new Receiver({
      readSettings: () => this.written(),
      launch: this.launch ?? ((...args) => sameThread({ world, migrationsFolder: this.migrationsFolder })(...args)),
      clock: world.clock,
      output: { write: (line) => this.logs.push(JSON.parse(line)) },
      installedAs,
    });
    await this.service.start();
    this.webhooks.url = this.url = this.service.urls.receiver;
    this.reopen();
  }

  /** Looks at whatever file is at the database's path now. */
  reopen() {
    if (this.db?.open) this.db.close();
    if (existsSync(this.database)) this.db = new Sqlite(this.database, { timeout: 0 });
  }

  /** Edits the settings and asks the service to take them. */
  reload(changes = {}) {
    Object.assign(this.settings, changes);
    return this.admin("/v1/reload", {});
  }

  async stop() {
    this.webhooks.url = null;
    await this.service?.stop();
    if (this.db?.open) this.db.close();
  }

  async restart(changes = {}) {
    await this.stop();
    await this.start(changes);
  }

  /** What a kill -9 at this instant would leave on disk. */
  snapshot() {
    const path = join(mkdtempSync(join(this.folder, "crash-")), "listingsd.db");
    this.db.prepare("VACUUM INTO ?").run(path);
    for (const suffix of [".inbox", ".inbox-wal"]) copyFileSync(this.database + suffix, path + suffix);
    return path;
  }

  /** Starts again from a snapshot, forgetting all that the old process did after it. */
  async crash(snapshot = this.snapshot()) {
    await this.stop();
    this.database = snapshot;
    await this.start();
  }

  run(durationMs, isDone) {
    return this.world.run(durationMs, isDone);
  }

  /** Posts a signed body straight to the receiver. */
  send(body) {
    return post(this.url, body, this.simulator.secret);
  }

  all(sql, ...parameters) {
    return statementFor(this.db, sql)
      .pluck(false)
      .all(...parameters);
  }

  column(sql, ...parameters) {
    return statementFor(this.db, sql)
      .pluck()
      .all(...parameters);
  }

  value(sql, ...parameters) {
    return this.column(sql, ...parameters)[0];
  }

  count(rows, ...parameters) {
    return this.value(`SELECT count(*) FROM ${rows}`, ...parameters);
  }

  /** The changes since the last `forget`, as "type source". */
  news() {
    return this.column("SELECT type || ' ' || source FROM changes WHERE id > ?", this.forgotten ?? 0);
  }

  forget() {
    this.forgotten = this.value("SELECT max(id) FROM changes");
    this.requests.length = 0;
  }

  requestsTo(part) {
    return this.requests.filter(({ path }) => path.includes(part));
  }

  differences() {
    return differences(this.account, mirrored(this.db));
  }

  /** A body makes it a POST. */
  fetchAdmin(path, body = undefined, headers = { authorization: `Bearer ${TOKEN}` }) {
    const init = body && { method: "POST", body: JSON.stringify(body) };
    const common = { connection: "close", "content-type": "application/json" };
    return fetch(this.service.urls.admin + path, { ...init, headers: { ...common, ...headers } });
  }

  async admin(path, body = undefined) {
    return (await this.fetchAdmin(path, body)).json();
  }

  status() {
    return this.admin("/v1/status");
  }

  async problems() {
    return (await this.status()).problems.map(({ code }) => code);
  }

  async warnings() {
    return (await this.status()).warnings.map(({ code }) => code);
  }

  async sweep(name) {
    return (await this.status()).mirror.sweeps.find((sweep) => sweep.name === name);
  }

  async reconcile(body = {}, durationMs = 10_000) {
    await this.admin("/v1/reconcile", body);
    await this.run(durationMs);
  }
}

/** Not yet started, so that the account or the database can be prepared. */
export async function prepared(options = {}) {
  const harness = new Harness(options);
  harness.providerUrl = (await serve((request) => harness.answer(request))).url;
  harness.locations = harness.account.populate({ locations: 0, reviews: 0, ...options.account });
  [harness.location] = harness.locations;
  onTestFinished(() => harness.stop());
  return harness;
}

let emptyDatabase = null;

/** The bytes of a new database. Running the migrations afresh would be most of what a short test takes. */
async function migratedOnce() {
  if (emptyDatabase) return emptyDatabase;
  const path = join(temporaryFolder(), "empty.db");
  (await openStore(path, { clock: systemClock })).sqlite.close();
  emptyDatabase = readFileSync(path);
  return emptyDatabase;
}

export async function started(options = {}) {
  const harness = await prepared(options);
  if (!options.migrationsFolder) writeFileSync(harness.database, await migratedOnce());
  await harness.start();
  return harness;
}

/** With no API key: only an inbox and a forwarder. */
export function inboxOnly(settings = {}) {
  return started({ settings: { provider: { key: "" }, ...settings } });
}

/** After a complete backfill. The sweeps are then off unless `settings` says otherwise, so webhooks act alone. */
export async function backfilled({ settings = { sweeps: NO_SWEEPS }, ...options } = {}) {
  const harness = await started({ account: { locations: 2, reviews: 12 }, settings, ...options });
  await harness.admin("/v1/reconcile", {});
  await harness.run(
    3_600_000,
    () => harness.count("sweeps WHERE succeeded_at IS NOT NULL AND name NOT IN ('reviews', 'review_counts')") === 6,
  );
  await harness.run(70_000);
  harness.forget();
  return harness;
}

/** The most requests that fell in any window of this length. */
export function busiest(requests, windowMs) {
  let most = 0;
  let first = 0;
  for (const [index, { at }] of requests.entries()) {
    while (requests[first].at <= at - windowMs) first++;
    most = Math.max(most, index - first + 1);
  }
  return most;
}

/** The provider's own answer, with an edit made to its JSON. */
export async function edited(next, edit) {
  const body = await (await next()).json();
  edit(Object.values(body.data)[0], body);
  return Response.json(body);
}

/** Some routes answer only after work that waits on the clock. */
export async function whileTimePasses(h, request) {
  let answer = null;
  const answered = request.then((value) => (answer = value));
  while (!answer) await Promise.all([h.run(SECOND), Promise.race([answered, delay(5)])]);
  return answer;
}
