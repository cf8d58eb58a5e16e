import { isFree } from "../src/cli/install/layout.ts";

/** Each process goes round a hundred ports of its own, so that two which run side by side do not pick the same one. */
const FIRST_PORT = 20_000 + (process.pid % 100) * 100;
let tries = 0;

/** From below the range that the kernel hands out, so that no other socket is given the port before it is used. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = FIRST_PORT + (tries++ % 100);
    if (await isFree(port)) return port;
  }
}
