import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Hono } from "hono";
import { serveLocally } from "../../simulator/serve.ts";
import { Simulator } from "../../simulator/simulator.ts";
import { WORLD } from "../../support/outbound.ts";
import { type Narrate, openStage, type Stage } from "../stage.ts";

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

/** Three bakeries, with their bad reviews going to a phone. */
export async function setStage(narrate: Narrate): Promise<Stage> {
  const simulator = new Simulator(WORLD, { seed: 1, limits: LIMITS });
  simulator.account.populate({ locations: 3, reviews: 120 });
  const phone = await serveLocally(createPhone(narrate).fetch);
  const given = {
    name: "Kettle & Crumb",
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
  const stage = await openStage({ simulator, limits: LIMITS, ownSettings: () => ({ given, folder }), narrate });
  return { ...stage, stop: () => stage.stop().finally(phone.close) };
}
