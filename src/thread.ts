// Where the workers' thread starts. It does nothing until the receiver calls.

import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { runInChild } from "./errands/parent.ts";
import type { Host } from "./receiver/protocol.ts";
import { Service } from "./service.ts";
import { connect } from "./support/calls.ts";
import { MINUTE, SECOND } from "./support/clock.ts";
import { WORLD } from "./support/outbound.ts";
import { Pulse } from "./support/pulse.ts";

const pulse = new Pulse(workerData);
// The first beat says that the code has loaded.
pulse.beat();
const service = new Service({ world: WORLD, pulse, runErrand: runInChild });
service.host = connect<Host>(parentPort as MessagePort, service).remote;

setInterval(() => {
  pulse.beat();
  service.checkFiles();
}, SECOND);
setInterval(() => service.publishStatus(), MINUTE);
