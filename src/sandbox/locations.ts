// The simulated locations, under the numbers and store ids that the owner's settings use.

import { addPast } from "./past.ts";
import type { Account } from "./provider/account.ts";
import type { SimLocation } from "./provider/bakery.ts";

const LOCATION_NUMBER = /^[1-9]\d{0,11}$/;

export function findLocation({ locations }: Account, name: string): SimLocation | undefined {
  const hasName = ({ databaseId, storeId }: SimLocation): boolean =>
    String(databaseId) === name || storeId?.toLowerCase() === name.toLowerCase();
  return [...locations.values()].find(hasName);
}

/** Opens a location, which answers to this number or store id if one is given. */
export function openLocation(account: Account, name?: string): SimLocation {
  if (name === undefined) return account.addLocation();
  if (LOCATION_NUMBER.test(name)) return account.addLocation(Number(name));
  return Object.assign(account.addLocation(), { storeId: name });
}

/** A store id that the glob matches: "KC-*" gives "KC-1". Digits alone would be taken for a location's number. */
function withoutGlob(name: string): string {
  return name.replace(/[*?]/g, /^[\d*?]+$/.test(name) ? "X" : "1");
}

/** Three bakeries, and a stand-in for each location that is named, all with a past. Those named come first in the result. */
export function openLocations(account: Account, names: string[], nowMs: number): SimLocation[] {
  const bakeries = account.populate({ locations: 3, reviews: 30 });
  return account.quietly(() => {
    const locations = [
      ...new Set([
        ...names.map(withoutGlob).map((name) => findLocation(account, name) ?? openLocation(account, name)),
        ...bakeries,
      ]),
    ];
    for (const [index, location] of locations.entries()) {
      if (location !== bakeries[0]) account.connect(location);
      addPast(account, location, index, nowMs);
    }
    return locations;
  });
}

export function locationInWords({ databaseId, storeId }: SimLocation): string {
  return `${databaseId} (${storeId})`;
}
