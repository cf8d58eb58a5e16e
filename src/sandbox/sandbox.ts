import { dirname } from "node:path";
import { Hono } from "hono";
import { bearerAuth } from "hono/bearer-auth";
import { callAdmin } from "../admin/client.ts";
import { type Config, parseConfig } from "../config/config.ts";
import { adminConfig, ensureToken } from "../config/main-thread.ts";
import { withSecrets } from "../config/secrets.ts";
import { readToml, SECRET_VARIABLES, type Settings, withSheet } from "../config/settings-file.ts";
import { DEFAULT_TYPE } from "../delivery/channels/index.ts";
import { ensureLinkKey, linkFor } from "../inbox/page-links.ts";
import { messageOf } from "../lib/errors.ts";
import { WORLD } from "../lib/http-client.ts";
import { isObject, objectOf } from "../lib/json.ts";
import { type LocalService, type Narrate, startLocalService, until } from "./local-service.ts";
import { openLocations } from "./locations.ts";
import { narrator, Observer } from "./observer.ts";
import type { SimLocation } from "./provider/bakery.ts";
import { Simulator, serveLocally } from "./provider/simulator.ts";
import { saveAddress } from "./state-folder.ts";
import { Triggers, triggerOf, triggerRequest } from "./triggers.ts";

/** The real service's secrets, which a sandbox does not read even if a destination names one. */
const HIDDEN = Object.values(SECRET_VARIABLES).flatMap((name) => [name, `${name}_FILE`]);

function lacksSecret(destination: unknown): destination is object {
  if (!isObject(destination) || destination.secret !== undefined) return false;
  const type = String(destination.type ?? DEFAULT_TYPE);
  return type.trim().toLowerCase() === "http";
}

/**
 * Takes from the owner's settings only what decides which messages are sent. Keys are picked and not removed, so that
 * no setting, present or future, can lead a sandbox to the real database, backups, heartbeat or provider.
 */
export function sandboxSettings(path: string | undefined, folder: string, secret: string): Settings {
  const environment = Object.fromEntries(Object.entries(process.env).filter(([name]) => !HIDDEN.includes(name)));
  const { destination, report, mail, people, alerts, sweeps, provider } = path ? readToml(path) : {};
  const given = {
    name: "sandbox",
    destination: Array.isArray(destination)
      ? destination.map((each) => (lacksSecret(each) ? { ...each, secret } : each))
      : destination,
    report,
    mail,
    people,
    // So that a flagged review can be tried before any words are chosen.
    alerts: alerts === undefined || isObject(alerts) ? { words: ["allergic reaction"], ...alerts } : alerts,
    sweeps: { timezone: objectOf(sweeps).timezone },
    provider: { ignore_fields: objectOf(provider).ignore_fields },
    // The same trigger twice is two events, even if their bytes are equal.
    receiver: { duplicate_window: "1ms" },
  };
  // The sheet is the one file that is read from beside the real settings.
  return { ...withSheet({ given: withSecrets(given, environment), folder: dirname(path ?? ".") }), folder };
}

/** For while the shops' past is played out, which must be news to no one. Those who are sent the history stay. */
function withNobodyToAlert(settings: Settings): Settings {
  const { destination, report, people, ...given } = settings.given;
  const parsed = parseConfig(settings).destination;
  const staying = Array.isArray(destination) ? destination.filter((_, index) => parsed[index]?.backfill) : [];
  return { given: { ...given, destination: staying }, folder: settings.folder };
}

/** The real `page_url` leads to the real service, where a sandbox's links would not work. */
function withPagesAt(page_url: string, settings: Settings): Settings {
  const { people } = settings.given;
  return isObject(people) ? { ...settings, given: { ...settings.given, people: { ...people, page_url } } } : settings;
}

/** High enough that neither the service nor an app that reads the simulated account has to wait. */
const LIMITS = { minute: 60_000, hour: 3_600_000, day: 86_400_000 };

const NARRATE_EVERY_MS = 200;

/** The server that `trigger` calls. Each answer says that it comes from a sandbox, as an old address may lead elsewhere. */
function createControl(triggers: Triggers, token: string, { alerts }: Config): Hono {
  return new Hono()
    .use(bearerAuth({ token }))
    .get("/", (c) => c.json({ sandbox: true }))
    .post("/", async (c) => {
      try {
        const trigger = triggerOf(triggerRequest.parse(await c.req.json()), alerts.words[0]);
        return c.json({ sandbox: true, result: await triggers.trigger(trigger) });
      } catch (error) {
        return c.json({ sandbox: true, error: messageOf(error) }, 400);
      }
    });
}

export interface Sandbox extends LocalService {
  /** The open locations that it began with. The first is the one that a trigger uses by default. */
  locations: SimLocation[];
  token: string;
  /** That of the first person in the sheet. */
  page: { address: string; link: string } | undefined;
}

/** Starts the service on a simulated account, and takes triggers once the backfill is done. */
export async function startSandbox(config: Config, ownSettings: () => Settings, narrate: Narrate): Promise<Sandbox> {
  const simulator = new Simulator(WORLD, { seed: 1, limits: LIMITS });
  const named = config.destination.flatMap(({ locations = [] }) => locations);
  const { locations, moveOn } = openLocations(simulator.account, named, WORLD.clock.now());
  let destinations: Config["destination"] = [];
  let isPastOver = false;
  let pageUrl = "";
  const readSettings = (): Settings => {
    const settings = isPastOver ? withPagesAt(pageUrl, ownSettings()) : withNobodyToAlert(ownSettings());
    destinations = parseConfig(settings).destination;
    return settings;
  };
  const local = await startLocalService({
    simulator,
    limits: LIMITS,
    ownSettings: readSettings,
    narrate,
    isSandbox: true,
  });
  try {
    const token = ensureToken(local.config);
    const listen = new URL(local.service.urls.admin).host;
    const admin = adminConfig({ given: { admin: { listen, token } }, folder: dirname(config.database) });
    const observer = new Observer(local.sqlite, () => destinations);
    const triggers = new Triggers(simulator, observer, admin, locations);
    await triggers.settled();
    moveOn();
    await callAdmin(admin, "/v1/reconcile", { family: "reviews" });
    await triggers.settled();
    isPastOver = true;
    pageUrl = new URL(local.service.urls.receiver).origin;
    await local.service.reload();
    await until(() => observer.hasRegistered());
    const control = await serveLocally(createControl(triggers, token, config).fetch);
    process.once("exit", saveAddress(control.url, token));

    const narrateNews = narrator(observer, narrate);
    const narration = setInterval(narrateNews, NARRATE_EVERY_MS);
    const stop = async (): Promise<void> => {
      clearInterval(narration);
      await narrateNews().finally(control.close).finally(local.stop);
    };
    const person = destinations.find(({ isPerson }) => isPerson);
    const page = person && {
      address: person.name,
      link: linkFor({ url: pageUrl, key: ensureLinkKey(config.database) }, person.name, WORLD.clock.now(), {
        mayDismiss: true,
      }),
    };
    return { ...local, locations: locations.filter(({ archived }) => !archived), token, page, stop };
  } catch (error) {
    await local.stop();
    throw error;
  }
}
