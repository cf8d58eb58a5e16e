// The one module that writes `tallies`.

import { and, eq, gt, inArray, lt, sql, sum } from "drizzle-orm";
import { DAY, HOUR, iso } from "../lib/clock.ts";
import { counter, given, lookupBy, prepared } from "./queries.ts";
import { tallies } from "./schema.ts";
import type { Store } from "./store.ts";

/** "events" counts the events stored. A resource's name counts the changes to it that only a sweep found. */
type TallyName = string;

const KEEP_MS = 31 * DAY;

const addToTally = prepared((db) =>
  db
    .insert(tallies)
    .values({ hour: given("hour"), name: given("name"), count: given("count") })
    .onConflictDoUpdate({
      target: [tallies.hour, tallies.name],
      set: { count: sql`${tallies.count} + ${given("count")}` },
    }),
);
const tallyOfHour = lookupBy(tallies, "hour", "name");
const totalSince = prepared((db) =>
  db
    .select({ total: sum(tallies.count).mapWith(Number) })
    .from(tallies)
    .where(and(gt(tallies.hour, given("since")), eq(tallies.name, given("name")))),
);
const countBefore = counter(tallies, lt(tallies.hour, given("hour")));

function hourOf(unixMs: number): string {
  return iso(Math.floor(unixMs / HOUR) * HOUR);
}

export function tally(store: Store, name: TallyName, count = 1): void {
  addToTally(store).run({ hour: hourOf(store.clock.now()), name, count });
}

/** The counts for this hour and the ones before it, oldest first. */
export function hourly(store: Store, name: TallyName, hours: number): { hour: string; count: number }[] {
  const now = store.clock.now();
  return Array.from({ length: hours }, (_, index) => {
    const hour = hourOf(now - (hours - 1 - index) * HOUR);
    return { hour, count: tallyOfHour(store).get({ hour, name })?.count ?? 0 };
  });
}

/** The total over about the last `spanMs`, in whole hours. */
export function talliedSince(store: Store, name: TallyName, spanMs: number): number {
  const since = hourOf(store.clock.now() - spanMs);
  return totalSince(store).get({ since, name })?.total ?? 0;
}

/** Deletes up to `limit` of the counts that are over a month old. Returns whether there were any. */
export function pruneTallies(store: Store, limit: number): boolean {
  const { db } = store;
  const hour = iso(store.steadyTime.stampedBefore(KEEP_MS));
  if (countBefore(store, { hour }) === 0) return false;
  const slice = db.select({ rowid: sql`rowid` }).from(tallies).where(lt(tallies.hour, hour)).limit(limit);
  store.write(() => db.delete(tallies).where(inArray(sql`rowid`, slice)).run());
  return true;
}
