import { once } from "node:events";
import { createServer } from "node:net";

let lastPort = 20_000 + (process.pid % 100) * 100;

/** From below the range that the kernel hands out, so that no other socket is given the port before it is used. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = ++lastPort;
    const server = createServer().listen(port, "127.0.0.1");
    const isFree = await once(server, "listening").then(
      () => true,
      () => false,
    );
    if (isFree) return new Promise((resolve) => server.close(() => resolve(port)));
  }
}
