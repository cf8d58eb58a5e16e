// What a backfill and the first full sweep after it cost, for the same locations with few reviews and with many.

import { readFileSync } from "node:fs";
import { setImmediate as giveWay } from "node:timers/promises";
import { DAY, MINUTE } from "../../src/lib/clock.ts";
import { CONTRACT, type Simulation, simulate } from "./simulation.ts";

const LOCATIONS = 25;
const STEP_MS = 2 * MINUTE;

const FAULTS =
  `allerg* burnt cold dirty expired frozen greasy hair* infest* leak* mould* nut* overpriced poison* raw rotten
  rude sick* soggy stale tasteless undercook* vomit* wet wrong`.split(/\s+/);
const THINGS =
  `bagel* bread bun* cake* coffee counter cream croissant* egg* floor milk order pastr* pie roll* sandwich* soup
  staff table*`.split(/\s+/);
/** 500 words and phrases. Four of them are in the simulator's one-star review. */
export const WORDS = FAULTS.flatMap((fault) => [fault, ...THINGS.map((thing) => `${fault} ${thing}`)]);

export interface Cost {
  seconds: number;
  bytesWritten: number;
  heapMegabytes: number;
}

function heapMegabytes(): number {
  if (!globalThis.gc) throw new Error("run this with node --expose-gc, as npm run bench:sync does");
  globalThis.gc();
  return process.memoryUsage().heapUsed / 1e6;
}

function bytesWritten(): number {
  return Number(/^wchar: (\d+)/m.exec(readFileSync("/proc/self/io", "utf8"))?.[1]);
}

/** Returns the CPU time taken, and the largest heap seen on the way. */
async function sweepTwice(simulation: Simulation, words: string[]): Promise<{ seconds: number; peak: number }> {
  const { service, sqlite } = await simulation.start({ alerts: { words } });
  const lastSuccess = sqlite.prepare("SELECT succeeded_at FROM sweeps WHERE name = 'reviews_full'").pluck();
  const successes = new Set<unknown>();
  let [peak, seconds] = [0, 0];
  for (let elapsed = 0; successes.size < 2; elapsed += STEP_MS) {
    if (elapsed > DAY) throw new Error("two full sweeps did not finish in a day");
    const startedAt = simulation.seconds();
    await simulation.world.run(STEP_MS);
    seconds += simulation.seconds() - startedAt;
    peak = Math.max(peak, heapMegabytes());
    if (lastSuccess.get()) successes.add(lastSuccess.get());
  }
  const flagged = sqlite.prepare("SELECT count(*) FROM alerts WHERE kind = 'flagged_reviews'").pluck().get();
  if (words.length > 0 && flagged === 0) throw new Error("the words flagged no review");
  await service.stop();
  return { seconds, peak };
}

export async function costOf(reviews: number, words: string[] = []): Promise<Cost> {
  const simulation = simulate({ limits: CONTRACT, locations: LOCATIONS, reviews });
  // V8 joins a string's parts when it is first read. What that frees in the simulator would count as the service's.
  for (const review of simulation.simulator.account.reviews.byId.values()) JSON.stringify(review);
  const writtenBefore = bytesWritten();
  const { seconds, peak } = await sweepTwice(simulation, words);
  await giveWay();
  // The service's heap is what is freed when it goes, since the simulator's own grows as it is read.
  const heap = peak - heapMegabytes();
  // Using the simulator keeps it from being freed along with the service.
  if (simulation.simulator.account.reviews.byId.size !== reviews) throw new Error("the account changed size");
  return { seconds, bytesWritten: bytesWritten() - writtenBefore, heapMegabytes: heap };
}
