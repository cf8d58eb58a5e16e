// Why a request got no answer, and what to do about it. Only codes are quoted, because a URL may be a secret.
import { codeOf, messageOf } from "./errors.ts";

const REMEDIES = {
  name: "check the spelling of the host in the URL, and this machine's DNS",
  connection:
    "see that the server is up at the URL's host and port, and that no firewall is in the way (for HTTP, an office may need HTTPS_PROXY)",
  proxy: "check the address, user and password in HTTPS_PROXY or HTTP_PROXY, or put the host in NO_PROXY, then restart",
  tunnel: "check the URL's host and port, then have the proxy allow them, or put the host in NO_PROXY and restart",
  authority:
    "have the server send its full chain, or add its authority to this machine's with update-ca-certificates and restart",
  host: "use a host in the URL that the certificate names",
  dates: "have it renewed, or correct this machine's clock",
  protocol: "check the URL's port, and whether that port speaks TLS (https://, smtps://) or not (http://, smtp://)",
};

/**
 * The first row that matches the error's code applies. A code that matches none is reported as a failure to connect.
 */
const FAULTS: [RegExp, string, keyof typeof REMEDIES][] = [
  [/^(ENOTFOUND|EAI_|EDNS)/, "the host's name was not found", "name"],
  [/ALTNAME/, "the certificate is for another host", "host"],
  [/^CERT_(HAS_EXPIRED|NOT_YET)/, "the certificate is out of date", "dates"],
  [/CERT|SELF_SIGNED|UNABLE_TO|INVALID_(CA|PURPOSE)/, "the certificate is not trusted", "authority"],
  [/^(ERR_SSL|EPROTO|HPE_|HTTPParser|Z_)/, "the answer could not be understood", "protocol"],
];

export class NoAnswer extends Error {
  constructor(
    readonly code: string,
    readonly reason: string,
    readonly fault?: keyof typeof REMEDIES,
  ) {
    super(fault ? `${reason}: ${REMEDIES[fault]}` : reason);
  }
}

export function noAnswerWith(code: string): NoAnswer {
  const [, reason = "no connection", fault = "connection"] = FAULTS.find(([codes]) => codes.test(code)) ?? [];
  return new NoAnswer(code, `${reason} (${code})`, fault);
}

function codeIn(error: unknown): string {
  return codeOf(error) || (error instanceof Error ? codeOf(error.cause) || error.name : "REQUEST_FAILED");
}

export function noAnswerFor(error: unknown): NoAnswer {
  if (error instanceof NoAnswer) return error;
  // For plain HTTP, undici reports a refused proxy login only in the message, with no code.
  if (messageOf(error).startsWith("Proxy Authentication Required")) return refusedByProxy("407");
  return noAnswerWith(codeIn(error));
}

function refusedByProxy(status: string): NoAnswer {
  return ["401", "407"].includes(status)
    ? new NoAnswer("PROXY", `the proxy refused the login (HTTP ${status})`, "proxy")
    : new NoAnswer("PROXY", `the proxy would not or could not reach the host (HTTP ${status})`, "tunnel");
}

/** For a failure to connect through a proxy. The only name looked up, and the only port dialled, are the proxy's. */
export function noAnswerFromProxy(error: Error): NoAnswer {
  const [, status] = /^Proxy response \((\d+)\)/.exec(error.message) ?? [];
  if (status) return refusedByProxy(status);
  const failure = noAnswerFor(error.cause ?? error);
  if (failure.fault !== "name" && failure.fault !== "connection") return failure;
  return new NoAnswer("PROXY", `no connection through the proxy (${failure.code})`, "proxy");
}

export function unusableProxy(variable: string): NoAnswer {
  return new NoAnswer("PROXY", `the proxy in ${variable} is not a URL such as http://proxy.example.com:3128`, "proxy");
}

const BEFORE_REMEDY = ". To mend it, ";

/** An error with a remedy of its own, which `diagnosis` can take apart again. */
export function withRemedy(reason: string, remedy: string): string {
  return reason + BEFORE_REMEDY + remedy;
}

/** Takes apart an error that was kept as text. One that brings no remedy of its own gets the `usual` one. */
export function diagnosis(error: string, usual = ""): { reason: string; remedy: string } {
  const [reason = "", own] = error.split(BEFORE_REMEDY);
  if (own) return { reason, remedy: own };
  const remedy = Object.values(REMEDIES).find((each) => error.endsWith(`: ${each}`));
  return remedy ? { reason: error.slice(0, -`: ${remedy}`.length), remedy } : { reason: error, remedy: usual };
}
