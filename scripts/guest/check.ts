// Follows the manual on the packaged binary, in a virtual machine with systemd as init.
// Usage, as root, after `npm run package`: check.ts [STEP...]. The install step is always run.
// The processor is emulated, so a webhook is allowed minutes where the provider allows 5 s, and it is too slow for CI.

import { messageOf } from "../../src/lib/errors.ts";
import { chosenFrom } from "../bench/rig.ts";
import { scratchFolder } from "../support.ts";
import { makeDisk } from "./disk.ts";
import { hang, mount, power, stuck } from "./faults.ts";
import { large } from "./large.ts";
import { mistakes, ready, restart, upgrade } from "./restarts.ts";
import { backup, check, credential, handshake, install, removal } from "./setting-up.ts";
import { Site } from "./site.ts";

const STEPS = {
  ...{ install, handshake, ready, mistakes, check, restart, upgrade },
  ...{ hang, stuck, mount, backup, credential, power, large, removal },
};

// Without these, the handlers that end the guest and remove its disk would not run.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

const names = new Set(["install", ...chosenFrom(STEPS, process.argv.slice(2))] as const);
const site = await Site.on(makeDisk(scratchFolder(), "dist/listingsd-linux-x64"));
const { machine } = site;
await machine.boot();
for (const name of names) {
  try {
    console.log(`✓ ${name}: ${await STEPS[name](site, machine)}`);
  } catch (error) {
    console.log(`✗ ${name}: ${messageOf(error)}`);
    console.error((await machine.attempt("journalctl --unit 'listingsd*' --lines 20")).output);
    process.exitCode = 1;
    if (name === "install") break;
  }
}
process.exit();
