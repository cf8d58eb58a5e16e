import { getRequestListener } from "@hono/node-server";
import { type Listener, type ListenOptions, listen } from "../support/listener.ts";

export type Handler = Parameters<typeof getRequestListener>[0];

/** Serves a stand-in on loopback, by default on any free port. */
export function serveLocally(handler: Handler, port = 0, tls?: ListenOptions["tls"]): Promise<Listener> {
  return listen(getRequestListener(handler), { on: { host: "127.0.0.1", port }, setting: "the port", tls });
}
