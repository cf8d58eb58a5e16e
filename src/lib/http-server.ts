// Opening and closing a port, and the shape of an error response.

import { once } from "node:events";
import { createServer as createHttpServer, type RequestListener, type Server, STATUS_CODES } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { type AddressInfo, Server as NetServer } from "node:net";
import type { SecureContextOptions } from "node:tls";
import { SECOND } from "./clock.ts";
import { codeOf, messageOf, OperatorError } from "./errors.ts";

export interface Address {
  host: string;
  port: number;
}

export interface Listener {
  server: Server;
  url: string;
  close(): Promise<void>;
}

export interface ListenOptions {
  /** An address, or a socket inherited from systemd. */
  on: Address | { fd: number };
  /** The setting that chose the address, for error messages. */
  setting: string;
  tls?: SecureContextOptions | undefined;
  /** For a client that speaks TLS to a plain port or the reverse, or that rejects the certificate. */
  onWrongProtocol?: () => void;
}

const TIMEOUTS = {
  // The provider gives up after 5 s to connect and 5 s to read, so nothing slower is worth waiting for.
  headersTimeout: 10 * SECOND,
  requestTimeout: 10 * SECOND,
  handshakeTimeout: 10 * SECOND,
  connectionsCheckingInterval: SECOND,
  // Longer than a proxy keeps an idle connection (Caddy: 2 minutes), or it would send a webhook into a closing one.
  keepAliveTimeout: 150 * SECOND,
};
const BACKLOG = 4096;
const IDLE_GRACE_MS = 300;
const BUSY_GRACE_MS = 3 * SECOND;

export function hostAndPort({ host, port }: Address): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

/** Where a program on this machine reaches a listener. */
export function localUrl({ host, port }: Address, scheme = "http"): string {
  const loopback = { "0.0.0.0": "127.0.0.1", "::": "::1" }[host];
  return `${scheme}://${hostAndPort({ host: loopback ?? host, port })}`;
}

export async function listen(answer: RequestListener, options: ListenOptions): Promise<Listener> {
  const { on, tls } = options;
  let closing = false;
  const handle: RequestListener = (incoming, outgoing) => {
    if (closing) outgoing.shouldKeepAlive = false;
    answer(incoming, outgoing);
  };
  const server = tls ? createHttpsServer({ ...TIMEOUTS, ...tls }, handle) : createHttpServer(TIMEOUTS, handle);
  server.on("clientError", (error, socket) => {
    if (/^(HPE_INVALID_METHOD|ERR_SSL_)/.test(codeOf(error))) options.onWrongProtocol?.();
    const status = codeOf(error) === "ERR_HTTP_REQUEST_TIMEOUT" ? "408 Request Timeout" : "400 Bad Request";
    if (socket.writable) socket.write(`HTTP/1.1 ${status}\r\nConnection: close\r\n\r\n`);
    socket.destroy();
  });
  try {
    await once(server.listen(on, BACKLOG), "listening");
  } catch (error) {
    throw cannotListen(error, options);
  }

  async function close(): Promise<void> {
    closing = true;
    // http's own close() drops idle connections at once, and with them any webhook that is already on the wire.
    const drained = new Promise((resolve) => NetServer.prototype.close.call(server, resolve));
    const closeIdle = setInterval(() => server.closeIdleConnections(), IDLE_GRACE_MS);
    let deadline: NodeJS.Timeout | undefined;
    await Promise.race([drained, new Promise((resolve) => (deadline = setTimeout(resolve, BUSY_GRACE_MS)))]);
    clearInterval(closeIdle);
    clearTimeout(deadline);
    server.closeAllConnections();
    server.close();
  }

  const { address: host, port } = server.address() as AddressInfo;
  return { server, url: localUrl({ host, port }, tls ? "https" : "http"), close };
}

function cannotListen(error: unknown, { on, setting }: ListenOptions): OperatorError {
  const remedies: Record<string, string> = {
    EADDRINUSE: `the port is in use: stop the program that has it, or change ${setting}`,
    EACCES: `ports below 1024 need root or systemd's socket unit: use \`listingsd install\`, or change ${setting}`,
  };
  const remedy = remedies[codeOf(error)] ?? `${messageOf(error)}: set ${setting} to an address of this machine`;
  return new OperatorError(`cannot listen on ${"fd" in on ? "systemd's socket" : hostAndPort(on)}: ${remedy}`);
}

export const PROBLEM_TYPE = "application/problem+json";

/** The one shape of every error in the admin API: RFC 9457. */
export function problemResponse(status: number, detail: string, headers: Record<string, string> = {}): Response {
  const body = { type: "about:blank", title: STATUS_CODES[status] ?? "", status, detail };
  return new Response(JSON.stringify(body), { status, headers: { ...headers, "content-type": PROBLEM_TYPE } });
}
