import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { setImmediate as giveWay } from "node:timers/promises";
import { type Clock, sleep } from "../support/clock.ts";
import { ask } from "../support/network.ts";
import type { Fetch, World } from "../support/outbound.ts";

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
  private requests = 0;

  constructor(
    private startsAt: number,
    private readonly transport: Fetch = ask,
  ) {}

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
      const body = await buffer(response.body ?? Readable.from([]));
      return { status: response.status, headers: response.headers, body: Readable.from([body]) };
    } finally {
      this.inFlight.delete(id);
    }
  };

  /** For a server: takes this long to answer the request, while time goes on for everything else. */
  async delay(request: Request, delayMs: number): Promise<void> {
    const id = request.headers.get(REQUEST_HEADER) ?? "";
    this.inFlight.delete(id);
    await sleep(this.clock, delayMs, request.signal);
    if (!request.signal.aborted) this.inFlight.add(id);
  }

  /** Steps the wall clock, as NTP does. Timers do not notice. */
  step(byMs: number): void {
    this.startsAt += byMs;
  }

  /** Runs everything that is due in this time, or stops as soon as `isDone`. */
  async run(durationMs: number, isDone?: () => boolean): Promise<void> {
    const end = this.elapsed + durationMs;
    for (;;) {
      do await giveWay();
      while (this.inFlight.size > 0);
      if (isDone?.()) return;
      const [timer] = this.timers;
      if (!timer || timer.at > end) break;
      this.timers.shift();
      this.elapsed = timer.at;
      timer.callback();
    }
    this.elapsed = end;
  }
}
