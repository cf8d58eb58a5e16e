import { domainToASCII } from "node:url";
import type { NodemailerError } from "nodemailer";
import { MINUTE, SECOND } from "../../../lib/clock.ts";
import type { World } from "../../../lib/http-client.ts";
import { isThisMachine, trust } from "../../../lib/network.ts";
import { mailOf } from "../../../messages/mail.ts";
import { ANSWER_TIMEOUT_MS, type Channel, channelType, type Letter, type Outcome, type Rate } from "../channel.ts";
import { type Failure, isTemporary, outcomeOf, refusedRecipients } from "./refusals.ts";
import { type Account, type Mailbox, mailbox, recipients, server } from "./settings.ts";
import { dropToken, keptToken, newToken } from "./token.ts";

/** Under the 30 a minute that Microsoft 365 allows. */
const SERVER: Rate = { burst: 1, everyMs: 2.5 * SECOND };
/** RFC 5321 gives a server this long to answer the end of a mail, because giving up sooner makes duplicates. */
const END_OF_MAIL_TIMEOUT_MS = 10 * MINUTE;
const TLS_PORT = 465;
const STARTTLS_PORTS = [25, 587];

type Transport = Awaited<ReturnType<World["mailer"]>>;

/** nodemailer's options. */
function connectionTo({ url, from, oauth }: Account, accessToken: string | undefined): object {
  const { host, port, secure } = url;
  const auth = oauth ? { type: "OAuth2", user: oauth.user ?? from.address, accessToken } : url.auth;
  // A mail server on this machine seldom has a certificate for that name, and nobody can come between.
  const needsTrust = (auth !== undefined || secure) && !isThisMachine(host);
  return {
    host,
    port,
    auth,
    // Some relays refuse the default, which is [127.0.0.1] on a machine whose name has no dot.
    name: domainToASCII(from.address.split("@")[1] ?? ""),
    // A well-known port says how TLS begins, whichever scheme was typed.
    secure: port === TLS_PORT || (secure && !STARTTLS_PORTS.includes(port)),
    // Otherwise the login goes in the clear to a server that offers no STARTTLS.
    requireTLS: needsTrust || secure,
    // With smtp:// and no login to guard, any encryption is better than the none that would also be accepted.
    opportunisticTLS: true,
    tls: needsTrust ? trust() : { rejectUnauthorized: false },
    dnsTimeout: ANSWER_TIMEOUT_MS,
    connectionTimeout: ANSWER_TIMEOUT_MS,
    greetingTimeout: ANSWER_TIMEOUT_MS,
  };
}

function open({ to, ...account }: Account & { to: Mailbox[] }): Channel {
  const { url, from, oauth } = account;
  const everyone = to.map(({ address }) => address);
  const place = `${url.host}:${url.port}`;
  /** For each mail that has reached only some of its recipients, those whom the server asked us to try later. */
  const deferred = new Map<string, string[]>();

  /** Gets a token if one is needed, and judges any refusal that `use` meets. */
  async function withServer(
    world: World,
    { socketTimeout, signal }: { socketTimeout: number; signal?: AbortSignal | undefined },
    use: (transport: Transport) => Promise<Outcome>,
  ): Promise<Outcome> {
    const kept = oauth && keptToken(world, oauth);
    const token = oauth && (kept ?? (await newToken(world, oauth, signal)));
    if (typeof token === "object") return token;
    const transport = await world.mailer({ ...connectionTo(account, token), socketTimeout });
    return use(transport).catch((error: NodemailerError): Failure => {
      const failure = outcomeOf(error, account, everyone);
      if (!oauth || error.code !== "EAUTH") return failure;
      dropToken(oauth);
      // A kept token may have been revoked, so a new one is tried soon.
      return kept && failure.kind === "unavailable" ? { ...failure, waitMs: null } : failure;
    });
  }

  async function send(world: World, letter: Letter, signal?: AbortSignal): Promise<Outcome> {
    const owed = deferred.get(letter.webhookId);
    const mail = {
      ...mailOf(letter.message(), letter.instance),
      from,
      to,
      messageId: `<${letter.webhookId}@${from.address.split("@")[1]}>`,
      headers: { "Auto-Submitted": "auto-generated" },
      envelope: { from: from.address, to: owed ?? everyone },
      signal,
    };
    return withServer(world, { socketTimeout: END_OF_MAIL_TIMEOUT_MS, signal }, async (transport) => {
      const sent = await transport.sendMail(mail).catch((error: NodemailerError) => {
        // The others have the mail already, so a refusal of all who are left is still a refusal of only some.
        if (owed && error.rejectedErrors) return error;
        throw error;
      });
      const refused: NodemailerError[] = sent.rejectedErrors ?? [];
      const later = refused.filter(isTemporary).map(({ recipient = "" }) => recipient);
      if (later.length > 0) {
        deferred.set(letter.webhookId, later);
        return { kind: "failed", error: refusedRecipients(refused), reachedSome: true };
      }
      deferred.delete(letter.webhookId);
      return { kind: "delivered", shortfall: refused.length > 0 ? refusedRecipients(refused) : undefined };
    });
  }

  async function whyNoLogin(world: World): Promise<string | null> {
    const outcome = await withServer(world, { socketTimeout: ANSWER_TIMEOUT_MS }, async (transport) => {
      await transport.verify();
      return { kind: "delivered" };
    });
    return outcome.kind === "delivered" ? null : outcome.error;
  }

  return {
    // Without the password: unlike a webhook's URL, one could be guessed from even a short hash.
    identity: [place, url.auth?.user, ...everyone.map((address) => address.toLowerCase()).sort()].join(" "),
    audience: everyone.join(", "),
    rates: [SERVER],
    server: place,
    send,
    login: { key: JSON.stringify([url, oauth]), attempt: whyNoLogin },
  };
}

export const email = channelType({
  role: "reader",
  takesWholeTables: true,
  keys: { url: server, from: mailbox, to: recipients },
  open,
});
