import { Hono } from "hono";
import { bearerAuth } from "hono/bearer-auth";
import { withSecrets } from "../config/secrets.ts";
import { readToml, SECRET_VARIABLES, type Settings } from "../config/settings-file.ts";
import { DEFAULT_TYPE } from "../delivery/channels/index.ts";
import { messageOf } from "../lib/errors.ts";
import { isObject, objectOf } from "../lib/json.ts";
import { type Triggers, triggerOf, triggerRequest } from "./triggers.ts";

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

/** Roomy, so that neither the service nor an app that reads the simulated account has to wait. */
export const LIMITS = { minute: 60_000, hour: 3_600_000, day: 86_400_000 };

/** Where `trigger` calls. Each answer says that it is a sandbox's, since a stale address may lead to anything. */
export function createControl(director: Triggers, token: string): Hono {
  return new Hono()
    .use(bearerAuth({ token }))
    .get("/", (c) => c.json({ sandbox: true }))
    .post("/", async (c) => {
      try {
        return c.json({
          sandbox: true,
          aftermath: await director.trigger(triggerOf(triggerRequest.parse(await c.req.json()))),
        });
      } catch (error) {
        return c.json({ sandbox: true, error: messageOf(error) }, 400);
      }
    });
}
