import { once } from "node:events";
import { writeFileSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { SMTPServer } from "smtp-server";
import { SECOND } from "../../../src/lib/clock.ts";
import { interaction } from "../../../src/sandbox/provider/payloads.ts";
import { LARGE, largeAccount, ROOMY_PLAN } from "../large-account.ts";
import { Server, type Site, standIn, until } from "../rig.ts";
import { alertsWorkedOut } from "./alerts.ts";
import { record, timed, timeWebhook } from "./measure.ts";

const BAD_REVIEWS = 5;

/** A mail server on loopback. Each mail that it takes is added to `mails`, as it came. */
export async function mailStandIn(mails: string[]): Promise<string> {
  const server = new SMTPServer({
    authOptional: true,
    disableReverseLookup: true,
    logger: false,
    async onData(stream, _, done) {
      mails.push(await text(stream));
      done();
    },
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `smtp://127.0.0.1:${(server.server.address() as AddressInfo).port}`;
}

/** Has the weekly report worked out for a person at each shop, and posts bad reviews while it is being mailed. */
export async function people(site: Site): Promise<void> {
  const { account, rest, key } = await largeAccount(LARGE, site.database);
  const shops = account.listedLocations();
  const rows = shops.map(({ storeId }) => `${storeId}@example.com,${storeId}`);
  writeFileSync(join(site.folder, "people.csv"), ["email,locations", ...rows].join("\n"));
  const mails: string[] = [];
  const provider = { url: await standIn(rest.fetch), key, ...ROOMY_PLAN };
  await site.configure({ provider });
  let server = new Server(site.command, site.port, site.folder);
  await alertsWorkedOut(site);
  await server.stop();
  // At the mail server's pace, everyone's first list of what is open would take longer than a benchmark may.
  site.value("UPDATE alerts SET closed_at = opened_at, ending = 'expired', expires_ms = NULL WHERE closed_at IS NULL");

  await site.configure({
    provider,
    mail: { url: await mailStandIn(mails), from: "alerts@example.com" },
    people: { file: "people.csv" },
    report: [{ name: "weekly", to: ["people"] }],
  });
  server = new Server(site.command, site.port, site.folder);
  await site.workersStarted();
  await site.settled("reads");

  record(
    "the weekly report for 250 people",
    await timed(() => site.ask("/v1/reports/weekly/send", "POST")),
    10 * SECOND,
  );
  await until(() => mails.some((mail) => mail.includes("Weekly report")), "the first report");
  const delays: number[] = [];
  for (const shop of shops.slice(-BAD_REVIEWS)) {
    const content = `Burnt${shop.databaseId}`;
    const review = account.quietly(() => account.addReview(shop, { rating: 1, content }));
    const delay = await timed(async () => {
      await timeWebhook(site, JSON.stringify(interaction(Date.now(), review)));
      await until(() => mails.some((mail) => mail.includes(content)), `the alert at ${shop.storeId}`);
    });
    delays.push(delay);
  }
  record("an alert while the report is being mailed, the slowest", Math.max(...delays), 10 * SECOND);
  console.log(`reports still waiting: ${site.value("SELECT count(*) FROM deliveries WHERE status = 'pending'")}`);
  await server.stop();
}
