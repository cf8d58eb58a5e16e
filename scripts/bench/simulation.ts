import type { JsonObject } from "../../src/lib/json.ts";
import type { Limits } from "../../src/provider/client.ts";
import { Simulator } from "../../src/sandbox/provider/simulator.ts";
import type { FakeWorld } from "../../test/support/fake-world.ts";
import { fakeWorld, type Running, startService } from "../support.ts";

export const CONTRACT: Limits = { minute: 500, hour: 30_000, day: 360_000 };
const REQUEST_MS = 300;

/** The process's own time, which other work on the machine disturbs less than it does the time on the wall. */
function cpuSeconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

export interface Business {
  limits: Limits;
  locations: number;
  reviews: number;
}

export interface Simulation {
  world: FakeWorld;
  simulator: Simulator;
  start(settings?: JsonObject): Promise<Running>;
  /** A stopwatch in CPU seconds, which stands still while the simulator makes an answer. */
  seconds(): number;
}

/** The clock starts shortly before the daily sweeps, so that a week ends shortly before them too. */
export function simulate({ limits, ...size }: Business): Simulation {
  let answering = 0;
  const world = fakeWorld("2026-03-02T03:00:00Z", async (request) => {
    await world.delay(request, REQUEST_MS);
    const askedAt = cpuSeconds();
    const answer = await simulator.rest.fetch(request);
    answering += cpuSeconds() - askedAt;
    return answer;
  });
  const simulator: Simulator = new Simulator(world, { seed: 1, limits });
  simulator.account.populate(size);
  const provider = { key: simulator.key, per_minute: limits.minute, per_hour: limits.hour, per_day: limits.day };
  return {
    world,
    simulator,
    start: (settings) => startService(world, simulator.secret, { ...settings, provider }),
    seconds: () => cpuSeconds() - answering,
  };
}
