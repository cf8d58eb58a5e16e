// Where the workers' thread starts. It does nothing until the receiver calls.

import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { runInChild } from "../lib/child-process.ts";
import { MINUTE, SECOND } from "../lib/clock.ts";
import { WORLD } from "../lib/http-client.ts";
import { connect, Pulse } from "../lib/threads.ts";
import type { MainThread } from "./protocol.ts";
import { WorkersThread } from "./workers.ts";

const pulse = new Pulse(workerData);
// The first beat says that the code has loaded.
pulse.beat();
const service = new WorkersThread({ world: WORLD, pulse, runJob: runInChild });
service.mainThread = connect<MainThread>(parentPort as MessagePort, service).remote;

setInterval(() => {
  pulse.beat();
  service.checkFiles();
}, SECOND);
setInterval(() => service.publishStatus(), MINUTE);
