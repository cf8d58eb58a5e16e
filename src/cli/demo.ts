import { once } from "node:events";
import type { Command } from "commander";
import { readToken } from "../config/main-thread.ts";
import { WORLD } from "../lib/http-client.ts";
import { counted } from "../lib/text.ts";
import { differences, mirrored } from "../sandbox/audit.ts";
import { playDemo, startDemo } from "../sandbox/demo.ts";
import { type Narrate, SELF, until } from "../sandbox/local-service.ts";
import { Observer, summaryOf } from "../sandbox/observer.ts";
import { define, onRun, print } from "./command.ts";

const QUERY = "SELECT location_name, rating, content FROM unanswered_reviews ORDER BY rating LIMIT 5";

export function addDemo(program: Command): void {
  const description = "Run the real service against a simulated provider for about 20 s. It needs no account.";
  const command = define(program, "demo", description, "demo --keep").option("--keep", "leave it running until Ctrl-C");

  onRun<{ keep?: boolean }>(command, async (options) => {
    const startedAt = WORLD.clock.monotonic();
    const narrate: Narrate = (who, what) => {
      const seconds = ((WORLD.clock.monotonic() - startedAt) / 1000).toFixed(1);
      const line = `${seconds.padStart(5)}s  ${who.padEnd(7)}  ${what}`;
      print(options, { seconds: Number(seconds), who, what }, ...(who === "shop" ? ["", line] : [line]));
    };
    const local = await startDemo(narrate);
    const { simulator, service, config, sqlite } = local;
    const { database } = config;
    narrate("demo", `listingsd is at ${service.urls.receiver}, for a simulated chain of three bakeries`);

    const newEntries = new Observer(sqlite).follow();
    const narrateChanges = async (): Promise<void> => {
      for (const entry of await newEntries()) {
        if (entry.log === "events" || entry.source === "backfill") continue;
        narrate("mirror", `${entry.source === "sweep" ? "healed by a sweep: " : ""}${summaryOf(entry)}`);
      }
    };
    const narration = setInterval(narrateChanges, 50);
    await playDemo(local, narrate);
    await until(() => differences(simulator.account, mirrored(sqlite)).length === 0);
    await narrateChanges();

    const records = mirrored(sqlite);
    const wrong = differences(simulator.account, records);
    const verdict =
      wrong.length === 0
        ? [`The mirror equals the provider: ${counted(records.size, "record")} compared.`]
        : ["The mirror differs from the provider:", ...wrong];
    const result = { ok: wrong.length === 0, records: records.size, differences: wrong, database };
    print(options, result, "", ...verdict, "", "Look for yourself:", `  sqlite3 -box ${database} "${QUERY}"`);
    if (wrong.length > 0) process.exitCode = 1;

    if (options.keep) {
      const { receiver, admin } = service.urls;
      const token = readToken(config);
      print(
        options,
        { receiver, admin, token, secret: simulator.secret },
        "",
        "Still running, until Ctrl-C:",
        `  ${admin}/ is the status page (any user name; the password is ${token})`,
        `  LISTINGSD_DB=${database} LISTINGSD_ADMIN_LISTEN=${new URL(admin).host} ${SELF} status`,
        `  LISTINGSAPI_WEBHOOK_SECRET=${simulator.secret} ${SELF} send profile.updated --url ${receiver}`,
      );
      await Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);
    }
    clearInterval(narration);
    await local.stop();
  });
}
