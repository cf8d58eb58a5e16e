import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Command } from "commander";
import { Hono } from "hono";
import { bearerAuth } from "hono/bearer-auth";
import { adminConfig } from "../config/receiving.ts";
import type { Settings } from "../config/source.ts";
import { parseConfig } from "../config.ts";
import { ensureToken } from "../receiver/admin-token.ts";
import { serveLocally } from "../simulator/serve.ts";
import { Simulator } from "../simulator/simulator.ts";
import { messageOf, OperatorError } from "../support/errors.ts";
import { WORLD } from "../support/outbound.ts";
import { define, onRun, type Shared, settingsPath } from "./command.ts";
import { report } from "./output.ts";
import { Director } from "./sandbox/director.ts";
import { callSandbox, postAddress, signingSecret } from "./sandbox/home.ts";
import { tellDestinations, tellReady } from "./sandbox/introduction.ts";
import { Ledger } from "./sandbox/ledger.ts";
import { narrator } from "./sandbox/narration.ts";
import { orderOf, request } from "./sandbox/order.ts";
import { sandboxSettings } from "./sandbox/settings.ts";
import { openShops } from "./sandbox/shops.ts";
import { type Narrate, openStage } from "./stage.ts";

/** Roomy, so that neither the service nor an app that reads the simulated account has to wait. */
const LIMITS = { minute: 60_000, hour: 3_600_000, day: 86_400_000 };
const NARRATE_EVERY_MS = 200;

/** Where `trigger` calls. Each answer says that it is a sandbox's, since a stale address may lead to anything. */
function createControl(director: Director, token: string): Hono {
  return new Hono()
    .use(bearerAuth({ token }))
    .get("/", (c) => c.json({ sandbox: true }))
    .post("/", async (c) => {
      try {
        return c.json({ sandbox: true, aftermath: await director.trigger(orderOf(request.parse(await c.req.json()))) });
      } catch (error) {
        return c.json({ sandbox: true, error: messageOf(error) }, 400);
      }
    });
}

async function runSandbox(options: Shared, folder: string): Promise<void> {
  const stopped = Promise.race(["SIGINT", "SIGTERM", "SIGHUP"].map((signal) => once(process, signal)));
  const narrate: Narrate = (who, what) =>
    report(options, { who, what }, `${new Date().toTimeString().slice(0, 8)}  ${who.padEnd(8)}  ${what}`);
  const secret = signingSecret();
  const ownSettings = (): Settings => sandboxSettings(settingsPath(options, { isOptional: true }), folder, secret);
  const config = parseConfig(ownSettings());
  tellDestinations(options, config, secret);

  const simulator = new Simulator(WORLD, { seed: 1, limits: LIMITS });
  const shops = openShops(
    simulator.account,
    config.destination.flatMap(({ locations = [] }) => locations),
  );
  const stage = await openStage({ simulator, limits: LIMITS, ownSettings, narrate, isSandbox: true });
  try {
    const token = ensureToken(stage.config);
    const admin = adminConfig({ given: { admin: { listen: new URL(stage.service.urls.admin).host, token } }, folder });
    const ledger = new Ledger(stage);
    const director = new Director(stage, ledger, admin, shops);
    await director.settled();
    const control = await serveLocally(createControl(director, token).fetch);
    process.once("exit", postAddress(control.url, token));
    tellReady(options, stage, shops, token);

    const narrateNews = narrator(ledger, narrate);
    const narration = setInterval(narrateNews, NARRATE_EVERY_MS);
    await stopped;
    clearInterval(narration);
    narrateNews();
    await control.close();
  } finally {
    await stage.stop();
  }
}

export function addSandbox(program: Command): void {
  const description = "Run your destinations and reports against a simulated account, until Ctrl-C. It needs no key.";
  onRun(define(program, "sandbox", description, "sandbox --config app.toml"), async (options) => {
    if (await callSandbox())
      throw new OperatorError("a sandbox is running already: stop it, or give this one its own XDG_STATE_HOME");
    const folder = mkdtempSync(join(tmpdir(), "listingsd-sandbox-"));
    // At the exit, so that a crash or a closed pipe leaves nothing behind either.
    process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
    await runSandbox(options, folder);
  });
}
