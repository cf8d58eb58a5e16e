import { readSettings, type Settings } from "../../config/source.ts";
import { DEFAULT_TYPE } from "../../delivery/formats/index.ts";
import { isObject, objectOf } from "../../support/json.ts";

/** listingsd's own variables all describe the real service. */
const OWN_VARIABLE = /^LISTINGS(API|D)_/;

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
  const environment = Object.fromEntries(Object.entries(process.env).filter(([name]) => !OWN_VARIABLE.test(name)));
  const settings = readSettings(path, environment);
  const { destination, report, sweeps, provider } = settings.given;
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
  return { ...settings, given, folder };
}
