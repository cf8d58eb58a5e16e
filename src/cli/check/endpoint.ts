import { lookup } from "node:dns/promises";
import { BlockList } from "node:net";
import { codeOf } from "../../lib/errors.ts";
import { AS_PROVIDER, type HttpAnswer } from "../../lib/http-client.ts";
import { withoutLogin } from "../../lib/network.ts";
import { NoAnswer } from "../../lib/no-answer.ts";
import { shorten } from "../../lib/text.ts";
import { USER_AGENT } from "../../lib/version.ts";
import { handshakeAnswer } from "../../provider/signature.ts";
import { handshake } from "../../sandbox/provider/payloads.ts";
import { Random } from "../../sandbox/provider/random.ts";
import { DEADLINE_MS, postWebhook } from "../../sandbox/provider/webhooks.ts";
import { type Finding, failure, ok } from "./finding.ts";

const PRIVATE_RANGES =
  "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.168.0.0/16 ::/127 fc00::/7 fe80::/10";
const SLOW_MS = DEADLINE_MS / 2;

function isPrivate(address: string): boolean {
  const familyOf = (text: string): "ipv4" | "ipv6" => (text.includes(":") ? "ipv6" : "ipv4");
  const ranges = new BlockList();
  for (const [network = "", prefix] of PRIVATE_RANGES.split(" ").map((range) => range.split("/"))) {
    ranges.addSubnet(network, Number(prefix), familyOf(network));
  }
  return ranges.check(address, familyOf(address));
}

export function whyNoAnswer({ code, fault, message }: NoAnswer): string {
  if (code === "TIMEOUT")
    return "the answer is too slow, as the provider waits 5 s: check the firewall, and the proxy's upstream";
  if (/WRONG_VERSION|PACKET_LENGTH/.test(code))
    return "that port does not speak TLS: set receiver.tls_cert, or use a proxy";
  if (/CERT|SELF_SIGNED|UNABLE_TO|ERR_TLS|ERR_SSL/.test(code)) {
    return `the certificate is not valid (${code}): serve the full chain of an unexpired one, from a public authority, for this host name`;
  }
  if (fault !== "connection") return message;
  return `no connection (${code}): check that the service or its proxy listens there, and that the port is open`;
}

function whyRefused({ status, headers, text }: HttpAnswer): string {
  if (status >= 300 && status < 400) {
    return `it redirects to ${headers.get("location")}, and the provider follows no redirect: save the final URL in the dashboard`;
  }
  const said = `HTTP ${status}: ${shorten(text.trim(), 200)}`;
  if (headers.get("www-authenticate") === "Bearer")
    return "it leads to the admin port, or another that wants a token: point it at receiver.listen";
  if (status === 401)
    return `the signature was refused, so the service has a different secret or none (${said}): set it and reload`;
  if (status === 404) return "nothing is served at that path (HTTP 404): the URL must end with receiver.path";
  if (status >= 500)
    return `the proxy cannot reach the service (${said}): start it, and point the proxy at receiver.listen`;
  return `the handshake was not answered rightly (${said}): see that the URL leads to listingsd, with the same secret`;
}

/** Goes through what the provider does before it sends anything, and names each thing that would stop it. */
export async function checkEndpoint(given: string, secret: string | undefined): Promise<Finding[]> {
  if (!/^https?:\/\//i.test(given) || !URL.canParse(given))
    return [failure("--url must be a whole URL that starts with https://")];
  const url = new URL(given);
  const shown = withoutLogin(url.href);
  const findings: Finding[] = [];
  const refuse = (reason: string): Finding[] => [...findings, failure(`${shown}: ${reason}`)];
  if (url.protocol !== "https:")
    findings.push(failure("the provider sends only to https:// URLs: set receiver.tls_cert, or use a proxy"));

  try {
    const addresses = await lookup(url.hostname.replace(/^\[|\]$/g, ""), { all: true });
    const hidden = addresses.find(({ address }) => isPrivate(address));
    if (hidden)
      findings.push(
        failure(
          `${hidden.address} is a private address, which the provider will not send to: use a public one, or a tunnel`,
        ),
      );
  } catch (error) {
    return refuse(`the host name does not resolve (${codeOf(error)}): add a DNS record for it`);
  }

  const now = AS_PROVIDER.clock.now();
  const challenge = handshake(now, new Random(now));
  // Without a secret the handshake will fail, but DNS, TLS and the proxy can still be checked.
  const answer = await postWebhook(
    AS_PROVIDER,
    url.href,
    secret ?? "unset",
    JSON.stringify(challenge),
    USER_AGENT,
  ).catch((error: NoAnswer) => error);
  const tookMs = AS_PROVIDER.clock.now() - now;
  if (answer instanceof NoAnswer) return refuse(whyNoAnswer(answer));
  if (answer.status !== 200 || answer.text !== handshakeAnswer(secret ?? "unset", challenge.nonce))
    return refuse(whyRefused(answer));
  if (tookMs > SLOW_MS)
    return refuse(
      `the answer is slow, at ${tookMs} ms of the provider's 5 s: look at the proxy and the machine's load`,
    );
  return [...findings, ok(`${shown} answered the handshake in ${tookMs} ms`)];
}
