// The workers' thread, but it fails as the test tells it to: at once if LISTINGSD_TEST_FAULT is set, or on a message.
import { join } from "node:path";
import { BroadcastChannel } from "node:worker_threads";

const FAULTS = {
  crash() {
    throw new Error("a bug");
  },
  loop() {
    for (;;);
  },
  leak() {
    for (const kept = []; ; ) kept.push(new Array(1e6).fill(0.5));
  },
};

FAULTS[process.env.LISTINGSD_TEST_FAULT]?.();
const channel = new BroadcastChannel("faults");
channel.onmessage = ({ data }) => {
  channel.postMessage("failing");
  FAULTS[data]();
};
await import(join(process.env.LISTINGSD_TEST_SCRIPT, "../thread.js"));
