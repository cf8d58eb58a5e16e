// Writes test/fixtures/format-<n>.sql: a database of today's format with rows in every table, and work half done.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { MINUTE, SECOND } from "../src/clock.ts";
import { parseConfig } from "../src/config.ts";
import { createLogger } from "../src/log.ts";
import { PLANS } from "../src/provider/plans.ts";
import { Service } from "../src/service.ts";
import { FakeWorld } from "../src/simulator/fake-world.ts";
import { Simulator } from "../src/simulator/simulator.ts";
import { postWebhook } from "../src/simulator/webhooks.ts";
import { APPLICATION_ID, openReadOnly, versionOf } from "../src/store/identity.ts";

const world: FakeWorld = new FakeWorld(Date.parse("2026-03-02T09:00:00Z"), async (url, init) => {
  if (url.startsWith("http://provider.invalid")) return simulator.rest.request(url, init);
  return url.startsWith("http://app.invalid") ? new Response(null, { status: 500 }) : fetch(url, init);
});
const simulator: Simulator = new Simulator(world, { seed: 1, limits: PLANS.growth });
const { account, webhooks, secret, key } = simulator;
const [location] = account.populate({ locations: 1, reviews: 3 });
if (!location) throw new Error("the account has no location");

const folder = mkdtempSync(join(tmpdir(), "listingsd-fixture-"));
const settings = {
  receiver: { listen: "127.0.0.1:0", secret },
  admin: { listen: "127.0.0.1:0" },
  provider: { url: "http://provider.invalid", key, plan: "growth" },
  destination: [{ name: "app", url: "http://app.invalid", match: ["review.*"] }],
};
const config = parseConfig(settings, folder);
const service = new Service(config, { world, log: createLogger(world.clock, { write() {} }) });
await service.start();
webhooks.url = service.urls.receiver;
await world.run(MINUTE);
account.editLocation(location, { phone: "2075550199" });
for (const post of account.posts.values()) account.deletePost(post);
await world.run(5 * SECOND);
for (const body of ["not JSON", '{"event":"profile.updated","location_id":"7001"}'])
  await postWebhook(world, webhooks.url, secret, body);
await service.stop();

const sqlite = openReadOnly(config.database);
const column = (sql: string): string[] => sqlite.prepare(sql).pluck().all() as string[];
const tables = column("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name = 'sqlite_sequence'");
const inserts = tables.flatMap((table) => {
  const values = column(`SELECT name FROM pragma_table_info('${table}')`).map((name) => `quote("${name}")`);
  const rows = column(`SELECT ${values.join(" || ', ' || ")} FROM ${table}`);
  return [`DELETE FROM ${table}`, ...rows.map((row) => `INSERT INTO ${table} VALUES (${row})`)];
});
const statements = [
  "PRAGMA auto_vacuum = INCREMENTAL",
  `PRAGMA application_id = ${APPLICATION_ID}`,
  ...column("SELECT sql FROM sqlite_schema WHERE name NOT GLOB 'sqlite_*'"),
  ...inserts,
];
const path = `test/fixtures/format-${versionOf(sqlite).applied}.sql`;
// A fixture stands for a released file, so an existing one is never replaced.
writeFileSync(path, `${statements.join(";\n")};\n`, { flag: "wx" });
sqlite.close();
rmSync(folder, { recursive: true });
console.log(`wrote ${path}`);
