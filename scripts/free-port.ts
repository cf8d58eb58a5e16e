import { isFree } from "../src/cli/install/layout.ts";

let lastPort = 20_000 + (process.pid % 100) * 100;

/** From below the range that the kernel hands out, so that no other socket is given the port before it is used. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = ++lastPort;
    if (await isFree(port)) return port;
  }
}
