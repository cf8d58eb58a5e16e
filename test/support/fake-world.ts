import { EventEmitter, once } from "node:events";
import { existsSync, statfsSync } from "node:fs";
import { tmpdir } from "node:os";
import { Readable } from "node:stream";
import { setImmediate as giveWay } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import type { RunJob } from "../../src/lib/child-process.ts";
import { type Clock, iso, sleep } from "../../src/lib/clock.ts";
import { type Fetch, WORLD, type World } from "../../src/lib/http-client.ts";
import { sendRequest } from "../../src/lib/network.ts";
import { Pulse, type Remote } from "../../src/lib/threads.ts";
import { Random } from "../../src/sandbox/provider/random.ts";
import type { Launch } from "../../src/service/protocol.ts";
import { type WorkersOptions, WorkersThread } from "../../src/service/workers.ts";

const REQUEST_HEADER = "x-fake-world-request";

interface Timer {
  at: number;
  callback: () => void;
}

/** Time that moves only when told to, and stands still while a request is in flight. Days take milliseconds. */
export class FakeWorld implements World {
  private elapsed = 0;
  /** Soonest first. */
  private readonly timers: Timer[] = [];
  private readonly inFlight = new Set<string>();
  private readonly landings = new EventEmitter();
  private requests = 0;
  readonly random: Random;

  constructor(
    private startsAt: number,
    private readonly transport: Fetch = sendRequest,
  ) {
    this.random = new Random(startsAt);
  }

  readonly clock: Clock = {
    now: () => this.startsAt + this.elapsed,
    monotonic: () => this.elapsed,
    after: (delayMs, callback) => {
      const timer = { at: this.elapsed + Math.max(0, delayMs), callback };
      this.timers.splice(this.timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer);
      return () => {
        if (this.timers.includes(timer)) this.timers.splice(this.timers.indexOf(timer), 1);
      };
    },
  };

  readonly fetch: Fetch = async (url, init) => {
    const id = String(++this.requests);
    this.inFlight.add(id);
    try {
      const response = await this.transport(url, { ...init, headers: { ...init.headers, [REQUEST_HEADER]: id } });
      const chunks = [];
      for await (const chunk of response.body ?? []) chunks.push(chunk);
      return { status: response.status, headers: response.headers, body: Readable.from(chunks) };
    } finally {
      this.land(id);
    }
  };

  /** Real SMTP, unless a test puts its own mail server here. */
  mailer: World["mailer"] = async (options) => {
    const real = await this.waitedFor(WORLD.mailer(options));
    return {
      ...real,
      sendMail: (mail) => this.waitedFor(real.sendMail(mail)),
      verify: () => this.waitedFor(real.verify()),
    };
  };

  /** For a server: takes this long to answer the request, while time goes on for everything else. */
  async delay(request: Request, delayMs: number): Promise<void> {
    const id = request.headers.get(REQUEST_HEADER) ?? "";
    this.land(id);
    await sleep(this.clock, delayMs, request.signal);
    if (!request.signal.aborted) this.inFlight.add(id);
  }

  /** The jobs that fail, by name. */
  readonly jobFaults = new Map<string, Error>();

  /** Runs it on this thread, where no limit can be enforced. The arguments and the result still pass through JSON. */
  readonly runJob: RunJob = async (job, args) => {
    if (this.jobFaults.has(job.name)) throw this.jobFaults.get(job.name);
    const result = await Reflect.apply(job, undefined, JSON.parse(JSON.stringify(args)));
    return JSON.parse(JSON.stringify({ result })).result;
  };

  /** Steps the wall clock, as NTP does. Timers do not notice. */
  step(byMs: number): void {
    this.startsAt += byMs;
  }

  /** Runs everything that is due in this time, or stops as soon as `isDone`. */
  async run(durationMs: number, isDone?: () => boolean): Promise<void> {
    const end = this.elapsed + durationMs;
    for (;;) {
      await giveWay();
      while (this.inFlight.size > 0) {
        await once(this.landings, "landed");
        await giveWay();
      }
      if (isDone?.()) return;
      const [timer] = this.timers;
      if (!timer || timer.at > end) break;
      this.timers.shift();
      this.elapsed = timer.at;
      timer.callback();
    }
    this.elapsed = end;
  }

  private waitedFor<Result>(work: Promise<Result>): Promise<Result> {
    const id = String(++this.requests);
    this.inFlight.add(id);
    return work.finally(() => this.land(id));
  }

  private land(id: string): void {
    this.inFlight.delete(id);
    this.landings.emit("landed");
  }
}

/** Days of fake time make thousands of commits, and only in memory does syncing them cost nothing. */
export function fastestFolder(): string {
  const memory = existsSync("/dev/shm") && statfsSync("/dev/shm");
  // A container's is often only 64 MB, which some tests would fill.
  return memory && memory.bavail * memory.bsize > 2e9 ? "/dev/shm" : tmpdir();
}

const SQL_DATE_FUNCTIONS = ["date", "time", "datetime", "julianday", "unixepoch", "strftime"];

/** Has SQL's 'now' read this clock, on every connection that this process opens, until the returned function is called. */
export function useClockInSql(clock: Clock): () => void {
  const { prepare } = Sqlite.prototype;
  // This connection keeps SQLite's own functions, and does the work for the others.
  const plain = new Sqlite(":memory:");
  const seen = new WeakSet([plain]);
  function call(name: string, given: unknown[]): unknown {
    const timeIsLeftOut = given.length === (name === "strftime" ? 1 : 0);
    const values = (timeIsLeftOut ? [...given, "now"] : given).map((each) =>
      each === "now" ? iso(clock.now()) : each,
    );
    return plain
      .prepare(`SELECT ${name}(${values.map(() => "?")})`)
      .pluck()
      .safeIntegers()
      .get(values);
  }
  Sqlite.prototype.prepare = function (this: Sqlite.Database, source: string) {
    if (!seen.has(this)) {
      seen.add(this);
      for (const name of SQL_DATE_FUNCTIONS) this.function(name, { varargs: true }, (...given) => call(name, given));
    }
    return prepare.call(this, source);
  } as typeof prepare;
  return () => {
    Sqlite.prototype.prepare = prepare;
    plain.close();
  };
}

function asIfRemote<Api extends object>(local: Api): Remote<Api> {
  return new Proxy({} as Remote<Api>, {
    get:
      (_, method) =>
      async (...args: unknown[]) =>
        Reflect.apply(Reflect.get(local, method) as () => unknown, local, structuredClone(args)),
  });
}

/** Runs the workers on the receiver's own thread, which is the only way for both to share a fake clock. */
export function sameThread(options: Omit<WorkersOptions, "pulse" | "runJob"> & { world: FakeWorld }): Launch {
  return (host) => {
    const pulse = new Pulse();
    const service = new WorkersThread({ ...options, pulse, runJob: options.world.runJob });
    service.mainThread = asIfRemote(host);
    return { workers: asIfRemote(service), pulse, end: () => service.stop() };
  };
}
