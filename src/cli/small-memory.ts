import { setFlagsFromString } from "node:v8";

const FLAGS = [
  // V8 grows its young heap under load in proportion to the machine's memory, by over 100 MB on a large one. The old
  // heap is left alone: squeezing it slows answers during a flood, and a hard limit could kill the receiver.
  "--semi-space-growth-factor=1",
  // undici parses HTTP in WebAssembly. Optimising that takes about 10 MB, which malloc never gives back.
  "--no-wasm-tier-up",
  "--no-wasm-dynamic-tiering",
  // Each thread that compiles in the background keeps the most that it ever needed. This applies only to threads that
  // start later, so the receiver still never waits for the compiler.
  "--no-concurrent-recompilation",
];

/** For a process that runs for long or handles many rows. */
export function keepMemorySmall(): void {
  for (const flag of FLAGS) setFlagsFromString(flag);
}
