import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Database } from "better-sqlite3";
import { Hono } from "hono";
import { type Config, parseConfig } from "../../config.ts";
import { Receiver } from "../../receiver/receiver.ts";
import { realThread } from "../../receiver/thread.ts";
import { serveLocally } from "../../simulator/serve.ts";
import { Simulator } from "../../simulator/simulator.ts";
import { openReadOnly } from "../../store/identity.ts";
import { WORLD } from "../../support/outbound.ts";

export type Narrate = (who: string, what: string) => void;

export interface Stage {
  simulator: Simulator;
  service: Receiver;
  config: Config;
  sqlite: Database;
  stop(): Promise<void>;
}

const LIMITS = { minute: 500, hour: 30_000, day: 360_000 };
const FAILED_ALERTS = 2;

/** A shop's phone, which is out of signal at first. */
function createPhone(narrate: Narrate): Hono {
  let attempts = 0;
  return new Hono().post("/", async (c) => {
    if (++attempts <= FAILED_ALERTS) {
      narrate("alerts", "is down and answers 503, so listingsd will try again");
      return c.body(null, 503);
    }
    const { title, message } = await c.req.json();
    narrate("alerts", `received "${title}: ${message.replaceAll("\n", " · ")}"`);
    return c.body(null, 200);
  });
}

/** The real service on free ports, between a simulated provider and a destination. */
export async function setStage(narrate: Narrate): Promise<Stage> {
  const simulator = new Simulator(WORLD, { seed: 1, limits: LIMITS });
  simulator.account.populate({ locations: 3, reviews: 120 });
  const provider = await serveLocally(simulator.rest.fetch);
  const phone = await serveLocally(createPhone(narrate).fetch);

  const settings = {
    name: "Kettle & Crumb",
    receiver: { listen: "127.0.0.1:0", secret: simulator.secret },
    admin: { listen: "127.0.0.1:0" },
    provider: {
      url: provider.url,
      key: simulator.key,
      per_minute: LIMITS.minute,
      per_hour: LIMITS.hour,
      per_day: LIMITS.day,
    },
    // Every 4 s in place of every 15 minutes, so that there is something to watch.
    sweeps: { reviews: "*/4 * * * * *" },
    destination: [
      {
        name: "alerts",
        type: "ntfy",
        url: `${phone.url}/shop`,
        match: ["review.created"],
        where: "record ->> 'rating' <= 2",
      },
    ],
  };
  const folder = mkdtempSync(join(tmpdir(), "listingsd-demo-"));
  const config = parseConfig({ given: settings, folder });
  const service = new Receiver({
    readSettings: () => ({ given: settings, folder }),
    launch: realThread(WORLD.clock),
    clock: WORLD.clock,
    output: {
      write(line) {
        const { level, msg } = JSON.parse(line);
        if (level === "error") narrate("log", msg);
      },
    },
  });
  await service.start();
  simulator.webhooks.url = service.urls.receiver;
  const sqlite = openReadOnly(config.database);

  async function stop(): Promise<void> {
    sqlite.close();
    await Promise.all([service.stop(), provider.close(), phone.close()]);
  }
  return { simulator, service, config, sqlite, stop };
}
