// The simulated locations, under the numbers and store ids that the owner's settings use.

import { addLooseEnds, addPast, fortuneOf, QUIET, SLOW } from "./past.ts";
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

/** Under a store id that the owner's settings have not taken. */
function openBranch(account: Account, fields: Pick<SimLocation, "name" | "street">): SimLocation {
  let number = 1;
  while (findLocation(account, `KC-${number}`)) number++;
  return Object.assign(account.addLocation(), fields, { storeId: `KC-${number}` });
}

export interface Chain {
  /** Those that the settings name come first. */
  locations: SimLocation[];
  /** Makes the changes that a first read could not show, as the provider keeps no history. It archives one location. */
  moveOn(): void;
}

/** Six bakeries, and a stand-in for each location that is named, all with a past. */
export function openLocations(account: Account, names: string[], nowMs: number): Chain {
  const bakeries = account.populate({ locations: 3, reviews: 30 });
  return account.quietly(() => {
    const named = names.map(withoutGlob).map((name) => findLocation(account, name) ?? openLocation(account, name));
    const busy = [...new Set([...named, ...bakeries])];
    const namesake = openBranch(account, { name: bakeries[2]?.name ?? "", street: "3 Station Approach" });
    const quiet = openBranch(account, { name: "Kettle & Crumb Ferry Landing", street: "1 Ferry Landing" });
    const closing = openBranch(account, { name: "Kettle & Crumb Old Market", street: "48 Old Market" });
    const locations = [...busy, namesake, quiet, closing];

    const edits = busy.slice(0, 2).map((location) => addLooseEnds(account, location, nowMs));
    for (const [index, location] of locations.entries()) {
      if (location !== bakeries[0]) account.connect(location);
      const fortune = busy.includes(location) ? fortuneOf(index) : location === quiet ? QUIET : SLOW;
      addPast(account, location, fortune, nowMs);
    }
    function moveOn(): void {
      for (const edit of edits) edit();
      account.archive(closing);
    }
    return { locations, moveOn };
  });
}

export function locationInWords({ databaseId, storeId }: SimLocation): string {
  return `${databaseId} (${storeId})`;
}
