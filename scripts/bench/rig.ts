// Real processes on loopback, for the benchmarks that use real time.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import { stringify } from "smol-toml";
import type { Status } from "../../src/admin/status/schema.ts";
import { iso } from "../../src/lib/clock.ts";
import { WORLD } from "../../src/lib/http-client.ts";
import type { JsonObject } from "../../src/lib/json.ts";
import { PLANS } from "../../src/provider/client.ts";
import { newReview } from "../../src/sandbox/provider/bakery.ts";
import { interaction } from "../../src/sandbox/provider/payloads.ts";
import { Random } from "../../src/sandbox/provider/random.ts";
import { type Handler, Simulator, serveLocally } from "../../src/sandbox/provider/simulator.ts";
import { freePort } from "../free-port.ts";
import { scratchFolder } from "../support.ts";

export const SECRET = "bench-secret";
const TOKEN = "bench-token";
/** LISTINGSD_BENCH_BINARY names a packaged binary to measure in place of the source. */
export const BINARY = process.env.LISTINGSD_BENCH_BINARY;
export const LISTINGSD = BINARY ? [resolve(BINARY)] : [process.execPath, resolve("bin/listingsd.js")];

const LOCATIONS = 4;
const random = new Random("bench");

/** A review event of a realistic size, different every time. */
export function reviewBody(): string {
  const review = newReview(random, 7001 + random.below(LOCATIONS), iso(Date.now()), 1 + random.below(5));
  return JSON.stringify(interaction(Date.now(), { ...review, content: review.content.padEnd(300, " And so on.") }));
}

/** The names given on the command line, or all of them if none was. */
export function chosenFrom<Name extends string>(choices: Record<Name, unknown>, given: string[]): Name[] {
  const names = Object.keys(choices);
  const unknown = given.find((name) => !names.includes(name));
  if (unknown !== undefined) {
    console.error(`there is no "${unknown}": choose from ${names.join(", ")}`);
    process.exit(2);
  }
  return (given.length > 0 ? given : names) as Name[];
}

export async function until(holds: () => unknown, what: string, everyMs = 20): Promise<void> {
  for (const deadline = Date.now() + 180_000; !(await holds()); await delay(everyMs)) {
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}`);
  }
}

export async function standIn(handler: Handler): Promise<string> {
  const { server, url } = await serveLocally(handler);
  server.unref();
  return url;
}

export class Server {
  readonly url: string;
  readonly child: ChildProcess;
  private readonly exited: Promise<unknown[]>;

  constructor(
    [program = "", ...args]: string[],
    readonly port: number,
    cwd: string,
  ) {
    this.url = `http://127.0.0.1:${port}/webhooks`;
    this.child = spawn(program, args, {
      cwd,
      env: { PATH: process.env.PATH, HOME: process.env.HOME },
      stdio: ["ignore", "ignore", "inherit"],
    });
    this.exited = once(this.child, "exit");
    process.on("exit", () => this.child.kill("SIGKILL"));
  }

  async listening(): Promise<this> {
    await until(() => fetch(this.url, { headers: { connection: "close" } }).catch(() => false), "the server to listen");
    return this;
  }

  /** VmRSS is the memory in use now, RssAnon the part of it that no file backs, and VmHWM the most that has been. */
  megabytes(field: "VmRSS" | "RssAnon" | "VmHWM"): number {
    const status = readFileSync(`/proc/${this.child.pid}/status`, "utf8");
    return Math.round((Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)?.[1]) * 1024) / 1e6);
  }

  /** The CPU time of all its threads so far. */
  cpuMs(): number {
    const fields = readFileSync(`/proc/${this.child.pid}/stat`, "utf8").split(") ")[1]?.split(" ") ?? [];
    const [user, system] = fields.slice(11, 13);
    // Linux counts both in hundredths of a second.
    return 10 * (Number(user) + Number(system));
  }

  /** Resolves to the exit code. */
  async stop(): Promise<unknown> {
    this.child.kill();
    return (await this.exited)[0];
  }
}

/** A folder with settings for listingsd, and a simulated provider that knows the events' locations. */
export class Site {
  readonly folder = scratchFolder();
  readonly database = join(this.folder, "listingsd.db");
  readonly command = [...LISTINGSD, "serve", "--config", join(this.folder, "settings.toml")];
  port = 0;
  adminUrl = "";
  providerRequests = 0;

  async configure(settings: JsonObject = {}): Promise<this> {
    const simulator = new Simulator(WORLD, { seed: 1, limits: PLANS.growth });
    simulator.account.populate({ locations: LOCATIONS, reviews: 100 });
    const adminPort = await freePort();
    this.port = await freePort();
    this.adminUrl = `http://127.0.0.1:${adminPort}`;
    const url = await standIn((request) => {
      this.providerRequests++;
      return simulator.rest.fetch(request);
    });
    const base = {
      receiver: { listen: `127.0.0.1:${this.port}`, secret: SECRET },
      admin: { listen: `127.0.0.1:${adminPort}`, token: TOKEN },
      provider: { url, key: simulator.key, plan: "growth" },
    };
    writeFileSync(join(this.folder, "settings.toml"), stringify({ ...base, ...settings }));
    return this;
  }

  /** Resolves once the locations are in the mirror. */
  async start(): Promise<Server> {
    const server = new Server(this.command, this.port, this.folder);
    await this.workersStarted();
    await until(() => this.value("SELECT count(*) FROM review_stats") === LOCATIONS, "the backfill");
    return server;
  }

  workersStarted(): Promise<void> {
    // The admin port opens before the workers have made the tables, and only the workers serve this route.
    return until(() => this.ask("/v1/events?limit=1").catch(() => false), "the workers");
  }

  async ask(path: string, method = "GET"): Promise<string> {
    const answer = await fetch(this.adminUrl + path, { method, headers: { authorization: `Bearer ${TOKEN}` } });
    const text = await answer.text();
    if (!answer.ok) throw new Error(`${path}: ${text}`);
    return text;
  }

  async queues(): Promise<Status["queues"]> {
    return (JSON.parse(await this.ask("/v1/status")) as Status).queues;
  }

  /** Resolves once these queues are empty. An acknowledged event is in `events` only when it has left `spill`. */
  async settled(...names: (keyof Status["queues"])[]): Promise<void> {
    const areEmpty = (queues: Status["queues"]): boolean => names.every((name) => queues[name].size === 0);
    await until(() => this.queues().then(areEmpty), `${names.join(", ")} to drain`, 200);
  }

  value(sql: string, ...parameters: unknown[]): number {
    const sqlite = new Sqlite(this.database);
    const statement = sqlite.prepare(sql);
    const value = statement.reader ? statement.pluck().get(...parameters) : statement.run(...parameters).changes;
    sqlite.close();
    return value as number;
  }

  /** Inserts rows made by `select`, which sees a counter `i`. */
  fill(count: number, into: string, select: string, ...parameters: unknown[]): void {
    const counter = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${count})`;
    this.value(`${counter} INSERT INTO ${into} SELECT ${select} FROM n`, ...parameters);
  }

  /** Adds dispatched review events, each about a different review. */
  fillEvents(count: number): void {
    const columns = "events (received_at, type, location_id, status, digest, body)";
    const body = "json_set(?, '$.data.interaction.id', hex(randomblob(18)))";
    this.fill(
      count,
      columns,
      `?, 'interaction.review', '7001', 'dispatched', hex(randomblob(22)), ${body}`,
      iso(Date.now()),
      reviewBody(),
    );
  }
}
