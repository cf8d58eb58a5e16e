import { HOUR, iso } from "../support/clock.ts";
import type { Resource } from "./schema.ts";
import type { Store } from "./store.ts";

/** Events stored, or changes to a resource that only a sweep found. */
export type TallyName = "events" | Resource;

function hourOf(unixMs: number): string {
  return iso(Math.floor(unixMs / HOUR) * HOUR);
}

export function tally(store: Store, name: TallyName, count = 1): void {
  store.run(
    `INSERT INTO tallies (hour, name, count) VALUES (?, ?, ?)
     ON CONFLICT DO UPDATE SET count = count + excluded.count`,
    hourOf(store.clock.now()),
    name,
    count,
  );
}

/** The counts for this hour and the ones before it, oldest first. */
export function hourly(store: Store, name: TallyName, hours: number): { hour: string; count: number }[] {
  const now = store.clock.now();
  return Array.from({ length: hours }, (_, index) => {
    const hour = hourOf(now - (hours - 1 - index) * HOUR);
    return { hour, count: store.value("SELECT count FROM tallies WHERE hour = ? AND name = ?", hour, name) ?? 0 };
  });
}

/** The total over about the last `spanMs`, in whole hours. */
export function talliedSince(store: Store, name: TallyName, spanMs: number): number {
  const since = hourOf(store.clock.now() - spanMs);
  return store.value("SELECT sum(count) FROM tallies WHERE hour > ? AND name = ?", since, name) ?? 0;
}
