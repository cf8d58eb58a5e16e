import { domainToASCII } from "node:url";
import type { NodemailerError } from "nodemailer";
import { DAY, HOUR, MINUTE, SECOND } from "../../../lib/clock.ts";
import type { World } from "../../../lib/http-client.ts";
import type { Mailer, MailerOptions } from "../../../lib/mailer.ts";
import { mailOf } from "../../../messages/mail.ts";
import {
  ANSWER_TIMEOUT_MS,
  type Channel,
  channelType,
  type Letter,
  type Missed,
  type Outcome,
  type Rate,
} from "../channel.ts";
import { inWords, isNoSuchAddress, outcomeOf, REFUSAL_PAUSE_MS } from "./refusals.ts";
import { endSessions, keepSession, takeSession } from "./sessions.ts";
import { type Account, type Mailbox, mailbox, recipients, server } from "./settings.ts";
import { dropToken, keptToken, newToken } from "./token.ts";

/** Under the 30 a minute that Microsoft 365 allows. */
const SERVER: Rate = { burst: 1, everyMs: 2.5 * SECOND };
/** RFC 5321 gives a server this long to answer the end of a mail, because giving up sooner makes duplicates. */
const END_OF_MAIL_TIMEOUT_MS = 10 * MINUTE;
const TLS_PORT = 465;
const STARTTLS_PORTS = [25, 587];

function connectionTo(
  { url, from, oauth }: Account,
  accessToken: string | undefined,
  socketTimeout: number,
): MailerOptions {
  const { host, port, secure } = url;
  return {
    host,
    port,
    auth: oauth ? { user: oauth.user ?? from.address, accessToken } : url.auth,
    // Some relays refuse the default, which is [127.0.0.1] on a machine whose name has no dot.
    name: domainToASCII(from.address.split("@")[1] ?? ""),
    // A well-known port says how TLS begins, whichever scheme was typed.
    secure: port === TLS_PORT || (secure && !STARTTLS_PORTS.includes(port)),
    requireTLS: secure,
    greetingTimeout: ANSWER_TIMEOUT_MS,
    socketTimeout,
  };
}

function open({ to, ...account }: Account & { to: Mailbox[] }): Channel {
  const { url, from, oauth } = account;
  const everyone = [...new Set(to.map(({ address }) => address))];
  const place = `${url.host}:${url.port}`;
  const key = JSON.stringify([url, oauth]);
  /** The addresses that were refused when last tried. They are not stored, so a reload tries each at once. */
  const refused = new Map<string, { error: string; times: number; untilMs: number; isUnknown: boolean }>();

  /** Logs in, unless a login has been kept, and judges any refusal that `use` meets. */
  async function withServer(
    world: World,
    { socketTimeout, signal }: { socketTimeout: number; signal?: AbortSignal | undefined },
    use: (mailer: Mailer, token: string | undefined) => Promise<Outcome>,
  ): Promise<Outcome> {
    const session = takeSession(world, key);
    const kept = session?.token ?? (oauth && keptToken(world, oauth));
    const token = oauth && (kept ?? (await newToken(world, oauth, signal)));
    if (typeof token === "object") return token;
    const mailer = session?.mailer ?? (await world.mailer(connectionTo(account, token, socketTimeout)));
    const outcome = await use(mailer, token).catch((error: NodemailerError): Outcome => {
      const failure = outcomeOf(error, account, token);
      const isOfLogin = error.code === "EAUTH";
      if (oauth && isOfLogin) dropToken(oauth);
      // A kept token may have been revoked, and a kept login may have had its share of mails, so a new one is tried soon.
      return (isOfLogin ? kept : session) && failure.kind === "unavailable" ? { ...failure, waitMs: null } : failure;
    });
    if (signal?.aborted || (outcome.kind === "unavailable" && outcome.isServerWide)) mailer.close?.();
    else keepSession(world, key, { mailer, token });
    return outcome;
  }

  function noteRefusal(refusal: NodemailerError, token: string | undefined, now: number): void {
    const { recipient = "" } = refusal;
    const times = refused.get(recipient)?.times ?? 0;
    const isUnknown = isNoSuchAddress(refusal);
    refused.set(recipient, {
      error: `the server refused ${recipient}: ${inWords(refusal, account, token)}`,
      times: times + 1,
      untilMs: now + (isUnknown ? DAY : Math.min(REFUSAL_PAUSE_MS * 2 ** times, HOUR)),
      isUnknown,
    });
  }

  /** What became of a mail for these addresses, given which of them stand refused. */
  function outcomeFor(addresses: string[], now: number): Outcome {
    const missed = addresses.flatMap((address): Missed[] => {
      const refusal = refused.get(address);
      return refusal ? [{ address, error: refusal.error, waitMs: refusal.untilMs - now }] : [];
    });
    const [soonest] = missed.toSorted((a, b) => a.waitMs - b.waitMs);
    if (!soonest || missed.length < addresses.length) return { kind: "delivered", missed };
    const isGone = everyone.every((address) => refused.get(address)?.isUnknown);
    return isGone ? { kind: "gone", error: soonest.error } : { kind: "put_off", ...soonest };
  }

  async function send(world: World, letter: Letter, signal?: AbortSignal): Promise<Outcome> {
    const { clock } = world;
    const addresses = letter.address ? [letter.address] : everyone;
    const asked = addresses.filter((address) => (refused.get(address)?.untilMs ?? 0) <= clock.monotonic());
    if (asked.length === 0) return outcomeFor(addresses, clock.monotonic());
    const told = letter.message();
    const inFull = (id: string): string => `<${id}@${from.address.split("@")[1]}>`;
    const mail = {
      ...mailOf(told, letter.instance),
      from,
      to,
      messageId: inFull(letter.webhookId),
      ...(told.follows && { inReplyTo: inFull(told.follows), references: inFull(told.follows) }),
      // Outlook and Exchange go by the second when they decide on an out-of-office reply.
      headers: { "Auto-Submitted": "auto-generated", "X-Auto-Response-Suppress": "All" },
      envelope: { from: from.address, to: asked },
      signal,
    };
    return withServer(world, { socketTimeout: END_OF_MAIL_TIMEOUT_MS, signal }, async (mailer, token) => {
      const { rejectedErrors = [] } = await mailer.sendMail(mail).catch((error: NodemailerError) => {
        if (error.rejectedErrors?.length === asked.length) return error;
        throw error;
      });
      for (const address of asked)
        if (!rejectedErrors.some(({ recipient }) => recipient === address)) refused.delete(address);
      for (const refusal of rejectedErrors) noteRefusal(refusal, token, clock.monotonic());
      return outcomeFor(addresses, clock.monotonic());
    });
  }

  async function whyNoLogin(world: World): Promise<string | null> {
    const outcome = await withServer(world, { socketTimeout: ANSWER_TIMEOUT_MS }, async (mailer) => {
      await mailer.verify();
      return { kind: "delivered" };
    });
    endSessions(world, key);
    return outcome.kind === "delivered" ? null : outcome.error;
  }

  return {
    // Without the password: unlike a webhook's URL, one could be guessed from even a short hash.
    identity: [place, url.auth?.user, ...everyone.map((address) => address.toLowerCase()).sort()].join(" "),
    audience: everyone.join(", "),
    rates: [SERVER],
    server: place,
    send,
    addresses: everyone,
    forgetRefusals: () => refused.clear(),
    login: { key, attempt: whyNoLogin, end: (world) => endSessions(world, key) },
  };
}

export const email = channelType({
  role: "reader",
  takesWholeTables: true,
  keys: { url: server, from: mailbox, to: recipients },
  open,
});
