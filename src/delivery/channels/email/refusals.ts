// What a mail server's refusal means. Servers refuse at whichever step suits them, so their words count for more.

import type { NodemailerError } from "nodemailer";
import { HOUR, MINUTE } from "../../../lib/clock.ts";
import { noAnswerWith, withRemedy } from "../../../lib/no-answer.ts";
import type { Outcome } from "../channel.ts";
import type { Account } from "./settings.ts";

export type Failure = Exclude<Outcome, { kind: "delivered" }>;

/** Trying a refused login every minute could get the account locked. */
export const REFUSAL_PAUSE_MS = 5 * MINUTE;

const PASSWORDS_OFF = /^5\d\d[ -]5\.7\.(139|30)\b|^504[ -]5\.7\.4\b/;
const APP_PASSWORD_WANTED = /^534[ -]5\.7\.9\b/;
const LOGIN_WANTED = /^530|^5\d\d[ -]5\.7\.57\b|authentication (is )?required/i;
const SENDER_REFUSED =
  /^5\d\d[ -]5\.(2\.252|7\.60|1\.[78])\b|^554[ -]5\.2\.0\b|^551[ -]5\.7\.1\b|^5.*(SendAs|sender (address|verif)|not verified)/is;
const DOMAIN_REFUSED = /^5\d\d[ -]5\.7\.(2[0-7]|509|515)\b|^5.*\b(DMARC|SPF|DKIM)\b/is;
const GREETING_REFUSED = /\b(helo command|client host) rejected/i;
const RELAY_REFUSED = /relay(ing)? (access )?(denied|not (permitted|allowed))|unable to relay/i;
const NO_SUCH_RECIPIENT =
  /^5\d\d[ -]5\.(1\.([1236]|10)|2\.1)\b|^5.*(user unknown|unknown user|no such (user|mailbox))/is;
const MAILBOX_FULL = /^5\d\d[ -]5\.2\.2\b/;

export function serverPause(error: string, waitMs: number | null = null): Failure {
  return { kind: "unavailable", error, waitMs, isServerWide: true };
}

/** Such as "SMTP 550 5.1.1". The words after the codes may echo the login. */
function codesOf({ response = "" }: NodemailerError): string {
  return `SMTP ${/^\d{3}([ -]\d\.\d+\.\d+)?/.exec(response)?.[0].replace("-", " ")}`;
}

export function isTemporary({ responseCode = 0, response = "" }: NodemailerError): boolean {
  return responseCode < 500 || MAILBOX_FULL.test(response);
}

export function refusedRecipients(errors: NodemailerError[]): string {
  return `the server refused ${errors.map((error) => `${error.recipient} (${codesOf(error)})`).join(", ")}`;
}

function whyNoAnswer({ code, originalCode, message }: NodemailerError): string {
  if (message.startsWith("Greeting never received"))
    return withRemedy("the server sent no greeting", "if its port speaks TLS from the start, begin url with smtps://");
  if (code === "EPROTOCOL") return withRemedy("the answer is not SMTP", "check the port in url, which is often 587");
  return noAnswerWith(code === "EDNS" ? code : (originalCode ?? String(code))).message;
}

/** The cause and the remedy, if the answer is about the login. */
function loginFault({ code, response = "", responseCode = 0 }: NodemailerError, account: Account): string[] | null {
  const isAboutLogin = code === "EAUTH" || PASSWORDS_OFF.test(response) || LOGIN_WANTED.test(response);
  if (responseCode < 500 || !isAboutLogin) return null;
  if (account.oauth)
    return [
      "the server refused the token",
      "check mail.oauth.user and scope. In Microsoft 365, turn on SMTP AUTH for the mailbox, and give the app SMTP.SendAsApp, a service principal in Exchange and access to the mailbox",
    ];
  if (PASSWORDS_OFF.test(response))
    return ["logging in by password is turned off", "put the server in [mail], and log in with mail.oauth"];
  if (!account.url.auth) return ["the server wants a login", "write url as smtp://user:password@server"];
  if (APP_PASSWORD_WANTED.test(response))
    return ["the account's own password will not do", "make an app password, and put that in url"];
  return ["the server refused the user or password", "correct them in url"];
}

/** `to` is those whom the mail was for. */
export function outcomeOf(failure: NodemailerError, account: Account, to: string[]): Failure {
  const { code, command = "", response = "", responseCode, rejectedErrors, originalCode } = failure;
  if (code === "ETLS" && !originalCode)
    return serverPause(
      withRemedy("no encrypted connection (the server must offer STARTTLS)", "use a port that does, often 587, or 465"),
    );
  if (!responseCode) return serverPause(whyNoAnswer(failure));

  const codes = codesOf(failure);
  const pause = ([cause, remedy = ""]: string[], waitMs: number | null = REFUSAL_PAUSE_MS): Failure =>
    serverPause(withRemedy(`${codes}: ${cause}`, remedy), waitMs);
  const names = (address: string): boolean => response.toLowerCase().includes(address.toLowerCase());
  const sender = [`the server refused the sender, ${account.from.address}`, "change from, or let the login send as it"];
  const machine = [
    "the server refused this machine or its greeting",
    "have it allow this machine's address, and the domain in from",
  ];

  if (codes.endsWith(" 5.4.5"))
    return pause(["the day's allowance of mail is used up", "wait, or use a server that allows more"], HOUR);
  const login = loginFault(failure, account);
  if (login) return pause(login);
  // Amazon SES, in its sandbox, uses the same words for a recipient who is not verified.
  const isAboutRecipient = to.some(names) && !names(account.from.address);
  if (SENDER_REFUSED.test(response) && !isAboutRecipient) return pause(sender);
  if (DOMAIN_REFUSED.test(response))
    return pause([
      "the server does not trust the domain in from",
      "set up SPF and DKIM for that domain, or change from",
    ]);
  if (GREETING_REFUSED.test(response)) return pause(machine);
  // The pause starts short, because a relay may take other recipients.
  if (RELAY_REFUSED.test(response))
    return pause(["the server will not relay the mail", "put a login in url, or have it allow this machine"], null);
  if (responseCode === 421) return serverPause(codes);

  if (rejectedErrors) {
    const error = refusedRecipients(rejectedErrors);
    if (rejectedErrors.some(isTemporary)) return { kind: "failed", error };
    // Any other refusal may be meant for everyone. The line finds out whether it is, and nobody is disabled for it.
    const areUnknown = rejectedErrors.every((each) => NO_SUCH_RECIPIENT.test(each.response ?? ""));
    return areUnknown
      ? { kind: "gone", error }
      : serverPause(withRemedy(error, "check the address, from, and the login in url"));
  }
  if (NO_SUCH_RECIPIENT.test(response) || SENDER_REFUSED.test(response))
    return { kind: to.length > 1 ? "failed" : "gone", error: `the server refused a recipient (${codes})` };
  if (command === "DATA" || responseCode === 552)
    return { kind: isTemporary(failure) ? "failed" : "bad", error: codes };
  if (isTemporary(failure)) return serverPause(codes);
  return pause(command === "MAIL FROM" ? sender : machine);
}
