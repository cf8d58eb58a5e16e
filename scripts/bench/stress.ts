// The slowest answer that a good webhook gets while something is going wrong, and what the process costs.
// Usage: stress.ts [SCENARIO...]
import { parseArgs } from "node:util";
import { printTargets } from "./report.ts";
import { chosenFrom, Site } from "./rig.ts";
import { abuse } from "./stress/abuse.ts";
import { backup, damageCheck } from "./stress/care.ts";
import { forget } from "./stress/forget.ts";
import { locks } from "./stress/locks.ts";
import { manyAccounts } from "./stress/many-accounts.ts";
import { manyDestinations } from "./stress/many-destinations.ts";
import { targets } from "./stress/measure.ts";
import { memory } from "./stress/memory.ts";
import { millionRows } from "./stress/million-rows.ts";
import { pages } from "./stress/pages.ts";
import { restarts } from "./stress/restarts.ts";
import { salvage } from "./stress/salvage.ts";
import { slowSyncs } from "./stress/slow-syncs.ts";
import { startAndStop } from "./stress/start-and-stop.ts";
import { views } from "./stress/views.ts";

const SCENARIOS = {
  "start-and-stop": startAndStop,
  memory,
  "many-accounts": manyAccounts,
  "slow-syncs": slowSyncs,
  abuse,
  locks,
  restarts,
  salvage,
  "million-rows": millionRows,
  forget,
  views,
  pages,
  "many-destinations": manyDestinations,
  backup,
  "damage-check": damageCheck,
};

for (const name of chosenFrom(SCENARIOS, parseArgs({ allowPositionals: true }).positionals))
  await SCENARIOS[name](await new Site().configure());
printTargets(targets);
process.exit();
