// Writes test/fixtures/format-<n>.sql: a database of today's format with rows in every table, and work half done.

import { writeFileSync } from "node:fs";
import Sqlite from "better-sqlite3";
import { APPLICATION_ID } from "../src/db/files.ts";
import { versionOf } from "../src/db/migrations.ts";
import { MINUTE, SECOND } from "../src/lib/clock.ts";
import { PLANS } from "../src/provider/client.ts";
import { Simulator } from "../src/sandbox/provider/simulator.ts";
import { postWebhook } from "../src/sandbox/provider/webhooks.ts";
import { fakeWorld, PROVIDER_URL, startService } from "./support.ts";

const world = fakeWorld("2026-03-02T09:00:00Z", (request) =>
  request.url.startsWith(PROVIDER_URL) ? simulator.rest.fetch(request) : new Response(null, { status: 500 }),
);
const simulator: Simulator = new Simulator(world, { seed: 1, limits: PLANS.growth });
const { account, webhooks, secret, key } = simulator;
const [location] = account.populate({ locations: 1, reviews: 3 });
if (!location) throw new Error("the account has no location");

const { service, url, sqlite } = await startService(world, secret, {
  provider: { key, plan: "growth" },
  destination: [
    { name: "app", url: "http://app.invalid", match: ["review.*"] },
    { name: "chat", type: "slack", url: "http://chat.invalid", alerts: ["bad_reviews"] },
  ],
});
webhooks.url = url;
await world.run(MINUTE);
account.addReview(location, { rating: 1 });
account.editLocation(location, { phone: "2075550199" });
for (const post of account.posts.values()) account.deletePost(post);
await world.run(5 * SECOND);
for (const body of ["not JSON", '{"event":"profile.updated","location_id":"7001"}'])
  await postWebhook(world, url, secret, body);
await service.stop();
new Sqlite(sqlite.name)
  .exec(`INSERT INTO forgotten_reviews VALUES ('long-gone', '2026-03-01T09:00:00.000Z', 'erased', '3fa9');
    INSERT INTO snapshots VALUES (1, '2026-03-01T09:00:00.000Z', 0, 'location.created', '7001', '7001', '{}');
    INSERT INTO problems VALUES (1, '2026-03-01T09:00:00.000Z', 'problem.raised', 'disk_low', 'It is full.', 'Make room.');
    INSERT INTO reports (id, ran_at, name, title, columns, rows) VALUES (1, '2026-03-01T09:00:00.000Z', 'shops', 'Shops', '["name"]', '[["Harbor Street"]]');
    INSERT INTO recommendations VALUES ('long-gone', 0);
    INSERT INTO connection_breaks VALUES ('7001', 'Facebook', '', 'mended', NULL, 1772442000, NULL);
    INSERT INTO alert_queue VALUES (1, 'location', '7001', 'recheck', NULL, 'news');
    INSERT INTO reported_keys VALUES ('shops', '5f0c2a7be1d94c36a8b07e41c9d3f265', 'app', 0)`)
  .close();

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
console.log(`wrote ${path}`);
