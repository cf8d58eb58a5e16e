// What `demo` and `sandbox` share: the real service on free ports, reading from a simulated provider.

import type { Database } from "better-sqlite3";
import { Hono } from "hono";
import { type Config, parseConfig } from "../config/config.ts";
import type { Settings } from "../config/settings-file.ts";
import { openReadOnly } from "../db/open.ts";
import { SECOND, sleep } from "../lib/clock.ts";
import { WORLD } from "../lib/http-client.ts";
import { objectOf } from "../lib/json.ts";
import type { Limits } from "../provider/client.ts";
import type { Launch, Thread } from "../service/protocol.ts";
import { Receiver } from "../service/receiver.ts";
import { launchThread } from "../service/supervisor.ts";
import { type Simulator, serveLocally } from "./provider/simulator.ts";

export type Narrate = (who: string, what: string) => void;

/** How the reader of a hint would run this program. */
export const SELF = process.env.npm_command ? "npx listingsd" : "listingsd";

const POLL_MS = 50;
const PATIENCE_MS = 30 * SECOND;
const ANY_PORT = "127.0.0.1:0";
const API_PATH = "/api/v4";

export interface LocalServiceOptions {
  simulator: Simulator;
  limits: Limits;
  /** The addresses, key, secret and limits are added to these. The database goes in their folder. */
  ownSettings(): Settings;
  narrate: Narrate;
  isSandbox?: boolean;
}

export interface LocalService {
  simulator: Simulator;
  service: Receiver;
  /** As it was at the start. */
  config: Config;
  sqlite: Database;

  stop(): Promise<void>;
}

/** A sandbox reloads before it is ready, so the thread for that loads its code alongside the first. */
function withSecondThreadEarly(launch: Launch): Launch & { endUnused(): Promise<void> | undefined } {
  let launched = 0;
  let second: Thread | undefined;
  let onSecondLost: (error: Error) => void = () => {};
  const launchNext: Launch = (mainThread, onLost) => {
    launched++;
    if (launched === 1) second = launch(mainThread, (error) => onSecondLost(error));
    if (launched !== 2 || !second) return launch(mainThread, onLost);
    onSecondLost = onLost;
    return second;
  };
  return Object.assign(launchNext, { endUnused: () => (launched < 2 ? second?.end() : undefined) });
}

export async function startLocalService(options: LocalServiceOptions): Promise<LocalService> {
  const { simulator, limits, ownSettings, narrate, isSandbox } = options;
  const provider = await serveLocally(new Hono().mount(API_PATH, simulator.rest.fetch).fetch);
  const early = isSandbox ? withSecondThreadEarly(launchThread(WORLD.clock)) : undefined;
  let service: Receiver | undefined;
  async function stop(): Promise<void> {
    await Promise.all([service?.stop(), early?.endUnused(), provider.close()]);
  }

  function readSettings(): Settings {
    const own = ownSettings();
    const given = {
      ...own.given,
      receiver: { ...objectOf(own.given.receiver), listen: ANY_PORT, secret: simulator.secret },
      admin: { listen: ANY_PORT },
      provider: {
        ...objectOf(own.given.provider),
        url: provider.url + API_PATH,
        key: simulator.key,
        per_minute: limits.minute,
        per_hour: limits.hour,
        per_day: limits.day,
      },
    };
    return { ...own, given };
  }

  try {
    const config = parseConfig(readSettings());
    service = new Receiver({
      readSettings,
      launch: early ?? launchThread(WORLD.clock),
      clock: WORLD.clock,
      isSandbox,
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
    return {
      simulator,
      service,
      config,
      sqlite,
      stop() {
        sqlite.close();
        return stop();
      },
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Waits until the condition holds, or for as long as a slow machine could need. */
export async function until(holds: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = WORLD.clock.monotonic() + PATIENCE_MS;
  while (!(await holds()) && WORLD.clock.monotonic() < deadline) await sleep(WORLD.clock, POLL_MS);
}
