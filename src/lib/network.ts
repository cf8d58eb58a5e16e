// Every outgoing connection is set up here, so that each uses this machine's proxy and certificate authorities.

import { existsSync, readFileSync } from "node:fs";
import { setDefaultAutoSelectFamilyAttemptTimeout } from "node:net";
import { unescape as percentDecoded } from "node:querystring";
import { pipeline } from "node:stream";
import tls from "node:tls";
import { createGunzip } from "node:zlib";
import type { buildConnector, Dispatcher, Pool } from "undici";
import { SECOND } from "./clock.ts";
import { noAnswerFromProxy, unusableProxy } from "./no-answer.ts";
import { USER_AGENT } from "./version.ts";

type Undici = typeof import("undici");

export interface RequestOptions {
  method?: "GET" | "POST";
  headers?: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
}

/** As much of a `Response` as is used. */
export interface RawAnswer {
  status: number;
  headers: Headers;
  body: AsyncIterable<Uint8Array> | null;
}

const THIS_MACHINE = ["localhost", "127.0.0.1", "::1", "[::1]"];
const USUAL_HEADERS = { accept: "*/*", "accept-encoding": "gzip", "user-agent": USER_AGENT };
/** Shorter than a delivery's deadline, so that a proxy which never answers is reported as the cause. */
const TUNNEL_TIMEOUT_MS = 10 * SECOND;

// Node would give each of a name's addresses but the last only 250 ms, which a slow link cannot meet.
setDefaultAutoSelectFamilyAttemptTimeout(2 * SECOND);

export function isThisMachine(host: string): boolean {
  return THIS_MACHINE.includes(host);
}

function authorities(): string[] {
  const { getCACertificates } = tls as { getCACertificates?(store: string): string[] };
  if (getCACertificates) return [...getCACertificates("default"), ...getCACertificates("system")];
  // Node 20 has no such call.
  const { SSL_CERT_FILE, NODE_EXTRA_CA_CERTS = "" } = process.env;
  const files = [SSL_CERT_FILE || "/etc/ssl/certs/ca-certificates.crt", NODE_EXTRA_CA_CERTS].filter(existsSync);
  return [...tls.rootCertificates, ...files.map((file) => readFileSync(file, "utf8"))];
}

let secureContext: tls.SecureContext | undefined;

/** TLS options that trust the system's authorities as well as Node's own. They are parsed once, on first use. */
export function trust(): { secureContext: tls.SecureContext } {
  secureContext ??= tls.createSecureContext({ ca: authorities() });
  return { secureContext };
}

/** As curl reads it: in either case, and with `http://` understood. */
function proxyIn(variable: string): string {
  const given = (process.env[variable.toLowerCase()] || process.env[variable] || "").trim();
  if (!given) return "";
  const url = given.includes("://") ? given : `http://${given}`;
  if (!(/^(https?|socks5):/i.test(url) && URL.canParse(url))) throw unusableProxy(variable);
  return withLoginEncoded(url);
}

function proxyAgent(undici: Undici, serverTls: buildConnector.BuildOptions): Dispatcher {
  // undici gives a pool a function to connect with only when the way leads through a proxy.
  const factory = (origin: string | URL, options: Pool.Options): Pool => {
    const { connect } = options;
    if (typeof connect !== "function") return new undici.Pool(origin, options);
    const blamingProxy: buildConnector.connector = (target, done) =>
      connect(target, (error, socket) => (error ? done(noAnswerFromProxy(error), null) : done(null, socket)));
    return new undici.Pool(origin, { ...options, connect: blamingProxy });
  };
  return new undici.EnvHttpProxyAgent({
    httpProxy: proxyIn("HTTP_PROXY"),
    httpsProxy: proxyIn("HTTPS_PROXY"),
    // Many proxies open tunnels to port 443 alone, so plain HTTP is handed over as it is.
    proxyTunnel: false,
    connect: serverTls,
    proxyTls: trust(),
    factory,
    clientFactory: (origin, options) => new undici.Pool(origin, { ...options, headersTimeout: TUNNEL_TIMEOUT_MS }),
  });
}

/** The TLS options for each kind of server. */
const SERVERS = {
  usual: trust,
  // A server that others must trust too, so this machine's private certificate authorities do not count.
  public: () => ({}),
  // Our own certificate is for a public name, and not for the address that the service listens at.
  own: () => ({ rejectUnauthorized: false }),
};
type Server = keyof typeof SERVERS;
const agents: Record<string, Dispatcher> = {};

async function send(url: URL, asking: RequestOptions, server: Server): Promise<Dispatcher.ResponseData> {
  // Loaded on first use, so that a command which asks nothing starts sooner.
  // In the binary, a CommonJS library that is loaded so has only a default export.
  const undici = (await import("undici")).default as unknown as Undici;
  const isDirect = server === "own" || isThisMachine(url.hostname);
  const way = `${server} ${url.protocol} ${isDirect}`;
  if (!agents[way]) {
    const connect = url.protocol === "https:" ? SERVERS[server]() : {};
    agents[way] = isDirect ? new undici.Agent({ connect }) : proxyAgent(undici, connect);
  }
  return undici.request(url, { ...asking, dispatcher: agents[way] });
}

/** Follows no redirect. Unlike `fetch`, it refuses no port. */
export async function sendRequest(
  url: string,
  { headers, ...asking }: RequestOptions,
  server: Server = "usual",
): Promise<RawAnswer> {
  const answer = await send(new URL(url), { ...asking, headers: { ...USUAL_HEADERS, ...headers } }, server);
  const isZipped = answer.headers["content-encoding"] === "gzip";
  return {
    status: answer.statusCode,
    headers: new Headers(answer.headers as Record<string, string>),
    // The reader of the last stream gets any error.
    body: isZipped ? pipeline(answer.body, createGunzip(), () => {}) : answer.body,
  };
}

// The user and password that a URL may hold. They are as secret as a key.

export function hasLogin(url: string): boolean {
  const { username, password } = new URL(url);
  return username + password !== "";
}

export function withoutLogin(url: string): string {
  return hasLogin(url) ? Object.assign(new URL(url), { username: "", password: "" }).href : url;
}

/** For a library that decodes strictly, and so would refuse a password such as `100%`. */
function withLoginEncoded(url: string): string {
  const encoded = (text: string): string => encodeURIComponent(percentDecoded(text));
  const parsed = new URL(url);
  return Object.assign(parsed, { username: encoded(parsed.username), password: encoded(parsed.password) }).href;
}

/** The header in which HTTP carries a URL's login, or none. */
export function loginHeader(url: string): { authorization?: string } {
  if (!hasLogin(url)) return {};
  const { username, password } = new URL(url);
  return { authorization: `Basic ${Buffer.from(percentDecoded(`${username}:${password}`)).toString("base64")}` };
}
