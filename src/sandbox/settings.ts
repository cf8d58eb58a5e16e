import { withSecrets } from "../config/secrets.ts";
import { readToml, SECRET_VARIABLES, type Settings } from "../config/settings-file.ts";
import { DEFAULT_TYPE } from "../delivery/channels/index.ts";
import { isObject, objectOf } from "../lib/json.ts";
import type { Account } from "./provider/account.ts";
import type { SimLocation } from "./provider/bakery.ts";

/** The real service's secrets, which a sandbox does not read even if a destination names one. */
const HIDDEN = Object.values(SECRET_VARIABLES).flatMap((name) => [name, `${name}_FILE`]);

function lacksSecret(destination: unknown): destination is object {
  if (!isObject(destination) || destination.secret !== undefined) return false;
  return (
    String(destination.type ?? DEFAULT_TYPE)
      .trim()
      .toLowerCase() === "http"
  );
}

/**
 * Takes from the owner's settings only what decides which messages are sent. Keys are picked and not removed, so that
 * no setting, present or future, can lead a sandbox to the real database, backups, heartbeat or provider.
 */
export function sandboxSettings(path: string | undefined, folder: string, secret: string): Settings {
  const environment = Object.fromEntries(Object.entries(process.env).filter(([name]) => !HIDDEN.includes(name)));
  const { destination, report, sweeps, provider } = path ? readToml(path) : {};
  const given = {
    name: "sandbox",
    destination: Array.isArray(destination)
      ? destination.map((each) => (lacksSecret(each) ? { ...each, secret } : each))
      : destination,
    report,
    sweeps: { timezone: objectOf(sweeps).timezone },
    provider: { ignore_fields: objectOf(provider).ignore_fields },
    // The same trigger twice is two events, even if their bytes are equal.
    receiver: { duplicate_window: "1ms" },
  };
  return { given: withSecrets(given, environment), folder };
}

// The simulated locations, under the numbers and store ids that the owner's settings use.

const LOCATION_NUMBER = /^[1-9]\d{0,11}$/;

export function findShop({ locations }: Account, name: string): SimLocation | undefined {
  const hasName = ({ databaseId, storeId }: SimLocation): boolean =>
    String(databaseId) === name || storeId?.toLowerCase() === name.toLowerCase();
  return [...locations.values()].find(hasName);
}

/** Opens a location, which answers to this number or store id if one is given. */
export function openShop(account: Account, name?: string): SimLocation {
  if (name === undefined) return account.addLocation();
  if (LOCATION_NUMBER.test(name)) return account.addLocation(Number(name));
  return Object.assign(account.addLocation(), { storeId: name });
}

/** Three bakeries with a past, and a stand-in for each location that is named. Those come first in the result. */
export function openShops(account: Account, names: string[]): SimLocation[] {
  const bakeries = account.populate({ locations: 3, reviews: 30 });
  return account.quietly(() => {
    const shops = [
      ...new Set([...names.map((name) => findShop(account, name) ?? openShop(account, name)), ...bakeries]),
    ];
    for (const shop of shops) if (shop !== bakeries[0]) account.connect(shop);
    return shops;
  });
}

export function shopInWords({ databaseId, storeId }: SimLocation): string {
  return `${databaseId} (${storeId})`;
}
