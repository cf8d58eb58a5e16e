// The slowest answer that a good webhook gets while something is going wrong, and what the process costs.
// Usage: stress.ts [SCENARIO...]

import { parseArgs } from "node:util";
import { printTargets } from "./report.ts";
import { chosenFrom, Site } from "./rig.ts";
import { abuse } from "./stress/abuse.ts";
import { alerts } from "./stress/alerts.ts";
import { crowd } from "./stress/crowd.ts";
import { exportReviews } from "./stress/export.ts";
import { forget } from "./stress/forget.ts";
import { links } from "./stress/links.ts";
import { locks } from "./stress/locks.ts";
import { backup, damageCheck } from "./stress/maintenance.ts";
import { manyAccounts } from "./stress/many-accounts.ts";
import { manyDestinations } from "./stress/many-destinations.ts";
import { targets } from "./stress/measure.ts";
import { memory } from "./stress/memory.ts";
import { millionRows } from "./stress/million-rows.ts";
import { page } from "./stress/page.ts";
import { pages } from "./stress/pages.ts";
import { people } from "./stress/people.ts";
import { restarts } from "./stress/restarts.ts";
import { salvage } from "./stress/salvage.ts";
import { slowSyncs } from "./stress/slow-syncs.ts";
import { smallDisk } from "./stress/small-disk.ts";
import { startAndStop } from "./stress/start-and-stop.ts";
import { views } from "./stress/views.ts";

const USUAL = {
  "start-and-stop": startAndStop,
  "slow-syncs": slowSyncs,
  abuse,
  locks,
  restarts,
  salvage,
  "million-rows": millionRows,
  forget,
  views,
  "many-destinations": manyDestinations,
  backup,
  "damage-check": damageCheck,
};
// The rest run only when named, because with them a run would take over five minutes, the most allowed.
const SCENARIOS = {
  ...USUAL,
  memory,
  export: exportReviews,
  "many-accounts": manyAccounts,
  "small-disk": smallDisk,
  pages,
  alerts,
  "status-page": page,
  people,
  links,
  crowd,
};

const { positionals } = parseArgs({ allowPositionals: true });
for (const name of chosenFrom(SCENARIOS, positionals.length > 0 ? positionals : Object.keys(USUAL)))
  await SCENARIOS[name](await new Site().configure());
printTargets(targets);
process.exit();
