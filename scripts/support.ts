// What the scripts share: the real service on fake time, with its outbound requests answered in process.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Database } from "better-sqlite3";
import { openReadOnly } from "../src/db/open.ts";
import { type JsonObject, objectOf } from "../src/lib/json.ts";
import { Receiver } from "../src/service/receiver.ts";
import { FakeWorld, sameThread } from "../test/support/fake-world.ts";

/** Requests to any host under .invalid never leave the process. */
export const PROVIDER_URL = "http://provider.invalid";

export function fakeWorld(at: string, answer: (request: Request) => Response | Promise<Response>): FakeWorld {
  return new FakeWorld(Date.parse(at), async (url, init) =>
    new URL(url).hostname.endsWith(".invalid") ? answer(new Request(url, init)) : fetch(url, init),
  );
}

/** Removed when the process exits. */
export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "listingsd-script-"));
  process.setMaxListeners(0).on("exit", () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export interface Running {
  service: Receiver;
  url: string;
  sqlite: Database;
}

export async function startService(world: FakeWorld, secret: string, settings: JsonObject): Promise<Running> {
  const folder = scratchFolder();
  const given = {
    ...settings,
    receiver: { listen: "127.0.0.1:0", secret },
    admin: { listen: "127.0.0.1:0" },
    provider: { url: PROVIDER_URL, ...objectOf(settings.provider) },
  };
  const service = new Receiver({
    readSettings: () => ({ given, folder }),
    launch: sameThread({ world }),
    clock: world.clock,
    output: { write: (line) => line.includes('"level":"error"') && console.error(line) },
  });
  await service.start();
  return { service, url: service.urls.receiver, sqlite: openReadOnly(join(folder, "listingsd.db")) };
}
